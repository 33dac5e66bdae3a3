"""FROM and WHERE: joins in an order in which an equality links each table to those before."""

from collections.abc import Iterable
from typing import Any

from sqlglot import exp

from scaldbook.formats.base import Request
from scaldbook.formats.rows import from_rows
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Node, Read
from scaldbook.plan.steps import FlatMap
from scaldbook.queries.context import Context, narrowed, our_call, then
from scaldbook.queries.expressions import column, draws, field_of, fields_of, has_subquery
from scaldbook.queries.lowering import blocks, joins, subqueries
from scaldbook.queries.lowering.conditions import across, conjuncts, implied, reads_only
from scaldbook.queries.places import numbered_places, places
from scaldbook.queries.relations import Joined, Pairing, Relation, Table, Unnested


def literal(context: Context, rows: list[tuple[Any, ...]], fields: Fields, label: str) -> Node:
    source = from_rows(rows, fields)
    return Read(context.origin(label), (), source, Request(source.fields))


def one_row(context: Context) -> Node:
    return literal(context, [(1,)], (context.fresh("row"),), "One row")


def rows(
    context: Context, source: Relation, where: Iterable[exp.Expr], domain: Node | None = None
) -> Node:
    items, on = _inner_joined(source)
    pending = [Table(domain), *items] if domain else items
    conditions = list(conjuncts([*on, *where]))
    late = list(filter(_needs_joined_rows, conditions))
    conditions = [each for each in conditions if not _needs_joined_rows(each)]

    def take(fields: Fields) -> list[exp.Expr]:
        nonlocal conditions
        known = set(fields)
        taken = [each for each in conditions if reads_only(each, known)]
        conditions = [each for each in conditions if not any(each is other for other in taken)]
        return taken

    def alone(item: Relation) -> Node:
        own = [*take(item.fields), *_implied(context, conditions, item.fields)]
        return subqueries.filtered(context, blocks.lower(context, item), own)

    node = alone(pending.pop(0))
    while pending:
        pending.remove(item := _next(node, pending, conditions))
        if isinstance(item, Unnested) and item.free:
            node = unnested(context, node, item)
            node = subqueries.filtered(context, node, take(node.fields))
        elif item.free:
            node = _lateral(context, "inner", node, item, take((*node.fields, *item.fields)))
        else:
            right = alone(item)
            node = joins.join(context, "inner", node, right, take((*node.fields, *item.fields)))
    return subqueries.filtered(context, node, [*conditions, *late])


def _needs_joined_rows(condition: exp.Expr) -> bool:
    return has_subquery(condition) or draws(condition)


def _inner_joined(source: Relation) -> tuple[list[Relation], list[exp.Expr]]:
    if not (isinstance(source, Joined) and source.how == "inner"):
        return [source], []
    (left, left_on), (right, right_on) = _inner_joined(source.left), _inner_joined(source.right)
    return [*left, *right], [*left_on, *right_on, *source.conditions]


def _implied(context: Context, conditions: list[exp.Expr], fields: Fields) -> list[exp.Expr]:
    """Such a filter sees rows that the query's own would not, so it must not be able to fail."""
    found = filter(None, (implied(each, fields) for each in conditions))
    return [each for each in found if context.scalars.call(each, field_of).function.total]


def _next(node: Node, pending: list[Relation], conditions: list[exp.Expr]) -> Relation:
    """A cross product comes only when nothing else is left."""
    known = set(node.fields)
    ready = [item for item in pending if known.issuperset(item.free)]
    equalities = [each for each in conditions if isinstance(each, exp.EQ | exp.NullSafeEQ)]
    equalities = [each for each in equalities if not known.isdisjoint(fields_of([each]))]
    linked = (
        item
        for item in ready
        if item.free or any(across(each, known, item.fields) for each in equalities)
    )
    return next(linked, ready[0])


def _lateral(
    context: Context, how: Pairing, left: Node, right: Relation, on: Iterable[exp.Expr]
) -> Node:
    inner = subqueries.by_domain(context, left, right)
    node = joins.join(context, how, left, inner.node, [*inner.conditions, *on])
    wanted = {*left.fields, *right.fields}
    return narrowed(node, tuple(field for field in node.fields if field in wanted), node.origin)


def outer_joined(context: Context, joined: Joined, domain: Node | None) -> Node:
    left = rows(context, joined.left, (), domain)
    return _lateral(context, joined.how, left, joined.right, joined.conditions)


def unnested(context: Context, node: Node, unnest: Unnested) -> Node:
    origin = context.origin("UNNEST", *unnest.lists.values())
    node, lists = subqueries.resolved(context, node, unnest.lists.values())
    if len(lists) == 1:
        node = then(node, FlatMap(origin, context.scalars.items(lists[0], field_of, unnest.fields)))
    else:
        node, fields = context.computed(node, lists, origin)
        zipped = numbered_places if unnest.position else places
        node = then(node, FlatMap(origin, our_call(zipped, fields, *unnest.fields)))
    if unnest.position and unnest.first_position == 0:
        return context.assigned(node, {unnest.position: column(unnest.position) - 1}, origin)
    return node
