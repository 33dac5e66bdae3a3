"""Servers for the feeds to read, and a way to drive a feed's cursor with no stream around it."""

import contextlib
import ctypes
import queue
import socket
import time
from pathlib import Path

import confluent_kafka
import psutil

from scaldbook.formats.base import Request
from scaldbook.values.codec import to_rows

PATIENCE = 60


def until(is_true):
    deadline = time.monotonic() + PATIENCE
    while not (found := is_true()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


class Reading(contextlib.AbstractContextManager):
    """It keeps marks as a stream does, and takes bad records as a trap does."""

    def __init__(self, tap, marks=(), fields=None, has_trap=True):
        feed = tap.node.source
        self.marks, self.rejected, self._has_trap = dict(marks), [], has_trap
        self.cursor = feed.open(Request(tuple(fields or feed.fields)), dict(self.marks))

    def __exit__(self, *_):
        self.cursor.close()

    def read(self, most=2**20, seconds=0.01):
        chunk = self.cursor.read(most, seconds)
        self.marks = {name: mark for name, mark in {**self.marks, **chunk.marks}.items() if mark}
        self.cursor.committed(chunk.marks)
        splits = [split for some in chunk.partitions.values() for split in some]
        frames = [frame for split in splits for frame in self._frames(split)]
        return [row for frame in frames for row in to_rows(frame)]

    def _frames(self, split):
        if self._has_trap:
            return split.read_past_errors(lambda *it: self.rejected.append(it))
        return split.read()

    def until(self, is_true, most=2**20):
        rows = []
        until(lambda: rows.extend(self.read(most)) or is_true(rows))
        return rows

    def drain(self, most=2**20):
        has_ended = self.cursor.end()
        return self.until(lambda _: has_ended(), most)


class LineServer(contextlib.AbstractContextManager):
    """A listening socket. A client connects at once, and `accept` gives the other end."""

    def __init__(self):
        self._closing = contextlib.ExitStack()
        self._listener = self._closing.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._listener.settimeout(PATIENCE)
        self.address = self._listener.getsockname()

    def accept(self):
        client = self._closing.enter_context(self._listener.accept()[0])
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or a drain may see a pause.
        return client

    def __exit__(self, *_):
        self._closing.close()


class MockCluster(contextlib.AbstractContextManager):
    """librdkafka's own brokers, on loopback in this process. Only its C API controls them."""

    def __init__(self, brokers=1):
        paths = (each.path for each in psutil.Process().memory_maps())
        self._library = ctypes.CDLL(next(p for p in paths if Path(p).name.startswith("librdkafka")))
        pointer, error = ctypes.c_void_p, ctypes.create_string_buffer(512)
        settings = pointer(self._call("conf_new", gives=pointer))
        self._call("conf_set", settings, b"log_level", b"0", error, ctypes.c_size_t(512))
        self._host = pointer(
            self._call("new", 0, settings, error, ctypes.c_size_t(512), gives=pointer)
        )
        self._cluster = pointer(self._call("mock_cluster_new", self._host, brokers, gives=pointer))
        self.servers = self._call(
            "mock_cluster_bootstraps", self._cluster, gives=ctypes.c_char_p
        ).decode()

    def _call(self, name, *arguments, gives=ctypes.c_int):
        function = getattr(self._library, f"rd_kafka_{name}")
        function.restype = gives
        return function(*arguments)

    def do(self, name, *arguments):
        given = [each.encode() if isinstance(each, str) else each for each in arguments]
        assert self._call(f"mock_{name}", self._cluster, *given) == 0

    def elect_controller(self):
        """Only a cluster with one tells the ids of its topics."""
        self._call("mock_set_controller_id", self._cluster, 1, gives=None)

    def set_error(self, topic, code):
        self._call("mock_topic_set_error", self._cluster, topic.encode(), code, gives=None)

    def fail_requests(self, api, *codes):
        listed = (ctypes.c_int * len(codes))(*codes)
        arguments = ctypes.c_int16(api), ctypes.c_size_t(len(codes)), listed
        self._call("mock_push_request_errors_array", self._cluster, *arguments, gives=None)

    def producer(self, **options):
        settings = {"bootstrap.servers": self.servers, "log_level": 0, "linger.ms": 1}
        return confluent_kafka.Producer(settings | options)

    def send(self, topic, messages, producer=None):
        """Each message is the arguments of `produce`, or just a value for partition 0."""
        producer, failures = producer or self.producer(), queue.SimpleQueue()
        for each in messages:
            given = each if isinstance(each, dict) else {"value": each, "partition": 0}
            producer.produce(
                topic, **given, on_delivery=lambda error, _: error and failures.put(error)
            )
        assert producer.flush(PATIENCE) == 0
        assert failures.empty()

    def messages(self, topic):
        """As the client alone reads them."""
        consumer = confluent_kafka.Consumer(
            {
                "bootstrap.servers": self.servers,
                "group.id": "oracle",
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "fetch.wait.max.ms": 10,
            }
        )
        left, found = set(consumer.list_topics(topic).topics[topic].partitions), []
        consumer.assign([confluent_kafka.TopicPartition(topic, number, 0) for number in left])
        while left:
            message = consumer.poll(PATIENCE)
            left.discard(message.partition()) if message.error() else found.append(message)
        consumer.close()
        return found

    def __exit__(self, *_):
        self._call("mock_cluster_destroy", self._cluster, gives=None)
        self._call("destroy", self._host, gives=None)
