"""Spark's dialect. A node that is neither known to be alike nor has a rule here is refused."""

import re
from typing import Any

from sqlglot import exp

from scaldbook.queries.errors import SqlError
from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.builder import RULES, Builder, Key, Rule, unsupported
from scaldbook.queries.scalars.terms import Constant, Term
from scaldbook.queries.scalars.types import dtype_of

DIALECTS = frozenset({"spark", "spark2", "databricks", "hive"})
_BAD_VALUE = (ValueError, ArithmeticError)
"""What gives NULL in Spark. A type that we cannot take must still be an error."""

LOGIC: set[Key] = {
    *(exp.Paren, exp.Alias, exp.Null, exp.Boolean, exp.Var, exp.Literal, exp.RawString, exp.Column),
    *(exp.Placeholder, exp.Parameter, exp.And, exp.Or, exp.Not, exp.Is, exp.Between, exp.In),
    *(exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ, exp.NullSafeNEQ),
    *(exp.Case, exp.If, exp.Nvl2, exp.Coalesce, exp.Nullif, exp.Greatest, exp.Least),
}
"""What means the same in every dialect."""

_ALIKE: set[Key] = {
    *LOGIC,
    "error",
    *(exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.Pow, exp.Abs, exp.Exp, exp.Cbrt, exp.Pi, exp.Rand),
    *(exp.BitwiseAnd, exp.BitwiseOr, exp.BitwiseXor, exp.BitwiseNot, exp.Atan, exp.Atan2),
    *(exp.Sinh, exp.Cosh, exp.Tanh, exp.Degrees, exp.Radians),
    *(exp.Length, exp.Reverse, exp.Replace, exp.Translate, exp.Repeat, exp.Pad, exp.StrPosition),
    *(exp.Contains, exp.StartsWith, exp.EndsWith, exp.Ascii, exp.MD5, exp.SHA, exp.SHA2, exp.Hex),
    *(exp.Like, exp.ILike, exp.Escape, exp.RegexpLike, exp.RegexpExtract),
    *(exp.Interval, exp.CurrentDate, exp.CurrentTimestamp, "now", exp.TimestampTrunc),
    *(exp.Year, exp.Quarter, exp.Month, exp.Day, exp.DayOfMonth, exp.DayOfWeek, exp.DayOfYear),
    *(exp.WeekOfYear, exp.Hour, exp.Minute, exp.Second, exp.LastDay),
    *(exp.Array, exp.Bracket, exp.ArraySize, exp.ArraySort, exp.ArrayMin, exp.ArrayMax),
    *(exp.Transform, exp.ArrayFilter, exp.Struct, exp.Dot, exp.Tuple),
}
_PARTS = {"year", "quarter", "month", "week", "day", "doy", "hour", "minute"}
_WHOLE_DAYS = ("YEAR", "MONTH", "WEEK", "DAY")


def _by(entry: str, forgives: tuple[type[Exception], ...] = ()) -> Rule:
    return lambda build, node: build.by_table(node, entry, forgives)


def _converted(build: Builder, node: exp.Expr, value: Term, dtype: Any) -> Term:
    return build.apply(node, ":spark_cast", value, dtype=dtype, forgives=_BAD_VALUE)


def _cast(build: Builder, node: exp.Cast) -> Term:
    return _converted(build, node, build.term(node.this), dtype_of(node.to, node, (10, 0)))


def _format(node: exp.Expr) -> Term:
    """sqlglot leaves as they are the letters of Java's patterns that it does not know."""
    form = node.args["format"]
    if not form.is_string or re.search("[A-Za-z']", re.sub("%-?.(?:strict)?", "", form.name)):
        raise SqlError(node, "This pattern for dates is not supported.")
    return Constant(form.name)


def _parsing(dtype: Any) -> Rule:
    def parsed(build: Builder, node: exp.Expr) -> Term:
        value = build.term(node.this)
        if node.args.get("format"):
            value = build.apply(node, "try_strptime", value, _format(node))
        return _converted(build, node, value, dtype)

    return parsed


def _seconds(build: Builder, node: exp.StrToUnix) -> Term:
    """sqlglot fills in the usual pattern, which a time has no use for."""
    value = build.term(node.this)
    return build.apply(node, ":spark_seconds", value, _format(node), forgives=_BAD_VALUE)


def _moved(unit: str) -> Rule:
    def moved(build: Builder, node: exp.Expr) -> Term:
        dates = _converted(build, node, build.term(node.this), kinds.DATE)
        by = build.apply(node, ":interval", Constant(unit), build.term(node.expression))
        return build.apply(node, ":spark_shift", dates, by)

    return moved


def sum_of(build: Builder, node: exp.Add | exp.Sub) -> Term:
    first, by = node.this, node.expression
    if isinstance(node, exp.Add) and isinstance(first, exp.Interval):
        first, by = by, first
    if not (isinstance(by, exp.Interval) and by.text("unit").upper().startswith(_WHOLE_DAYS)):
        name = ":+" if isinstance(node, exp.Add) else ":spark_subtract"
        return build.by_table(node, f"{name} this expression")
    moments, span = build.term(first), build.term(by)
    span = span if isinstance(node, exp.Add) else build.apply(node, ":negate", span)
    return build.apply(node, ":spark_shift", moments, span)


def _truncated(build: Builder, node: exp.DateTrunc) -> Term:
    unit = node.text("unit").lower()
    unit = {"mm": "month", "yy": "year", "yyyy": "year"}.get(unit, unit)
    if unit not in ("year", "quarter", "month", "mon", "week"):
        return unsupported(build, node)
    start = build.apply(node, "date_trunc", Constant(unit), build.term(node.this))
    return _converted(build, node, start, kinds.DATE)


def _extract(build: Builder, node: exp.Extract) -> Term:
    return (Builder.by_table if node.name.lower() in _PARTS else unsupported)(build, node)


def _difference(build: Builder, node: exp.DateDiff) -> Term:
    return (unsupported if node.args.get("unit") else RULES[exp.DateDiff])(build, node)


def _joining(name: str, **options: Any) -> Rule:
    def joined(build: Builder, node: exp.Expr) -> Term:
        parts = map(build.term, node.expressions or [node.this, node.expression])
        spelled = [build.apply(node, ":spark_text", part) for part in parts]
        if name == "concat_ws":
            spelled = [_converted(build, node, part, kinds.VARCHAR) for part in spelled]
        return build.apply(node, name, *spelled, **options)

    return joined


def _trim(build: Builder, node: exp.Expr) -> Term:
    if node.expression is None:
        (node := node.copy()).set("expression", exp.Literal.string(" "))
    return RULES[exp.Trim](build, node)


def _formatted(build: Builder, node: exp.Expr) -> Term:
    return build.apply(node, "strftime", build.term(node.this), _format(node))


_RULES: dict[Key, Rule] = {
    exp.Cast: _cast,
    exp.TryCast: _cast,
    exp.Add: sum_of,
    exp.Sub: sum_of,
    exp.IntDiv: _by(":spark_div this expression"),
    "pmod": _by(":spark_pmod expressions -this"),
    exp.Round: _by(":spark_round this decimals"),
    exp.Ln: _by("ln this", _BAD_VALUE),
    exp.Log: _by("log this expression", _BAD_VALUE),
    exp.Left: _by(":spark_left this expression -negative_length_returns_empty"),
    exp.Right: _by(":spark_right this expression -negative_length_returns_empty"),
    exp.Substring: _by(":spark_substring this start length -zero_start"),
    exp.RegexpReplace: _by(":spark_regexp_replace this expression replacement"),
    exp.RegexpSplit: _by("string_split_regex this expression"),
    exp.Trim: _trim,
    exp.Concat: _joining("concat", coalesce=False),
    exp.DPipe: _joining("concat", coalesce=False),
    exp.ConcatWs: _joining("concat_ws"),
    exp.TsOrDsToDate: _parsing(kinds.DATE),
    exp.TimeStrToTime: _parsing(kinds.ZONED),
    exp.StrToTime: _parsing(kinds.ZONED),
    exp.TimeToStr: _formatted,
    exp.StrToUnix: _seconds,
    exp.TsOrDsAdd: _moved("day"),
    exp.AddMonths: _moved("month"),
    exp.DateTrunc: _truncated,
    exp.Extract: _extract,
    exp.DateDiff: _difference,
}
_RULES |= {
    cls: _by(f":spark_{cls.sql_name().lower()} this")
    for cls in (
        *(exp.Floor, exp.Ceil, exp.Sqrt, exp.Sin, exp.Cos, exp.Tan, exp.Asin, exp.Acos, exp.Sign),
        *(exp.Upper, exp.Lower),
    )
}

AGGREGATES = {
    name: name
    for name in (
        *("count", "sum", "avg", "min", "max", "bool_and", "bool_or", "arg_min", "arg_max"),
        *("first", "last", "any_value", "collect_list", "collect_set"),
        *("var_samp", "var_pop", "stddev_samp", "stddev_pop", "covar_pop", "covar_samp"),
        *("bit_and", "bit_or", "bit_xor", "approx_count_distinct", "approx_quantile"),
    )
} | {
    "list": "collect_list",
    "count_if": ":spark_count_if",
    "corr": ":spark_corr",
    "median": ":spark_percentile",
    "quantile_cont": ":spark_percentile",
}
"""What stands for each aggregate function."""


def rule_for(key: Key) -> Rule | None:
    """None for a node that means what it does in DuckDB."""
    return None if key in _ALIKE else _RULES.get(key, unsupported)
