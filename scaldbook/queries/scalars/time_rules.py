"""The nodes of dates, times and intervals that need more than a line of `syntax.FUNCTIONS`."""

from sqlglot import exp

from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.builder import Builder, rule
from scaldbook.queries.scalars.terms import Constant, Term

rule(exp.CurrentDate, "today")(lambda build, node: Constant(build.now.date()))
rule(exp.CurrentTimestamp, "now", "get_current_timestamp")(lambda build, node: Constant(build.now))
rule(exp.Localtimestamp)(lambda build, node: Constant(build.now.replace(tzinfo=None)))


def shortest(interval: Term) -> Term:
    """A constant with no months is a plain duration."""
    match interval:
        case Constant(kinds.Interval(0, rest)):
            return Constant(rest)
    return interval


@rule(exp.Date, exp.TsOrDsToDate)
def _date(build: Builder, node: exp.Expr) -> Term:
    build.allow(node, "this")
    return build.apply(node, ":cast", build.term(node.this), dtype=kinds.DATE)


@rule(exp.Interval)
def _interval(build: Builder, node: exp.Interval) -> Term:
    """sqlglot reads INTERVAL '1.5 days' and INTERVAL '1.5' DAY alike, and both keep the half."""
    amount, unit = build.term(node.this), node.args.get("unit")
    if unit and not isinstance(unit, exp.Var):
        raise build.unknown(node)
    if isinstance(amount, Constant) and isinstance(amount.value, str):
        spelled = Constant(f"{amount.value} {unit.name if unit else ''}")
        return shortest(build.apply(node, ":to_interval", spelled))
    return build.apply(node, ":interval", Constant(unit.name if unit else "second"), amount)


@rule(exp.UnixToTime)
def _from_epoch(build: Builder, node: exp.UnixToTime) -> Term:
    names = {"": "to_timestamp", "3": "epoch_ms", "6": "make_timestamp"}
    if node.text("scale") not in names:
        raise build.unknown(node)
    return build.by_table(node, f"{names[node.text('scale')]} this -scale")


@rule(exp.TimeToStr)
def _strftime(build: Builder, node: exp.TimeToStr) -> Term:
    """DuckDB also takes the format first."""
    is_swapped = node.this.is_string and "%" in node.this.name
    return build.by_table(node, "strftime format this" if is_swapped else "strftime this format")


@rule(exp.DayOfWeek)
def _day_of_week(build: Builder, node: exp.DayOfWeek) -> Term:
    day = build.by_table(node, "dayofweek this -zero_based")
    return day if node.args.get("zero_based") else build.apply(node, ":+", day, Constant(1))


@rule(exp.DateDiff)
def _difference(build: Builder, node: exp.DateDiff) -> Term:
    """Some dialects count the boundaries that are crossed, and some the whole units that pass."""
    build.allow(node, "this", "expression", "unit", "date_part_boundary", "big_int")
    unit = node.args.get("unit")
    name = "date_sub" if unit and not node.args.get("date_part_boundary") else "date_diff"
    arguments = map(build.term, (unit or exp.var("day"), node.expression, node.this))
    return build.apply(node, name, *arguments)
