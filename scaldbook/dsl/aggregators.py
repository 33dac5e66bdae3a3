"""The aggregators. Each takes a field's name or a function of fields, and skips None.

Over no values, a count is 0 and any other is None.
"""

from collections.abc import Sequence

from scaldbook.algebra import collecting, custom, numeric, picking
from scaldbook.algebra.monoid import Combiner
from scaldbook.dsl import arguments, conditions
from scaldbook.dsl.arguments import Fn, Names, our_call
from scaldbook.dsl.guidance import Guided
from scaldbook.errors import PlanError
from scaldbook.plan.fields import Fields, hidden
from scaldbook.plan.nodes import Measure
from scaldbook.plan.steps import Call

Input = str | Fn


class Operand:
    """A field's name, or a function of fields as it was when it was given."""

    def __init__(self, given: Input) -> None:
        if not isinstance(given, str) and not callable(given):
            raise PlanError(f"Expected a field's name or a function, but got {given!r}.")
        self._given = given
        self.shown = given if isinstance(given, str) else arguments.function(given)

    def lowered(self, name: str, fields: Fields) -> tuple[list[Call], str]:
        """The call that computes it, if it needs one, and its field."""
        if isinstance(self.shown, str):
            return [], self.shown
        assert callable(self._given)
        field = hidden(name)
        return [Call(self.shown, arguments.picked(self._given, fields), (field,))], field


class Aggregation(Guided):
    """What `aggregate` takes: inputs, a way to make one value of them, and a combiner of those."""

    def __init__(
        self,
        combiner: Combiner,
        inputs: Sequence[Input],
        *shown: object,
        prepare: Fn | None = None,
        **shown_by_name: object,
    ) -> None:
        self._combiner, self._prepare = combiner, prepare
        self._inputs = list(map(Operand, inputs))
        given_first = (each.shown for each in self._inputs)
        self._label = arguments.label(type(self).__name__, *given_first, *shown, **shown_by_name)

    def __repr__(self) -> str:
        return self._label

    def lowered(self, name: str, fields: Fields) -> tuple[list[Call], Measure]:
        """The calls, in order, that make the measure's input from the fields; and the measure."""
        lowered = [each.lowered(f"{name}/{n}", fields) for n, each in enumerate(self._inputs)]
        calls = [call for made, _ in lowered for call in made]
        inputs = [field for _, field in lowered]
        if self._prepare:
            calls.append(our_call(self._prepare, inputs, hidden(f"{name}/")))
            inputs = list(calls[-1].outputs)
        return calls, Measure(name, next(iter(inputs), None), self._combiner)


class Count(Aggregation):
    """How many rows there are, how many have a value in `field`, or how many pass `where`.

    >>> counts = {"rows": Count(), "values": Count("n"), "threes": Count(where=lambda n: n == 3)}
    >>> Rows([1, None, 3], "n").group_all().aggregate(**counts).collect()
    [(3, 2, 1)]
    """

    def __init__(self, field: Input | None = None, *, where: Input | None = None) -> None:
        if conditions.is_condition(field):
            raise PlanError(
                "`Count` would count the false values too. For the rows that pass a test, "
                "use Count(where=...)."
            )
        conditions.refuse_tilde(where)
        inputs = [] if field is None else [field]
        if where is None:
            super().__init__(numeric.COUNT if inputs else numeric.COUNT_ROWS, inputs)
            return
        prepare = (lambda value, holds: value if holds else None) if inputs else _if_true
        super().__init__(numeric.COUNT, [*inputs, where], prepare=prepare)
        *counted, test = (each.shown for each in self._inputs)
        self._label = arguments.label("Count", *counted, where=test)


def _if_true(holds: object) -> bool | None:
    return True if holds else None


class _OfField(Aggregation):
    _COMBINER: Combiner

    def __init__(self, field: Input) -> None:
        super().__init__(self._COMBINER, [field])


class Sum(_OfField):
    """Numbers add, lists join, sets unite, tuples and arrays add by place, and dicts by key.

    >>> Rows([({"a": 1},), ({"a": 2, "b": 1},)], ["d"]).group_all().aggregate(d=Sum("d")).collect()
    [({'a': 3, 'b': 1},)]
    """

    _COMBINER = numeric.SUM


class Mean(_OfField):
    """The sum over the count.

    >>> Rows([1, None, 2], "n").group_all().aggregate(mean=Mean("n")).collect()
    [(1.5,)]
    """

    _COMBINER = numeric.MEAN


class Min(_OfField):
    """The least value. NaN is greater than any number.

    >>> Rows([2, None, 1], "n").group_all().aggregate(least=Min("n")).collect()
    [(1,)]
    """

    _COMBINER = picking.MIN


class Max(_OfField):
    """The greatest value. NaN is greater than any number.

    >>> Rows([1, -3], "n").group_all().aggregate(farthest=Max(lambda n: abs(n))).collect()
    [(3,)]
    """

    _COMBINER = picking.MAX


class First(_OfField):
    """The first value, in the group's order.

    >>> Rows([None, 2, 1], "n").group_all().aggregate(first=First("n")).collect()
    [(2,)]
    """

    _COMBINER = picking.FIRST


class Last(_OfField):
    """The last value, in the group's order.

    >>> Rows([2, 1, None], "n").group_all().aggregate(last=Last("n")).collect()
    [(1,)]
    """

    _COMBINER = picking.LAST


class CountDistinct(_OfField):
    """Exactly how many different values there are.

    >>> Rows([1, 1, 2], "n").group_all().aggregate(kinds=CountDistinct("n")).collect()
    [(2,)]
    """

    _COMBINER = collecting.COUNT_DISTINCT


class ToList(_OfField):
    """The values, in the group's order.

    >>> Rows([2, None, 1], "n").group_all().aggregate(ns=ToList("n")).collect()
    [([2, 1],)]
    """

    _COMBINER = collecting.TO_LIST


class ToSet(_OfField):
    """The different values.

    >>> Rows([1, 1, 2], "n").group_all().aggregate(ns=ToSet("n")).collect()
    [({1, 2},)]
    """

    _COMBINER = collecting.TO_SET


class Stdev(Aggregation):
    """The standard deviation of a sample, which is None for one value; or of a `population`.

    >>> Rows([1, 3, 5], "n").group_all().aggregate(spread=Stdev("n")).collect()
    [(2.0,)]
    """

    def __init__(self, field: Input, population: bool = False) -> None:
        super().__init__(numeric.stdev(bool(population)), [field], population=population or None)


class Quantile(Aggregation):
    """The exact quantile `q`, from 0 to 1, interpolated linearly.

    >>> Rows([1, 2], "n").group_all().aggregate(median=Quantile("n", 0.5)).collect()
    [(1.5,)]
    """

    def __init__(self, field: Input, q: float) -> None:
        super().__init__(collecting.quantile(arguments.share("q", q)), [field], q)


def _truth(value: object) -> bool | None:
    return None if value is None else bool(value)


class All(Aggregation):
    """Whether every value is true.

    >>> Rows([1, 2], "n").group_all().aggregate(odd=All(lambda n: n % 2 == 1)).collect()
    [(False,)]
    """

    def __init__(self, field: Input) -> None:
        conditions.refuse_tilde(field)
        super().__init__(picking.MIN, [field], prepare=_truth)


class Any(Aggregation):
    """Whether some value is true.

    >>> Rows([1, 2], "n").group_all().aggregate(odd=Any(lambda n: n % 2 == 1)).collect()
    [(True,)]
    """

    def __init__(self, field: Input) -> None:
        conditions.refuse_tilde(field)
        super().__init__(picking.MAX, [field], prepare=_truth)


class MkString(Aggregation):
    """`sep.join(map(str, values))`, in the group's order.

    >>> Rows([1, 2], "n").group_all().aggregate(text=MkString("n", "+")).collect()
    [('1+2',)]
    """

    def __init__(self, field: Input, sep: str = "") -> None:
        if not isinstance(sep, str):
            raise PlanError(f"`sep` must be text, not {sep!r}.")
        prepare = lambda value: None if value is None else str(value)
        super().__init__(collecting.joined(sep), [field], sep, prepare=prepare)


def _pair(value: object, rank: object) -> tuple[object, object] | None:
    return None if value is None or rank is None else (value, rank)


class MinBy(Aggregation):
    """`field` in the first row that has the least `by`.

    >>> rows = Rows([("tea", 3), ("jam", 5)], ["item", "price"])
    >>> rows.group_all().aggregate(cheapest=MinBy("item", "price")).collect()
    [('tea',)]
    """

    def __init__(self, field: Input, by: Input) -> None:
        super().__init__(picking.MIN_BY, [field, by], prepare=_pair)


class MaxBy(Aggregation):
    """`field` in the first row that has the greatest `by`.

    >>> rows = Rows([("tea", 3), ("jam", 5)], ["item", "price"])
    >>> rows.group_all().aggregate(dearest=MaxBy("item", "price")).collect()
    [('jam',)]
    """

    def __init__(self, field: Input, by: Input) -> None:
        super().__init__(picking.MAX_BY, [field, by], prepare=_pair)


class Largest(Aggregation):
    """The `k` greatest values, descending.

    >>> Rows([1, 3, 2], "n").group_all().aggregate(top=Largest("n", 2)).collect()
    [([3, 2],)]
    """

    def __init__(self, field: Input, k: int) -> None:
        super().__init__(collecting.top(arguments.count("k", k), largest=True), [field], k)


class Smallest(Aggregation):
    """The `k` least values, ascending.

    >>> Rows([1, 3, 2], "n").group_all().aggregate(bottom=Smallest("n", 2)).collect()
    [([1, 2],)]
    """

    def __init__(self, field: Input, k: int) -> None:
        super().__init__(collecting.top(arguments.count("k", k), largest=False), [field], k)


class Reduce(Aggregation):
    """`functools.reduce(fn, values)`. `fn` must be associative, since partitions reduce apart.

    >>> Rows([2, 3, 4], "n").group_all().aggregate(n=Reduce("n", lambda a, b: a * b)).collect()
    [(24,)]
    """

    def __init__(self, field: Input, fn: Fn) -> None:
        merge = arguments.function(fn, 2)
        super().__init__(custom.reduction(merge), [field], merge)


def _several(inputs: Names | Fn) -> tuple[Sequence[Input], Fn | None]:
    """The inputs, and what packs them into tuples if there is not just one."""
    given = [inputs] if callable(inputs) else arguments.names(inputs)
    return given, None if len(given) == 1 else lambda *places: places


class Fold(Aggregation):
    """`fn(state, *inputs)` on each row in order, from a copy of `start`.

    >>> digits = Rows([1, 2, 3], "d").group_all()
    >>> digits.aggregate(n=Fold("d", 0, lambda n, d: 10 * n + d)).collect()
    [(123,)]
    """

    def __init__(self, inputs: Names | Fn, start: object, fn: Fn) -> None:
        given, pack = _several(inputs)
        step = arguments.function(fn, 1 + len(given))
        combiner = custom.folding(arguments.constant(start), step, spread=pack is not None)
        super().__init__(combiner, given, start, step, prepare=pack)


class Aggregator(Aggregation):
    """`present(reduce(merge, map(prepare, inputs)))`. `merge` must be associative.

    >>> widest = lambda a, b: (min(a[0], b[0]), max(a[1], b[1]))
    >>> spread = Aggregator("n", lambda n: (n, n), widest, lambda ends: ends[1] - ends[0])
    >>> Rows([4, 9, 2], "n").group_all().aggregate(spread=spread).collect()
    [(7,)]
    """

    def __init__(
        self, inputs: Names | Fn, prepare: Fn, merge: Fn, present: Fn | None = None
    ) -> None:
        given, pack = _several(inputs)
        first, second = arguments.function(prepare, len(given)), arguments.function(merge, 2)
        last = None if present is None else arguments.function(present, 1)
        combiner = custom.reduction(second, first, last, spread=pack is not None)
        super().__init__(combiner, given, *filter(None, (first, second, last)), prepare=pack)
