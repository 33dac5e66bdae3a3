"""The aggregators that summarise a group in bounded memory."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from scaldbook.algebra.histogram import histogram
from scaldbook.algebra.sketches import distinct, frequent, quantiles
from scaldbook.algebra.sketches.base import Sketch, sketching
from scaldbook.algebra.sketches.scheme import whole
from scaldbook.dsl import arguments
from scaldbook.dsl.aggregators import Aggregation, Input
from scaldbook.dsl.arguments import Fn, Names, Verbatim
from scaldbook.errors import PlanError
from scaldbook.values.scalars import python_scalar


class ApproxDistinct(Aggregation):
    """About how many different values there are, with a relative standard error of `error`.

    >>> Rows([1, 1.0, 2], "n").group_all().aggregate(kinds=ApproxDistinct("n")).collect()
    [(2,)]
    """

    def __init__(self, field: Input, *, error: float = 0.01) -> None:
        super().__init__(distinct.approx_distinct(error), [field], error=_unless(0.01, error))


class ApproxQuantile(Aggregation):
    """A number whose rank is within `error` of `q`. In a small group it is `Quantile`'s.

    >>> Rows([1, 2, 9], "n").group_all().aggregate(median=ApproxQuantile("n", 0.5)).collect()
    [(2.0,)]
    """

    def __init__(self, field: Input, q: float, *, error: float = 0.01) -> None:
        combiner = quantiles.approx_quantile(arguments.share("q", q), error)
        super().__init__(combiner, [field], q, error=_unless(0.01, error))


class HeavyHitters(Aggregation):
    """The `k` commonest values with their counts, which are low by at most `error` of all values.

    >>> Rows(["a", "b", "b"], "word").group_all().aggregate(top=HeavyHitters("word", 1)).collect()
    [([('b', 2)],)]
    """

    def __init__(self, field: Input, k: int, *, error: float = 0.001) -> None:
        combiner = frequent.heavy_hitters(whole("k", k, 0, 10**6), error)
        super().__init__(combiner, [field], k, error=_unless(0.001, error))


def _unless(default: float, error: float) -> float | None:
    return None if error == default else error


class Histogram(Aggregation):
    """How many values lie from each edge up to the next, as `numpy.histogram` counts them.

    The last bin includes its upper edge. Values outside the edges are not counted.

    >>> Rows([1, 5, 10, 11], "n").group_all().aggregate(bins=Histogram("n", [0, 5, 10])).collect()
    [([1, 2],)]
    """

    def __init__(self, field: Input, edges: Iterable[Any]) -> None:
        try:
            listed = list(map(python_scalar, edges))
            rising = len(listed) > 1 and all(low < high for low, high in pairwise(listed))
        except TypeError:
            rising = False
        if not rising or isinstance(edges, str):
            raise PlanError(
                "`edges` must be two or more values in rising order, such as [0, 10, 100], "
                f"not {arguments.shown(edges)}."
            )
        super().__init__(histogram(tuple(listed)), [field], listed)


class ToSketch(Aggregation):
    """A sketch of the values, like the empty one given. Several inputs go in as tuples.

    >>> visits = Rows(["ann", "bo", "ann"], "user").group_all()
    >>> visits.aggregate(users=ToSketch("user", HyperLogLog())).collect()
    [(<HyperLogLog of about 2 different values>,)]
    """

    def __init__(self, inputs: Names | Fn, empty: Sketch[Any]) -> None:
        if not isinstance(empty, Sketch):
            raise PlanError(
                f"Pass a sketch of no values, such as HyperLogLog(), not {arguments.shown(empty)}."
            )
        given = [inputs] if callable(inputs) else arguments.some_names("ToSketch", inputs)
        pack = None if len(given) == 1 else lambda *places: places
        super().__init__(sketching(empty), given, Verbatim(type(empty).__name__), prepare=pack)
