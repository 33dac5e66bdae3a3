"""Writing a topic. Tasks only encode, and the commit sends their messages in order."""

import io
import pickle
import shutil
import tempfile
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from scaldbook.formats.base import Effect, Sink, Write
from scaldbook.formats.database.reporting import StoreError, writing
from scaldbook.formats.feeds.kafka.source import FIELDS
from scaldbook.formats.feeds.kafka.topic import DRIVER, PATIENCE, Client, Topic, kafka, said
from scaldbook.formats.files import digest
from scaldbook.formats.spelling import spell, to_json
from scaldbook.values.codec import to_rows, to_values

Outgoing = tuple[bytes | None, bytes | None, int]
"""A key, a value, and milliseconds since 1970, where 0 is the time of sending."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_STEP_SECONDS = 0.1  # A wait inside the client is deaf to Ctrl-C.
_MESSAGE_BYTES, _OVERHEAD_BYTES = 10**6, 36  # The client's own limit, and what it adds to each.
_PRODUCER = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",  # A key goes where Java's clients send it.
    "message.timeout.ms": 60_000,
    "queue.buffering.max.kbytes": 2**16,
}


class KafkaSink(Sink):
    imports = (DRIVER,)

    def __init__(self, topic: Topic, key: str | None, encoding: str | None) -> None:
        self.topic, self.key, self.encoding = topic, key, encoding or "utf-8"
        self.label, self.token = topic.label, digest(topic.name, topic.servers, key, encoding)

    def tables(self) -> frozenset[str]:
        return self.topic.tables()

    def effect(self) -> Effect:
        return "append"

    @cached_property
    def sender(self) -> "_Sender":
        """One for all of a stream's batches."""
        return _Sender(self.topic)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "sender"}

    def begin(self, fields: tuple[str, ...]) -> Write:
        with writing(self.label):
            if self.key and self.key not in fields:
                raise StoreError(f"`key` is `{self.key}`, but the pipe has {', '.join(fields)}.")
            _ = self.sender  # A job should not run for a topic that is not there.
        return _KafkaWrite(self, Path(tempfile.mkdtemp(prefix="scaldbook-kafka-")))

    def messages(self, batch: pl.DataFrame) -> list[Outgoing]:
        fields, key = batch.columns, self.key or "key"
        nothing: list[Any] = [None] * batch.height
        is_message = "value" in fields and {*fields} <= {*FIELDS, key}
        try:
            if is_message or len(fields) == 1:
                values = to_values(batch["value" if is_message else fields[0]])
            else:
                values = [to_json(dict(zip(fields, row, strict=True))) for row in to_rows(batch)]
            keys = to_values(batch[key]) if key in fields else nothing
            times = to_values(batch["time"]) if is_message and "time" in fields else nothing
            encoded = map(self._encoded, keys), map(self._encoded, values), map(_stamp, times)
            messages = list(zip(*encoded, strict=True))
        except (TypeError, ValueError, RecursionError) as error:
            raise StoreError(f"{error}. Make a `value` of text or bytes first.") from None
        self._check_sizes(messages)
        return messages

    def _check_sizes(self, messages: Sequence[Outgoing]) -> None:
        """The client would refuse one only after it had sent those before it."""
        most = int(str(dict(self.topic.options).get("message.max.bytes", _MESSAGE_BYTES)))
        size = max((len(key or b"") + len(value or b"") for key, value, _ in messages), default=0)
        if size + _OVERHEAD_BYTES > most:
            raise StoreError(
                f"A message of {size:,} bytes is too large. Leave it out, or raise the option "
                f'"message.max.bytes" from {most:,}, and the topic\'s own limit with it.'
            )

    def _encoded(self, value: object) -> bytes | None:
        if value is None or isinstance(value, bytes):
            return value
        return (value if type(value) is str else spell(value)).encode(self.encoding)


def _stamp(time: object) -> int:
    if time is None:
        return 0
    if isinstance(time, datetime):
        aware = time if time.tzinfo else time.replace(tzinfo=UTC)
        if (stamp := (aware - _EPOCH) // _MILLISECOND) > 0:
            return stamp
    raise StoreError(f"`time` must be a datetime after the start of 1970, not {time!r}.")


@dataclass
class _KafkaWrite(Write):
    sink: KafkaSink
    folder: Path

    def write_part(self, index: int, batches: Iterable[pl.DataFrame]) -> Path | bytes:
        """A worker on another machine has no such folder, and its receipt holds the messages."""
        path = self.folder / uuid.uuid4().hex
        with path.open("wb") if self.folder.is_dir() else io.BytesIO() as spool:
            for batch in batches:
                with writing(self.sink.label):
                    pickle.dump(self.sink.messages(batch), spool)
            return spool.getvalue() if isinstance(spool, io.BytesIO) else path

    def commit(self, receipts: Sequence[Path | bytes]) -> None:
        try:
            with writing(self.sink.label):
                self.sink.sender.send(each for part in receipts for each in _spooled(part))
        except BaseException:
            vars(self.sink).pop("sender", None)  # It may be past recovery.
            raise
        finally:
            self.abort()

    def abort(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _spooled(part: Path | bytes) -> Iterator[Outgoing]:
    with part.open("rb") if isinstance(part, Path) else io.BufferedReader(io.BytesIO(part)) as file:
        while file.peek(1):
            yield from pickle.load(file)


class _Sender:
    def __init__(self, topic: Topic) -> None:
        client = Client(topic, "Producer", _PRODUCER)
        client.describe()
        self._topic, self._producer, self._lock = topic.name, client.handle, threading.Lock()
        self._is_transactional = "transactional.id" in dict(topic.options)
        if self._is_transactional:
            try:
                self._producer.init_transactions(PATIENCE)
            except kafka().KafkaException as error:
                raise StoreError(said(error)) from None

    def send(self, messages: Iterable[Outgoing]) -> None:
        """Returns once the brokers have every message."""
        with self._lock:
            try:
                if self._is_transactional:
                    self._producer.begin_transaction()
                self._deliver(messages)
                if self._is_transactional:
                    self._producer.commit_transaction()
            except BaseException as error:
                self._producer.purge()
                if self._is_transactional:  # While it is open, readers of the topic wait.
                    with suppress(kafka().KafkaException):
                        self._producer.abort_transaction(PATIENCE)
                if isinstance(error, kafka().KafkaException):
                    raise StoreError(f"{said(error)}. {self._left()}") from None
                raise

    def _left(self) -> str:
        if self._is_transactional:
            return "The transaction is not committed."
        return "Some of the messages may be in the topic."

    def _deliver(self, messages: Iterable[Outgoing]) -> None:
        producer, failures = self._producer, list[Any]()

        def hear(error: Any, _: object) -> None:
            if error:
                failures.append(error)

        for key, value, stamp in messages:
            while not failures:
                try:
                    producer.produce(self._topic, value, key, timestamp=stamp, on_delivery=hear)
                    break
                except BufferError:
                    producer.poll(_STEP_SECONDS)
            else:
                break
        while producer.flush(_STEP_SECONDS) and not failures:
            pass
        if failures:
            raise kafka().KafkaException(failures[0])
