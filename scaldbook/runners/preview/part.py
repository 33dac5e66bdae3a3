"""Some of a node's rows, and what is known of them."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import polars as pl

from scaldbook.engine.blocks import size_of
from scaldbook.errors import ScaldbookError
from scaldbook.plan.fields import Fields
from scaldbook.runners.kinds import Kind
from scaldbook.values import dtypes
from scaldbook.values.frames import frame_of

Reads = Mapping[str, tuple[int, int]]
"""For each source's token, the bytes that were read and the bytes that it has."""


class Caught(NamedTuple):
    """The rows that a step sent to a trap, of those that it got to, and a commonest error."""

    rows: int
    among: int
    cause: str


def new_id() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True, eq=False)
class Part:
    """The answer to a question about a node, such as for its rows that have certain keys.

    `kind` and `share` measure it against the full answer. A node's *own* part answers the question
    for all its rows.
    """

    frame: pl.DataFrame
    kind: Kind
    share: float | None = 1.0  # About what fraction of the full answer it holds.
    reads: Reads = field(default_factory=dict)
    inputs: tuple["Part | None", ...] = ()  # What it was made from. None is an input's own part.
    remarks: tuple[str, ...] = ()  # Sentences whose subject is the step.
    warnings: tuple[str, ...] = ()  # Likewise.
    notes: tuple[str, ...] = ()  # Whole sentences.
    error: ScaldbookError | None = None
    cut_short: bool = False
    out_of_time: bool = False
    searched: int = 0  # The node's rows that a search went through to pick these.
    beyond: bool = False  # Whether it may have rows that the node's own part lacks.
    trapped: Caught | None = None
    id: str = field(default_factory=new_id)

    @classmethod
    def failed(cls, fields: Fields, error: ScaldbookError) -> Self:
        return cls(no_rows(fields), "sampled", None, error=error)

    def but(self, *remarks: str, **changes: Any) -> Self:
        return replace(self, remarks=(*self.remarks, *remarks), **changes)

    @property
    def height(self) -> int:
        return self.frame.height

    @property
    def estimate(self) -> float | None:
        """The rows in the full answer."""
        return self.height / self.share if self.share else None

    @property
    def source_bytes(self) -> int:
        return sum(total for _, total in self.reads.values())

    def size(self) -> int:
        """The bytes that it keeps alive."""
        seen, pending = {self}, [self]
        while pending:
            new = set(filter(None, pending.pop().inputs)) - seen
            seen |= new
            pending += new
        return sum(size_of(part.frame) for part in seen)


def no_rows(fields: Fields) -> pl.DataFrame:
    return frame_of(dict.fromkeys(fields, dtypes.nulls(0)), 0)


def all_reads(parts: Iterable[Part]) -> Reads:
    reads: dict[str, tuple[int, int]] = {}
    for part in parts:
        for token, read in part.reads.items():
            reads[token] = max(read, reads.get(token, read))
    return reads
