"""Subqueries in expressions, as joins. None runs once for each row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlglot import exp

from scaldbook.algebra.numeric import COUNT_ROWS
from scaldbook.algebra.picking import FIRST
from scaldbook.plan.nodes import Aggregate, Measure, Node
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import Filter
from scaldbook.queries.context import Context, narrowed, then, typed
from scaldbook.queries.expressions import (
    AnyRow,
    HasRows,
    Nested,
    ValueOf,
    balanced,
    bare,
    column,
    draws,
    field_of,
    fields_of,
    has_subquery,
    is_null,
    rebuilt,
)
from scaldbook.queries.lowering import blocks, grouping, joins, tables
from scaldbook.queries.lowering.conditions import Split, all_of, conjuncts
from scaldbook.queries.relations import Block, Relation


@dataclass(frozen=True)
class Inner:
    """A subquery's rows for an outer row are those of `node` that meet the `conditions`."""

    node: Node
    conditions: Sequence[exp.Expr]
    values: Sequence[exp.Expr]


def kept(context: Context, node: Node, condition: exp.Expr, origin: Origin) -> Node:
    node = typed(node, [condition], origin)
    return then(node, Filter(origin, context.scalars.call(condition, field_of)))


def filtered(
    context: Context, node: Node, conditions: Iterable[exp.Expr], verb: str = "WHERE"
) -> Node:
    """A step for each conjunct. Those with a subquery come last, when there are fewer rows."""
    fields = node.fields
    for condition in sorted(conjuncts(conditions), key=has_subquery):
        test, wanted = condition, True
        while isinstance(test, exp.Not):
            test, wanted = bare(test.this), not wanted
        if isinstance(test, HasRows | AnyRow):
            node = _sifted(context, node, test, wanted, context.origin(verb, condition))
        else:
            node, (test,) = resolved(context, node, [condition])
            node = kept(context, node, test, context.origin(verb, condition))
        node = narrowed(node, fields, node.origin)
    return node


def _sifted(context: Context, node: Node, test: Nested, wanted: bool, origin: Origin) -> Node:
    """The rows for which the test is true, or those for which it is false."""
    node, test = _with_operand(context, node, test)
    inner, matching = _matching(context, node, test)
    node = joins.join(context, "semi" if wanted else "anti", node, inner.node, matching, origin)
    if wanted or isinstance(test, HasRows):
        return node
    node, unknown = _unknown(context, node, test, inner)
    return kept(context, node, exp.not_(unknown), context.origin("WHERE", "no comparison is NULL"))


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
    inner = _pulled_up(context, test) or by_domain(context, outer, test.query)
    compared = [] if isinstance(test, HasRows) else _comparisons(test, inner)
    return inner, [*inner.conditions, *compared]


def _pulled_up(context: Context, test: Nested) -> Inner | None:
    """Law: a subquery that only filters and computes can leave its correlation to the join."""
    block = test.query
    if not isinstance(block, Block) or block.grouping or block.picks_rows or block.source.free:
        return None
    local, correlated = _correlation(block)
    values = [] if isinstance(test, HasRows) else list(block.outputs.values())
    if any(map(has_subquery, [*correlated, *values])):  # Each use would lower those again.
        return None
    if any(map(draws, values)):  # Each use would draw again.
        return None
    return Inner(tables.rows(context, block.source, local), correlated, values)


def _compared(test: Nested, inner: Inner) -> list[exp.Expr]:
    return bare(test.this).expressions if len(inner.values) > 1 else [test.this]


def _comparisons(test: Nested, inner: Inner) -> list[exp.Expr]:
    def operand(value: exp.Expr) -> exp.Expr:
        return value.copy() if isinstance(value, exp.Column) else exp.paren(value)

    pairs = zip(_compared(test, inner), inner.values, strict=True)
    return [test.args["comparison"](this=operand(a), expression=operand(b)) for a, b in pairs]


def _truth(context: Context, outer: Node, test: Nested) -> tuple[Node, exp.Expr]:
    outer, test = _with_operand(context, outer, test)
    inner, matching = _matching(context, outer, test)
    origin = context.origin("Subquery", test)
    outer, found = joins.marked(context, outer, inner.node, matching, origin)
    if isinstance(test, HasRows):
        return outer, found
    outer, unknown = _unknown(context, outer, test, inner)
    maybe = exp.And(this=exp.paren(unknown), expression=exp.Null())
    return outer, exp.Or(this=found, expression=maybe)


def _with_operand(context: Context, outer: Node, test: Nested) -> tuple[Node, Nested]:
    """The test with no subquery or draw left in what it compares."""
    if not (test.this and (has_subquery(test.this) or draws(test.this))):
        return outer, test
    outer, (operand,) = resolved(context, outer, [test.this])
    if draws(operand):
        is_row = len(test.query.fields) > 1
        parts = bare(operand).expressions if is_row else [operand]
        outer, fields = context.computed(outer, parts, context.origin("Draw", operand))
        operand = exp.Tuple(expressions=list(map(column, fields))) if is_row else column(fields[0])
    (test := test.copy()).set("this", operand)
    return outer, test


def _unknown(context: Context, outer: Node, test: Nested, inner: Inner) -> tuple[Node, exp.Expr]:
    """Whether the comparison with some row is NULL, which takes a NULL on one of its sides."""
    its_null, our_null = (
        balanced(exp.Or, list(map(is_null, side)))
        for side in (inner.values, _compared(test, inner))
    )

    def marked(*conditions: exp.Expr) -> exp.Expr:
        nonlocal outer
        origin = context.origin("NULLs for", test)
        outer, mark = joins.marked(
            context, outer, inner.node, [*inner.conditions, *conditions], origin
        )
        return mark

    if len(inner.values) > 1:
        undecided = is_null(all_of(_comparisons(test, inner)))
        marks = [marked(its_null, undecided), marked(our_null, undecided)]
    else:
        marks = [marked(its_null), all_of([marked(), our_null])]
    return outer, balanced(exp.Or, marks)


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
    if not (groups and groups.measures and groups.sets == ((),)):
        return None
    if block.picks_rows or block.source.free:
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
