"""sqlglot's aggregate functions as the measures of a plan."""

from dataclasses import dataclass, replace
from decimal import Decimal

from sqlglot import exp

from scaldbook.algebra import numeric
from scaldbook.plan.fields import hidden
from scaldbook.plan.nodes import Measure
from scaldbook.plan.steps import Call
from scaldbook.plan.tokens import digest
from scaldbook.queries.errors import SqlError
from scaldbook.queries.scalars import dialects, spark
from scaldbook.queries.scalars.aggregates import AGGREGATORS, Key, Use
from scaldbook.queries.scalars.builder import Builder, FieldOf
from scaldbook.queries.scalars.terms import Constant, Field, Term
from scaldbook.queries.scalars.translate import Translator, finished

_NAMES: dict[type[exp.Expr] | str, str] = {
    exp.LogicalAnd: "bool_and",
    exp.LogicalOr: "bool_or",
    exp.Stddev: "stddev_samp",
    exp.Variance: "var_samp",
    exp.VariancePop: "var_pop",
    exp.ArrayAgg: "list",
    exp.ArrayUniqueAgg: "collect_set",
    exp.GroupConcat: "string_agg",
    exp.Quantile: "quantile_disc",
    exp.PercentileCont: "quantile_cont",
    exp.PercentileDisc: "quantile_disc",
    exp.ApproxDistinct: "approx_count_distinct",
    exp.BitwiseAndAgg: "bit_and",
    exp.BitwiseOrAgg: "bit_or",
    exp.BitwiseXorAgg: "bit_xor",
    "count_star": "count",
    "mean": "avg",
    "arbitrary": "first",
    "every": "bool_and",
    "some": "bool_or",
    "fsum": "sum",
}
_KEYS = ("this", "expression", "expressions", "separator", "quantile", "count")
_FLAGS = ("big_int", "nulls_excluded", "null_separator_is_empty", "null_on_empty")
_WRAPPERS = (exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)


@dataclass(frozen=True)
class Measured:
    """`before` makes the measure's input, under a name that is the same for the same work."""

    before: tuple[Call, ...]
    measure: Measure
    function: str
    distinct: bool


def _name_of(node: exp.Expr) -> str:
    if isinstance(node, exp.Anonymous):
        return _NAMES.get(node.name.lower(), node.name.lower())
    return _NAMES.get(type(node)) or (node.sql_name().lower() if isinstance(node, exp.Func) else "")


def is_aggregate(node: exp.Expr) -> bool:
    while isinstance(node, _WRAPPERS):
        node = node.this
    return isinstance(node, exp.AggFunc) or _name_of(node) in AGGREGATORS


def measured(translator: Translator, node: exp.Expr, field_of: FieldOf, name: str) -> Measured:
    build = translator.builder(field_of)
    use = _use(build, node)
    value, combiner = AGGREGATORS[use.name].plan(use)
    if kept := next((each for each in _layers(node) if isinstance(each, exp.Filter)), None):
        if value is None:
            value, combiner = Constant(True), numeric.COUNT
        value = use.where(build.condition(kept.expression.this), value)
    before: tuple[Call, ...] = ()
    if value is None or isinstance(value, Field):
        field = None if value is None else build.inputs[int(value.name)]
    else:
        call = finished(build, node, value, ())
        field = hidden(digest(value, call.inputs, call.helpers))
        before = (replace(call, outputs=(field,)),)
    return Measured(before, Measure(name, field, combiner), use.name, use.distinct)


def _layers(node: exp.Expr) -> list[exp.Expr]:
    """The wrappers, and last the function."""
    return [node, *_layers(node.this)] if isinstance(node, _WRAPPERS) else [node]


def _use(build: Builder, node: exp.Expr) -> Use:
    *wrappers, function = _layers(node)
    name = _name_of(function)
    if name not in AGGREGATORS:
        raise SqlError(function, f"The aggregate function {name!r} is not supported.")
    build.allow(function, *_KEYS, *_FLAGS)
    given, modifiers = _arguments(function)
    modifiers += wrappers
    order = [
        key
        for each in modifiers
        if isinstance(each, exp.Order | exp.WithinGroup)
        for key in (each.expression or each).expressions
    ]
    if name in ("quantile_cont", "quantile_disc", "mode"):
        within = any(isinstance(each, exp.WithinGroup) for each in wrappers)
        given, order = ([order[0].this, *given], order) if within else (given, [])
    if build.dialect in spark.DIALECTS and isinstance(function, exp.Quantile):
        name = "quantile_cont"
    if not (own := dialects.aggregate_for(build.dialect, name)):
        raise SqlError(function, f"{name} is not supported in the {build.dialect} dialect.")
    name = own
    use = Use(
        name,
        list(map(build.term, given)),
        build.text(node),
        distinct=any(isinstance(each, exp.Distinct) for each in modifiers),
        order=[_key(build, key) for key in order],
        skips_nulls=any(isinstance(each, exp.IgnoreNulls) for each in modifiers)
        or (name.startswith("arg_") and build.dialect == "duckdb"),
    )
    return _checked(use, given, function)


def _key(build: Builder, key: exp.Expr) -> Key:
    return Key(build.term(key.this), bool(key.args.get("desc")), bool(key.args.get("nulls_first")))


def _arguments(function: exp.Expr) -> tuple[list[exp.Expr], list[exp.Expr]]:
    """The arguments, and the DISTINCT and ORDER BY that sqlglot puts around some of them."""
    arguments: list[exp.Expr] = []
    modifiers: list[exp.Expr] = []

    def visit(given: object) -> None:
        match given:
            case list():
                for each in given:
                    visit(each)
            case exp.Order() | exp.Distinct() | exp.IgnoreNulls() | exp.RespectNulls():
                modifiers.append(given)
                visit(given.expressions if isinstance(given, exp.Distinct) else given.this)
            case exp.Expr() if not isinstance(given, exp.Star):
                arguments.append(given)

    keys = ["expressions"] if isinstance(function, exp.Anonymous) else _KEYS
    visit([function.args.get(key) for key in keys])
    return arguments, modifiers


def _checked(use: Use, given: list[exp.Expr], function: exp.Expr) -> Use:
    aggregator, arguments = AGGREGATORS[use.name], list(use.arguments)
    if use.name == "count" and len(arguments) != 1:
        several = [use.complete(arguments, range(len(arguments)))] if arguments else []
        return replace(use, arguments=several)
    if len(arguments) - aggregator.values not in aggregator.settings:
        raise SqlError(function, f"{use.name} cannot take {len(arguments)} arguments.")
    is_top = use.name in ("min", "max") and len(arguments) > 1
    if use.distinct and (aggregator.values > 1 or use.name.endswith("count_if") or is_top):
        raise SqlError(function, f"{use.name} cannot take DISTINCT.")
    for place in range(aggregator.values, len(arguments)):
        arguments[place] = _setting(use.name, arguments[place], given[place])
    return replace(use, arguments=arguments)


def _setting(name: str, term: Term, node: exp.Expr) -> Constant:
    if not isinstance(term, Constant):
        raise SqlError(node, f"{name} needs a constant here.")
    value = term.value
    if name in ("min", "max") and not (type(value) is int and value > 0):
        raise SqlError(node, f"{name} needs a positive number of values.")
    shares = value if isinstance(value, list) else [value]
    is_share = (isinstance(each, int | float | Decimal) and 0 <= each <= 1 for each in shares)
    if name.endswith(("quantile", "_cont", "_disc", "percentile")) and not (
        shares and all(is_share)
    ):
        raise SqlError(node, "A quantile is a number from 0 to 1.")
    return term
