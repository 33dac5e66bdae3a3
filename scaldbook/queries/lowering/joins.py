"""A join on any conditions, from the plan's joins on equal keys."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from scaldbook.algebra.numeric import COUNT_ROWS
from scaldbook.algebra.picking import MAX, MIN
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Aggregate, How, Join, Measure, Node, Union
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import Map
from scaldbook.queries.context import Context, narrowed, our_call, renamed, then
from scaldbook.queries.expressions import balanced, column, draws, fields_of, or_else
from scaldbook.queries.lowering import subqueries
from scaldbook.queries.lowering.conditions import Split, across, all_of, conjuncts
from scaldbook.queries.relations import Pairing
from scaldbook.queries.scalars.meeting import NullTypes

Conditions = Sequence[exp.Expr]

_VERBS = {
    "inner": "JOIN",
    "left": "LEFT JOIN",
    "outer": "FULL JOIN",
    "semi": "SEMI JOIN",
    "anti": "ANTI JOIN",
}


def join(
    context: Context,
    how: Pairing,
    left: Node,
    right: Node,
    conditions: Conditions,
    origin: Origin | None = None,
) -> Node:
    parts = list(conjuncts(conditions))
    late = list(filter(draws, parts)) if how in ("left", "outer") else []
    split = Split.of((each for each in parts if each not in late), left.fields, right.fields)
    split.rest += late
    if how in ("inner", "semi"):
        left = subqueries.filtered(context, left, split.on_left)
    else:
        split.into_keys(right_too=how == "outer")
    right = subqueries.filtered(context, right, split.on_right)
    if how == "inner":
        return _inner(context, left, right, split)
    origin = origin or _origin(context, _VERBS[how], conditions)
    if not split.rest:
        return _on_keys(context, how, left, right, split, origin)
    if how in ("left", "outer"):
        return _padded(context, left, right, split, origin, full=how == "outer")
    if summary := _extremes(context, left, right, split, origin, inner=how == "semi"):
        node, test = summary
        test = test if how == "semi" else exp.not_(or_else(test, False))
        return narrowed(subqueries.kept(context, node, test, origin), left.fields, origin)
    return _on_keys(context, how, left, *_matched(context, left, right, split), origin)


def marked(
    context: Context, left: Node, right: Node, conditions: Conditions, origin: Origin
) -> tuple[Node, exp.Expr]:
    """The left rows, and an expression over them that says whether each has a match."""
    split = Split.of(conditions, left.fields, right.fields)
    split.into_keys()
    right = subqueries.filtered(context, right, split.on_right)
    if summary := _extremes(context, left, right, split, origin):
        return summary[0], or_else(summary[1], False)
    if split.rest:
        right, split = _matched(context, left, right, split)
    matches = Measure(context.fresh("matches"), None, COUNT_ROWS)
    node = summarised(context, left, right, split, [matches], origin)
    return node, exp.paren(or_else(column(matches.name), 0) > 0)


def summarised(
    context: Context,
    left: Node,
    right: Node,
    split: Split,
    measures: Sequence[Measure],
    origin: Origin,
    inner: bool = False,
) -> Node:
    """The left rows, each with the measures of the right rows that have its keys."""
    wanted = (*left.fields, *(measure.name for measure in measures))
    left, left_on = _keyed(context, left, split, 0, origin)
    right, right_on = _keyed(context, right, split, 1, origin)
    right = Aggregate(origin, (right,), tuple(dict.fromkeys(right_on)), tuple(measures))
    if not left_on:
        return Join(origin, (left, right), "cross", (), (), smaller="right", tiny=True)
    joined = Join(origin, (left, right), "inner" if inner else "left", left_on, right_on)
    return narrowed(joined, wanted, origin)


def apart(
    context: Context, node: Node, fields: Fields, kept: Fields, origin: Origin
) -> tuple[Node, list[exp.Expr]]:
    """The node with `fields` renamed, and the conditions that join it to where they came from."""
    copies = tuple(map(context.fresh, fields))
    return renamed(node, (*copies, *kept), (*fields, *kept), origin), [
        exp.NullSafeEQ(this=column(field), expression=column(copy))
        for field, copy in zip(fields, copies, strict=True)
    ]


def _origin(context: Context, verb: str, conditions: Conditions) -> Origin:
    pieces = [f"ON {context.text(all_of(conditions))}"] if conditions else []
    return context.origin(verb, *pieces)


def _inner(context: Context, left: Node, right: Node, split: Split) -> Node:
    kinds = (exp.EQ, split.keys), (exp.NullSafeEQ, split.null_keys)
    keys = [kind(this=a.copy(), expression=b.copy()) for kind, pairs in kinds for a, b in pairs]
    origin = _origin(context, "JOIN" if keys else "CROSS JOIN", keys)
    node = _on_keys(context, "inner" if keys else "cross", left, right, split, origin)
    return subqueries.filtered(context, node, split.rest)


def _on_keys(
    context: Context, how: How, left: Node, right: Node, split: Split, origin: Origin
) -> Node:
    if how != "cross" and not (split.keys or split.null_keys):
        split = Split(keys=[(exp.true(), exp.true())])
    wanted = left.fields if how in ("semi", "anti") else (*left.fields, *right.fields)
    left, left_on = _keyed(context, left, split, 0, origin)
    right, right_on = _keyed(context, right, split, 1, origin)
    return narrowed(Join(origin, (left, right), how, left_on, right_on), wanted, origin)


def _keyed(
    context: Context, node: Node, split: Split, side: int, origin: Origin
) -> tuple[Node, Fields]:
    """A plan's None matches nothing, but a tuple that holds it matches its like."""
    operands = (pair[side] for pair in (*split.keys, *split.null_keys))
    node, fields = context.computed(node, operands, origin)
    keys, nullable = fields[: len(split.keys)], fields[len(split.keys) :]
    if not nullable:
        return node, keys
    packed = context.fresh(f"({', '.join(nullable)})")
    packing = Map(origin, (our_call(lambda *values: values, nullable, packed),))
    return then(node, packing), (*keys, packed)


def _read_by(split: Split, node: Node) -> Fields:
    operands = (each for pair in (*split.keys, *split.null_keys) for each in pair)
    return tuple(field for field in fields_of([*operands, *split.rest]) if field in node.fields)


def _among(context: Context, side: Node, pairs: Node, fields: Fields) -> tuple[Node, Split]:
    """What to join a side with, and how, to find its rows that are among the pairs."""
    matched, conditions = apart(context, pairs, fields, (), context.origin("Matched", *fields))
    return matched, Split.of(conditions, side.fields, matched.fields)


def _matched(context: Context, left: Node, right: Node, split: Split) -> tuple[Node, Split]:
    """Whether a row has a match depends only on the fields that the conditions read."""
    read = _read_by(split, left)
    values = Aggregate(context.origin("DISTINCT", *read), (left,), read, ())
    return _among(context, left, _inner(context, values, right, split), read)


def _padded(
    context: Context, left: Node, right: Node, split: Split, origin: Origin, full: bool
) -> Node:
    """Law: an outer join is the inner join, and the rows that are in none of its pairs."""
    wanted = (*left.fields, *right.fields)
    left, left_ids = _identified(context, left, split, origin)
    right, right_ids = _identified(context, right, split, origin)
    parts = [pairs := _inner(context, left, right, split)]
    for side, ids, other in ((left, left_ids, right), (right, right_ids, left))[: 1 + full]:
        alone = _on_keys(context, "anti", side, *_among(context, side, pairs, ids), origin)
        parts.append(context.assigned(alone, dict.fromkeys(other.fields, exp.Null()), origin))
    rows = Union(origin, tuple(parts), NullTypes(pairs.fields, searches=False))
    return narrowed(rows, wanted, origin)


def _identified(context: Context, side: Node, split: Split, origin: Origin) -> tuple[Node, Fields]:
    """The side, and fields that decide a row's matches. If chance does, each row gets a name."""
    if any(map(draws, split.rest)):
        return context.computed(side, [exp.Rand(), exp.Rand()], origin)  # One alone could repeat.
    return side, _read_by(split, side)


def _extremes(
    context: Context, left: Node, right: Node, split: Split, origin: Origin, inner: bool = False
) -> tuple[Node, exp.Expr] | None:
    """Law: a value is below, above or unlike some other if it is so to the least or greatest."""
    found = across(split.rest[0], left.fields, right.fields) if len(split.rest) == 1 else None
    if found is None:
        return None
    comparison, own, other = found
    right, (field,) = context.computed(right, [other], origin)
    ends = {"min": MIN, "max": MAX}
    if comparison is not exp.NEQ:
        del ends["min" if comparison in (exp.LT, exp.LTE) else "max"]
    measures = [Measure(context.fresh(f"{end}({field})"), field, by) for end, by in ends.items()]
    tests = [comparison(this=own.copy(), expression=column(each.name)) for each in measures]
    node = summarised(context, left, right, replace(split, rest=[]), measures, origin, inner)
    return node, balanced(exp.Or, tests)
