"""The dialects that keep close to the standard. What is not known to be alike is refused."""

import re

import polars as pl
from sqlglot import exp

from scaldbook.queries.scalars import kinds, spark
from scaldbook.queries.scalars.builder import RULES, Builder, Key, Rule, unsupported
from scaldbook.queries.scalars.terms import Term
from scaldbook.queries.scalars.types import dtype_of

_ALIKE: set[Key] = {
    *spark.LOGIC,
    *(exp.Add, exp.Sub, exp.Mul, exp.Neg, exp.Abs, exp.Sign, exp.Round, exp.Floor, exp.Ceil),
    *(exp.Pow, exp.Exp, exp.Ln, exp.Log, exp.Sqrt, exp.Cbrt, exp.Pi, exp.Degrees, exp.Radians),
    *(exp.Sin, exp.Cos, exp.Tan, exp.Asin, exp.Acos, exp.Atan, exp.Atan2),
    *(exp.Length, exp.Upper, exp.Lower, exp.Reverse, exp.Replace, exp.Repeat, exp.Pad),
    *(exp.Concat, exp.DPipe, exp.StrPosition, exp.StartsWith, exp.EndsWith),
    *(exp.Like, exp.ILike, exp.Escape, exp.RegexpLike),
    *(exp.Interval, exp.CurrentDate, exp.CurrentTimestamp, exp.Date, exp.TsOrDsToDate),
    *(exp.Year, exp.Quarter, exp.Month, exp.Day, exp.Hour, exp.Minute, exp.DayOfWeekIso),
    *(exp.Array, exp.Dot, exp.Tuple, exp.GenerateSeries),
}
_UNITS = {"year", "quarter", "month", "day", "hour", "minute"}
_FRACTIONAL = pl.Decimal(kinds.DIGITS, 0)


def _usual(build: Builder, node: exp.Expr) -> Term:
    return RULES.get(type(node), Builder.by_table)(build, node)


def _quotient(build: Builder, node: exp.Div | exp.Mod) -> Term:
    if node.args.get("safe"):
        return build.by_table(node)
    a, b = build.term(node.this), build.apply(node, ":divisor", build.term(node.expression))
    if isinstance(node, exp.Mod):
        return build.apply(node, ":%", a, b)
    return build.apply(node, ":/", a, b, typed=bool(node.args.get("typed")))


def _cast(build: Builder, node: exp.Cast) -> Term:
    """A length would cut the text, and a time's precision would round it."""
    dtype = dtype_of(node.to, node)
    if node.to.expressions and not (dtype.is_decimal() or dtype.is_nested()):
        return unsupported(build, node)
    if build.dialect == "postgres" or not dtype.is_integer():
        return _usual(build, node)
    build.allow(node, "this", "to", "safe", "requires_string")
    forgives = (Exception,) if isinstance(node, exp.TryCast) else ()
    value = build.term(node.this)
    return build.apply(node, ":cast_half_away", value, dtype=dtype, forgives=forgives)


def _from(name: str, **least: int) -> Rule:
    """Each dialect has its own meaning for a position or a length below the least."""

    def checked(build: Builder, node: exp.Expr) -> Term:
        build.allow(node, "this", *least)
        given = [(node.args[key], n) for key, n in least.items() if node.args.get(key)]
        numbers = (build.apply(node, ":position", build.term(each), least=n) for each, n in given)
        return build.apply(node, name, build.term(node.this), *numbers)

    return checked


def _subscript(build: Builder, node: exp.Bracket) -> Term:
    key = node.expressions[0]
    is_plain = isinstance(key, exp.Literal)  # A negative one counts from the end only in some.
    return (_usual if is_plain else unsupported)(build, node)


def _with_unit(*more: str) -> Rule:
    """Weeks and weekdays start on several days, and only some seconds have a fraction."""

    def checked(build: Builder, node: exp.Expr) -> Term:
        unit = node.name if isinstance(node, exp.Extract) else node.text("unit") or "day"
        return (_usual if unit.lower() in (*_UNITS, *more) else unsupported)(build, node)

    return checked


def _postgres_extract(build: Builder, node: exp.Extract) -> Term:
    """It is no integer, so `/` keeps its fraction."""
    part = _with_unit("week", "dow", "isodow", "doy", "epoch")(build, node)
    is_epoch = node.name.lower() == "epoch"
    return part if is_epoch else build.apply(node, ":cast", part, dtype=_FRACTIONAL)


def _formatted(build: Builder, node: exp.TimeToStr) -> Term:
    """Names are padded in some dialects, and sqlglot leaves the letters that it does not know."""
    form = node.args["format"]
    is_numeric = form.is_string and not re.search('[A-Za-z%"]', re.sub("%[YmdHMS]", "", form.name))
    return (_usual if is_numeric else unsupported)(build, node)


def _whole(build: Builder, node: exp.Floor | exp.Ceil) -> Term:
    build.allow(node, "this")
    return build.shared(
        build.term(node.this),
        lambda x: build.apply(node, ":whole_like", build.apply(node, node.key, x), x),
    )


def _moved(build: Builder, node: exp.Add | exp.Sub) -> Term:
    """A date stays one."""
    has_interval = any(isinstance(each, exp.Interval) for each in node.iter_expressions())
    return (spark.sum_of if has_interval else _usual)(build, node)


_SHARED: dict[Key, Rule] = dict.fromkeys(_ALIKE, _usual) | {
    exp.Div: _quotient,
    exp.Mod: _quotient,
    exp.Cast: _cast,
    exp.TryCast: _cast,
    exp.Substring: _from("substring", start=1, length=0),
    exp.Left: _from("left", expression=0),
    exp.Right: _from("right", expression=0),
    exp.Trim: _usual,
    exp.Bracket: _subscript,
    exp.TimeToStr: _formatted,
    exp.Extract: _with_unit(),
    exp.DateDiff: _with_unit(),
    exp.DateTrunc: _with_unit("week", "second"),
    exp.TimestampTrunc: _with_unit("week", "second"),
}
_TRINO: dict[Key, Rule] = _SHARED | {
    exp.Floor: _whole,
    exp.Ceil: _whole,
    exp.Add: _moved,
    exp.Sub: spark.sum_of,
}
DIALECTS: dict[str, dict[Key, Rule]] = {
    "postgres": _SHARED
    | dict.fromkeys((exp.SplitPart, exp.ConcatWs, exp.Translate, exp.MD5), _usual)
    | dict.fromkeys((exp.RegexpReplace, exp.JSONExtractScalar), _usual)
    | {
        exp.Extract: _postgres_extract,
        exp.Round: lambda build, node: build.by_table(node, ":round_floats_even this decimals"),
    },
    "trino": _TRINO,
    "presto": _TRINO,
    "bigquery": _SHARED | dict.fromkeys((exp.DateTrunc, exp.TimestampTrunc), _with_unit("second")),
    "snowflake": _SHARED | {exp.Add: _moved, exp.Sub: _moved},
}

_AGGREGATES = {
    name: name
    for name in (
        *("count", "sum", "avg", "min", "max", "bool_and", "bool_or", "any_value", "median"),
        *("var_samp", "var_pop", "stddev_samp", "stddev_pop", "covar_pop", "covar_samp"),
        *("quantile_cont", "quantile_disc", "approx_count_distinct"),
    )
}
AGGREGATES = {
    name: _AGGREGATES | {"list": "list", "string_agg": "string_agg"}
    for name in ("postgres", "bigquery")
} | dict.fromkeys(("trino", "presto", "snowflake"), _AGGREGATES)
"""What stands for each aggregate function."""
