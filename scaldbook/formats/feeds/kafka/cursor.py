"""Reading a topic from given offsets. It joins no consumer group, so nothing can rebalance it."""

import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import datetime
from typing import Any

from scaldbook.credentials import redacted
from scaldbook.formats.database.reporting import StoreError, reading
from scaldbook.formats.feed import Chunk, Cursor, Lag, Marks
from scaldbook.formats.feeds.decoded import Decoded
from scaldbook.formats.feeds.kafka.group import Reporter
from scaldbook.formats.feeds.kafka.merge import Merge, Message, Partition
from scaldbook.formats.feeds.kafka.survey import Surveyor, survey
from scaldbook.formats.feeds.kafka.topic import Client, Topic, kafka

_AT_ONCE = 2000
_HELD_BYTES, _LEAST_HELD_BYTES = 2**25, 2**21  # In all, and for a partition.
_MADE_ANEW = "The topic has been deleted and made anew."
_PASSING = (
    "REQUEST_TIMED_OUT",
    "NETWORK_EXCEPTION",
    "INCONSISTENT_TOPIC_ID",
    "UNKNOWN_TOPIC_OR_PART",
    "_UNKNOWN_PARTITION",
    "_UNKNOWN_TOPIC",
)
"""The client reports these, and fetches again when it can. A survey tells of a missing topic."""

_CONSUMER = {
    "group.id": "scaldbook",  # The client wants one.
    "auto.offset.reset": "error",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "isolation.level": "read_committed",
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
    "queued.max.messages.kbytes": 2**15,
}


class KafkaCursor(Cursor):
    def __init__(
        self,
        topic: Topic,
        marks: Marks,
        start: str | datetime,
        skip_lost: bool,
        decoded: Callable[[Sequence[Message]], Decoded],
    ) -> None:
        self._topic, self._skip_lost, self._decoded = topic, skip_lost, decoded
        self._merge, self._lag, self._is_backed_up = Merge(), 0, False
        self._partitions = self._merge.partitions
        with ExitStack() as undo:
            asker = Client(topic, "Consumer", _CONSUMER)
            undo.callback(asker.handle.close)
            self._survey = first = survey(asker)
            self._prefix = f"kafka://{first.cluster}/{topic.name}/"
            self._marked: dict[int, int] = {}
            for number, offset in self._starts(asker, marks, start).items():
                self._partitions[number] = Partition(offset, offset)
            self._client = Client(topic, "Consumer", _CONSUMER)
            undo.pop_all()
        self._surveyor = Surveyor(asker, first)
        has_group = "group.id" in dict(topic.options)
        self._reporter = Reporter(Client(topic, "Consumer", _CONSUMER)) if has_group else None

    def _starts(self, asker: Client, marks: Marks, start: str | datetime) -> dict[int, int]:
        """A mark holds an offset, and the id of the topic that it is in."""
        first = self._survey
        saved = {p: marks[n].partition(" ") for p in first.ends if (n := self._name(p)) in marks}
        if saved:  # A partition that was added since is read from its beginning.
            kept = {p: int(at) for p, (at, _, its) in saved.items() if _agree(its, first.topic_id)}
            if len(kept) < len(saved):
                self._lose(_MADE_ANEW, "its beginning")
            self._marked = kept
            return first.firsts | kept
        if isinstance(start, datetime):
            found = asker.offsets(first.ends, int(start.timestamp() * 1000))
            return first.ends | {number: at for number, at in found.items() if at >= 0}
        return first.firsts if start == "earliest" else first.ends

    def _name(self, partition: int) -> str:
        return f"{self._prefix}{partition}"

    def read(self, most_bytes: int, seconds: float) -> Chunk:
        deadline = time.monotonic() + seconds
        with reading(self._topic.label):
            self._take_survey()
            self._assign()
            messages = self._merge.take(self._lagging(), most_bytes)
            while not messages and not self._moved():
                left = deadline - time.monotonic()
                self._fetch(most_bytes, max(0, left))
                messages = self._merge.take(self._lagging(), most_bytes)
                self._assign()
                if left <= 0:
                    break
        cause = self._surveyor.trouble
        self.trouble = cause and redacted(f"{self._topic.label}: {cause}. Still trying.")
        self._lag = sum(max(0, self._end(n) - its.given) for n, its in self._partitions.items())
        self._marked |= (moved := self._moved())
        topic_id = self._survey.topic_id
        return Chunk(
            {self._prefix: self._decoded(messages).cut()} if messages else {},
            {self._name(number): f"{at} {topic_id}".strip() for number, at in moved.items()},
            frozenset([self._prefix] if self._lag else []),
        )

    def _take_survey(self) -> None:
        before, self._survey = self._survey, self._surveyor.latest
        if not _agree(before.topic_id, self._survey.topic_id):
            self._lose(_MADE_ANEW, "its beginning")
            for number in [n for n, its in self._partitions.items() if its.is_assigned]:
                self._unassign(number)
            self._merge.clear()
            self._marked.clear()

    def _lose(self, loss: str, onward: str) -> None:
        if not self._skip_lost:
            raise StoreError(f"{loss} To go on from {onward}, pass skip_lost=True.")
        warnings.warn(f"{self._topic.label}: {loss} Going on from {onward}.", stacklevel=1)

    def _moved(self) -> dict[int, int]:
        marked = self._marked
        return {n: its.given for n, its in self._partitions.items() if its.given != marked.get(n)}

    def _assign(self) -> None:
        """Takes on new partitions, and sets aside those that have run ahead of the others."""
        for number, first in self._survey.firsts.items():
            self._partitions.setdefault(number, Partition(first, first))
        most = max(_LEAST_HELD_BYTES, _HELD_BYTES // len(self._partitions))
        for number, its in self._partitions.items():
            if its.is_assigned and its.held_bytes > most:
                self._unassign(number)
            elif not its.is_assigned and its.held_bytes <= most // 2:
                self._client.handle.incremental_assign([self._client.place(number, its.fetched)])
                its.is_assigned = True

    def _unassign(self, number: int) -> None:
        self._client.handle.incremental_unassign([self._client.place(number)])
        self._partitions[number].is_assigned = False

    def _fetch(self, most_bytes: int, seconds: float) -> None:
        """`consume` would wait until it had all that was asked for."""
        first, size = self._client.handle.poll(seconds), 0
        events, self._is_backed_up = [] if first is None else [first], False
        while events:
            plain: list[Any] = []
            for event in events:
                if event.error():
                    size += self._merge.add(plain)
                    plain = []
                    self._hear(event)
                else:
                    plain.append(event)
            size += self._merge.add(plain)
            self._is_backed_up = size >= most_bytes
            events = [] if self._is_backed_up else self._client.handle.consume(_AT_ONCE, 0)

    def _hear(self, event: Any) -> None:
        error, number = event.error(), event.partition()
        match error.name():
            case "_PARTITION_EOF":  # It is past the markers of transactions, and aborted ones.
                its = self._partitions[number]
                its.fetched, its.is_at_end = max(its.fetched, event.offset()), True
            case "_AUTO_OFFSET_RESET":
                self._pass_gap(number)
            case "_FATAL":
                raise StoreError(f"{error.str()}.")
            # With no topic it is about the group, which only shows our progress to others.
            case name if event.topic() and name not in _PASSING:
                raise StoreError(f"Partition {number}: {error.str()}.")

    def _pass_gap(self, number: int) -> None:
        its, client, topic_id = self._partitions[number], self._client, self._survey.topic_id
        self._unassign(number)
        if not _agree(topic_id, client.topic_id()):
            self._surveyor.hurry()
            return
        onward = client.offsets([number], kafka().OFFSET_BEGINNING)[number]
        if onward > its.fetched:
            loss = (
                f"Offsets {its.fetched:,} to {onward - 1:,} of partition {number} were deleted "
                "before they were read."
            )
        else:
            loss = (
                f"Partition {number} has lost messages before offset {its.fetched:,}, where the "
                "stream left off."
            )
            if topic_id:  # It is the same topic, so what it still has was read.
                onward = min(its.fetched, client.offsets([number], kafka().OFFSET_END)[number])
        self._lose(loss, f"offset {onward:,}")
        its.fetched = onward

    def _end(self, number: int) -> int:
        """Each fetch tells the client the end, though one that counts open transactions."""
        its, end = self._partitions[number], self._survey.ends.get(number, 0)
        if its.is_at_end and not self._is_backed_up:
            return max(end, its.fetched)
        place = self._client.place(number)
        return max(end, int(self._client.handle.get_watermark_offsets(place, cached=True)[1]))

    def _lagging(self) -> list[int]:
        return [n for n, its in self._partitions.items() if its.fetched < self._end(n)]

    def end(self) -> Callable[[], bool]:
        asked, seen = time.monotonic(), self._survey
        self._surveyor.hurry()

        def has_ended() -> bool:
            nonlocal seen
            if seen.began < asked or seen.topic_id != self._survey.topic_id:
                seen = self._survey
            reached = (self._marked.get(number, -1) >= end for number, end in seen.ends.items())
            return seen.began >= asked and all(reached)

        return has_ended

    def lag(self) -> Lag:
        return Lag(self._lag, "messages")

    def committed(self, marks: Marks) -> None:
        if self._reporter:
            self._reporter.tell({n: at for n, at in self._marked.items() if self._name(n) in marks})

    def close(self) -> None:
        self._surveyor.close()
        if self._reporter:
            self._reporter.close()
        self._client.handle.close()


def _agree(*topic_ids: str) -> bool:
    return len(set(topic_ids) - {""}) < 2
