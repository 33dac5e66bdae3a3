"""Groups of a field pipe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Never

from scaldbook.algebra import picking
from scaldbook.dsl import aggregators, arguments, guidance
from scaldbook.dsl.aggregators import Aggregation
from scaldbook.dsl.analytics import Lowered, RowNumber, WindowFunction, over
from scaldbook.dsl.arguments import Fn, Names, names, our_call, some_names
from scaldbook.dsl.base import with_steps
from scaldbook.dsl.pipe import Pipe
from scaldbook.errors import PlanError
from scaldbook.plan import actions, nodes
from scaldbook.plan.analytics import Frame
from scaldbook.plan.fields import Fields, distinct, extended, require
from scaldbook.plan.nodes import Node, Order
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import Call, Map, Select


@dataclass(frozen=True, repr=False)
class Group(guidance.Guided):
    """Rows grouped by key. Each verb but `sort_by` gives a pipe, whose groups are in no set order.

    Within a group, rows keep their order.

    >>> rows = Rows([("a", 1), ("a", 3)], ["key", "n"])
    >>> rows.group_by("key").sum("n").collect()
    [('a', 4)]
    """

    _advice = guidance.FOR_GROUPS

    _node: Node
    _keys: Fields
    _label: str
    _order: Order = field(default_factory=Order)

    def __repr__(self) -> str:
        return f"<Group from {self._label}; call aggregate, size or take on it for a pipe>"

    if not TYPE_CHECKING:  # A type checker should refuse it too.

        def __getitem__(self, key):
            raise TypeError('A group takes no [...]. Name the field in the verb, as in sum("a").')

    def _origin(self, call: Origin) -> Origin:
        return replace(call, label=f"{self._label}.{call.label}")

    def sort_by(self, *fields: Names, reverse: bool | Sequence[bool] = False) -> "Group":
        """Order each group's rows for the verb that follows.

        >>> rows = Rows([("a", 2), ("a", 1)], ["key", "n"])
        >>> rows.group_by("key").sort_by("n").aggregate(ns=ToList("n")).collect()
        [('a', [1, 2])]
        """
        order = arguments.order(fields, reverse)
        require(order.fields, self._node.fields)
        label = f"{self._label}.{arguments.label('sort_by', *fields, reverse=reverse or None)}"
        # As with stable sorts in turn, an earlier order breaks the ties of a later one.
        both = Order(order.fields + self._order.fields, order.reverse + self._order.reverse)
        return replace(self, _label=label, _order=both)

    # One row for each group

    def aggregate(self, /, *unnamed: Never, **outputs: Aggregation) -> Pipe:
        """The keys, then a field for each aggregator.

        >>> rows = Rows([("a", 1), ("a", 3)], ["key", "n"])
        >>> rows.group_by("key").aggregate(rows=Count(), mean=Mean("n")).collect()
        [('a', 2, 2.0)]
        """
        arguments.keywords_only(unnamed, "aggregate(n=Count())")
        for name, given in outputs.items():
            if isinstance(given, WindowFunction):
                raise PlanError(f"{given!r} gives a value for each row. Pass it to `annotate`.")
            if not isinstance(given, Aggregation):
                raise PlanError(
                    f'`{name}` must be an aggregator such as Count() or Sum("n"), '
                    f"not {arguments.shown(given)}."
                )
        shown = {name: arguments.Verbatim(given) for name, given in outputs.items()}
        return Pipe(self._aggregated(self._origin(arguments.origin("aggregate", **shown)), outputs))

    def _aggregated(self, made: Origin, outputs: Mapping[str, Aggregation]) -> Node:
        node, measures = self._node, []
        for name, aggregation in outputs.items():
            calls, measure = aggregation.lowered(name, self._node.fields)
            node = with_steps(node, *(Map(made, (call,)) for call in calls))
            measures.append(measure)
        return nodes.Aggregate(made, (node,), self._keys, tuple(measures), self._order)

    def size(self, name: str = "size") -> Pipe:
        """The keys, and how many rows have them.

        >>> rows = Rows([("a", 1), ("a", 3)], ["key", "n"])
        >>> rows.group_by("key").size("rows").collect()
        [('a', 2)]
        """
        made = self._origin(arguments.origin("size", *([name] if name != "size" else [])))
        return Pipe(self._aggregated(made, dict.fromkeys(names(name), aggregators.Count())))

    def sum(self, *fields: Names) -> Pipe:
        """The keys, and the `Sum` of each field under its own name.

        >>> rows = Rows([("a", 1), ("a", 3)], ["key", "n"])
        >>> rows.group_by("key").sum("n").collect()
        [('a', 4)]
        """
        return self._each("sum", aggregators.Sum, fields)

    def mean(self, *fields: Names) -> Pipe:
        """The keys, and the `Mean` of each field under its own name.

        >>> rows = Rows([("a", 1), ("a", 3)], ["key", "n"])
        >>> rows.group_by("key").mean("n").collect()
        [('a', 2.0)]
        """
        return self._each("mean", aggregators.Mean, fields)

    def min(self, *fields: Names) -> Pipe:
        """The keys, and the `Min` of each field under its own name.

        >>> rows = Rows([("a", 1), ("a", 3)], ["key", "n"])
        >>> rows.group_by("key").min("n").collect()
        [('a', 1)]
        """
        return self._each("min", aggregators.Min, fields)

    def max(self, *fields: Names) -> Pipe:
        """The keys, and the `Max` of each field under its own name.

        >>> rows = Rows([("a", 1), ("a", 3)], ["key", "n"])
        >>> rows.group_by("key").max("n").collect()
        [('a', 3)]
        """
        return self._each("max", aggregators.Max, fields)

    def _each(self, verb: str, aggregator: Fn, fields: Sequence[Names]) -> Pipe:
        outputs = {name: aggregator(name) for name in distinct(some_names(verb, *fields))}
        return Pipe(self._aggregated(self._origin(arguments.origin(verb, *fields)), outputs))

    def pivot(self, name: str, value: str, fields: Names, default: object = None) -> Pipe:
        """The keys, then each of `fields`: the `value` of the row whose `name` is that field.

        Two values for one cell are an error, unless the group is sorted. Then the last one wins.

        >>> rows = Rows([("x", "a", 1)], ["id", "key", "n"])
        >>> rows.group_by("id").pivot("key", "n", ["a", "b"], default=0).collect()
        [('x', 1, 0)]
        """
        made = self._origin(arguments.origin("pivot", name, value, fields, default=default))
        wanted = distinct(some_names("pivot", fields))
        cells = {each: _pivoted(name, value, each, bool(self._order)) for each in wanted}
        node = self._aggregated(made, cells)
        if default is None:
            return Pipe(node)
        fills = (our_call(lambda x: default if x is None else x, [each], each) for each in wanted)
        return Pipe(with_steps(node, Map(made, tuple(fills))))

    # Each group's rows, in order

    def take(self, n: int) -> Pipe:
        """The first `n` rows of each group.

        >>> rows = Rows([("a", 1), ("a", 3), ("a", 2)], ["key", "n"])
        >>> rows.group_by("key").sort_by("n", reverse=True).take(2).collect()
        [('a', 3), ('a', 2)]
        """
        return self._act(arguments.origin("take", n), actions.Take(arguments.count("take", n)))

    def drop(self, n: int) -> Pipe:
        """All but the first `n` rows of each group.

        >>> rows = Rows([("a", 1), ("a", 3)], ["key", "n"])
        >>> rows.group_by("key").drop(1).collect()
        [('a', 3)]
        """
        return self._act(arguments.origin("drop", n), actions.Drop(arguments.count("drop", n)))

    def take_while(self, *given: Any) -> Pipe:
        """Each group's rows before the first on which the function is false.

        >>> Rows([1, 5, 2], "n").group_all().take_while(lambda n: n < 3).collect()
        [(1,)]
        """
        made, call = arguments.predicate("take_while", given, self._node.fields)
        return self._act(made, actions.While(call, take=True))

    def drop_while(self, *given: Any) -> Pipe:
        """Each group's rows from the first on which the function is false.

        >>> Rows([1, 5, 2], "n").group_all().drop_while(lambda n: n < 3).collect()
        [(5,), (2,)]
        """
        made, call = arguments.predicate("drop_while", given, self._node.fields)
        return self._act(made, actions.While(call, take=False))

    def scan(self, inputs: Names, output: Names, start: object, fn: Fn) -> Pipe:
        """Each row gains the state after it: `fn(state, *inputs)`, from a copy of `start`.

        >>> Rows([1, 2, 3], "n").group_all().scan("n", "total", 0, lambda t, n: t + n).collect()
        [(1, 1), (2, 3), (3, 6)]
        """
        some_names("scan", output)
        call = arguments.call_with(inputs, output, fn, leading=1)
        made = arguments.origin("scan", inputs, output, start, call.function)
        return self._act(made, actions.Scan(call, arguments.constant(start)))

    def annotate(self, /, *unnamed: Never, **outputs: WindowFunction | Aggregation) -> Pipe:
        """Each row gains a field for each window function, or aggregator of its whole group.

        >>> days = Rows([("a", 1), ("a", 3)], ["key", "n"]).group_by("key").sort_by("n")
        >>> days.annotate(place=Rank(), so_far=Running(Sum("n")), total=Sum("n")).collect()
        [('a', 1, 1, 1, 4), ('a', 3, 2, 4, 4)]
        """
        arguments.keywords_only(unnamed, "annotate(place=Rank())")
        lowered = [self._lowered(name, given) for name, given in outputs.items()]
        shown = {name: arguments.Verbatim(given) for name, given in outputs.items()}
        made = self._origin(arguments.origin("annotate", **shown))
        maps = [Map(made, (call,)) for each in lowered for call in each.calls]
        action = actions.Annotate(tuple(each.analytic for each in lowered))
        node = nodes.Groups(made, (with_steps(self._node, *maps),), self._keys, self._order, action)
        kept = Select.only(made, extended(self._node.fields, outputs))
        return Pipe(with_steps(node, kept) if maps else node)

    def _lowered(self, name: str, given: object) -> Lowered:
        if isinstance(given, WindowFunction):
            lowered = given.lowered(name, self._node.fields, self._order)
            if not (self._order or isinstance(given, RowNumber)):
                _require_order(self._node, given)
            return lowered
        if isinstance(given, Aggregation):
            return over(Frame(), given, name, self._node.fields)
        raise PlanError(
            f'`{name}` must be a window function such as Rank() or Running(Sum("n")), '
            f"or an aggregator, not {arguments.shown(given)}."
        )

    def map_stream(self, inputs: Names, outputs: Names, fn: Fn) -> Pipe:
        """The keys, and what `fn` makes of an iterator over each group.

        One name passes bare values, and a list passes tuples.

        >>> from itertools import pairwise
        >>> gaps = lambda times: (b - a for a, b in pairwise(times))
        >>> Rows([1, 4, 9], "time").group_all().map_stream("time", "gap", gaps).collect()
        [(3,), (5,)]
        """
        fields = some_names("map_stream", inputs), some_names("map_stream", outputs)
        call = Call(arguments.function(fn, 1), *fields, unpack=not isinstance(outputs, str))
        made = arguments.origin("map_stream", inputs, outputs, call.function)
        return self._act(made, actions.MapStream(call, pack=not isinstance(inputs, str)))

    def _act(self, made: Origin, action: actions.Action) -> Pipe:
        return Pipe(
            nodes.Groups(self._origin(made), (self._node,), self._keys, self._order, action)
        )


def _require_order(node: Node, function: WindowFunction) -> None:
    """pandas sorts its groups and keeps a join's left rows in order. Here they come in any."""
    reordering = nodes.Sort | nodes.Groups | nodes.Aggregate
    while len(node.inputs) == 1 and not isinstance(node, reordering):
        node = node.input
    if isinstance(node, nodes.Join) or (isinstance(node, nodes.Aggregate) and node.keys):
        raise PlanError(
            f"{function!r} depends on the order of the rows, and `{node.origin.label}` gives them "
            "in no set order. Call sort_by on the group first."
        )


def _pivoted(name: str, value: str, wanted: str, is_sorted: bool) -> Aggregation:
    """Names that are not text match by their `str`, as the year 2024 does the field "2024"."""
    prepare = lambda name, value: value if name is not None and str(name) == wanted else None
    combiner = picking.LAST if is_sorted else picking.cell(wanted)
    return Aggregation(combiner, names(name, value), prepare=prepare)
