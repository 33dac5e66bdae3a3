"""The window functions, which `annotate` computes for each row from its place in its group."""

import math
from datetime import timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from scaldbook.dsl import arguments
from scaldbook.dsl.aggregators import Aggregation, Input, Operand
from scaldbook.dsl.arguments import Verbatim
from scaldbook.dsl.guidance import Guided
from scaldbook.errors import PlanError
from scaldbook.plan import analytics
from scaldbook.plan.analytics import Analytic, Distance, Edge, Frame, Framed, Picked, Ranking, Rows
from scaldbook.plan.fields import Fields, hidden
from scaldbook.plan.nodes import Order
from scaldbook.plan.steps import Call


class Lowered(NamedTuple):
    calls: list[Call]  # In order, they make the function's inputs from the fields.
    analytic: Analytic


class WindowFunction(Guided):
    """What `annotate` takes, besides aggregators."""

    def __init__(self, *shown: object, **shown_by_name: object) -> None:
        self._label = arguments.label(type(self).__name__, *shown, **shown_by_name)

    def __repr__(self) -> str:
        return self._label

    def lowered(self, name: str, fields: Fields, order: Order) -> Lowered:
        raise NotImplementedError


def over(frame: Frame, given: "Aggregation | Nth", name: str, fields: Fields) -> Lowered:
    if isinstance(given, Nth):
        calls, field = given.input.lowered(f"{name}/", fields)
        return Lowered(calls, Picked(name, field, frame, given.place))
    calls, measure = given.lowered(name, fields)
    return Lowered(calls, Framed(name, measure.input, frame, measure.combiner))


class _Ranking(WindowFunction):
    _RANKING: Ranking

    def __init__(self) -> None:
        super().__init__()

    def lowered(self, name: str, fields: Fields, order: Order) -> Lowered:
        if not order and self._RANKING != "row_number":
            raise PlanError(
                f"With no order, every row would tie in {self!r}. Call sort_by on the group first."
            )
        return Lowered([], analytics.Ranked(name, self._RANKING))


class RowNumber(_Ranking):
    """The row's place in its group, from 1.

    >>> Rows(["a", "b"], "word").group_all().annotate(line=RowNumber()).collect()
    [('a', 1), ('b', 2)]
    """

    _RANKING = "row_number"


class Rank(_Ranking):
    """One more than the number of rows that sort before this one. Ties leave gaps.

    >>> Rows([5, 5, 7], "n").group_all().sort_by("n").annotate(place=Rank()).collect()
    [(5, 1), (5, 1), (7, 3)]
    """

    _RANKING = "rank"


class DenseRank(_Ranking):
    """A rank in which ties leave no gaps.

    >>> Rows([5, 5, 7], "n").group_all().sort_by("n").annotate(place=DenseRank()).collect()
    [(5, 1), (5, 1), (7, 2)]
    """

    _RANKING = "dense_rank"


class PercentRank(_Ranking):
    """The share of the group's other rows that sort before this one, from 0 to 1.

    >>> Rows([5, 6, 7], "n").group_all().sort_by("n").annotate(share=PercentRank()).collect()
    [(5, 0.0), (6, 0.5), (7, 1.0)]
    """

    _RANKING = "percent_rank"


class CumeDist(_Ranking):
    """The share of the group's rows that do not sort after this one.

    >>> Rows([5, 7], "n").group_all().sort_by("n").annotate(share=CumeDist()).collect()
    [(5, 0.5), (7, 1.0)]
    """

    _RANKING = "cume_dist"


class Ntile(WindowFunction):
    """Which of `n` equal runs of the group the row is in, from 1. The first take what is over.

    >>> Rows([5, 6, 7], "n").group_all().annotate(half=Ntile(2)).collect()
    [(5, 1), (6, 1), (7, 2)]
    """

    def __init__(self, n: int) -> None:
        super().__init__(n)
        self._tiles = arguments.count("Ntile", n, least=1)

    def lowered(self, name: str, fields: Fields, order: Order) -> Lowered:
        return Lowered([], analytics.Tiled(name, self._tiles))


class _Shift(WindowFunction):
    _DIRECTION: int

    def __init__(
        self, field: Input, n: int = 1, *, default: object = None, skip_none: bool = False
    ) -> None:
        self._input, self._n = Operand(field), arguments.count(type(self).__name__, n)
        self._default = None if default is None else arguments.constant(default)
        self._skips_none = bool(skip_none)
        shown = [] if n == 1 else [n]
        super().__init__(self._input.shown, *shown, default=default, skip_none=skip_none or None)

    def lowered(self, name: str, fields: Fields, order: Order) -> Lowered:
        (calls, field), default = self._input.lowered(f"{name}/", fields), None
        if self._default:
            default = hidden(f"{name}/default")
            calls.append(Call(self._default, (), (default,), ours=True))
        by = self._n * self._DIRECTION
        return Lowered(calls, Picked.shifted(name, field, by, self._skips_none, default))


class Lag(_Shift):
    """`field` in the row `n` before, or `default` where the group has none.

    With `skip_none`, only the rows with a value count.

    >>> Rows([5, 6, 7], "n").group_all().annotate(before=Lag("n", default=0)).collect()
    [(5, 0), (6, 5), (7, 6)]
    """

    _DIRECTION = -1


class Lead(_Shift):
    """`field` in the row `n` after, or `default` where the group has none.

    With `skip_none`, only the rows with a value count.

    >>> Rows([5, None, 7], "n").group_all().annotate(then=Lead("n", skip_none=True)).collect()
    [(5, 7), (None, 7), (7, None)]
    """

    _DIRECTION = 1


class Nth(WindowFunction):
    """`field` in row `n` of the group, from 1, be it None or not. Row -1 is the last.

    >>> Rows([5, 6], "n").group_all().annotate(second=Nth("n", 2)).collect()
    [(5, 6), (6, 6)]
    """

    def __init__(self, field: Input, n: int) -> None:
        if isinstance(n, bool) or not hasattr(n, "__index__") or not n:
            raise PlanError(f"`Nth` counts rows from 1, or back from -1, so it cannot take {n!r}.")
        self.input, self.place = Operand(field), int(n) - (n > 0)
        super().__init__(self.input.shown, n)

    def lowered(self, name: str, fields: Fields, order: Order) -> Lowered:
        return over(Frame(), self, name, fields)


class _OverFrame(WindowFunction):
    def __init__(self, aggregator: Aggregation | Nth, **shown: object) -> None:
        if not isinstance(aggregator, Aggregation | Nth):
            raise PlanError(
                f'`{type(self).__name__}` takes an aggregator such as Count() or Sum("n"), '
                f"not {arguments.shown(aggregator)}."
            )
        super().__init__(Verbatim(aggregator), **shown)
        self._aggregator = aggregator


class Running(_OverFrame):
    """An aggregator over the group's rows up to and with this one.

    >>> Rows([1, 2, 3], "n").group_all().annotate(total=Running(Sum("n"))).collect()
    [(1, 1), (2, 3), (3, 6)]
    """

    def __init__(self, aggregator: Aggregation | Nth) -> None:
        super().__init__(aggregator)

    def lowered(self, name: str, fields: Fields, order: Order) -> Lowered:
        return over(Frame(end=Rows(0)), self._aggregator, name, fields)


class Moving(_OverFrame):
    """An aggregator over this row, so many `before` it and so many `after`. None means all.

    With `by_value`, or with a `timedelta`, they are distances in the one field of `sort_by`.

    >>> days = Rows([1, 2, 4], "day").group_all().sort_by("day")
    >>> days.annotate(mean=Moving(Mean("day"), before=1)).collect()
    [(1, 1.0), (2, 1.5), (4, 3.0)]
    >>> days.annotate(visits=Moving(Count(), before=1, by_value=True)).collect()
    [(1, 1), (2, 2), (4, 1)]
    """

    def __init__(
        self,
        aggregator: Aggregation | Nth,
        *,
        before: Distance | None = 0,
        after: Distance | None = 0,
        by_value: bool = False,
    ) -> None:
        sides = {"before": before, "after": after}
        given = {side: far for side, far in sides.items() if far or far is None}
        shown = {side: Verbatim(repr(far).removeprefix("datetime.")) for side, far in given.items()}
        super().__init__(aggregator, **shown, by_value=by_value or None)
        self._by_value = by_value or any(isinstance(far, timedelta) for far in sides.values())
        start, end = (_edge(side, far, self._by_value) for side, far in sides.items())
        self._frame = Frame(start, end)

    def lowered(self, name: str, fields: Fields, order: Order) -> Lowered:
        if self._by_value and len(order.fields) != 1:
            raise PlanError(
                f"{self!r} measures distances in the field of `sort_by`, so it needs just one, "
                f"and the group has {len(order.fields)}."
            )
        return over(self._frame, self._aggregator, name, fields)


def _edge(side: str, far: Any, by_value: bool) -> Edge:
    if far is None:
        return None
    sign = -1 if side == "before" else 1
    if not by_value:
        return Rows(sign * arguments.count(side, far))
    is_number = isinstance(far, int | float | Decimal) and math.isfinite(far)
    if isinstance(far, bool) or not (is_number or isinstance(far, timedelta)) or far < far * 0:
        raise PlanError(f"`{side}` needs a number or a timedelta of 0 or more, not {far!r}.")
    return analytics.Within(sign * far) if far else analytics.Peers(0)
