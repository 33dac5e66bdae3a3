"""What the nodes before a cache did besides giving rows, so that a run which skips them tells it.

An entry knows a node by its place among those that went into it, and a run by its number.
"""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import polars as pl

from scaldbook.engine.context import Batches, Context
from scaldbook.errors import ScaldbookError, StepError
from scaldbook.runners.stages import Stages

Renumbering = Mapping[int, int]


class Counted(NamedTuple):
    """What these nodes together added to counters."""

    nodes: frozenset[int]
    totals: dict[str, float]


@dataclass(frozen=True)
class Effects:
    rows: dict[int, int]
    read: dict[int, int]
    trapped: dict[tuple[int, str], tuple[int, ScaldbookError]]
    peeked: dict[int, pl.DataFrame]
    counted: tuple[Counted, ...]

    @classmethod
    def so_far(cls, stages: Stages, counted: tuple[Counted, ...]) -> Self:
        tally = stages.tally
        by_count = sorted(tally.read.items(), key=lambda pair: pair[1])
        return cls(
            dict(tally.rows),
            {number: rows for (number, _), rows in by_count},
            {key: (rows, tally.examples[key]) for key, rows in tally.trapped.items()},
            dict(stages.peeked),
            counted,
        )

    def renumbered(self, new: Renumbering) -> "Effects":
        """Those of just the nodes that have a new number."""
        return Effects(
            {new[node]: rows for node, rows in self.rows.items() if node in new},
            {new[node]: rows for node, rows in self.read.items() if node in new},
            {
                (new[node], kind): (rows, _of_node(example, new[node]))
                for (node, kind), (rows, example) in self.trapped.items()
                if node in new
            },
            {new[node]: head for node, head in self.peeked.items() if node in new},
            tuple(
                Counted(frozenset(new[node] for node in nodes), totals)
                for nodes, totals in self.counted
                if nodes <= new.keys()
            ),
        )

    def replay(self, stages: Stages) -> None:
        tally = stages.tally
        tally.rows.update(self.rows)
        tally.read.update({(node, -1): rows for node, rows in self.read.items()})
        for key, (rows, example) in self.trapped.items():
            tally.trapped[key], tally.examples[key] = rows, example
        stages.peeked |= self.peeked
        for _, totals in self.counted:
            for name, total in totals.items():
                tally.counters[name] += total


def _of_node(error: ScaldbookError, number: int) -> ScaldbookError:
    """A copy, since raising one adds notes to it."""
    error = copy.copy(error)
    if isinstance(error, StepError):
        error.clues = replace(error.clues, number=number, position=None)
    return error


def renumbered_rejects(new: Renumbering, batches: Batches, context: Context) -> Batches:
    """The trapped rows of just the nodes that have a new number."""
    number = pl.col("number")
    for batch in batches:
        kept = batch.filter(number.is_in(list(new)))
        yield kept.with_columns(number.replace_strict(new, default=-1, return_dtype=pl.Int64))
