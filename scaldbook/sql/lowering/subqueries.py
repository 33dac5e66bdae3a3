"""Subqueries in expressions, as joins. None runs once for each row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlglot import exp

from scaldbook.algebra.numeric import COUNT_ROWS
from scaldbook.algebra.picking import FIRST
from scaldbook.plan.nodes import Aggregate, Measure, Node
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import Filter
from scaldbook.sql.context import Context, narrowed, then
from scaldbook.sql.expressions import (
    AnyRow,
    HasRows,
    Nested,
    ValueOf,
    balanced,
    bare,
    column,
    field_of,
    fields_of,
    has_subquery,
    is_null,
    rebuilt,
)
from scaldbook.sql.lowering import blocks, grouping, joins, tables
from scaldbook.sql.lowering.conditions import Split, all_of, conjuncts
from scaldbook.sql.relations import Block, Pairing, Relation


@dataclass(frozen=True)
class Inner:
    """A subquery's rows for an outer row are those of `node` that meet the `conditions`."""

    node: Node
    conditions: Sequence[exp.Expr]
    values: Sequence[exp.Expr]


def kept(context: Context, node: Node, condition: exp.Expr, origin: Origin) -> Node:
    return then(node, Filter(origin, context.scalars.call(condition, field_of)))


def filtered(
    context: Context, node: Node, conditions: Iterable[exp.Expr], verb: str = "WHERE"
) -> Node:
    """A step for each conjunct. Those with a subquery come last, when there are fewer rows."""
    fields = node.fields
    for condition in sorted(conjuncts(conditions), key=has_subquery):
        origin = context.origin(verb, condition)
        test, wanted = condition, True
        while isinstance(test, exp.Not):
            test, wanted = bare(test.this), not wanted
        if isinstance(test, HasRows) or (isinstance(test, AnyRow) and wanted):
            inner, matching = _matching(context, node, test)
            how: Pairing = "semi" if wanted else "anti"
            node = joins.join(context, how, node, inner.node, matching, origin)
        else:
            node, (condition,) = resolved(context, node, [condition])
            node = kept(context, node, condition, origin)
        node = narrowed(node, fields, node.origin)
    return node


def resolved(
    context: Context, node: Node, expressions: Iterable[exp.Expr]
) -> tuple[Node, list[exp.Expr]]:
    """The node with what the subqueries give, and the expressions as they read that instead."""
    done: dict[exp.Expr, exp.Expr] = {}

    def joined_in(part: exp.Expr) -> exp.Expr | None:
        nonlocal node
        if not isinstance(part, Nested):
            return None
        if part not in done:
            node, value = (_value if isinstance(part, ValueOf) else _truth)(context, node, part)
            done[part] = exp.paren(value)
            done[part].meta.update(part.meta)
        return done[part].copy()

    results = [rebuilt(each, joined_in) if has_subquery(each) else each for each in expressions]
    return node, results


def by_domain(context: Context, outer: Node, query: Relation) -> Inner:
    """Any query, run for all the distinct values that it takes from the outer rows at once."""
    values = list(map(column, query.fields))
    if not query.free:
        return Inner(blocks.lower(context, query), (), values)
    domain = Aggregate(context.origin("DISTINCT", *query.free), (outer,), query.free, ())
    rows = blocks.lower(context, query, domain)
    origin = context.origin("For each", *query.free)
    return Inner(*joins.apart(context, rows, query.free, query.fields, origin), values)


def _correlation(block: Block) -> tuple[list[exp.Expr], list[exp.Expr]]:
    """The conjuncts of WHERE that read only the block's own tables, and the others."""
    parts: tuple[list[exp.Expr], list[exp.Expr]] = [], []
    for each in conjuncts(block.where):
        parts[any(field in block.free for field in fields_of([each]))].append(each)
    return parts


def _matching(context: Context, outer: Node, test: Nested) -> tuple[Inner, list[exp.Expr]]:
    """With the conditions under which an inner row makes the test true."""
    query = test.query
    if isinstance(query, Block) and not (query.grouping or query.picks_rows or query.source.free):
        local, correlated = _correlation(query)
        rows = tables.rows(context, query.source, local)
        inner = Inner(rows, correlated, list(query.outputs.values()))
    else:
        inner = by_domain(context, outer, query)
    if isinstance(test, HasRows):
        return inner, list(inner.conditions)
    return inner, [*inner.conditions, *_comparisons(test, inner)]


def _compared(test: Nested, inner: Inner) -> list[exp.Expr]:
    return bare(test.this).expressions if len(inner.values) > 1 else [test.this]


def _comparisons(test: Nested, inner: Inner) -> list[exp.Expr]:
    def operand(value: exp.Expr) -> exp.Expr:
        return value.copy() if isinstance(value, exp.Column) else exp.paren(value)

    pairs = zip(_compared(test, inner), inner.values, strict=True)
    return [test.args["comparison"](this=operand(a), expression=operand(b)) for a, b in pairs]


def _truth(context: Context, outer: Node, test: Nested) -> tuple[Node, exp.Expr]:
    """With no match, ANY is NULL if a comparison is, which takes a NULL on one of its sides."""
    inner, matching = _matching(context, outer, test)
    origin = context.origin("Subquery", test)
    outer, found = joins.marked(context, outer, inner.node, matching, origin)
    if isinstance(test, HasRows):
        return outer, found
    undecided = [is_null(all_of(_comparisons(test, inner)))] if len(inner.values) > 1 else []
    unknown = []
    for side in (inner.values, _compared(test, inner)):
        has_null = balanced(exp.Or, list(map(is_null, side)))
        origin = context.origin("Subquery where", has_null)
        if side is inner.values or undecided:
            conditions = [*inner.conditions, has_null, *undecided]
            outer, mark = joins.marked(context, outer, inner.node, conditions, origin)
        else:
            outer, mark = joins.marked(context, outer, inner.node, inner.conditions, origin)
            outer, (mark,) = resolved(context, outer, [all_of([mark, has_null])])
        unknown.append(mark)
    maybe = exp.And(this=exp.paren(balanced(exp.Or, unknown)), expression=exp.Null())
    return outer, exp.Or(this=found, expression=maybe)


def _value(context: Context, outer: Node, scalar: Nested) -> tuple[Node, exp.Expr]:
    if isinstance(query := scalar.query, Block) and (
        found := _aggregated(context, outer, query, scalar)
    ):
        return found
    inner = by_domain(context, outer, query)
    (field,) = query.fields
    first = Measure(context.fresh(field), field, FIRST)
    rows = Measure(context.fresh("rows"), None, COUNT_ROWS)
    split = Split.of(inner.conditions, outer.fields, inner.node.fields)
    origin = context.origin("Subquery", scalar)
    node = joins.summarised(context, outer, inner.node, split, [first, rows], origin)
    failure = exp.func("error", exp.convert("A subquery that stands for a value gave several rows"))
    return node, exp.case().when(column(rows.name) > 1, failure).else_(column(first.name))


def _aggregated(
    context: Context, outer: Node, block: Block, scalar: Nested
) -> tuple[Node, exp.Expr] | None:
    """One row of aggregates, tied to the outer row by equalities alone: group by those."""
    groups, own = block.grouping, block.source.fields
    if not groups or groups.sets != ((),) or block.picks_rows or block.source.free:
        return None
    local, correlated = _correlation(block)
    split = Split.of(correlated, outer.fields, own)
    split.into_keys()
    if split.rest or not set(fields_of(groups.measures.values())) <= set(own):
        return None
    origin = context.origin("Subquery", scalar)
    # An alias can bring the same subquery again.
    others = tuple(field for field in outer.fields if field not in groups.measures)
    outer = narrowed(outer, others, origin)
    rows = tables.rows(context, block.source, local)
    rows, measures = grouping.prepared(context, rows, groups.measures, origin)
    node = joins.summarised(context, outer, rows, split, measures, origin)
    node = grouping.for_no_rows(context, node, measures, origin) if correlated else node
    node, (value,) = resolved(context, node, block.outputs.values())
    return node, value
