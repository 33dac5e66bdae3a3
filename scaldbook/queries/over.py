"""Lowering OVER clauses. The windows of one partitioning and order share a `Groups` node."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from datetime import timedelta
from decimal import Decimal

from sqlglot import exp

from scaldbook.plan.actions import Annotate
from scaldbook.plan.analytics import (
    Analytic,
    Edge,
    Exclusion,
    Frame,
    Framed,
    Peers,
    Picked,
    Ranked,
    Ranking,
    Reach,
    Rows,
    Tiled,
)
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Groups, Node
from scaldbook.plan.steps import Call, Map
from scaldbook.queries.context import Context, then, typed
from scaldbook.queries.errors import SqlError
from scaldbook.queries.expressions import bare, field_of
from scaldbook.queries.scalars.kinds import Interval
from scaldbook.queries.scalars.measures import is_aggregate, measured

Windows = Mapping[str, exp.Window]

_RANKINGS: dict[str, Ranking] = {
    "ROW_NUMBER": "row_number",
    "RANK": "rank",
    "DENSE_RANK": "dense_rank",
    "RANK_DENSE": "dense_rank",
    "PERCENT_RANK": "percent_rank",
    "CUME_DIST": "cume_dist",
}
_IN_ANY_ORDER = (exp.Count, exp.Sum, exp.Avg, exp.Min, exp.Max)
_EXCLUSIONS: dict[str, Exclusion] = {"CURRENT ROW": "row", "GROUP": "peers", "TIES": "ties"}
_SIDES = {"PRECEDING": -1, "": 0, "FOLLOWING": 1}


def windowed(node: Node, windows: Windows, context: Context) -> Node:
    """The node, with each window's value in the field that is its key."""
    for alike in _sharing(windows):
        node = _Pass(context, alike).after(node)
    return node


def _sharing(windows: Windows) -> list[Windows]:
    """The windows of each pass. Those with no order go first, while rows are in their own."""
    passes: dict[tuple[Hashable, Hashable], dict[str, exp.Window]] = defaultdict(dict)
    for name, window in sorted(windows.items(), key=lambda item: not _order(item[1])):
        keys = frozenset(map(bare, _partitions(window)))
        order: Hashable = tuple(
            (bare(each.this), bool(each.args.get("desc")), bool(each.args.get("nulls_first")))
            for each in _order(window)
        )
        if not order and not window.args.get("spec") and isinstance(window.this, _IN_ANY_ORDER):
            order = next((theirs for same, theirs in passes if same == keys), order)
        passes[keys, order][name] = window
    return [passes[key] for key in sorted(passes, key=lambda key: bool(key[1]))]


def _partitions(window: exp.Window) -> list[exp.Expr]:
    return window.args.get("partition_by") or []


def _order(window: exp.Window) -> list[exp.Ordered]:
    return order.expressions if (order := window.args.get("order")) else []


class _Pass:
    """One `Map` for the windows' arguments, and then one `Groups` node."""

    def __init__(self, context: Context, windows: Windows) -> None:
        self._context, self._windows = context, windows
        self._fields: dict[exp.Expr, str] = {}
        self._calls: dict[Fields, Call] = {}

    def after(self, node: Node) -> Node:
        context, first = self._context, next(iter(self._windows.values()))
        origin = context.origin("WINDOW", *self._windows.values())
        outputs = tuple(self._analytic(name, window) for name, window in self._windows.items())
        keys = tuple(dict.fromkeys(map(self._field, _partitions(first))))
        node, order = context.ordered(node, _order(first), origin)
        if self._calls:
            node = typed(node, self._windows.values(), origin)
            node = then(node, Map(origin, tuple(self._calls.values())))
        return Groups(origin, (node,), keys, order, Annotate(outputs))

    def _field(self, value: exp.Expr) -> str:
        if (field := field_of(bare(value)) or self._fields.get(value)) is None:
            field = self._fields[value] = self._context.fresh(self._context.text(value))
            self._calls[field,] = self._context.scalars.call(value, field_of, field)
        return field

    def _whole(self, value: exp.Expr, least: int | None = None) -> int:
        number = self._context.scalars.constant(value)
        if type(number) is not int or (least is not None and number < least):
            bound = "" if least is None else f" of {least} or more"
            raise SqlError(value, f"This must be a whole number{bound}.")
        return number

    def _analytic(self, name: str, window: exp.Window) -> Analytic:
        function, frame = window.this, self._frame(window)
        skips = isinstance(function, exp.IgnoreNulls)
        call = function.this if skips or isinstance(function, exp.RespectNulls) else function
        if ranking := _RANKINGS.get(_name_of(call)):
            if extra := next(call.iter_expressions(), None):
                raise SqlError(extra, f"{ranking}() takes no argument.")
            return Ranked(name, ranking)
        match call:
            case exp.Ntile():
                return Tiled(name, self._whole(_argument(call), least=1))
            case exp.Lag() | exp.Lead():
                return self._shifted(name, call, skips)
            case exp.FirstValue() | exp.First():
                place = 0
            case exp.LastValue() | exp.Last():
                place = -1
            case exp.NthValue():
                place = self._whole(call.args["offset"], least=1) - 1
                place = ~place if call.args.get("from_first") is False else place
            case _:
                return self._aggregated(name, function, frame)
        return Picked(name, self._field(_argument(call)), frame, place, skips)

    def _shifted(self, name: str, call: exp.Expr, skips: bool) -> Picked:
        value, offset, default = _argument(call), call.args.get("offset"), call.args.get("default")
        by = (self._whole(offset) if offset else 1) * (-1 if isinstance(call, exp.Lag) else 1)
        if default is None:
            return Picked.shifted(name, self._field(value), by, skips)
        fields = self._field(_meeting(value, default)), self._field(_meeting(default, value))
        return Picked.shifted(name, fields[0], by, skips, fields[1])

    def _aggregated(self, name: str, function: exp.Expr, frame: Frame) -> Framed:
        if not is_aggregate(function):
            raise SqlError(function, "OVER must follow a window function or an aggregate.")
        found = measured(self._context.scalars, function, field_of, name)
        self._calls |= {call.outputs: call for call in found.before}
        return Framed(name, found.measure.input, frame, found.measure.combiner)

    def _frame(self, window: exp.Window) -> Frame:
        if (spec := window.args.get("spec")) is None:
            return Frame(end=Peers(0) if _order(window) else None)
        start, end = (_SIDES[spec.text(f"{edge}_side").upper()] for edge in ("start", "end"))
        first, last = (self._edge(window, *each) for each in (("start", start), ("end", end)))
        if start > end or (first is None and start > 0) or (last is None and end < 0):
            raise SqlError(spec, "This frame starts after it ends.")
        return Frame(first, last, _EXCLUSIONS.get(spec.text("exclude").upper()))

    def _edge(self, window: exp.Window, which: str, side: int) -> Edge:
        spec = window.args["spec"]
        far, kind = spec.args.get(which), spec.text("kind").upper()
        unit = Rows if kind == "ROWS" else Peers
        if not isinstance(far, exp.Expr):
            return None if str(far).upper() == "UNBOUNDED" else unit(0)
        if not side:
            raise SqlError(far, "PRECEDING or FOLLOWING must come after this.")
        if kind != "RANGE":
            return unit(side * self._whole(far, least=0))
        if len(order := _order(window)) != 1:
            raise SqlError(far, "A distance in a RANGE needs an ORDER BY of just one expression.")
        if not _is_distance(self._context.scalars.constant(far)):
            raise SqlError(far, "This must be a number or an interval of 0 or more.")
        key, down = order[0].this, (side < 0) != bool(order[0].args.get("desc"))
        limit = (exp.Sub if down else exp.Add)(this=_operand(key), expression=_operand(far))
        return Reach(self._field(_meeting(key, limit)), self._field(limit))


def _name_of(call: exp.Expr) -> str:
    if isinstance(call, exp.Anonymous):
        return call.name.upper()
    return call.sql_name() if isinstance(call, exp.Func) else ""


def _argument(call: exp.Expr) -> exp.Expr:
    if call.this is None or isinstance(call.this, exp.Order | exp.Distinct):
        raise SqlError(call, f"{_name_of(call).lower()} needs a plain argument.")
    return call.this  # type: ignore[no-any-return]


def _operand(value: exp.Expr) -> exp.Expr:
    return value.copy() if isinstance(value, exp.Column | exp.Literal) else exp.paren(value)


def _meeting(value: exp.Expr, other: exp.Expr) -> exp.Expr:
    """The value, in the type in which it meets the other."""
    return exp.If(this=exp.true(), true=value.copy(), false=other.copy())


def _is_distance(far: object) -> bool:
    if isinstance(far, Interval):
        return all(map(_is_distance, far))
    if isinstance(far, timedelta):
        return far >= timedelta()
    return isinstance(far, int | float | Decimal) and far >= 0
