"""A query once its names are bound. Every field's name is unique in the whole query."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from sqlglot import exp

from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Node
from scaldbook.queries.expressions import fields_of

Named = Mapping[str, exp.Expr]
"""Expressions, each under the field that is to hold its value."""


class Relation:
    fields: Fields

    @cached_property
    def free(self) -> Fields:
        """The fields that it takes from the tables before it, or from a query around it."""
        return ()


def _free(parts: Iterable[Relation], used: Iterable[exp.Expr], made: Iterable[str] = ()) -> Fields:
    parts = list(parts)
    own = {*made, *(field for part in parts for field in part.fields)}
    wanted = (*(field for part in parts for field in part.free), *fields_of(used))
    return tuple(field for field in dict.fromkeys(wanted) if field not in own)


@dataclass(eq=False)
class Table(Relation):
    """Rows whose plan is made already."""

    node: Node

    def __post_init__(self) -> None:
        self.fields = self.node.fields


@dataclass(eq=False)
class Unnested(Relation):
    """A row for each place of the longest list, and perhaps its number, from `first_position`."""

    lists: Named
    position: str | None = None
    first_position: int = 1

    def __post_init__(self) -> None:
        self.fields = (*self.lists, *filter(None, [self.position]))

    @cached_property
    def free(self) -> Fields:
        return fields_of(self.lists.values())


Pairing = Literal["inner", "left", "outer", "semi", "anti"]


@dataclass(eq=False)
class Joined(Relation):
    """The right side may take fields from the left one."""

    how: Pairing
    left: Relation
    right: Relation
    conditions: tuple[exp.Expr, ...]

    def __post_init__(self) -> None:
        added = () if self.how in ("semi", "anti") else self.right.fields
        self.fields = (*self.left.fields, *added)
        self.free = _free((self.left, self.right), self.conditions)


@dataclass(eq=False)
class Combined(Relation):
    """A set operation. The parts' fields go with these by position."""

    operation: Literal["UNION", "INTERSECT", "EXCEPT"]
    distinct: bool
    parts: tuple[Relation, ...]
    fields: Fields
    names: tuple[str, ...]

    @cached_property
    def free(self) -> Fields:
        return _free(self.parts, ())


@dataclass(frozen=True)
class Grouping:
    keys: Named
    sets: tuple[Fields, ...]  # Just one, with every key, for a plain GROUP BY.
    measures: Named


@dataclass(eq=False)
class Block(Relation):
    """One SELECT. Its clauses take effect in this order, but for the `outputs`, which come last."""

    outputs: Named
    source: Relation
    where: tuple[exp.Expr, ...] = ()
    grouping: Grouping | None = None
    having: tuple[exp.Expr, ...] = ()
    windows: Named = field(default_factory=dict)
    qualify: tuple[exp.Expr, ...] = ()
    unnested: Unnested | None = None
    distinct: bool = False
    distinct_on: tuple[exp.Expr, ...] = ()
    order: tuple[exp.Ordered, ...] = ()
    offset: int = 0
    limit: int | None = None
    written: tuple[str, ...] = ()  # The select list, as a label.

    def __post_init__(self) -> None:
        self.fields = tuple(self.outputs)

    @property
    def picks_rows(self) -> bool:
        """Whether, once they are grouped, it does more to its rows than to compute and sort."""
        cut = self.offset or self.limit is not None or self.distinct_on
        return bool(self.having or self.windows or self.qualify or self.unnested or cut)

    @cached_property
    def free(self) -> Fields:
        named = dict(self.windows)
        if self.grouping:
            named |= {**self.grouping.keys, **self.grouping.measures}
        clauses = self.where, self.having, self.qualify, self.distinct_on, self.order
        used = [*named.values(), *self.outputs.values(), *(e for each in clauses for e in each)]
        made = {f for f, e in named.items() if not (isinstance(e, exp.Column) and e.name == f)}
        return _free(filter(None, (self.source, self.unnested)), used, made)
