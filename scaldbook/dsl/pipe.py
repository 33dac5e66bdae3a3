"""Pipes of rows with named fields."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import chain
from typing import TYPE_CHECKING, Any, Never, TypeVar, overload

from scaldbook.dsl import arguments, guidance, joins, lowering, running
from scaldbook.dsl.arguments import Fn, Names, names, origin, some_names
from scaldbook.dsl.base import BasePipe, relabelled, with_steps
from scaldbook.dsl.joins import How
from scaldbook.dsl.running import Where
from scaldbook.dsl.time_window import windowed
from scaldbook.errors import PlanError
from scaldbook.plan import nodes
from scaldbook.plan.actions import Take
from scaldbook.plan.fields import Fields, require
from scaldbook.plan.graph import has_open_order, walk
from scaldbook.plan.loops import unfinished
from scaldbook.plan.nodes import Node
from scaldbook.plan.sessions import for_grouping
from scaldbook.plan.steps import Call, Filter, FlatMap, Map, MapBatches, Select, Step, Unpivot
from scaldbook.values.codec import to_rows

if TYPE_CHECKING:
    from scaldbook.display.chart import Shape
    from scaldbook.display.plot import Plot
    from scaldbook.dsl.aggregators import Aggregation
    from scaldbook.dsl.groups import Group
    from scaldbook.dsl.matrix import Matrix
    from scaldbook.dsl.store import Store
    from scaldbook.dsl.tap import Tap
    from scaldbook.dsl.typed import TypedPipe
    from scaldbook.dsl.vector import Vector

T = TypeVar("T")


class Pipe(BasePipe):
    """Rows with named fields. A verb gives a new pipe, and computes nothing.

    A function's parameter names pick its input fields, and a keyword names its output.

    >>> Rows([(2, 3)], ["price", "qty"]).map(total=lambda price, qty: price * qty).collect()
    [(2, 3, 6)]
    """

    _advice = guidance.FOR_PIPES

    @property
    def fields(self) -> Fields:
        """The names of the fields, in order.

        >>> Rows([1], "n").map(twice=lambda n: 2 * n).fields
        ('n', 'twice')
        """
        return self.node.fields

    def _then(self, *steps: Step) -> "Pipe":
        return Pipe(with_steps(self.node, *steps))

    # For each row

    def map(self, /, *given: Any, **outputs: Fn) -> "Pipe":
        """Add fields: `map(out=fn, ...)` or `map(inputs, outputs, fn)`.

        An output that names a field replaces it. Several keywords all see the step's input.

        >>> Rows([7], "n").map("n", ["half", "odd"], lambda n: divmod(n, 2)).collect()
        [(7, 3, 1)]
        """
        return self._then(Map(*lowering.calls("map", self.fields, given, outputs)))

    def map_to(self, /, *given: Any, **outputs: Fn) -> "Pipe":
        """`map`, keeping only the outputs.

        >>> Rows([(2, 3)], ["a", "b"]).map_to(total=lambda a, b: a + b).collect()
        [(5,)]
        """
        made, calls = lowering.calls("map_to", self.fields, given, outputs)
        kept = tuple(name for call in calls for name in call.outputs)
        return self._then(Map(made, calls), Select.only(made, kept))

    def flat_map(self, /, *given: Any, **output: Fn) -> "Pipe":
        """A row for each item that the function gives, with the other fields repeated.

        >>> Rows(["a b"], "line").flat_map(word=lambda line: line.split()).collect()
        [('a b', 'a'), ('a b', 'b')]
        """
        return self._then(lowering.flat_map("flat_map", self.fields, given, output))

    def flat_map_to(self, /, *given: Any, **output: Fn) -> "Pipe":
        """`flat_map`, keeping only the outputs.

        >>> Rows([2], "n").flat_map_to(i=lambda n: range(n)).collect()
        [(0,), (1,)]
        """
        step = lowering.flat_map("flat_map_to", self.fields, given, output)
        return self._then(step, Select.only(step.origin, step.call.outputs))

    def filter(self, *given: Any) -> "Pipe":
        """Keep the rows on which the function is true: `filter(fn)` or `filter(inputs, fn)`.

        >>> Rows([1, 2], "n").filter(lambda n: n > 1).collect()
        [(2,)]
        """
        return self._then(Filter(*arguments.predicate("filter", given, self.fields)))

    def filter_not(self, *given: Any) -> "Pipe":
        """Drop the rows on which the function is true.

        >>> Rows(["a", "1"], "text").filter_not("text", str.isdigit).collect()
        [('a',)]
        """
        return self._then(Filter(*arguments.predicate("filter_not", given, self.fields), False))

    def flatten(self, field: str) -> "Pipe":
        """A row for each item of a field.

        >>> Rows([(1, ["a", "b"])], ["id", "tag"]).flatten("tag").collect()
        [(1, 'a'), (1, 'b')]
        """
        call = arguments.our_call(lambda items: items, names(field), field)
        return self._then(FlatMap(origin("flatten", field), call))

    def map_batches(self, fn: Fn, fields: Names | None = None) -> "Pipe":
        """Pass pandas data frames of any size through `fn`. `fields` names any new outputs.

        >>> Rows([1, 2], "n").map_batches(lambda table: table * 10).collect()
        [(10,), (20,)]
        """
        outputs = self.fields if fields is None else names(fields)
        call = Call(arguments.function(fn, 1), self.fields, outputs)
        return self._then(MapBatches(origin("map_batches", call.function, fields=fields), call))

    # Fields

    def project(self, *fields: Names) -> "Pipe":
        """Keep these fields, in this order.

        >>> Rows([(1, 2, 3)], ["a", "b", "c"]).project("c", "a").collect()
        [(3, 1)]
        """
        return self._then(Select.only(origin("project", *fields), some_names("project", *fields)))

    def discard(self, *fields: Names) -> "Pipe":
        """Drop these fields.

        >>> Rows([(1, 2)], ["a", "b"]).discard("a").fields
        ('b',)
        """
        require(dropped := names(*fields), self.fields)
        kept = tuple(field for field in self.fields if field not in dropped)
        return self._then(Select.only(origin("discard", *fields), kept))

    def rename(self, /, *unnamed: Never, **old_names: str) -> "Pipe":
        """Rename fields in place: `rename(new="old")`.

        >>> Rows([(1, 2)], ["a", "b"]).rename(first="a").fields
        ('first', 'b')
        """
        arguments.keywords_only(unnamed, 'rename(new="old")')
        return self._then(lowering.rename(origin("rename", **old_names), self.fields, old_names))

    def insert(self, /, **values: object) -> "Pipe":
        """Add fields that have one value in every row.

        >>> Rows([1], "n").insert(unit="kg").collect()
        [(1, 'kg')]
        """
        return self._then(lowering.insert(self.fields, values))

    def unpivot(self, fields: Names, name: str, value: str) -> "Pipe":
        """A row for each of `fields`: the other fields, then its name and its value.

        >>> Rows([("x", 1, 2)], ["id", "a", "b"]).unpivot(["a", "b"], "key", "n").collect()
        [('x', 'a', 1), ('x', 'b', 2)]
        """
        made = origin("unpivot", fields, name, value)
        return self._then(Unpivot(made, some_names("unpivot", fields), *names(name, value)))

    # Rows

    def unique(self, *fields: Names) -> "Pipe":
        """The distinct values of these fields, or of all.

        >>> Rows([(1, "a"), (1, "b")], ["id", "tag"]).unique("id").collect()
        [(1,)]
        """
        keys = names(*fields) or self.fields
        return Pipe(nodes.Aggregate(origin("unique", *fields), (self.node,), keys, ()))

    def unique_by(self, *fields: Names) -> "Pipe":
        """The first whole row for each value of these fields.

        >>> Rows([(1, "a"), (1, "b")], ["id", "tag"]).unique_by("id").collect()
        [(1, 'a')]
        """
        made, keys = origin("unique_by", *fields), some_names("unique_by", *fields)
        return Pipe(nodes.Groups(made, (self.node,), keys, nodes.Order(), Take(1)))

    def union(self, *pipes: "Pipe") -> "Pipe":
        """This pipe's rows, then the others', matched by field name. Also written `a + b`.

        >>> (Rows([1], "n") + Rows([2], "n")).collect()
        [(1,), (2,)]
        """
        return Pipe(nodes.Union(origin("union"), tuple(map(_node_of, (self, *pipes)))))

    def __add__(self, other: "Pipe") -> "Pipe":
        return self.union(other)

    def limit(self, n: int) -> "Pipe":
        """The first `n` rows. Reading stops once they are found.

        >>> Rows(range(100), "n").limit(2).collect()
        [(0,), (1,)]
        """
        return Pipe(self._limited(n))

    def sample(self, fraction: float, seed: int = 0) -> "Pipe":
        """Keep each row with that chance. A seed picks the same rows in every run.

        >>> 50 < Rows(range(1000), "n").sample(0.1).count() < 150
        True
        """
        made = origin("sample", fraction, seed=seed or None)
        chance, seed = arguments.share("fraction", fraction), arguments.count("seed", seed)
        earlier = sum(isinstance(each, nodes.Sample) for each in walk([self.node]))
        is_in_a_loop = bool(unfinished([self.node])[self.node])  # Later steps may reorder a state.
        by_value = is_in_a_loop or has_open_order(self.node)
        return Pipe(nodes.Sample(made, (self.node,), chance, seed, by_value, earlier))

    def sort_by(self, *fields: Names, reverse: bool | Sequence[bool] = False) -> "Pipe":
        """A stable sort, with None last. `reverse` may have a flag for each field.

        >>> Rows([1, None, 2], "n").sort_by("n", reverse=True).collect()
        [(2,), (1,), (None,)]
        """
        made = origin("sort_by", *fields, reverse=reverse or None)
        return Pipe(nodes.Sort(made, (self.node,), arguments.order(fields, reverse)))

    def window(
        self,
        time: str,
        length: timedelta | None = None,
        slide: timedelta | None = None,
        gap: timedelta | None = None,
        lateness: timedelta | None = None,
        by: Names | None = None,
    ) -> "Pipe":
        """A row for each window that holds its `time`, with `window_start` and `window_end`.

        Windows of a `length` tumble, or start every `slide`. A session ends after a `gap` with no
        row; there is one for each value of `by` or, without it, of the next `group_by`'s keys.
        A stream closes a window once it has seen a time that is `lateness` past its end.
        That is 0 by default, and `gap` for sessions.

        >>> from datetime import timedelta
        >>> minutes = Rows([5, 50, 70], "second").window("second", timedelta(minutes=1))
        >>> minutes.group_by("window_start").size().sort_by("window_start").collect()
        [(0, 2), (60, 1)]
        """
        return Pipe(
            windowed(self.node, time, by, length=length, slide=slide, gap=gap, lateness=lateness)
        )

    # Groups

    def group_by(self, *keys: Names) -> "Group":
        """Group the rows that have equal keys. None is a key like any other.

        >>> Rows("a b a".split(), "word").group_by("word").size().sort_by("word").collect()
        [('a', 2), ('b', 1)]
        """
        from scaldbook.dsl.groups import Group

        require(fields := some_names("group_by", *keys), self.fields)
        return Group(for_grouping(self.node, fields), fields, arguments.label("group_by", *keys))

    def group_all(self) -> "Group":
        """All the rows as one group.

        >>> Rows([1, 2], "n").group_all().sum("n").collect()
        [(3,)]
        """
        from scaldbook.dsl.groups import Group

        return Group(self.node, (), "group_all()")

    # Joins

    def join(
        self,
        other: "Pipe",
        on: Names | None = None,
        how: How = "inner",
        left_on: Names | None = None,
        right_on: Names | None = None,
        suffix: str | None = None,
    ) -> "Pipe":
        """Pair the rows whose keys are equal. A None key matches nothing.

        `how` is inner, left, right, outer, semi or anti. Other fields that both sides have are an
        error, unless `suffix` renames the right ones.

        >>> Rows([1, 2], "id").join(Rows([(1, "a")], ["id", "tag"]), "id", "left").collect()
        [(1, 'a'), (2, None)]
        """
        return self._join("join", other, joins.Spec(on, how, left_on, right_on, suffix))

    def join_with_smaller(
        self,
        other: "Pipe",
        on: Names | None = None,
        how: How = "inner",
        left_on: Names | None = None,
        right_on: Names | None = None,
        suffix: str | None = None,
    ) -> "Pipe":
        """`join`, with the hint that `other` is the smaller side.

        >>> Rows([1, 2], "id").join_with_smaller(Rows([(1, "a")], ["id", "tag"]), "id").collect()
        [(1, 'a')]
        """
        return self._join(
            "join_with_smaller", other, joins.Spec(on, how, left_on, right_on, suffix)
        )

    def join_with_larger(
        self,
        other: "Pipe",
        on: Names | None = None,
        how: How = "inner",
        left_on: Names | None = None,
        right_on: Names | None = None,
        suffix: str | None = None,
    ) -> "Pipe":
        """`join`, with the hint that `other` is the larger side.

        >>> Rows([1, 2], "id").join_with_larger(Rows([(1, "a")], ["id", "tag"]), "id").collect()
        [(1, 'a')]
        """
        return self._join("join_with_larger", other, joins.Spec(on, how, left_on, right_on, suffix))

    def join_with_tiny(
        self,
        other: "Pipe",
        on: Names | None = None,
        how: How = "inner",
        left_on: Names | None = None,
        right_on: Names | None = None,
        suffix: str | None = None,
    ) -> "Pipe":
        """`join`, copying `other` to every task whatever its size, so that this side stays put.

        >>> Rows([1, 2], "id").join_with_tiny(Rows([(1, "a")], ["id", "tag"]), "id").collect()
        [(1, 'a')]
        """
        return self._join("join_with_tiny", other, joins.Spec(on, how, left_on, right_on, suffix))

    def cross(self, other: "Pipe", suffix: str | None = None) -> "Pipe":
        """Every row with every row of `other`.

        >>> Rows([1, 2], "n").cross(Rows(["a"], "tag")).collect()
        [(1, 'a'), (2, 'a')]
        """
        made = origin("cross", suffix=suffix)
        return Pipe(joins.join(made, self.node, _node_of(other), "cross", (), (), suffix))

    def _join(self, verb: str, other: "Pipe", spec: joins.Spec) -> "Pipe":
        return Pipe(spec.join(verb, self.node, _node_of(other)))

    # Looking, naming and writing

    def debug(self, label: str | None = None) -> "Pipe":
        """Show the rows at this point in a `%%scald` cell. They pass on unchanged.

        >>> Rows([1, 2], "n").debug("before the filter").filter(lambda n: n > 1).collect()
        [(2,)]
        """
        return Pipe(self._debugged(label))

    def name(self, label: str) -> "Pipe":
        """Call the last step `label` in plans and errors.

        >>> Rows([1], "n").filter(lambda n: n > 0).name("positive").plan().steps[-1].label
        'positive'
        """
        return Pipe(relabelled(self.node, str(label)))

    def plot(
        self,
        shape: "Shape",
        x: str,
        y: "str | Aggregation | None" = None,
        *,
        most: int | None = None,
        on: Where | None = None,
    ) -> "Plot":
        """A "bar", "line" or "histogram" of `y` by the field `x`, on the sample or, with `on`, all.

        `y` is an aggregator, or a field to sum (to average, in a line). With none, it counts rows.
        `most` bounds the number of bars, points or bins.

        >>> Rows([("a", 1), ("b", 5), ("a", 2)], ["key", "n"]).plot("bar", "key", "n").rows
        [('b', 5), ('a', 3)]
        """
        from scaldbook.dsl.plot import plot

        return plot(self, shape, x, y, most, on)

    def write(self, sink: "Tap", partition_by: Names | None = None) -> "Pipe":
        """Declare a sink, which `run` or `submit` writes. The rows pass on unchanged.

        `partition_by` names fields that become `key=value` folders. Only the partitions that get
        rows are replaced.

        >>> _ = Rows([(1, "a")], ["id", "tag"]).write(Csv("out/tags.csv")).run()
        >>> Csv("out/tags.csv").collect()
        [(1, 'a')]
        """
        return Pipe(self._written(sink, partition_by))

    def sum_into(self, store: "Store", batch: str | None = None) -> "Pipe":
        """Declare a sink that merges this aggregate's results, by key, with those in the store.

        Input that the store has had is left out, so a job may run again. `batch` names this run's
        input, for when the store could not tell: each name is added once.

        >>> sums = Rows([("a", 1), ("a", 3)], ["key", "n"]).group_by("key").mean("n")
        >>> _ = sums.sum_into(Store("means"), batch="Monday").run()
        >>> Store("means").collect()
        [('a', 2.0)]
        """
        from scaldbook.dsl.store import summed_into

        return Pipe(summed_into(self.node, store, batch))

    def trap(self, sink: "Tap", max_fraction: float | None = None) -> "Pipe":
        """Send the rows on which a reader or a function raises, since the last trap, to `sink`.

        It gets `step`, `error` and `row`. The job fails if it takes all, or past `max_fraction`.

        >>> numbers = Rows(["1", "x"], "text").map(n=lambda text: int(text))
        >>> _ = numbers.trap(JsonLine("out/bad.jsonl")).write(Csv("out/numbers.csv")).run()
        >>> JsonLine("out/bad.jsonl").project("row").collect()
        [('{"text": "x"}',)]
        """
        return Pipe(self._trapped(sink, max_fraction))

    @overload
    def typed(self, record: type[T], /) -> "TypedPipe[T]": ...
    @overload
    def typed(self, *fields: Names) -> "TypedPipe[Any]": ...
    def typed(self, *fields: Any) -> "TypedPipe[Any]":
        """A pipe of one field's values, of several fields' tuples, or of a dataclass.

        >>> Rows([(1, "a")], ["id", "tag"]).typed("tag", "id").collect()
        [('a', 1)]
        """
        from scaldbook.dsl.typed import TypedPipe

        return TypedPipe(with_steps(self.node, *lowering.typed(self.fields, fields)))

    def to_matrix(self, row: str, col: str, value: str | None = None) -> "Matrix":
        """A sparse matrix with these labels. Repeated cells add. With no `value`, rows count as 1.

        >>> Rows([("a", 1, 2), ("a", 1, 3)], ["x", "y", "n"]).to_matrix("x", "y", "n").collect()
        [('a', 1, 5)]
        """
        from scaldbook.dsl.matrix import Matrix
        from scaldbook.dsl.matrix_base import cells_from

        return Matrix(cells_from("to_matrix", self, value, row=row, col=col))

    def to_vector(self, index: str, value: str | None = None) -> "Vector":
        """A sparse vector with these labels. Repeated cells add. With no `value`, rows count as 1.

        >>> Rows([("a", 2), ("a", 3)], ["key", "n"]).to_vector("key", "n").collect()
        [('a', 5)]
        """
        from scaldbook.dsl.matrix_base import cells_from
        from scaldbook.dsl.vector import Vector

        return Vector(cells_from("to_vector", self, value, index=index))

    def collect(self, on: Where | None = None) -> list[tuple[Any, ...]]:
        """All the rows, as tuples. It writes nothing. `on` is "local" or "ray".

        >>> Rows([(1, "a")], ["id", "tag"]).collect()
        [(1, 'a')]
        """
        return to_rows(self._frame_for_python(on))

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return chain.from_iterable(map(to_rows, running.frames(self.node)))

    if not TYPE_CHECKING:  # A type checker should refuse it too.

        def __getitem__(self, key):
            raise TypeError(
                'A pipe takes no [...]. Use project("a") for fields, filter(lambda a: a > 0) for '
                "rows, limit(n) for the first rows, or to_pandas() for a data frame."
            )

    def __repr__(self) -> str:
        return f"<Pipe of {', '.join(self.fields)}>"


def _node_of(pipe: Pipe) -> Node:
    from scaldbook.dsl.groups import Group

    if not isinstance(pipe, Pipe):
        hint = "Rows(...) makes one."
        if isinstance(pipe, BasePipe):
            hint = "Call to_pipe on it first."
        elif isinstance(pipe, Group):
            hint = "Call aggregate, size or take on it first."
        elif isinstance(pipe, list | tuple) and any(isinstance(each, Pipe) for each in pipe):
            hint = "Pass the pipes one by one, as in first.union(*others)."
        raise PlanError(f"Expected a pipe with fields, but got a {type(pipe).__name__}. {hint}")
    return pipe.node
