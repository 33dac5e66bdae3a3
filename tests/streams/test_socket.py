"""A socket's cursor."""

import math
import random
import socket
import struct
import threading

import pytest

import scaldbook as sb
from scaldbook.formats.feeds import tcp
from tests.streams.feeds import LineServer, Reading


@pytest.fixture
def server():
    with LineServer() as server:
        yield server


@pytest.fixture
def reading(server):
    with Reading(sb.Socket(*server.address)) as reading:
        yield reading


def test_lines_are_whole_however_the_bytes_are_cut(server, reading):
    rng, client = random.Random(0), server.accept()
    lines = ["".join(rng.choices("xé→ 😀", k=rng.randrange(6))) for _ in range(300)]
    data, rows = "".join(line + rng.choice(["\n", "\r\n"]) for line in lines).encode(), []
    while data:
        client.sendall(data[: (cut := rng.randrange(1, 40))])
        data, rows = data[cut:], rows + reading.read(rng.randrange(1, 60), 0)
    assert rows + reading.drain() == [(line,) for line in lines]


def test_a_line_that_is_not_utf8_is_rejected_alone(server, reading):
    server.accept().sendall(b"a\n\xff\xfe\nb\n")
    assert reading.drain() == [("a",), ("b",)]
    ((error, record),) = reading.rejected
    assert "not valid UTF-8" in str(error)
    assert record == {"text": r"\xff\xfe"}


def test_it_connects_again_and_keeps_a_last_line_only_from_a_clean_close(
    server, reading, monkeypatch
):
    monkeypatch.setattr(tcp, "_RETRY_SECONDS", 0.05)
    with server.accept() as client:
        client.sendall(b"a\nb")
    assert reading.until(lambda _: reading.cursor.trouble) == [("a",), ("b",)]
    assert "has closed the connection" in reading.cursor.trouble
    reading.until(lambda _: not reading.cursor.trouble)
    with server.accept() as client:
        client.sendall(b"c\nhal")
        assert reading.until(bool) == [("c",)]
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    assert reading.until(lambda _: reading.rejected) == []
    assert reading.rejected[0][1] == {"text": "hal"}


def test_a_fast_sender_is_held_back(server, reading):
    client, line, sent = server.accept(), b"x" * 99 + b"\n", 0
    client.setblocking(False)

    def send_until_stopped():
        nonlocal sent
        for _ in range(10_000):
            sent += client.send((line * 1000)[sent % 100 :])

    with pytest.raises(BlockingIOError):
        send_until_stopped()
    first = reading.read(1000)
    assert len(first) == 10
    rest = reading.until(lambda rows: len(first + rows) >= sent // 100)
    assert len(first + rest + reading.drain()) == sent // 100


def test_a_drain_ends_although_the_sender_never_pauses(server, reading, monkeypatch):
    monkeypatch.setattr(tcp, "_IN_TRANSIT_BYTES", 2**20)
    monkeypatch.setattr(tcp, "_QUIET_SECONDS", math.inf)
    client, done = server.accept(), threading.Event()

    def flood():
        while not done.is_set():
            client.sendall(b"x" * 999 + b"\n")

    (sender := threading.Thread(target=flood)).start()
    assert reading.drain()
    done.set()
    reading.until(lambda _: not sender.is_alive())


def test_an_endless_line_is_refused(server, reading, monkeypatch):
    monkeypatch.setattr(tcp, "LONGEST_RECORD", 1000)
    server.accept().sendall(b"x" * 2000)
    with pytest.raises(sb.ReadError, match="longer than the limit"):
        reading.drain()


def test_nobody_listening_is_an_error():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(sb.ReadError, match="Cannot connect: Connection refused"):
            sb.Socket(*unheard.getsockname()).preview()


@pytest.mark.parametrize("given", [("", 1), ("tcp://h", 1), ("h", "80"), ("h", 0), (80, "h")])
def test_bad_arguments(given):
    with pytest.raises(sb.PlanError, match="must be"):
        sb.Socket(*given)
