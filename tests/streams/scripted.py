"""A feed whose batches a test decides."""

import time
from dataclasses import dataclass, field

from scaldbook import Rows
from scaldbook.dsl.tap import Tap
from scaldbook.formats.feed import Chunk, Cursor, Feed, Lag


class Scripted(Tap):
    """Each `send` is one batch. Like a log, it can be read again from any batch."""

    def __init__(self, *fields, name="script"):
        self.feed = _Feed(fields, name)

    def _source(self):
        return self.feed

    def send(self, *rows, behind=(), **partitions):
        self.feed.batches.append((partitions or {"only": rows}, frozenset(behind)))
        return self

    def whole(self):
        """All that was sent, as a batch pipe."""
        sent = [row for parts, _ in self.feed.batches for rows in parts.values() for row in rows]
        return Rows(sent, list(self.fields))


class _Feed(Feed):
    replays = True

    def __init__(self, fields, name):
        self.fields, self.token, self.label, self.batches = fields, name, f"Scripted({name})", []
        self.asked = []

    def open(self, request, marks):
        return _Cursor(self, request, int(marks.get(self.token, 0)))

    def sample(self, budget_bytes):
        raise AssertionError("No test here previews.")


@dataclass
class _Cursor(Cursor):
    feed: _Feed
    request: object
    place: int = field(default=0)

    def read(self, most_bytes, seconds):
        if self.place == len(self.feed.batches):
            time.sleep(min(seconds, 0.001))
            return Chunk(behind=self.feed.batches[self.place - 1][1] if self.place else frozenset())
        self.feed.asked.append(most_bytes)
        parts, behind = self.feed.batches[self.place]
        self.place += 1
        fields = list(self.feed.fields)
        sources = {name: Rows(list(rows), fields).node.source for name, rows in parts.items()}
        splits = {name: source.splits(self.request, 2**30) for name, source in sources.items()}
        return Chunk(splits, {self.feed.token: str(self.place)}, behind)

    def end(self):
        last = len(self.feed.batches)
        return lambda: self.place >= last

    def lag(self):
        return Lag(len(self.feed.batches) - self.place, "batches")

    def close(self):
        pass
