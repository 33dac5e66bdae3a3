"""The taps with no end."""

import math
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import partial

from scaldbook.dsl.binary_taps import SequenceFile
from scaldbook.dsl.tap import Tap
from scaldbook.dsl.taps import Csv, Fields, FileTap, _encoding, _fields
from scaldbook.errors import PlanError
from scaldbook.formats.base import Sink, Source
from scaldbook.formats.csv.source import CsvSource
from scaldbook.formats.feeds.kafka.sink import KafkaSink
from scaldbook.formats.feeds.kafka.source import FIELDS, KafkaFeed, Start
from scaldbook.formats.feeds.kafka.topic import Topic, kafka
from scaldbook.formats.feeds.tcp import SocketFeed
from scaldbook.formats.feeds.watch.source import WatchFeed
from scaldbook.formats.feeds.watch.tap import Watched
from scaldbook.formats.rows import field_names


class Socket(Tap):
    """The lines of UTF-8 text that a TCP server sends, as `line`.

    >>> Socket("localhost", 9999).fields
    ('line',)

    A socket cannot replay, so each line counts at most once: those in flight when the stream or
    the connection dies are lost. It connects again when the server hangs up.
    """

    def __init__(self, host: str, port: int) -> None:
        if not isinstance(host, str) or not host or not host.isprintable() or "/" in host:
            raise PlanError('`host` must be a name or an address, as in Socket("localhost", 9999).')
        if type(port) is not int or not 0 < port < 2**16:
            raise PlanError(f"`port` must be a whole number from 1 to 65535, not {port!r}.")
        self._feed = SocketFeed(f'Socket("{host}", {port})', host, port)

    def _source(self) -> Source:
        return self._feed

    def __repr__(self) -> str:
        return self._feed.label


class Kafka(Tap):
    """A topic's committed messages, as `key`, `value` and `time` (in UTC). It is a sink too.

    >>> Kafka("clicks", "localhost:9092", options={"sasl.password": "s3cret"})
    Kafka("clicks", "localhost:9092")

    servers: "host:port", or several, in a list or with commas.
    start: where a stream with no saved offsets begins: "earliest", "latest" or a datetime.
    encoding: of keys and values. With None they are bytes. A tombstone's `value` is None.
    options: for librdkafka. Passwords and keys among them are kept as `Secret`s.
    skip_lost: whether to warn and go on, not fail, if messages were lost before they were read.
    partition_field, offset_field: names for two more fields, which say where each message is.
    key: for a sink, the field that is each message's key, if not `key`.

    A sink sends `value`, with any `key` and `time`; or a pipe's only field; or else each row as a
    JSON object. It delivers at least once.
    """

    def __init__(
        self,
        topic: str,
        servers: str | Iterable[str],
        *,
        start: Start = "earliest",
        encoding: str | None = "utf-8",
        options: Mapping[str, object] | None = None,
        skip_lost: bool = False,
        partition_field: str | None = None,
        offset_field: str | None = None,
        key: str | None = None,
    ) -> None:
        self._topic = Topic.of(topic, servers, options)
        if isinstance(start, datetime):
            start = start if start.tzinfo else start.replace(tzinfo=UTC)
        elif start not in ("earliest", "latest"):
            raise PlanError(f'`start` must be "earliest", "latest" or a datetime, not {start!r}.')
        field_names([*FIELDS, *(n for n in (partition_field, offset_field) if n is not None)])
        field_names([] if key is None else [key])
        self._key, self._encoding = key, None if encoding is None else _encoding(encoding)
        self._feed = KafkaFeed(
            self._topic, start, self._encoding, skip_lost, partition_field, offset_field
        )

    def _source(self) -> Source:
        kafka()
        return self._feed

    def _sink(self) -> Sink:
        kafka()
        return KafkaSink(self._topic, self._key, self._encoding)

    def __repr__(self) -> str:
        return self._topic.label


class Watch(Tap):
    """The rows of a file tap: those of the files that are there, then those that arrive.

    >>> Watch(TextLine("sample_data/*.txt")).fields
    ('offset', 'line')

    Lines that are appended to a text file arrive too. A renamed file is not read again.

    fields: the fields to give, if there is no file yet to take them from.
    settle: the seconds for which a file must be at rest before it counts as finished. That holds
        back a last line with no line end, and all of a compressed, Avro or sequence file.
    """

    def __init__(self, tap: FileTap, fields: Fields | None = None, *, settle: float = 2) -> None:
        if not isinstance(tap, FileTap):
            raise PlanError(f'Watch takes a tap of files, as in Watch(Csv("in")), not {tap!r}.')
        if not isinstance(settle, int | float) or not 0 <= settle < math.inf:
            raise PlanError(f"`settle` must be a number of seconds, not {settle!r}.")
        self._tap, self._named, self._settle = tap, _fields(fields), settle

    def _source(self) -> Source:
        tap, fields = self._tap, self._named
        if isinstance(tap, SequenceFile):
            fields = fields or ("key", "value", *filter(None, [tap._input.path_field]))
        opener = partial(CsvSource, options=tap._options) if isinstance(tap, Csv) else None
        watched = Watched(tap._input, opener or tap._format.source, self._settle)
        return WatchFeed(watched, repr(tap._format), fields)

    def __repr__(self) -> str:
        return f"Watch({self._tap!r})"
