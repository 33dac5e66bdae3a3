"""A SELECT, clause by clause."""

from typing import cast

from sqlglot import exp

from scaldbook.plan.actions import Drop, Take
from scaldbook.plan.fields import Fields, extended
from scaldbook.plan.nodes import Aggregate, Groups, Limit, Node, Order, Sort
from scaldbook.plan.steps import Select
from scaldbook.queries.context import Context, narrowed, then
from scaldbook.queries.expressions import bare, column
from scaldbook.queries.lowering import grouping, sets, subqueries, tables
from scaldbook.queries.over import windowed
from scaldbook.queries.relations import Block, Combined, Joined, Named, Relation, Table, Unnested


def lower(context: Context, relation: Relation, domain: Node | None = None) -> Node:
    """The node has the relation's fields and the domain's, and perhaps more."""
    match relation:
        case Block():
            return _block(context, relation, domain)
        case Combined():
            return sets.combined(context, relation, domain)
        case Unnested():
            return tables.unnested(context, domain or tables.one_row(context), relation)
        case Joined(how=how) if how != "inner":
            return tables.outer_joined(context, relation, domain)
        case Table(node=node) if domain is None:
            return node
    return tables.rows(context, relation, (), domain)


def _block(context: Context, block: Block, domain: Node | None) -> Node:
    outer = domain.fields if domain else ()
    node = tables.rows(context, block.source, block.where, domain)
    if block.grouping:
        node = grouping.grouped(context, node, block.grouping, domain)
    node = subqueries.filtered(context, node, block.having, "HAVING")
    if block.windows:
        node = _windowed(context, node, block.windows, outer)
    node = subqueries.filtered(context, node, block.qualify, "QUALIFY")
    if block.unnested:
        node = tables.unnested(context, node, block.unnested)
    node, order, distinct_on = _selected(context, node, block, outer)
    wanted = (*outer, *block.fields)
    if block.distinct and node.fields == wanted:
        node = Aggregate(context.origin("DISTINCT"), (node,), wanted, ())
    elif block.distinct or distinct_on:
        origin = context.origin("DISTINCT ON" if distinct_on else "DISTINCT", *block.distinct_on)
        keys = extended(outer, distinct_on or block.fields)
        node = Groups(origin, (node,), keys, order, Take(1))
    if order and not domain:
        node = Sort(context.origin("ORDER BY", *block.order), (node,), order)
    node = _cut(context, node, block, outer, order)
    return narrowed(node, wanted, node.origin)


def _windowed(context: Context, node: Node, windows: Named, outer: Fields) -> Node:
    node, resolved = subqueries.resolved(context, node, windows.values())
    named = {}
    for field, window in zip(windows, resolved, strict=True):
        named[field] = window = cast(exp.Window, window.copy())
        window.set("partition_by", [*map(column, outer), *(window.args.get("partition_by") or ())])
    return windowed(node, named, context)


def _selected(
    context: Context, node: Node, block: Block, outer: Fields
) -> tuple[Node, Order, Fields]:
    """The outputs, beside what ORDER BY and DISTINCT ON need. These reuse an output if they can."""
    origin = context.origin("SELECT", *block.written)
    named = dict(block.outputs)
    fields = {bare(value): field for field, value in reversed(named.items())}

    def output(key: exp.Expr) -> str:
        if (key := bare(key)) not in fields:
            fields[key] = (
                key.name if isinstance(key, exp.Column) else context.fresh(context.text(key))
            )
            named[fields[key]] = key
        return fields[key]

    keys = [exp.Ordered(**each.args | {"this": column(output(each.this))}) for each in block.order]
    distinct_on = tuple(map(output, block.distinct_on))
    node, values = subqueries.resolved(context, node, named.values())
    node = context.assigned(node, dict(zip(named, values, strict=True)), origin)
    node = then(node, Select.only(origin, extended(outer, named)))
    node, order = context.ordered(node, keys, origin)
    return node, order, distinct_on


def _cut(context: Context, node: Node, block: Block, outer: Fields, order: Order) -> Node:
    """Under a domain, LIMIT and OFFSET count the rows for each of its values."""
    if block.limit is not None:
        origin, end = context.origin("LIMIT", str(block.limit)), block.limit + block.offset
        if outer:
            node = Groups(origin, (node,), outer, order, Take(end))
        else:
            node = Limit(origin, (node,), end)
    if block.offset:
        origin = context.origin("OFFSET", str(block.offset))
        node = Groups(origin, (node,), outer, order, Drop(block.offset))
    return node
