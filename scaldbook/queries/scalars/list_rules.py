"""The nodes that make, index or go through lists."""

from sqlglot import exp

from scaldbook.queries.errors import SqlError
from scaldbook.queries.scalars.builder import Builder, rule
from scaldbook.queries.scalars.terms import Constant, EachItem, Term


@rule(exp.Array, exp.List)
def _list(build: Builder, node: exp.Expr) -> Term:
    match node.expressions:
        case [exp.Comprehension() as each]:
            build.allow(each, "this", "expression", "iterator", "condition")
            lists, names = build.term(each.args["iterator"]), [each.expression]
            if condition := each.args.get("condition"):
                lists = _each(build, lists, names, condition, filters=True)
            return _each(build, lists, names, each.this, filters=False)
    return build.apply(node, "list_value", *map(build.term, node.expressions))


@rule(exp.Transform, exp.ArrayFilter, "list_apply", "array_apply", "array_transform", "apply")
def _with_lambda(build: Builder, node: exp.Expr) -> Term:
    match node.expressions or [node.this, node.expression]:
        case [lists, exp.Lambda() as function] if len(function.expressions) <= 2:
            filters = isinstance(node, exp.ArrayFilter)
            return _each(build, build.term(lists), function.expressions, function.this, filters)
    raise SqlError(node, "This takes a list and a lambda, such as `x -> x + 1`.")


def _each(
    build: Builder, lists: Term, variables: list[exp.Expr], body: exp.Expr, filters: bool
) -> Term:
    names = tuple(variable.name.lower() for variable in variables)
    with build.binding(names):
        term = build.condition(body) if filters else build.term(body)
    first = int(build.dialect == "duckdb")
    return EachItem(build.apply(body.parent or body, ":items", lists), names, term, filters, first)


@rule(exp.EQ)
def _equal(build: Builder, node: exp.EQ) -> Term:
    """`x = ANY(list)` has the NULLs of `IN`, and is false for no list."""
    if not isinstance(node.expression, exp.Any):
        return build.by_table(node, ":= this expression")
    return build.apply(node, ":any", build.term(node.this), build.term(node.expression.this))


@rule(exp.Bracket)
def _subscript(build: Builder, node: exp.Bracket) -> Term:
    if len(node.expressions) != 1:
        raise build.unknown(node)
    whole, (key,) = build.term(node.this), node.expressions
    if isinstance(key, exp.Slice):
        build.allow(key, "this", "expression")
        first = build.term(key.this) if key.this else Constant(1)
        last = build.term(key.expression) if key.expression else Constant(-1)
        return build.apply(node, "list_slice", whole, first, last)
    offset = node.args.get("source_offset") or node.args.get("offset") or 0
    return build.apply(node, ":subscript", whole, build.term(key), first=offset)


@rule(exp.ArraySort)
def _sort(build: Builder, node: exp.Expr) -> Term:
    build.allow(node, "this", "asc", "nulls_first")
    flags = [node.args.get("asc", exp.true()), node.args.get("nulls_first", exp.false())]
    ascending, nulls_first = (build.flag(each or exp.true()) for each in flags)
    lists = build.term(node.this)
    return build.apply(node, ":sort", lists, descending=not ascending, nulls_first=nulls_first)


@rule(exp.GenerateSeries)
def _range(build: Builder, node: exp.GenerateSeries) -> Term:
    start, stop, step = (node.args.get(key) for key in ("start", "end", "step"))
    if stop is None:
        start, stop = None, start
    ends = [build.term(each) if each else Constant(0) for each in (start, stop)]
    exclusive = bool(node.args.get("is_end_exclusive"))
    by = build.term(step) if step else Constant(1)
    return build.apply(node, ":range", *ends, by, exclusive=exclusive)
