"""GROUP BY, with its sets."""

from collections.abc import Sequence

from sqlglot import exp

from scaldbook.algebra.monoid import Combiner
from scaldbook.algebra.numeric import COUNT_ROWS
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Aggregate, Measure, Node, Union
from scaldbook.plan.origin import Origin
from scaldbook.plan.sessions import for_grouping
from scaldbook.plan.steps import Map
from scaldbook.queries.context import Context, narrowed, then, typed
from scaldbook.queries.expressions import column, field_of, or_else
from scaldbook.queries.lowering import joins, subqueries
from scaldbook.queries.relations import Grouping, Named
from scaldbook.queries.scalars import spark
from scaldbook.queries.scalars.measures import measured
from scaldbook.queries.scalars.meeting import NullTypes
from scaldbook.values.codec import to_column, to_values


def grouped(context: Context, node: Node, grouping: Grouping, domain: Node | None) -> Node:
    """Law: grouping sets are the union of their aggregates, with NULL for the keys left out."""
    flags = {field: e for field, e in grouping.measures.items() if isinstance(e, exp.Grouping)}
    aggregates = {field: e for field, e in grouping.measures.items() if field not in flags}
    origin = _origin(context, grouping)
    named = {**grouping.keys, **aggregates}
    node, values = subqueries.resolved(context, node, named.values())
    named = dict(zip(named, values, strict=True))
    node = context.assigned(node, {field: named[field] for field in grouping.keys}, origin)
    node, measures = prepared(context, node, {field: named[field] for field in aggregates}, origin)
    rows = Measure(context.fresh("rows"), None, COUNT_ROWS)
    totals_need_rows = context.dialect in spark.DIALECTS and len(grouping.sets) > 1
    if (totals_need_rows or not measures) and not all(grouping.sets):
        measures = [*measures, rows]

    def for_set(keys: Fields) -> Node:
        outer = domain.fields if domain else ()
        every = (*outer, *keys)
        groups: Node = Aggregate(origin, (for_grouping(node, every),), every, tuple(measures))
        if totals_need_rows and not keys:
            groups = subqueries.kept(context, groups, column(rows.name) > 0, origin)
        elif domain and not keys:  # There is a row even for no input.
            fields = groups.fields
            groups, same = joins.apart(context, groups, outer, fields[len(outer) :], origin)
            groups = joins.join(context, "left", domain, groups, same, origin)
            groups = narrowed(groups, fields, origin)
            groups = for_no_rows(context, groups, measures, origin)
        absent = {field: exp.Null() for field in grouping.keys if field not in keys}
        bits = {field: _bits(flag, keys) for field, flag in flags.items()}
        return context.assigned(groups, {**absent, **bits}, origin)

    first, *others = map(for_set, grouping.sets)
    types = NullTypes(tuple(grouping.keys), searches=False)
    return Union(origin, (first, *others), types) if others else first


def _origin(context: Context, grouping: Grouping) -> Origin:
    def listed(keys: Fields) -> str:
        return ", ".join(context.text(grouping.keys[field]) for field in keys)

    measures = ", ".join(map(context.text, grouping.measures.values()))
    if grouping.sets == ((),):
        return context.origin("Aggregate", measures)
    several = len(grouping.sets) > 1
    keys = ", ".join(f"({listed(each)})" if several else listed(each) for each in grouping.sets)
    return context.origin("GROUP BY", f"{keys}: {measures}" if measures else keys)


def _bits(flag: exp.Expr, keys: Fields) -> exp.Expr:
    """GROUPING has a bit for each argument, which is set if the row is not grouped by that."""
    bits = "".join("0" if each.name in keys else "1" for each in flag.expressions)
    return exp.Literal.number(int(bits, 2))


def prepared(
    context: Context, node: Node, aggregates: Named, origin: Origin
) -> tuple[Node, list[Measure]]:
    """The node with the aggregates' arguments, and the measures over those."""
    node, values = subqueries.resolved(context, node, aggregates.values())
    made = [
        measured(context.scalars, aggregate, field_of, field)
        for field, aggregate in zip(aggregates, values, strict=True)
    ]
    if calls := {call.outputs: call for each in made for call in each.before}:
        node = then(typed(node, values, origin), Map(origin, tuple(calls.values())))
    return node, [each.measure for each in made]


def for_no_rows(context: Context, node: Node, measures: Sequence[Measure], origin: Origin) -> Node:
    """After an outer join, gives a group that it did not find the measures of no rows."""
    values = {}
    for measure in measures:
        if (empty := _of_nothing(measure.combiner)) is not None:
            values[measure.name] = or_else(column(measure.name), empty)
    return context.assigned(node, values, origin)


def _of_nothing(combiner: Combiner) -> object:
    states = [monoid.start.reduce(iter(())) for monoid in combiner.monoids]
    results = combiner.presenter.column(*(to_column([state]) for state in states))
    return combiner.presenter.value(*states) if results is None else to_values(results)[0]
