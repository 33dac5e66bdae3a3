"""Pipes of whole values, which a type checker can follow. They lower to the same plan as fields."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from scaldbook.algebra import collecting, numeric
from scaldbook.dsl import arguments, conditions, guidance, joins, lowering, running
from scaldbook.dsl.arguments import Fn, Names, origin, our_call
from scaldbook.dsl.base import BasePipe, relabelled, with_steps
from scaldbook.dsl.pipe import Pipe
from scaldbook.dsl.running import Where
from scaldbook.dsl.tap import Tap, read_node
from scaldbook.errors import Place, PlanError
from scaldbook.formats.rows import from_values
from scaldbook.plan import nodes
from scaldbook.plan.fields import KEY, VALUE, hidden
from scaldbook.plan.nodes import Node
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import Call, Filter, FlatMap, Map, Select, Step
from scaldbook.values.codec import to_values

if TYPE_CHECKING:
    from scaldbook.dsl.typed_groups import Grouped

T_co = TypeVar("T_co", covariant=True)
K = TypeVar("K")
U = TypeVar("U")
V = TypeVar("V")
OTHER = hidden("other")


class TypedPipe(BasePipe, Generic[T_co]):
    """Values of any type that pickles. A function takes the whole value.

    >>> words = TypedPipe.of(["a b", "a"]).flat_map(lambda line: line.split())
    >>> sorted(words.map(lambda word: (word, 1)).sum_by_key())
    [('a', 2), ('b', 1)]
    """

    _advice = guidance.FOR_TYPED_PIPES

    @staticmethod
    def of(values: Iterable[U]) -> "TypedPipe[U]":
        """A pipe of the values as they are now.

        >>> TypedPipe.of(range(3)).collect()
        [0, 1, 2]
        """
        return TypedPipe(read_node(from_values(values, VALUE), "Rows", Place.of_caller()))

    def _then(self, *steps: Step) -> "TypedPipe[Any]":
        return TypedPipe(with_steps(self.node, *steps))

    def map(self, fn: Callable[[T_co], U]) -> "TypedPipe[U]":
        """`map(fn, values)`.

        >>> TypedPipe.of([1, 2]).map(lambda n: 10 * n).collect()
        [10, 20]
        """
        made, call = value_call("map", fn, VALUE)
        return self._then(Map(made, (call,)))

    def flat_map(self, fn: Callable[[T_co], Iterable[U]]) -> "TypedPipe[U]":
        """The items of what `fn` gives for each value.

        >>> TypedPipe.of(["a b"]).flat_map(str.split).collect()
        ['a', 'b']
        """
        return self._then(FlatMap(*value_call("flat_map", fn, VALUE)))

    def filter(self, fn: Callable[[T_co], object]) -> "TypedPipe[T_co]":
        """The values on which `fn` is true.

        >>> TypedPipe.of([1, 2]).filter(lambda n: n > 1).collect()
        [2]
        """
        conditions.refuse_tilde(fn)
        return self._then(Filter(*value_call("filter", fn)))

    def filter_not(self, fn: Callable[[T_co], object]) -> "TypedPipe[T_co]":
        """The values on which `fn` is false.

        >>> TypedPipe.of([1, 2]).filter_not(lambda n: n > 1).collect()
        [1]
        """
        conditions.refuse_tilde(fn)
        return self._then(Filter(*value_call("filter_not", fn), keep=False))

    def distinct(self) -> "TypedPipe[T_co]":
        """Each different value once.

        >>> sorted(TypedPipe.of([1, 2, 1]).distinct())
        [1, 2]
        """
        return TypedPipe(nodes.Aggregate(origin("distinct"), (self.node,), (VALUE,), ()))

    def limit(self, n: int) -> "TypedPipe[T_co]":
        """The first `n` values.

        >>> TypedPipe.of(range(100)).limit(2).collect()
        [0, 1]
        """
        return TypedPipe(self._limited(n))

    def __add__(self, other: "TypedPipe[U]") -> "TypedPipe[T_co | U]":
        return TypedPipe(nodes.Union(origin("union"), (self.node, _node_of(other))))

    def sum(self) -> "TypedPipe[T_co]":
        """A pipe of one value: the `Sum` of them all.

        >>> TypedPipe.of([(1, 2.5), (2, 0.5)]).sum().collect()
        [(3, 3.0)]
        """
        measure = nodes.Measure(VALUE, VALUE, numeric.SUM)
        return TypedPipe(nodes.Aggregate(origin("sum"), (self.node,), (), (measure,)))

    def cross(self, other: "TypedPipe[U]") -> "TypedPipe[tuple[T_co, U]]":
        """Every pair of a value and one of `other`.

        >>> TypedPipe.of([1, 2]).cross(TypedPipe.of(["a"])).collect()
        [(1, 'a'), (2, 'a')]
        """
        made = origin("cross")
        return self._beside(made, _node_of(other), lowering.packed(made, [VALUE, OTHER], VALUE))

    def map_with_value(self, one: "TypedPipe[V]", fn: Callable[[T_co, V], U]) -> "TypedPipe[U]":
        """`fn(value, one)` for each value, where `one` is a pipe of one value.

        >>> sizes = TypedPipe.of([1, 3])
        >>> sizes.map_with_value(sizes.sum(), lambda size, total: size / total).collect()
        [0.25, 0.75]
        """
        call = Call(arguments.function(fn, 2), (VALUE, OTHER), (VALUE,))
        made = origin("map_with_value", call.function)
        return self._beside(made, only_value(made, _node_of(one)), Map(made, (call,)))

    def _beside(self, made: Origin, other: Node, step: Map) -> "TypedPipe[Any]":
        right = with_steps(other, Select(made, (OTHER,), (VALUE,)))
        crossed = joins.join(made, self.node, right, "cross", (), ())
        return TypedPipe(with_steps(crossed, step, Select.only(made, (VALUE,))))

    # Pairs

    def keys(self: "TypedPipe[tuple[K, Any]]") -> "TypedPipe[K]":
        """The first of each pair.

        >>> TypedPipe.of([("a", 1)]).keys().collect()
        ['a']
        """
        made = origin("keys")
        return TypedPipe(with_steps(self._pairs(made), Select(made, (VALUE,), (KEY,))))

    def values(self: "TypedPipe[tuple[Any, V]]") -> "TypedPipe[V]":
        """The second of each pair.

        >>> TypedPipe.of([("a", 1)]).values().collect()
        [1]
        """
        made = origin("values")
        return TypedPipe(with_steps(self._pairs(made), Select.only(made, (VALUE,))))

    def swap(self: "TypedPipe[tuple[K, V]]") -> "TypedPipe[tuple[V, K]]":
        """Each pair the other way round.

        >>> TypedPipe.of([("a", 1)]).swap().collect()
        [(1, 'a')]
        """
        made = origin("swap")
        steps = lowering.packed(made, [VALUE, KEY], VALUE), Select.only(made, (VALUE,))
        return TypedPipe(with_steps(self._pairs(made), *steps))

    def _pairs(self, made: Origin) -> Node:
        """The pairs as the fields `KEY` and `VALUE`."""
        return with_steps(self.node, *lowering.unpacked(made, [KEY, VALUE]))

    # Groups

    def group(self: "TypedPipe[tuple[K, V]]") -> "Grouped[K, V]":
        """Pairs, grouped by their firsts.

        >>> TypedPipe.of([("a", 1), ("a", 2)]).group().to_list().collect()
        [('a', [1, 2])]
        """
        return _grouped(self._pairs(origin("group")))

    def group_by(self, fn: Callable[[T_co], K]) -> "Grouped[K, T_co]":
        """The values, grouped by `fn`.

        >>> sorted(TypedPipe.of(["a", "bb", "c"]).group_by(len).to_list())
        [(1, ['a', 'c']), (2, ['bb'])]
        """
        made, call = value_call("group_by", fn, KEY)
        return _grouped(with_steps(self.node, Map(made, (call,))))

    def group_all(self) -> "Grouped[None, T_co]":
        """All the values, under the key None.

        >>> TypedPipe.of([1, 2]).group_all().size().collect()
        [(None, 2)]
        """
        step = Map(origin("group_all"), (our_call(lambda: None, [], KEY),))
        return _grouped(with_steps(self.node, step))

    def sum_by_key(self: "TypedPipe[tuple[K, V]]") -> "Grouped[K, V]":
        """`group().sum()`.

        >>> TypedPipe.of([("a", 1), ("a", 2)]).sum_by_key().collect()
        [('a', 3)]
        """
        made = origin("sum_by_key")
        measure = nodes.Measure(VALUE, VALUE, numeric.SUM)
        return _grouped(nodes.Aggregate(made, (self._pairs(made),), (KEY,), (measure,)))

    # Leaving

    def to_pipe(self, *fields: Names) -> Pipe:
        """A pipe of one field, or of the places of tuples, or of the named fields of records.

        >>> TypedPipe.of([("a", 1)]).to_pipe("word", "n").fields
        ('word', 'n')
        """
        made, outputs = origin("to_pipe", *fields), arguments.some_names("to_pipe", *fields)
        if len(outputs) == 1:
            return Pipe(with_steps(self.node, Select(made, outputs, (VALUE,))))
        return Pipe(with_steps(self.node, *lowering.unpacked(made, outputs)))

    def debug(self, label: str | None = None) -> "TypedPipe[T_co]":
        """Show the values at this point in a `%%scald` cell.

        >>> TypedPipe.of([1, 2]).debug("as read").collect()
        [1, 2]
        """
        return TypedPipe(self._debugged(label))

    def name(self, label: str) -> "TypedPipe[T_co]":
        """Call the last step `label` in plans and errors.

        >>> TypedPipe.of([1]).map(str).name("as text").plan().steps[-1].label
        'as text'
        """
        return TypedPipe(relabelled(self.node, str(label)))

    def write(self, sink: Tap, partition_by: Names | None = None) -> "TypedPipe[T_co]":
        """Declare a sink. A record's fields and a tuple's places become its columns.

        >>> _ = TypedPipe.of([("a", 1)]).write(Csv("out/pairs.csv", ["key", "n"])).run()
        >>> Csv("out/pairs.csv", ["key", "n"]).collect()
        [('a', 1)]
        """
        return TypedPipe(self._written(sink, partition_by))

    def trap(self, sink: Tap, max_fraction: float | None = None) -> "TypedPipe[T_co]":
        """Send the values on which a function raises, since the last trap, to `sink`.

        >>> numbers = TypedPipe.of(["1", "x"]).map(int).trap(JsonLine("out/bad.jsonl"))
        >>> [trap.rows for trap in numbers.run().progress.trapped]
        [1]
        """
        return TypedPipe(self._trapped(sink, max_fraction))

    def collect(self, on: Where | None = None) -> list[T_co]:
        """All the values. It writes nothing. `on` is "local" or "ray".

        >>> TypedPipe.of("ab").collect()
        ['a', 'b']
        """
        return to_values(self._frame_for_python(on).to_series())

    def __iter__(self) -> Iterator[T_co]:
        slices = running.frames(self.node)
        return chain.from_iterable(to_values(frame.to_series()) for frame in slices)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} from {self.node.origin.label}>"


def value_call(verb: str, fn: Fn, *outputs: str) -> tuple[Origin, Call]:
    call = Call(arguments.function(fn, 1), (VALUE,), outputs)
    return origin(verb, call.function), call


def only_value(made: Origin, node: Node) -> Node:
    """A typed pipe's node, which fails unless it has one value."""
    listed = nodes.Measure(VALUE, VALUE, collecting.TO_LIST_WITH_NONE)
    gathered = nodes.Aggregate(made, (nodes.Limit(made, (node,), 2),), (), (listed,))
    return with_steps(gathered, Map(made, (our_call(_only, [VALUE], VALUE),)))


def _only(values: list[U] | None) -> U:
    if not values or len(values) > 1:
        raise ValueError(f"expected a pipe of one value, but it has {'more' if values else 'none'}")
    return values[0]


def _grouped(node: Node) -> "Grouped[Any, Any]":
    from scaldbook.dsl.typed_groups import Grouped

    return Grouped(node)


def _node_of(pipe: TypedPipe[Any]) -> Node:
    if not isinstance(pipe, TypedPipe):
        raise PlanError(f"Expected a typed pipe, but got a {type(pipe).__name__}.")
    return pipe.node
