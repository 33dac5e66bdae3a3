"""Binding the joins of a FROM."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from scaldbook.queries.binding import tables, values
from scaldbook.queries.binding.scope import (
    Column,
    Scope,
    Source,
    Surroundings,
    allow,
    same,
    unknown,
)
from scaldbook.queries.errors import SqlError
from scaldbook.queries.relations import Joined, Pairing


def chained(around: Surroundings, first: Source, clauses: Sequence[exp.Join]) -> Source:
    """A comma binds less tightly than JOIN. A table may read the columns of those before it."""
    done: Source | None = None
    current, seen = first, around
    for clause in clauses:
        if any(value for arg, value in clause.args.items() if arg != "this"):
            current = _joined(seen, current, clause)
        else:
            done = _paired("inner", done, current, clause) if done else current
            seen = _after(around, done)
            current = tables.item(seen, clause.this)
    return _paired("inner", done, current, clauses[-1]) if done else current


def lateral_view(around: Surroundings, left: Source, view: exp.Lateral) -> Source:
    right = tables.item(_after(around, left), view)
    return _paired("left" if view.args.get("outer") else "inner", left, right, view)


def _after(around: Surroundings, source: Source) -> Surroundings:
    return around.within(Scope(around, source.columns, is_query=False))


def _paired(how: Pairing, left: Source, right: Source, clause: exp.Expr) -> Source:
    return Source(Joined(how, left.relation, right.relation, ()), _both(left, right, clause))


def _both(left: Source, right: Source, clause: exp.Expr) -> list[Column]:
    taken = {each.table.casefold() for each in left.columns if each.table}
    for table in (each.table for each in right.columns if each.table):
        if table.casefold() in taken:
            raise SqlError(clause, f"Two tables are called {table!r}. Give one an alias, with AS.")
    return [*left.columns, *right.columns]


def _joined(around: Surroundings, left: Source, clause: exp.Join) -> Source:
    allow(clause, "this", "on", "side", "kind", "using", "method")
    side, kind = clause.side, clause.kind
    if clause.method not in ("", "NATURAL") or kind not in _KINDS or (side, kind) in _MIRRORED:
        written = " ".join(filter(None, (clause.method, side, kind)))
        raise SqlError(clause, f"{written} JOIN is not supported.")
    keeps_right = side in ("RIGHT", "FULL")
    right = tables.item(around if keeps_right else _after(around, left), clause.this)
    columns, conditions = _both(left, right, clause), []
    if on := clause.args.get("on"):
        conditions = [values.per_row(Scope(around, columns), on, "ON")]
    elif clause.method or clause.args.get("using"):
        columns, conditions = _using(around, left, right, clause)
    how = _KINDS[kind] or _SIDES[side]
    if clause.this.args.get("cross_apply") is False:  # OUTER APPLY.
        how = "left"
    first, second = (right, left) if side == "RIGHT" else (left, right)
    relation = Joined(how, first.relation, second.relation, tuple(conditions))
    if how == "outer" and relation.free:
        raise SqlError(clause, "A FULL JOIN cannot read the columns of a query around it.")
    return Source(relation, left.columns if how in ("semi", "anti") else columns)


_KINDS: dict[str, Pairing | None] = {
    **dict.fromkeys(("", "INNER", "OUTER", "CROSS")),
    "SEMI": "semi",
    "ANTI": "anti",
}
_SIDES: dict[str, Pairing] = {"": "inner", "LEFT": "left", "RIGHT": "left", "FULL": "outer"}
_MIRRORED = {("RIGHT", "SEMI"), ("RIGHT", "ANTI")}


def _using(
    around: Surroundings, left: Source, right: Source, clause: exp.Join
) -> tuple[list[Column], list[exp.Expr]]:
    """Each pair of columns shows as one: where the left one was in DuckDB, and first elsewhere."""
    sides = Scope(around, left.columns), Scope(around, right.columns)
    names = clause.args.get("using") or _shared_names(left, right, clause)
    merged: dict[Column, Column | None] = {}
    conditions: list[exp.Expr] = []
    for name in names:
        own, other = (_required(scope, name) for scope in sides)
        if own in merged:
            continue
        conditions.append(exp.EQ(this=own.value.copy(), expression=other.value.copy()))
        value = {"RIGHT": other.value, "FULL": _either(own, other)}.get(clause.side, own.value)
        merged |= {own: Column(own.name, value), other: None}
    in_place = around.context.dialect == "duckdb"
    columns = [] if in_place else list(filter(None, merged.values()))
    for each in (*left.columns, *right.columns):
        if in_place and (both := merged.get(each)):
            columns.append(both)
        columns.append(replace(each, merged=True) if each in merged else each)
    return columns, conditions


def _either(own: Column, other: Column) -> exp.Expr:
    """One flat COALESCE, however many joins have merged the column."""
    before = own.value.iter_expressions() if isinstance(own.value, exp.Coalesce) else [own.value]
    first, *rest = (each.copy() for each in (*before, other.value))
    return exp.Coalesce(this=first, expressions=rest)


def _required(scope: Scope, name: exp.Expr) -> Column:
    if found := scope.find(name):
        return found
    known = (each.name for each in scope.columns)
    raise unknown("column", name, known, " USING needs it on both sides.")


def _shared_names(left: Source, right: Source, clause: exp.Join) -> list[exp.Expr]:
    names: list[exp.Expr] = [
        exp.Identifier(this=each.name)
        for each in left.columns
        if not each.merged and any(same(other.name, each.name) for other in right.columns)
    ]
    if not names:
        raise SqlError(clause, "The sides of this NATURAL JOIN have no column's name in common.")
    for name in names:
        name.parent = clause  # Which is where an error about it points.
    return names
