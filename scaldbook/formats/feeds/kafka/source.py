"""A topic as a feed: where it starts, and its messages as rows."""

from collections.abc import Hashable, Sequence
from datetime import datetime
from typing import Any, Literal

import polars as pl

from scaldbook.errors import ReadError
from scaldbook.formats.base import Request
from scaldbook.formats.database.reporting import reading
from scaldbook.formats.feed import Cursor, Marks
from scaldbook.formats.feeds.decoded import Decoded, Rejected
from scaldbook.formats.feeds.glimpse import GlimpsedFeed
from scaldbook.formats.feeds.kafka.cursor import KafkaCursor
from scaldbook.formats.feeds.kafka.merge import Message
from scaldbook.formats.feeds.kafka.topic import DRIVER, Topic
from scaldbook.formats.files import digest
from scaldbook.formats.frames import filled

FIELDS = ("key", "value", "time")
Start = Literal["earliest", "latest"] | datetime


class KafkaFeed(GlimpsedFeed):
    imports = (DRIVER,)
    replays = True

    def __init__(
        self,
        topic: Topic,
        start: Start,
        encoding: str | None,
        skip_lost: bool,
        partition_field: str | None,
        offset_field: str | None,
    ) -> None:
        self._topic, self._start, self._skip_lost = topic, start, skip_lost
        self._encoding, self._places = encoding, (partition_field, offset_field)
        self.label, self.fields = topic.label, (*FIELDS, *filter(None, self._places))
        self.token = digest("Kafka", topic.name, topic.servers, encoding, self._places)

    def tables(self) -> frozenset[str]:
        return self._topic.tables()

    def _state(self) -> Hashable:
        return self._start, repr(self._topic.options)

    def open(self, request: Request, marks: Marks) -> Cursor:
        def decoded(messages: Sequence[Message]) -> Decoded:
            return self._decoded(messages, request.fields)

        with reading(self.label):
            return KafkaCursor(self._topic, marks, self._start, self._skip_lost, decoded)

    def _decoded(self, messages: Sequence[Message], fields: Sequence[str]) -> Decoded:
        size = sum(message[-1] for message in messages)
        try:
            return Decoded(self._frame(messages, fields), size)
        except UnicodeError:
            faults = [self._fault(message, fields) for message in messages]
        good = [message for message, fault in zip(messages, faults, strict=True) if not fault]
        return Decoded(self._frame(good, fields), size, list(filter(None, faults)))

    def _frame(self, messages: Sequence[Message], fields: Sequence[str]) -> pl.DataFrame:
        columns = {}
        for at, name in enumerate((*self._places, "time", "key", "value"), start=1):
            if name is None or name not in fields:
                continue
            values: list[Any] = [message[at] for message in messages]
            if name in ("key", "value"):
                columns[name] = self._payloads(values)
            elif name == "time":
                micros = pl.Series(values, dtype=pl.Int64) * 1000
                columns[name] = micros.cast(pl.Datetime("us", "UTC"))
            else:
                columns[name] = pl.Series(values, dtype=pl.Int64)
        return filled(columns, fields, len(messages))

    def _payloads(self, values: list[bytes | None]) -> pl.Series:
        if not (encoding := self._encoding):
            return pl.Series(values, dtype=pl.Binary)
        texts = [None if value is None else value.decode(encoding) for value in values]
        return pl.Series(texts, dtype=pl.String)

    def _fault(self, message: Message, fields: Sequence[str]) -> Rejected | None:
        _, partition, offset, _, key, value, _ = message
        for name, data in ("key", key), ("value", value):
            try:
                if name in fields and data:
                    data.decode(self._encoding or "")
            except UnicodeError:
                cause = (
                    f"The {name} at offset {offset:,} of partition {partition} is not valid "
                    f"{self._encoding}. Pass encoding=None to read bytes."
                )
                record = {"partition": partition, "offset": offset, "key": key, "value": value}
                return ReadError(self.label, cause), record
        return None
