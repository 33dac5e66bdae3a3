"""About how many rows each node gives, from what its sources can tell without being read.

Filters are taken to be independent, and a join's keys to come from the side that has fewer.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property, partial
from typing import Any

from scaldbook.formats.base import Condition, Source, Spread, listed_once, listed_size
from scaldbook.formats.pruning import reading_like
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import (
    Aggregate,
    How,
    Join,
    Limit,
    Node,
    PerRow,
    Read,
    Sample,
    Sort,
    Union,
)
from scaldbook.plan.sifting import Sift
from scaldbook.plan.steps import Filter, FlatMap, Select, Sieve, Step, calls_of
from scaldbook.planner.filters import conditions_of

_VALUE_BYTES = 12
_UNKNOWN_ROWS = 10**6
_KEPT_BY_A_FILTER = 0.3
_KEPT_BY_AN_EQUALITY = 0.1
_KEPT_BY_A_SEMI_JOIN = 0.5  # At most: nobody writes one to keep every row.
_MADE_BY_A_FLAT_MAP = 4


@dataclass(frozen=True, eq=False)
class Table:
    """Where some fields began: a source, or an aggregate that made them unique."""

    rows: float
    source: Source | None = None


@dataclass(frozen=True)
class Column:
    table: Table
    field: str = ""
    left: tuple[float, float] = (0.0, 1.0)
    """The part of its range that filters have left."""

    most_values: float = math.inf

    @cached_property
    def spread(self) -> Spread:
        if (source := self.table.source) is None:
            return Spread()
        return listed_once(("spread", source.token, self.field), partial(source.spread, self.field))

    @cached_property
    def known_values(self) -> float | None:
        """How many values it could hold. Filters do not lower it."""
        low, high, distinct = self.spread
        count = _number(high) - _number(low) + 1 if type(low) in (int, date) else distinct
        return count and min(count, self.table.rows)

    @property
    def values(self) -> float:
        return min(self.known_values or self.table.rows, self.most_values)


@dataclass(frozen=True)
class Estimate:
    rows: float
    columns: Mapping[str, Column]

    @classmethod
    def of(cls, rows: float, fields: Fields, source: Source | None = None) -> "Estimate":
        table = Table(max(1, rows), source)
        return cls(table.rows, {field: Column(table, field) for field in fields})

    def times(self, factor: float) -> "Estimate":
        return Estimate(max(1, self.rows * factor), self.columns)


class Estimates:
    """Each node's, worked out when it is first asked for."""

    def __init__(self) -> None:
        self._known: dict[Node, Estimate] = {}

    def __getitem__(self, node: Node) -> Estimate:
        pending = [node]
        while pending:
            if missing := [source for source in pending[-1].inputs if source not in self._known]:
                pending += missing
            elif (last := pending.pop()) not in self._known:
                self._known[last] = _estimate(last, [self._known[x] for x in last.inputs])
        return self._known[node]


def _estimate(node: Node, inputs: Sequence[Estimate]) -> Estimate:
    match node:
        case Read(source=source):
            if (rows := listed_once(("rows", source.token), source.row_count)) is None:
                rows = listed_size(source) // (_VALUE_BYTES * max(1, len(source.fields)))
            return Estimate.of(rows, node.fields, source)
        case PerRow():
            estimate = inputs[0]
            for step in node.steps:
                estimate = after(step, estimate)
            return estimate
        case Sift():
            return inputs[0]
        case Join():
            return joined(node.how, inputs[0], inputs[1], node.left_on, node.right_on)
        case Aggregate():
            keys = [inputs[0].columns[key] for key in node.keys]
            groups = Estimate.of(
                min(inputs[0].rows, math.prod(k.values for k in keys)), node.fields
            )
            return Estimate(
                groups.rows, {**groups.columns, **dict(zip(node.keys, keys, strict=True))}
            )
        case Union():
            return Estimate.of(sum(each.rows for each in inputs), node.fields)
        case Limit(n=most) | Sort(limit=int(most)):
            return Estimate(max(1, min(most, inputs[0].rows)), inputs[0].columns)
        case Sample():
            return inputs[0].times(node.fraction)
    other = Estimate.of(inputs[0].rows if inputs else _UNKNOWN_ROWS, node.fields)
    kept = inputs[0].columns if len(inputs) == 1 else {}
    return Estimate(other.rows, {f: kept.get(f, column) for f, column in other.columns.items()})


def after(step: Step, before: Estimate) -> Estimate:
    if isinstance(step, Filter | Sieve):
        return _filtered(step, before)
    if isinstance(step, Select):
        columns = map(before.columns.__getitem__, step.sources)
        return Estimate(before.rows, dict(zip(step.names, columns, strict=True)))
    rows = before.rows * (_MADE_BY_A_FLAT_MAP if isinstance(step, FlatMap) else 1)
    outputs = {name for call in calls_of(step) for name in call.outputs}
    made = Estimate.of(rows, step.after(tuple(before.columns))).columns
    kept = {f: before.columns[f] for f in made if f in before.columns and f not in outputs}
    return Estimate(rows, {**made, **kept})


def _filtered(step: Filter | Sieve, before: Estimate) -> Estimate:
    """The sources' bounds tell what a comparison keeps. The rest is a guess."""
    columns, shares = dict(before.columns), []
    for condition in conditions_of(step):
        if narrowed := _narrowed(columns[condition.field], condition):
            columns[condition.field], share = narrowed
            shares.append(share)
    guess = step.call.function.selectivity if isinstance(step, Filter) and step.keep else None
    if guess is None:
        equates = any(op == "==" for _, op, _ in conditions_of(step))
        guess = _KEPT_BY_AN_EQUALITY if equates else _KEPT_BY_A_FILTER
    return Estimate(before.rows, columns).times(math.prod(shares) if shares else guess)


def _narrowed(column: Column, condition: Condition) -> tuple[Column, float] | None:
    if condition.op == "==":
        return (column, 1 / values) if (values := column.known_values) else None
    low, high, _ = column.spread
    low, high, value = map(_number, (low, high, reading_like(condition.value, low)))
    start, stop = column.left
    if not (low < high and math.isfinite(place := (value - low) / (high - low))):
        return None
    place = min(stop, max(start, place))
    left = (start, place) if condition.op.startswith("<") else (place, stop)
    least = 1 / column.values
    return replace(column, left=left), (left[1] - left[0] + least) / (stop - start + least)


def _number(value: Any) -> float:
    """A place on a line, or NaN."""
    if isinstance(value, date):
        return value.toordinal() + (value.hour / 24 if isinstance(value, datetime) else 0)
    return float(Decimal(value)) if isinstance(value, int | float | Decimal) else math.nan


def key_count(left: Estimate, right: Estimate, left_on: Fields, right_on: Fields) -> float:
    """How many keys the two sides draw theirs from."""
    pairs = [(left.columns[a], right.columns[b]) for a, b in zip(left_on, right_on, strict=True)]
    by_tables: dict[tuple[Table, Table], float] = {}
    for a, b in pairs:  # Several keys of one table have no more combinations than it has rows.
        product = by_tables.get((a.table, b.table), 1) * min(a.values, b.values)
        by_tables[a.table, b.table] = min(product, a.table.rows, b.table.rows)
    return math.prod(by_tables.values())


def joined(
    how: How, left: Estimate, right: Estimate, left_on: Fields, right_on: Fields
) -> Estimate:
    matches = right.rows / key_count(left, right, left_on, right_on)
    if how in ("semi", "anti"):
        return left.times(
            min(matches, _KEPT_BY_A_SEMI_JOIN) if how == "semi" else _KEPT_BY_A_SEMI_JOIN
        )
    kept = (x.rows for x, side in ((left, "left"), (right, "right")) if how in (side, "outer"))
    columns = {**right.columns, **left.columns}
    for a, b in zip(left_on, right_on, strict=True) if how == "inner" else ():
        # Both keys now count as the larger table's, with whose other keys they may go together.
        small, large = sorted((left.columns[a], right.columns[b]), key=lambda x: x.table.rows)
        columns[a] = columns[b] = replace(large, most_values=min(small.values, large.values))
    return Estimate(max(1, left.rows * matches, *kept), columns)
