"""Binding a whole query: WITH, set operations, VALUES, and the ORDER BY and LIMIT around them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from scaldbook.queries.binding import selects, tables, values
from scaldbook.queries.binding.scope import Query, Scope, Source, Surroundings, allow
from scaldbook.queries.errors import SqlError
from scaldbook.queries.expressions import column, fields_of, has_subquery
from scaldbook.queries.lowering import blocks
from scaldbook.queries.lowering.tables import literal, one_row
from scaldbook.queries.parsing import is_chained
from scaldbook.queries.relations import Block, Combined, Relation, Table
from scaldbook.queries.scalars.meeting import in_one_type

_ENDINGS = ("order", "limit", "offset")
_OPERATIONS: dict[type[exp.Expr], Any] = {
    exp.Union: "UNION",
    exp.Intersect: "INTERSECT",
    exp.Except: "EXCEPT",
}
_FIRST_VALUES_COLUMN = {"duckdb": ("col", 0), "spark": ("col", 1), "databricks": ("col", 1)}


def bind(around: Surroundings, node: exp.Expr) -> Query:
    if clause := node.args.get("with_"):
        around = _with(around, clause)
    match node:
        case exp.Select():
            return selects.bind(around, node)
        case exp.SetOperation():
            query = _combined(around, node)
        case exp.Subquery():
            allow(node, "this", "with_", "alias", "joins", *_ENDINGS)
            query = bind(around, node.this)
        case exp.Values():
            query = _values(around, node)
        case _:
            raise SqlError(node, f"Expected a query here. {node.key.upper()} is not supported.")
    if not any(map(node.args.get, _ENDINGS)):
        return query
    source = Source(query.relation, tables.columns_of(query, None))
    endings = {arg: node.args[arg].copy() for arg in _ENDINGS if node.args.get(arg)}
    return selects.over(around, source, exp.Select(expressions=[exp.Star()], **endings))


def settled(around: Surroundings, query: Query) -> Query:
    """A query that takes nothing from outside is lowered at once, and only once."""
    if query.relation.free:
        return query
    return Query(Table(blocks.lower(around.context, query.relation)), query.names)


def _with(around: Surroundings, clause: exp.With) -> Surroundings:
    allow(clause, "expressions", "recursive")
    seen = set()
    for each in clause.expressions:
        allow(each, "this", "alias", "materialized")
        if (name := each.alias.casefold()) in seen:
            raise SqlError(each.args["alias"], f"WITH names {each.alias!r} twice.")
        for table in each.this.find_all(exp.Table) if clause.recursive else ():
            if table.name.casefold() == name:
                raise SqlError(table, "WITH RECURSIVE is not supported. Loop in Python instead.")
        seen.add(name)
        query = tables.with_names(settled(around, bind(around, each.this)), each.args["alias"])
        around = replace(around, named={**around.named, name: query})
    return around


def _combined(around: Surroundings, node: exp.SetOperation) -> Query:
    allow(node, "this", "expression", "distinct", "by_name", "with_", *_ENDINGS)
    links = [node]
    while is_chained(links[-1], links[-1].this):
        links.append(links[-1].this)
    written = [links[-1].this, *(link.expression for link in reversed(links))]
    parts = [bind(around, each) for each in written]
    if node.args.get("by_name"):
        parts = _by_name(around, parts, written)
    names, operation = parts[0].names, _OPERATIONS[type(node)]
    for part, place in zip(parts, written, strict=True):
        if len(part.names) != len(names):
            raise SqlError(
                place,
                f"The sides of {operation} need as many columns, "
                f"but the first has {len(names)} and this has {len(part.names)}.",
            )
    relations, fields = (part.relation for part in parts), map(around.context.fresh, names)
    distinct = bool(node.args.get("distinct"))
    return Query(Combined(operation, distinct, tuple(relations), tuple(fields), names), names)


def _by_name(around: Surroundings, parts: list[Query], written: list[exp.Expr]) -> list[Query]:
    """Each part with the columns of them all, and NULL in those that it lacks."""
    names: dict[str, str] = {}
    for name in (name for part in parts for name in part.names):
        names.setdefault(name.casefold(), name)

    def widened(part: Query, place: exp.Expr) -> Query:
        own = dict(zip(map(str.casefold, part.names), part.relation.fields, strict=True))
        if len(own) < len(part.names):
            raise SqlError(place, "BY NAME needs a different name for each column.")
        row = [column(own[name]) if name in own else exp.Null() for name in names]
        return _row(around, part.relation, row, tuple(names.values()))

    return list(map(widened, parts, written))


def _row(
    around: Surroundings, source: Relation, row: Sequence[exp.Expr], names: tuple[str, ...]
) -> Query:
    outputs = dict(zip(map(around.context.fresh, names), row, strict=True))
    return Query(Block(outputs, source, written=tuple(map(around.context.text, row))), names)


def _values(around: Surroundings, node: exp.Values) -> Query:
    allow(node, "expressions", "alias", "joins", *_ENDINGS)
    context, scope = around.context, Scope(around, ())
    rows: list[list[exp.Expr]] = []
    for row in node.expressions:
        cells = row.expressions if isinstance(row, exp.Tuple) else [row]
        if not cells or (rows and len(cells) != len(rows[0])):
            raise SqlError(row, "Every row of VALUES needs as many values, and at least one.")
        rows.append([values.per_row(scope, cell, "VALUES") for cell in cells])
    prefix, first = _FIRST_VALUES_COLUMN.get(context.dialect, ("column", 1))
    names = tuple(f"{prefix}{first + place}" for place in range(len(rows[0])))
    fields, cells = tuple(map(context.fresh, names)), [cell for row in rows for cell in row]
    if fields_of(cells) or any(map(has_subquery, cells)):
        parts = (_row(around, Table(one_row(context)), row, names).relation for row in rows)
        return Query(Combined("UNION", False, tuple(parts), fields, names), names)
    columns = (_constants(around, each) for each in zip(*rows, strict=True))
    return Query(Table(literal(context, list(zip(*columns, strict=True)), fields, "VALUES")), names)


def _constants(around: Surroundings, cells: Sequence[exp.Expr]) -> list[Any]:
    constants = list(map(around.context.scalars.constant, cells))
    try:
        return in_one_type(constants)
    except ValueError as error:
        raise SqlError(cells[0], f"This column of VALUES {error}. CAST it to one type.") from None
