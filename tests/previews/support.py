from dataclasses import dataclass, field

from scaldbook import Pipe, Rows
from scaldbook.formats.base import Request, Source, Split
from scaldbook.plan.nodes import Read
from scaldbook.runners.preview import sample_plan
from scaldbook.values.codec import to_rows


def sampled(pipe):
    return sample_plan([pipe.node])[pipe.node]


def rows_of(step):
    return to_rows(step.frame)


class Watched(Source):
    """Rows in memory that keep a list of the fields of each split that is read."""

    def __init__(self, rows, fields):
        self._node = Rows(rows, fields).node
        self._source = source = self._node.source
        self.label, self.fields, self.token = source.label, source.fields, source.token
        self.reads, self.edition = [], 0

    @property
    def pipe(self):
        return Pipe(Read(self._node.origin, (), self, Request(self.fields)))

    def version(self):
        return str(self.edition)

    def size(self):
        return self._source.size()

    def sample(self, budget_bytes):
        return self._source.sample(budget_bytes)

    def splits(self, request, target_bytes):
        splits = self._source.splits(request, target_bytes)
        return [_Told(split, split.size, request.fields, self.reads) for split in splits]


@dataclass
class _Told(Split):
    split: Split
    size: int
    fields: tuple
    reads: list = field(repr=False)

    def read(self):
        self.reads.append(self.fields)
        return self.split.read()
