"""The aggregate functions: what each computes from a row, how it combines, and how it ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from scaldbook.algebra import collecting, numeric, picking
from scaldbook.algebra.monoid import Combiner, Monoid
from scaldbook.algebra.sketches import distinct, quantiles
from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.choices import Case, Coalesce, Connective
from scaldbook.queries.scalars.combiners import CoMoments, Computed, Quantile, Sum
from scaldbook.queries.scalars.terms import Apply, Constant, Field, Let, Term

STATE, NULL = Field(0), Constant(None)
_SKETCH_ERROR = 0.01
_SUM = Combiner((Monoid.of(Sum()),))

Plan = tuple[Term | None, Combiner]
"""What to compute from each row, which is skipped if that is NULL, and what to do with it."""


@dataclass(frozen=True)
class Key:
    term: Term
    descending: bool
    nulls_first: bool


@dataclass(frozen=True)
class Use:
    """One use of an aggregate function. `text` is its SQL."""

    name: str
    arguments: Sequence[Term]
    text: str
    distinct: bool = False
    order: Sequence[Key] = ()
    skips_nulls: bool = False

    def apply(self, name: str, *arguments: Term, **options: Any) -> Term:
        return Apply(name, arguments, self.text, tuple(options.items()))

    def where(self, condition: Term, value: Term) -> Term:
        return Case((condition,), (value, NULL), self.text)

    def complete(self, parts: Sequence[Term], needed: Sequence[int]) -> Term:
        """A tuple of the parts, or NULL if one of those that are needed is."""
        places = [self.apply("struct_extract", Field("#row"), Constant(at + 1)) for at in needed]
        tests = tuple(self.apply(":not", self.apply(":is_null", place)) for place in places)
        body = self.where(Connective(tests, is_and=True), Field("#row"))
        return Let("#row", self.apply("row", *parts), body)

    def ending(self, combiner: Combiner, result: Term) -> Combiner:
        return replace(combiner, presenter=Computed(result))

    @property
    def collector(self) -> Combiner:
        return collecting.COUNT_DISTINCT if self.distinct else collecting.TO_LIST

    def gathered(self, value: Term, end: Callable[[Term], Term]) -> Plan:
        """For a function of all the group's values, in any order and without NULL."""
        return value, self.ending(self.collector, end(STATE))

    def ordered(self, value: Term, end: Callable[[Term], Term]) -> Plan:
        """For a function of all the group's values, in order and with NULL unless it skips them."""
        parts = [value, *(key.term for key in self.order)]
        row = self.complete(parts, [0]) if self.skips_nulls else self.apply("row", *parts)
        directions = {
            "descending": tuple(key.descending for key in self.order),
            "nulls_first": tuple(key.nulls_first for key in self.order),
        }
        return self.gathered(row, lambda rows: end(self.apply(":in_order", rows, **directions)))

    def of_list(self) -> Plan:
        return self.gathered(self.arguments[0], lambda each: self.apply(f"list_{self.name}", each))


@dataclass(frozen=True)
class Aggregator:
    """`values` arguments come from each row. Up to `settings` constants may follow."""

    plan: Callable[[Use], Plan]
    values: int = 1
    settings: range = range(1)


def _count(use: Use) -> Plan:
    if not use.arguments:
        return None, numeric.COUNT_ROWS
    return use.arguments[0], collecting.COUNT_DISTINCT if use.distinct else numeric.COUNT


def _count_if(use: Use) -> Plan:
    return use.apply(":truth", use.arguments[0]), _SUM


def _count_true(use: Use) -> Plan:
    return use.where(use.apply(":truth", use.arguments[0]), Constant(True)), numeric.COUNT


def _sum(use: Use) -> Plan:
    return use.of_list() if use.distinct else (use.arguments[0], _SUM)


def _average(use: Use) -> Plan:
    if use.distinct:
        return use.of_list()
    both = Combiner((*_SUM.monoids, *numeric.COUNT.monoids))
    return use.arguments[0], use.ending(both, use.apply(":/", STATE, Field(1)))


def _extreme(use: Use) -> Plan:
    value, is_greatest = use.arguments[0], use.name in ("max", "bool_or")
    if len(use.arguments) == 2:
        count = use.arguments[1]
        assert isinstance(count, Constant)
        return value, collecting.top(count.value, is_greatest)
    value = use.apply(":truth", value) if use.name.startswith("bool") else value
    return value, picking.MAX if is_greatest else picking.MIN


def _extreme_by(use: Use) -> Plan:
    pair = use.complete(use.arguments, [0, 1] if use.skips_nulls else [1])
    return pair, picking.MAX_BY if use.name == "arg_max" else picking.MIN_BY


def _end(use: Use) -> Plan:
    name = "last" if use.name == "last" else "first"
    if use.order or use.distinct:
        return use.ordered(use.arguments[0], lambda values: use.apply(f"list_{name}", values))
    combiner = picking.LAST if name == "last" else picking.FIRST
    if use.skips_nulls:
        return use.arguments[0], combiner
    return use.apply("row", use.arguments[0]), replace(combiner, presenter=picking.FirstOfPair())


def _list(use: Use) -> Plan:
    def unless_empty(values: Term) -> Term:
        return use.where(use.apply(":>", use.apply("length", STATE), Constant(0)), values)

    return use.ordered(use.arguments[0], unless_empty)


def _collect(use: Use) -> Plan:
    """Spark's, which gives an empty list for no values."""
    use = replace(use, skips_nulls=True, distinct=use.distinct or use.name == "collect_set")
    return use.ordered(use.arguments[0], lambda values: Coalesce((values, Constant([])), use.text))


def _string_agg(use: Use) -> Plan:
    value, *separator = use.arguments
    text = use.apply(":cast", value, dtype=kinds.VARCHAR)
    plan = use.ordered if use.order else use.gathered
    return plan(text, lambda values: use.apply("list_string_agg", values, *separator))


def _quantile(use: Use) -> Plan:
    value, share, *_ = *use.arguments, Constant(0.5)
    assert isinstance(share, Constant)
    options = {
        "shares": tuple(share.value) if isinstance(share.value, list) else share.value,
        "continuous": None if use.name == "median" else use.name.endswith(("cont", "percentile")),
        "descending": any(key.descending for key in use.order),
    }
    presenter = Quantile(Apply(":quantile", (STATE,), use.text, tuple(options.items())))
    return value, replace(use.collector, presenter=presenter)


def _percentile(use: Use) -> Plan:
    value, *share = use.arguments
    return _quantile(replace(use, arguments=[use.apply(":double", value), *share]))


def _approx_quantile(use: Use) -> Plan:
    value, share = use.arguments
    assert isinstance(share, Constant)
    if use.distinct or isinstance(share.value, list):
        return _quantile(use)
    return value, quantiles.approx_quantile(float(share.value), _SKETCH_ERROR)


def _approx_count(use: Use) -> Plan:
    return use.arguments[0], distinct.approx_distinct(_SKETCH_ERROR)


def _place(use: Use, place: int) -> Term:
    return use.apply("struct_extract", STATE, Constant(place))


def _deviation(use: Use) -> Plan:
    if use.distinct:
        return use.of_list()
    degrees = use.apply(":-", _place(use, 1), Constant(int(use.name.endswith("samp"))))
    variance = use.apply(":/", _place(use, 3), degrees, safe=True)
    result = use.apply("sqrt", variance) if use.name.startswith("stddev") else variance
    return use.apply(":double", use.arguments[0]), use.ending(numeric.stdev(True), result)


def _of_pairs(use: Use) -> Plan:
    count, y, x, yy, xx, xy = (_place(use, place) for place in range(1, 7))
    slope = use.apply(":/", xy, xx, safe=True)
    spread = use.apply(":*", use.apply("sqrt", xx), use.apply("sqrt", yy))
    explained = use.apply(":/", use.apply(":*", slope, xy), yy, safe=True)
    results = {
        "corr": use.apply(":/", xy, spread),
        ":spark_corr": use.apply(":/", xy, spread, safe=True),
        "covar_pop": use.apply(":/", xy, count),
        "covar_samp": use.apply(":/", xy, use.apply(":-", count, Constant(1)), safe=True),
        "regr_slope": use.apply(":/", xy, xx),
        "regr_intercept": use.apply(":-", y, use.apply(":*", slope, x)),
        "regr_r2": use.where(
            use.apply(":<>", xx, Constant(0)), Coalesce((explained, Constant(1.0)), use.text)
        ),
        "regr_count": Coalesce((count, Constant(0)), use.text),
        "regr_avgx": x,
        "regr_avgy": y,
        "regr_sxx": xx,
        "regr_syy": yy,
        "regr_sxy": xy,
    }
    pair = use.complete([use.apply(":double", each) for each in use.arguments], [0, 1])
    moments = Combiner((Monoid(CoMoments(merges=False), CoMoments(merges=True)),))
    return pair, use.ending(moments, results[use.name])


_ONE, _ONE_OR_NONE = range(1, 2), range(2)
AGGREGATORS = {
    name: aggregator
    for names, aggregator in {
        "count": Aggregator(_count),
        "count_if": Aggregator(_count_if),
        "sum": Aggregator(_sum),
        "avg": Aggregator(_average),
        "min max": Aggregator(_extreme, settings=_ONE_OR_NONE),
        "bool_and bool_or": Aggregator(_extreme),
        "arg_min arg_max": Aggregator(_extreme_by, values=2),
        "first last any_value": Aggregator(_end),
        "list": Aggregator(_list),
        "collect_list collect_set": Aggregator(_collect),
        "string_agg": Aggregator(_string_agg, settings=_ONE_OR_NONE),
        "median": Aggregator(_quantile),
        "mode product bit_and bit_or bit_xor": Aggregator(Use.of_list),
        "quantile_cont quantile_disc": Aggregator(_quantile, settings=_ONE),
        "approx_quantile": Aggregator(_approx_quantile, settings=_ONE),
        "approx_count_distinct": Aggregator(_approx_count),
        "var_samp var_pop stddev_samp stddev_pop": Aggregator(_deviation),
        ":spark_count_if": Aggregator(_count_true),
        ":spark_percentile": Aggregator(_percentile, settings=_ONE_OR_NONE),
        "corr :spark_corr covar_pop covar_samp": Aggregator(_of_pairs, values=2),
        "regr_slope regr_intercept regr_r2 regr_count": Aggregator(_of_pairs, values=2),
        "regr_avgx regr_avgy regr_sxx regr_syy regr_sxy": Aggregator(_of_pairs, values=2),
    }.items()
    for name in names.split()
}
