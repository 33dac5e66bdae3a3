"""Binding FROM: tables, derived tables, UNNEST and joins."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlglot import exp

from scaldbook.plan.fields import visible
from scaldbook.queries.binding import joins, queries, values
from scaldbook.queries.binding.scope import (
    Column,
    Query,
    Scope,
    Source,
    Surroundings,
    allow,
    same,
    unknown,
)
from scaldbook.queries.context import renamed
from scaldbook.queries.errors import SqlError
from scaldbook.queries.expressions import column
from scaldbook.queries.lowering.tables import one_row
from scaldbook.queries.relations import Block, Table, Unnested

MOST_TABLES = 100

_ADVICE = " Pass a table by keyword, as in sql(text, orders=pipe). Read files with a tap."


def bind_from(around: Surroundings, select: exp.Expr) -> Source:
    clause = select.args.get("from_")
    source = item(around, clause.this) if clause else Source(Table(one_row(around.context)), ())
    source = _with_joins(around, source, select.args.get("joins") or ())
    for view in select.args.get("laterals") or ():
        source = joins.lateral_view(around, source, view)
    return source


def item(around: Surroundings, node: exp.Expr) -> Source:
    """A table, with the joins that are in brackets with it."""
    return _with_joins(around, _table(around, node), node.args.get("joins") or ())


def _with_joins(around: Surroundings, source: Source, clauses: Sequence[exp.Join]) -> Source:
    if len(clauses) >= MOST_TABLES:
        raise SqlError(clauses[MOST_TABLES - 1], f"One FROM may have {MOST_TABLES} tables.")
    return joins.chained(around, source, clauses)


def _table(around: Surroundings, node: exp.Expr) -> Source:
    alias, name = node.args.get("alias"), None
    if isinstance(node, exp.Lateral):
        allow(node, "this", "alias", "view", "outer", "ordinality", "cross_apply", "joins")
    elif isinstance(node, exp.Table):
        allow(node, "this", "alias", "ordinality", "joins")
    body = node.this if isinstance(node, exp.Lateral | exp.Table) else node
    match body:
        case exp.Identifier():
            name, query = body.name, _named(around, body, node.alias or body.name)
        case exp.Subquery() if _holds_tables(body):
            allow(body, "this", "alias", "joins")
            inner = item(around, body.this)
            return _aliased(inner, alias) if alias else inner
        case exp.Subquery() | exp.Values() | exp.Select():
            query = queries.settled(around, queries.bind(around, body))
        case exp.Unnest() | exp.Explode() | exp.GenerateSeries():
            return _unnested(around, node, body)
        case _:
            raise SqlError(body, f"This cannot be a table.{_ADVICE}")
    return Source(query.relation, columns_of(with_names(query, alias), node.alias or name))


def _holds_tables(node: exp.Expr) -> bool:
    """Whether brackets are around tables and joins, rather than around a query."""
    inner = node.this
    if isinstance(inner, exp.Subquery | exp.Values):
        return bool(inner.alias or inner.args.get("joins")) or _holds_tables(inner)
    return isinstance(inner, exp.Table | exp.Unnest | exp.Lateral)


def _aliased(source: Source, alias: exp.TableAlias) -> Source:
    shown = [each for each in source.columns if not each.merged]
    names = _names([each.name for each in shown], alias)
    pairs = zip(shown, names, strict=True)
    return Source(source.relation, [replace(c, name=n, table=alias.name) for c, n in pairs])


def _named(around: Surroundings, name: exp.Identifier, alias: str) -> Query:
    """Each use of a table has fields of its own."""
    context, query = around.context, around.named.get(name.name.casefold())
    if query is None:
        found = [known for known in around.tables if same(known, name.name)]
        found = [name.name] if name.name in found else found
        if len(found) > 1:
            raise SqlError(name, f"Several tables are called {name.name!r}: {', '.join(found)}.")
        if not found:
            raise unknown("table", name, [*around.named, *around.tables], _ADVICE)
        node = around.tables[found[0]]()
        query = Query(Table(node), visible(node.fields))
    fields = tuple(context.fresh(each, f"{alias}.{each}") for each in query.names)
    relation = query.relation
    if isinstance(relation, Table):
        label = name.name if alias == name.name else f"{name.name} AS {alias}"
        node = renamed(relation.node, fields, relation.fields, context.origin("FROM", label))
        return Query(Table(node), query.names)
    outputs = dict(zip(fields, map(column, relation.fields), strict=True))
    return Query(Block(outputs, relation, written=query.names), query.names)


def _unnested(around: Surroundings, node: exp.Expr, body: exp.Expr) -> Source:
    context, scope, alias = around.context, Scope(around, ()), node.args.get("alias")
    position, first = body.args.get("offset") or node.args.get("ordinality"), 1
    if isinstance(body, exp.Unnest):
        allow(body, "expressions", "alias", "offset", "joins", "explode_array")
        lists, names = body.expressions, ["unnest"] * len(body.expressions)
        first = 0 if context.dialect == "bigquery" else 1
    elif isinstance(body, exp.Explode):
        allow(body, "this")
        lists, names = [body.this], ["col"]
    else:
        lists, names = [body], ["range" if body.args.get("is_end_exclusive") else "generate_series"]
    if node.alias and len(names) == 1 and context.dialect == "postgres":
        names = [node.alias]
    from_zero = isinstance(body, exp.Posexplode)
    if from_zero:
        names, first = ["pos", *names], 0
    elif position:
        names.append(position.name if isinstance(position, exp.Expr) else "ordinality")
    names = list(_names(names, alias))
    fields = list(map(context.fresh, names))
    counter = fields[0] if from_zero else fields[-1] if position else None
    bound = (values.per_row(scope, each, "FROM") for each in lists)
    items = dict(zip((field for field in fields if field != counter), bound, strict=True))
    columns = _columns(names, fields, node.alias or None)
    return Source(Unnested(items, counter, first), columns)


def _names(names: Sequence[str], alias: exp.TableAlias | None) -> tuple[str, ...]:
    given = alias.columns if alias else []
    if len(given) > len(names):
        raise SqlError(given[len(names)], f"This table has only {len(names)} columns to name.")
    return distinct_names([*(each.name for each in given), *names[len(given) :]])


def with_names(query: Query, alias: exp.TableAlias | None) -> Query:
    return replace(query, names=_names(query.names, alias))


def distinct_names(names: Sequence[str]) -> tuple[str, ...]:
    """A second `id` becomes `id_1`."""
    written, taken, repeats = set(names), dict[str, None](), dict.fromkeys(names, 0)
    for name in names:
        unique = name
        while unique in taken or (unique != name and unique in written):
            repeats[name] += 1
            unique = f"{name}_{repeats[name]}"
        taken[unique] = None
    return tuple(taken)


def _columns(names: Iterable[str], fields: Iterable[str], table: str | None) -> list[Column]:
    return [Column(name, column(field), table) for name, field in zip(names, fields, strict=True)]


def columns_of(query: Query, table: str | None) -> list[Column]:
    return _columns(query.names, query.relation.fields, table)
