"""UNION, INTERSECT and EXCEPT. To these, NULL equals NULL, as None does to a group."""

from sqlglot import exp

from scaldbook.algebra.numeric import COUNT
from scaldbook.plan.nodes import Aggregate, Measure, Node, Union
from scaldbook.plan.steps import FlatMap
from scaldbook.queries.context import Context, narrowed, our_call, renamed, then
from scaldbook.queries.expressions import column
from scaldbook.queries.lowering import blocks, subqueries
from scaldbook.queries.relations import Combined
from scaldbook.queries.scalars.meeting import SetTypes


def combined(context: Context, relation: Combined, domain: Node | None) -> Node:
    origin = context.origin(relation.operation + ("" if relation.distinct else " ALL"))
    outer = domain.fields if domain else ()
    fields = (*outer, *relation.fields)
    parts = [
        renamed(blocks.lower(context, part, domain), fields, (*outer, *part.fields), origin)
        for part in relation.parts
    ]
    types = SetTypes(relation.fields, relation.names, origin)
    if relation.operation == "UNION":
        rows = Union(origin, tuple(parts), types)
        return Aggregate(origin, (rows,), fields, ()) if relation.distinct else rows
    sides = left, right = context.fresh("on the left"), context.fresh("on the right")
    tagged = (
        context.assigned(part, {side: exp.convert(side == own or None) for side in sides}, origin)
        for part, own in zip(parts, sides, strict=True)
    )
    counts = tuple(Measure(side, side, COUNT) for side in sides)
    node: Node = Aggregate(origin, (Union(origin, tuple(tagged), types),), fields, counts)
    is_except = relation.operation == "EXCEPT"
    if relation.distinct:
        on_right = column(right).eq(0) if is_except else column(right) > 0
        node = subqueries.kept(context, node, exp.and_(column(left) > 0, on_right), origin)
    else:
        copies = (lambda a, b: range(a - b)) if is_except else (lambda a, b: range(min(a, b)))
        node = then(node, FlatMap(origin, our_call(copies, sides, left)))
    return narrowed(node, fields, origin)
