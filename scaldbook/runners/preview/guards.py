"""Stopping the user's functions between calls, and in the middle of endless results."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields, is_dataclass, replace
from itertools import islice
from typing import Any, Self, TypeVar

from scaldbook.lambdas.function import Function
from scaldbook.plan.actions import MapStream
from scaldbook.plan.nodes import Node, PerRow
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import FlatMap
from scaldbook.runners.preview import budget

T = TypeVar("T")
Fn = Callable[..., Any]


class OutOfTime(BaseException):
    """No `Exception`, so that neither a trap nor the user's own handler takes it."""


@dataclass
class Guard:
    until: float
    patient: bool = True  # Whether calls may start after `until`, as a step's first ones must.
    full: bool = False  # Whether it has dropped items for want of room.
    late: bool = False  # Or for want of time.
    items: int = 0
    makes_rows: bool = False  # Whether it is around a function that does.

    def around(self, node: Node) -> Node:
        """The node, with functions that heed this guard whenever they run as Python."""
        compiles = isinstance(node, PerRow)

        def guarded(value: T, makes_rows: bool) -> T:
            if isinstance(value, Function):
                self.makes_rows |= makes_rows
                wrap = self._bounded if makes_rows else self._timed
                given = {each.name: getattr(value, each.name) for each in fields(value)}
                given["call"] = value.call if compiles else wrap(value.call)
                return _Guarded(**given, wrap=wrap)  # type: ignore[return-value]
            if isinstance(value, tuple):
                return tuple(guarded(item, makes_rows) for item in value)  # type: ignore[return-value]
            if not is_dataclass(value) or isinstance(value, type | Origin):
                return value
            makes_rows = makes_rows or isinstance(value, FlatMap | MapStream)
            names = (each.name for each in fields(value) if each.init and each.name != "inputs")
            changes = {  # A helper gives a value, from which its SQL makes the rows.
                name: guarded(getattr(value, name), makes_rows and name != "helpers")
                for name in names
            }
            return replace(value, **changes)

        return guarded(node, False)

    def _timed(self, call: Fn) -> Fn:
        now = budget.now

        def timed(*arguments: Any) -> Any:
            if not self.patient and now() > self.until:
                raise OutOfTime
            return call(*arguments)

        return timed

    def _bounded(self, call: Fn) -> Fn:
        timed = self._timed(call)

        def bounded(*arguments: Any) -> Any:
            if self.full or self.late:
                return []
            result = timed(*arguments)
            if isinstance(result, str | bytes) or not isinstance(result, Iterable):
                return result  # The engine says what is wrong with it.
            room = budget.MOST_ROWS + 1 - self.items
            lazy = isinstance(result, Iterator)
            items = self._drawn(result, room) if lazy else list(islice(result, room))
            self.items += len(items)
            self.full = self.full or len(items) == room
            return items

        return bounded

    def _drawn(self, result: Iterable[Any], room: int) -> list[Any]:
        """A generator may be slow, or its items large."""
        items, size = [], 0
        for item in islice(result, room):
            items.append(item)
            size += sys.getsizeof(item, 0)
            self.full, self.late = size > budget.MOST_BYTES, budget.now() > self.until
            if self.full or self.late:
                break
        return items


@dataclass(frozen=True, eq=False)
class _Guarded(Function):
    """The compiler reads `call`, and Python runs that of the renewed function."""

    wrap: Callable[[Fn], Fn] = field(kw_only=True)

    def renewed(self, streams: Iterator[str] | None = None) -> Self:
        return replace(self, call=self.wrap(super().renewed(streams).call), cache={})
