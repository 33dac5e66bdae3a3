"""Groups of a typed pipe."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Generic, TypeVar

from scaldbook.algebra import collecting, custom, numeric, picking
from scaldbook.algebra.monoid import Combiner
from scaldbook.dsl import arguments, joins, lowering
from scaldbook.dsl.arguments import origin, our_call
from scaldbook.dsl.base import with_steps
from scaldbook.dsl.typed import OTHER, TypedPipe, value_call
from scaldbook.errors import PlanError
from scaldbook.plan import actions, nodes
from scaldbook.plan.fields import KEY, VALUE, hidden
from scaldbook.plan.nodes import Node, Order
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import Call, FlatMap, Map, Select

K = TypeVar("K")
V = TypeVar("V")
U = TypeVar("U")
W = TypeVar("W")


class Grouped(TypedPipe[tuple[K, V]], Generic[K, V]):
    """Values by key, in order within each key. It is also a pipe of `(key, value)`.

    >>> scores = TypedPipe.of([("a", 1), ("a", 3), ("b", 2)]).group()
    >>> sorted(scores.sort_by(lambda score: -score).take(1))
    [('a', 3), ('b', 2)]
    """

    def __init__(self, rows: Node, order: Order | None = None) -> None:
        """`rows` has `KEY`, `VALUE` and the fields of `order`, which is yet to be applied."""
        self._rows, self._order = rows, order or Order()
        made = rows.origin
        in_order = self._act(made, actions.Drop(0)) if order else rows
        self._in_order = with_steps(in_order, Select.only(made, (KEY, VALUE)))
        steps = lowering.packed(made, [KEY, VALUE], VALUE), Select.only(made, (VALUE,))
        super().__init__(with_steps(self._in_order, *steps))

    def _pairs(self, made: Origin) -> Node:
        return self._in_order

    @staticmethod
    def _core(pipe: "Grouped[Any, Any]") -> Node:
        return pipe._in_order

    def _act(self, made: Origin, action: actions.Action) -> Node:
        return nodes.Groups(made, (self._rows,), (KEY,), self._order, action)

    def _reduced(self, made: Origin, combiner: Combiner, output: str = VALUE) -> Node:
        measure = nodes.Measure(output, VALUE, combiner)
        return nodes.Aggregate(made, (self._rows,), (KEY,), (measure,), self._order)

    # One value for each key

    def size(self) -> "Grouped[K, int]":
        """How many values each key has.

        >>> group = TypedPipe.of([("a", 3), ("a", 1)]).group()
        >>> group.size().collect()
        [('a', 2)]
        """
        measure = nodes.Measure(VALUE, None, numeric.COUNT_ROWS)
        return Grouped(nodes.Aggregate(origin("size"), (self._rows,), (KEY,), (measure,)))

    def sum(self) -> "Grouped[K, V]":
        """The `Sum` of each key's values.

        >>> group = TypedPipe.of([("a", 3), ("a", 1)]).group()
        >>> group.sum().collect()
        [('a', 4)]
        """
        return Grouped(self._reduced(origin("sum"), numeric.SUM))

    def min(self) -> "Grouped[K, V]":
        """The least of each key's values.

        >>> group = TypedPipe.of([("a", 3), ("a", 1)]).group()
        >>> group.min().collect()
        [('a', 1)]
        """
        return Grouped(self._reduced(origin("min"), picking.MIN))

    def max(self) -> "Grouped[K, V]":
        """The greatest of each key's values.

        >>> group = TypedPipe.of([("a", 3), ("a", 1)]).group()
        >>> group.max().collect()
        [('a', 3)]
        """
        return Grouped(self._reduced(origin("max"), picking.MAX))

    def reduce(self, fn: Callable[[V, V], V]) -> "Grouped[K, V]":
        """`functools.reduce(fn, values)` for each key. `fn` must be associative.

        >>> group = TypedPipe.of([("a", 3), ("a", 1)]).group()
        >>> group.reduce(lambda a, b: a * b).collect()
        [('a', 3)]
        """
        merge = arguments.function(fn, 2)
        return Grouped(self._reduced(origin("reduce", merge), custom.reduction(merge)))

    def fold_left(self, start: U, fn: Callable[[U, V], U]) -> "Grouped[K, U]":
        """`fn(state, value)` on each key's values in order, from a copy of `start`.

        >>> group = TypedPipe.of([("a", 3), ("a", 1)]).group()
        >>> group.fold_left("", lambda text, n: text + str(n)).collect()
        [('a', '31')]
        """
        step = arguments.function(fn, 2)
        combiner = custom.folding(arguments.constant(start), step, spread=False, with_none=True)
        return Grouped(self._reduced(origin("fold_left", start, step), combiner))

    def to_list(self) -> "Grouped[K, list[V]]":
        """Each key's values, in order.

        >>> group = TypedPipe.of([("a", 3), ("a", 1)]).group()
        >>> group.to_list().collect()
        [('a', [3, 1])]
        """
        return Grouped(self._reduced(origin("to_list"), collecting.TO_LIST_WITH_NONE))

    # Each key's values, in order

    def map_values(self, fn: Callable[[V], U]) -> "Grouped[K, U]":
        """`fn` of each value, under the same key.

        >>> group = TypedPipe.of([("a", 3), ("a", 1)]).group()
        >>> group.map_values(lambda n: 10 * n).collect()
        [('a', 30), ('a', 10)]
        """
        made, call = value_call("map_values", fn, VALUE)
        return Grouped(with_steps(self._rows, Map(made, (call,))), self._order)

    def sort_by(self, fn: Callable[[V], Any], reverse: bool = False) -> "Grouped[K, V]":
        """Order each key's values by `fn`, stably.

        >>> group = TypedPipe.of([("a", 3), ("a", 1)]).group()
        >>> group.sort_by(lambda n: n).to_list().collect()
        [('a', [1, 3])]
        """
        rank = hidden(f"rank {len(self._order.fields)}")
        made, call = value_call("sort_by", fn, rank)
        made = replace(
            made, label=arguments.label("sort_by", call.function, reverse=reverse or None)
        )
        flags = arguments.descending(reverse), *self._order.reverse
        order = Order((rank, *self._order.fields), flags)
        return Grouped(with_steps(self._rows, Map(made, (call,))), order)

    def take(self, n: int) -> "Grouped[K, V]":
        """The first `n` of each key's values.

        >>> group = TypedPipe.of([("a", 3), ("a", 1)]).group()
        >>> group.take(1).collect()
        [('a', 3)]
        """
        return Grouped(self._act(origin("take", n), actions.Take(arguments.count("take", n))))

    def map_value_stream(self, fn: Callable[[Iterator[V]], Iterable[U]]) -> "Grouped[K, U]":
        """What `fn` makes of an iterator over each key's values.

        >>> from itertools import accumulate
        >>> group = TypedPipe.of([("a", 3), ("a", 1)]).group()
        >>> group.map_value_stream(accumulate).collect()
        [('a', 3), ('a', 4)]
        """
        made, call = value_call("map_value_stream", fn, VALUE)
        return Grouped(self._act(made, actions.MapStream(call, pack=False)))

    # Joins

    def join(self, other: "Grouped[K, W]") -> "Grouped[K, tuple[V, W]]":
        """`(key, (left, right))` for each pair of values with equal keys.

        >>> TypedPipe.of([(1, "a")]).group().join(TypedPipe.of([(1, "b")]).group()).collect()
        [(1, ('a', 'b'))]
        """
        return self._join("join", "inner", other)

    def hash_join(self, other: "Grouped[K, W]") -> "Grouped[K, tuple[V, W]]":
        """`join`, copying `other` to every task.

        >>> left = TypedPipe.of([(1, "a"), (2, "b")]).group()
        >>> sorted(left.hash_join(TypedPipe.of([(2, "x"), (3, "y")]).group()))
        [(2, ('b', 'x'))]
        """
        return self._join("hash_join", "inner", other)

    def left_join(self, other: "Grouped[K, W]") -> "Grouped[K, tuple[V, W | None]]":
        """`join`, with None for a right value that is missing.

        >>> left = TypedPipe.of([(1, "a"), (2, "b")]).group()
        >>> sorted(left.left_join(TypedPipe.of([(2, "x"), (3, "y")]).group()))
        [(1, ('a', None)), (2, ('b', 'x'))]
        """
        return self._join("left_join", "left", other)

    def right_join(self, other: "Grouped[K, W]") -> "Grouped[K, tuple[V | None, W]]":
        """`join`, with None for a left value that is missing.

        >>> left = TypedPipe.of([(1, "a"), (2, "b")]).group()
        >>> sorted(left.right_join(TypedPipe.of([(2, "x"), (3, "y")]).group()))
        [(2, ('b', 'x')), (3, (None, 'y'))]
        """
        return self._join("right_join", "right", other)

    def outer_join(self, other: "Grouped[K, W]") -> "Grouped[K, tuple[V | None, W | None]]":
        """`join`, with None for whichever value is missing.

        >>> left = TypedPipe.of([(1, "a"), (2, "b")]).group()
        >>> sorted(left.outer_join(TypedPipe.of([(2, "x"), (3, "y")]).group()))
        [(1, ('a', None)), (2, ('b', 'x')), (3, (None, 'y'))]
        """
        return self._join("outer_join", "outer", other)

    def _join(self, verb: str, how: joins.How, other: "Grouped[K, W]") -> "Grouped[K, Any]":
        made = origin(verb)
        right = with_steps(_checked(other)._in_order, Select(made, (KEY, OTHER), (KEY, VALUE)))
        joined = joins.join(made, self._in_order, right, how, (KEY,), (KEY,))
        return Grouped(with_steps(joined, lowering.packed(made, [VALUE, OTHER], VALUE)))

    def cogroup(
        self, other: "Grouped[K, W]", fn: Callable[[K, list[V], list[W]], Iterable[U]]
    ) -> "Grouped[K, U]":
        """`(key, value)` for each value of `fn(key, lefts, rights)`, over both sides' keys.

        >>> left, right = TypedPipe.of([(1, "a")]).group(), TypedPipe.of([(2, "b")]).group()
        >>> sorted(left.cogroup(right, lambda key, lefts, rights: [len(lefts) - len(rights)]))
        [(1, 1), (2, -1)]
        """
        call = Call(arguments.function(fn, 3), (KEY, VALUE, OTHER), (VALUE,))
        made = origin("cogroup", call.function)
        sides = (
            with_steps(
                side._reduced(made, collecting.TO_LIST_WITH_NONE, own),
                Map(made, (our_call(lambda: None, [], absent),)),
            )
            for side, own, absent in ((self, VALUE, OTHER), (_checked(other), OTHER, VALUE))
        )
        # Not a join, in which the key None would match nothing.
        lists = tuple(nodes.Measure(name, name, picking.FIRST) for name in (VALUE, OTHER))
        both = nodes.Aggregate(made, (nodes.Union(made, tuple(sides)),), (KEY,), lists)
        fills = tuple(
            our_call(lambda values: values or [], [name], name) for name in (VALUE, OTHER)
        )
        return Grouped(with_steps(both, Map(made, fills), FlatMap(made, call)))


def _checked(other: Grouped[K, W]) -> Grouped[K, W]:
    if not isinstance(other, Grouped):
        raise PlanError(f"Expected a group, but got a {type(other).__name__}. Call group() on it.")
    return other
