"""Binding one SELECT."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from sqlglot import exp

from scaldbook.queries.binding import groups, stars, tables, values
from scaldbook.queries.binding.scope import Column, Query, Scope, Source, Surroundings, allow, same
from scaldbook.queries.errors import SqlError
from scaldbook.queries.expressions import bare, draws_in, field_of, with_parts
from scaldbook.queries.relations import Block, Unnested

_CLAUSES = (
    *("with_", "hint", "distinct", "expressions", "from_", "joins", "laterals", "where"),
    *("group", "having", "windows", "qualify", "order", "limit", "offset"),
)
_MOST_ROWS = 2**62 - 1


def bind(around: Surroundings, select: exp.Select) -> Query:
    allow(select, *_CLAUSES)
    return over(around, tables.bind_from(around, select), select)


def over(around: Surroundings, source: Source, select: exp.Select) -> Query:
    """Binds all the clauses but FROM."""
    context, scope, clause = around.context, Scope(around, source.columns), select.args.get
    scope.named_windows = {each.name.casefold(): each for each in clause("windows") or ()}
    _tell_draws_apart(select.expressions)
    outputs = [column for node in select.expressions for column in _outputs(scope, node)]
    if not outputs:
        raise SqlError(select, "This SELECT has no columns.")
    where = [values.per_row(scope, each, "WHERE") for each in _condition(clause("where"))]
    key = partial(_key, scope, outputs)
    keys = groups.Keys(scope, source.relation.fields, clause("group"), outputs, key)
    having = [_having(scope, keys, each) for each in _condition(clause("having"))]
    qualify = [
        values.forbid(values.bind(scope, each), "QUALIFY", scope.lists)
        for each in _condition(clause("qualify"))
    ]
    order = list(_order(scope, outputs, clause("order")))
    on = (distinct := clause("distinct")) and distinct.args.get("on")
    listed = on.expressions if isinstance(on, exp.Tuple) else [on] if on else []
    distinct_on = [_output_or_value(scope, outputs, each) for each in listed]

    is_grouped = bool(clause("group") or scope.measures or having)
    after: Callable[[exp.Expr], exp.Expr] = keys.after if is_grouped else lambda value: value
    computed = {*scope.measures.values(), *scope.windows.values(), *scope.lists.values()}
    grouping = keys.grouping() if is_grouped else None
    own = {*source.relation.fields, *computed, *(grouping.keys if grouping else ())}
    named: dict[str, exp.Expr] = {}
    for each in outputs:
        field = field_of(bare(value := after(each.value)))
        is_usable = field is not None and field in own and field not in named
        named[field if field and is_usable else context.fresh(each.name)] = value
    lists = {field: after(value) for value, field in scope.lists.items()}
    block = Block(
        outputs=named,
        source=source.relation,
        where=tuple(where),
        grouping=grouping,
        having=tuple(map(after, having)),
        windows={field: with_parts(window, after) for window, field in scope.windows.items()},
        qualify=tuple(map(after, qualify)),
        unnested=Unnested(lists) if lists else None,
        distinct=bool(distinct) and not on,
        distinct_on=tuple(map(after, distinct_on)),
        order=tuple(exp.Ordered(**each.args | {"this": after(each.this)}) for each in order),
        offset=_count(around, clause("offset")) or 0,
        limit=_count(around, clause("limit")),
        written=tuple(map(context.text, select.expressions)),
    )
    return Query(block, tuple(each.name for each in outputs))


def _tell_draws_apart(outputs: Sequence[exp.Expr]) -> None:
    """Equal expressions share a key or a field, but outputs that draw must each have their own."""
    seen: set[exp.Expr] = set()
    for place, output in enumerate(outputs):
        if calls := draws_in(value := bare(output.unalias())):
            if value in seen:
                calls[0].set("output", str(place))
            seen.add(value)


def _condition(clause: exp.Expr | None) -> list[exp.Expr]:
    return [clause.this] if clause else []


def _outputs(scope: Scope, node: exp.Expr) -> list[Column]:
    if isinstance(node, exp.Star) or (isinstance(node, exp.Column) and node.is_star):
        return stars.expanded(scope, node)
    if isinstance(node, exp.Alias):
        scope.aliases[node.alias.casefold()] = value = values.bind(scope, node.this)
        return [Column(node.alias, value)]
    value, node = values.bind(scope, node), bare(node)
    if isinstance(node, exp.Column):
        found, rest = scope.look_up(node.parts)
        return [Column(rest[-1].name if rest else found.name, value)]
    is_field = isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier)
    return [Column(node.name if is_field else scope.around.context.text(node), value)]


def _having(scope: Scope, keys: "groups.Keys", node: exp.Expr) -> exp.Expr:
    """Outside an aggregate, an alias hides a column that is not a key."""
    names = {each.name.casefold() for each in scope.columns if keys.has_key(each.value)}
    scope.preferred = scope.aliases.keys() - names
    value = values.forbid(values.bind(scope, node), "HAVING", scope.windows, scope.lists)
    scope.preferred = set()
    return value


def _positional(scope: Scope, outputs: Sequence[Column], node: exp.Expr) -> exp.Expr:
    """A whole number is a place in the select list."""
    if not node.is_int:
        return values.bind(scope, node)
    if not 1 <= (place := int(node.to_py())) <= len(outputs):
        raise SqlError(node, f"The select list has the places 1 to {len(outputs)}.")
    return outputs[place - 1].value.copy()


def _key(scope: Scope, outputs: Sequence[Column], node: exp.Expr) -> exp.Expr:
    """In GROUP BY, a name by itself is first of all a column's."""
    is_column = isinstance(node, exp.Column) and (node.table or scope.find(node))
    return (_positional if is_column else _output_or_value)(scope, outputs, node)


def _output_or_value(scope: Scope, outputs: Sequence[Column], node: exp.Expr) -> exp.Expr:
    """A name by itself is first of all an output's."""
    node = bare(node)
    if isinstance(node, exp.Column) and not node.table:
        if (alias := scope.aliases.get(node.name.casefold())) is not None:
            return values.as_written(scope, alias.copy(), node)
        found = [each for each in outputs if same(each.name, node.name)]
        if len({each.value for each in found}) == 1:
            return found[0].value.copy()
    return _positional(scope, outputs, node)


def _order(
    scope: Scope, outputs: Sequence[Column], clause: exp.Order | None
) -> Iterator[exp.Ordered]:
    for each in clause.expressions if clause else ():
        allow(each, "this", "desc", "nulls_first")
        if isinstance(each.this, exp.Var) and same(each.name, "all"):
            keys = [output.value.copy() for output in outputs]
        elif isinstance(each.this, exp.Placeholder) or each.this.is_string:
            raise SqlError(each.this, "ORDER BY takes a column. A value would order nothing.")
        else:
            keys = [_output_or_value(scope, outputs, each.this)]
        yield from (exp.Ordered(**each.args | {"this": key}) for key in keys)


def _count(around: Surroundings, clause: exp.Expr | None) -> int | None:
    """The number of a LIMIT, FETCH or OFFSET."""
    if clause is None:
        return None
    allow(clause, "expression", "count", "direction", "limit_options")
    if options := clause.args.get("limit_options"):
        allow(options, "rows")
    node = clause.args.get("count" if isinstance(clause, exp.Fetch) else "expression")
    if node is None:
        return 1
    if isinstance(node, exp.Var) and same(node.name, "all"):
        return None
    if node.find(exp.Column, exp.Select):
        raise SqlError(node, f"{clause.key.upper()} takes a constant or a parameter.")
    number = around.context.scalars.constant(node)
    if number is None:
        return None
    if isinstance(number, bool) or not hasattr(number, "__index__") or number < 0:
        raise SqlError(node, f"{clause.key.upper()} needs a whole number of 0 or more.")
    return min(operator.index(number), _MOST_ROWS)
