"""Bound expressions: sqlglot's trees, in which every column is a field of the plan."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from sqlglot import exp

from scaldbook.plan.fields import Fields

if TYPE_CHECKING:
    from scaldbook.queries.relations import Relation


class Nested(exp.Expression):
    """A subquery. Its `expressions` are the columns that it takes from the queries around it."""

    arg_types = {"query": True, "expressions": False, "this": False, "comparison": False}  # noqa: RUF012

    @property
    def query(self) -> "Relation":
        return self.args["query"]  # type: ignore[no-any-return]


class ValueOf(Nested):
    """The value in the only row, or NULL if there is none."""


class HasRows(Nested):
    """EXISTS."""


class AnyRow(Nested):
    """Whether the `comparison` of `this` holds with any row. IN compares for equality."""


def column(field: str) -> exp.Column:
    return exp.Column(this=exp.Identifier(this=field, quoted=False))


def field_of(node: exp.Expr) -> str | None:
    return node.name if isinstance(node, exp.Column) else None


def fields_of(expressions: Iterable[exp.Expr]) -> Fields:
    """The fields that they read, once each."""
    columns = (node for each in expressions for node in each.find_all(exp.Column, bfs=False))
    return tuple(dict.fromkeys(node.name for node in columns))


def has_subquery(expression: exp.Expr) -> bool:
    return expression.find(Nested) is not None


def draws_in(expression: exp.Expr) -> list[exp.Expr]:
    """Its calls of `random()`, and of UDFs that draw."""
    calls = expression.find_all(exp.Rand, exp.Anonymous)
    return [call for call in calls if isinstance(call, exp.Rand) or call.meta_get("draws")]


def draws(expression: exp.Expr) -> bool:
    """Whether it matters on which rows it runs, and how often."""
    return bool(draws_in(expression))


def bare(expression: exp.Expr) -> exp.Expr:
    while isinstance(expression, exp.Paren):
        expression = expression.this
    return expression


def rebuilt(node: exp.Expr, replacement: Callable[[exp.Expr], exp.Expr | None]) -> exp.Expr:
    """A copy, with each outermost part that has a replacement replaced."""
    found = replacement(node)
    return with_parts(node, lambda part: rebuilt(part, replacement)) if found is None else found


def with_parts(node: exp.Expr, change: Callable[[exp.Expr], exp.Expr]) -> exp.Expr:
    """A node like this one, over what `change` makes of each of its children."""
    args = dict(node.args)
    for name, value in args.items():
        if isinstance(value, exp.Expr):
            args[name] = change(value)
        elif isinstance(value, list):
            args[name] = [change(each) if isinstance(each, exp.Expr) else each for each in value]
    made = type(node)(**args)
    made.meta.update(node.meta)
    return made


def balanced(connector: type[exp.Expr], parts: Sequence[exp.Expr]) -> exp.Expr:
    """The parts, in order, joined by AND or by OR."""
    if len(parts) == 1:
        return parts[0]
    half = (len(parts) + 1) // 2
    left, right = balanced(connector, parts[:half]), balanced(connector, parts[half:])
    return connector(this=left, expression=right)


def is_null(expression: exp.Expr) -> exp.Expr:
    operand = expression if isinstance(expression, exp.Column) else exp.paren(expression)
    return exp.Is(this=operand.copy(), expression=exp.Null())


def or_else(expression: exp.Expr, value: object) -> exp.Expr:
    return exp.Coalesce(this=expression.copy(), expressions=[exp.convert(value)])
