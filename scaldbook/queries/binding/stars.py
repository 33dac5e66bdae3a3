"""Expanding `*`, with EXCLUDE, REPLACE and RENAME."""

from dataclasses import replace

from sqlglot import exp

from scaldbook.queries.binding import values
from scaldbook.queries.binding.scope import Column, Scope, allow, same, unknown
from scaldbook.queries.errors import SqlError


def expanded(scope: Scope, node: exp.Expr) -> list[Column]:
    star = node.this if isinstance(node, exp.Column) else node
    allow(star, "except_", "replace", "rename")
    columns = _all(scope, node)

    def named(name: exp.Expr) -> list[Column]:
        table = name.table if isinstance(name, exp.Column) else ""
        found = [
            c for c in columns if same(c.name, name.name) and (not table or same(c.table, table))
        ]
        if not found:
            raise unknown("column", name, (each.name for each in columns))
        return [each for each in found if each.name == name.name] or found

    changed: dict[Column, Column | None] = {}

    def change(name: exp.Expr, /, **parts: object) -> None:
        for each in named(name):
            if each in changed:
                raise SqlError(name, f"This * names {name.name!r} twice.")
            changed[each] = replace(each, **parts) if parts else None  # type: ignore[arg-type]

    for each in star.args.get("except_") or ():
        change(each)
    for each in (*(star.args.get("replace") or ()), *(star.args.get("rename") or ())):
        if not isinstance(each, exp.Alias):
            raise SqlError(each, "This needs AS and a name.")
        if each.arg_key == "replace":
            change(each.args["alias"], value=values.bind(scope, each.this))
        else:
            change(each.this, name=each.alias)
    kept = filter(None, (changed.get(each, each) for each in columns))
    return [replace(each, value=_placed(each, star)) for each in kept]


def _all(scope: Scope, node: exp.Expr) -> list[Column]:
    if not isinstance(node, exp.Column):
        if not scope.columns:
            raise SqlError(node, "* needs a FROM.")
        return [each for each in scope.columns if not each.merged]
    columns = [each for each in scope.columns if same(each.table, node.table)]
    if columns and not node.db:
        return columns
    if node.db or scope.find(node.args["table"]):
        raise SqlError(node, "* cannot list the fields of a nested value. Name each one.")
    raise unknown("table", node.args["table"], (c.table for c in scope.columns if c.table))


def _placed(column: Column, star: exp.Expr) -> exp.Expr:
    """The column's value, for which an error points at the star."""
    value = column.value.copy()
    if "start" not in value.meta:
        value.meta.update(star.meta, written=column.name)
    return value
