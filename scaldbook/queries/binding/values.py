"""Binding an expression. Aggregates, windows and UNNEST become columns that its scope computes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from sqlglot import exp

from scaldbook.queries.binding import queries
from scaldbook.queries.binding.scope import Scope, allow, unknown
from scaldbook.queries.errors import SqlError, span_of
from scaldbook.queries.expressions import (
    AnyRow,
    HasRows,
    Nested,
    ValueOf,
    bare,
    column,
    draws,
    fields_of,
    rebuilt,
    with_parts,
)
from scaldbook.queries.scalars.measures import is_aggregate

MOST_PARTS = 10_000
"""Of what an alias stands for. Aliases of aliases could otherwise double at each step."""

_QUERIES = (exp.Subquery, exp.Select, exp.SetOperation, exp.Values)
_AROUND_FUNCTIONS = (exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup)
_OPPOSITES: dict[type[exp.Expr], type[exp.Expr]] = {
    exp.EQ: exp.NEQ,
    exp.NEQ: exp.EQ,
    exp.LT: exp.GTE,
    exp.GTE: exp.LT,
    exp.GT: exp.LTE,
    exp.LTE: exp.GT,
}


def bind(scope: Scope, node: exp.Expr) -> exp.Expr:
    return rebuilt(node, _Binder(scope).replacement)


def as_written(scope: Scope, value: exp.Expr, node: exp.Expr) -> exp.Expr:
    """The value, set to show in labels and errors as the node that it came from."""
    if span := span_of(node):
        value.meta.update(start=span[0], end=span[1] - 1)
    value.meta["written"] = scope.around.context.text(node)
    return value


def forbid(expression: exp.Expr, clause: str, *kinds: dict[exp.Expr, str]) -> exp.Expr:
    """Refuses an expression that uses any of these aggregates, windows or lists."""
    banned = {field for kind in kinds for field in kind.values()}
    for each in expression.find_all(exp.Column) if banned else ():
        if each.name in banned:
            raise SqlError(each, f"{each.meta.get('written', each.name)} cannot be in {clause}.")
    return expression


def per_row(scope: Scope, node: exp.Expr, clause: str) -> exp.Expr:
    """Binds an expression that may use no aggregate, window or UNNEST."""
    return forbid(bind(scope, node), clause, scope.measures, scope.windows, scope.lists)


@dataclass(frozen=True)
class _Binder:
    scope: Scope
    variables: Collection[str] = ()  # Of the lambdas and comprehensions around the node.

    def bind(self, node: exp.Expr) -> exp.Expr:
        return rebuilt(node, self.replacement)

    def replacement(self, node: exp.Expr) -> exp.Expr | None:
        match node:
            case exp.Column():
                return self._column(node)
            case exp.Window():
                return self._window(node)
            case exp.Explode() | exp.Unnest():
                return self._unnest(node)
            case exp.Exists() if isinstance(node.this, _QUERIES):
                return self._nested(HasRows, node, node.this)
            case exp.In():
                return self._membership(node)
            case exp.Comprehension():
                return self._with_variables(node, map(node.args.get, ("expression", "position")))
            case exp.Lambda():
                return self._with_variables(node, node.expressions)
            case exp.Array() if any(isinstance(each, exp.Select) for each in node.expressions):
                raise SqlError(node, "ARRAY(SELECT ...) is not supported. Use (SELECT list(...)).")
            case exp.Any() | exp.All() if isinstance(node.this, _QUERIES):
                raise SqlError(node, "ANY and ALL of a subquery go after =, <>, <, <=, > or >=.")
            case _ if isinstance(node, _QUERIES):
                return self._nested(ValueOf, node, node, width=1)
            case _ if type(node) in _OPPOSITES:
                return self._quantified(node)
            case _ if isinstance(node, exp.Grouping) or is_aggregate(node):
                return self._aggregate(node)
        return None

    def _column(self, node: exp.Column) -> exp.Expr:
        if node.is_star:
            raise SqlError(node, "A table's * can stand only by itself in the select list.")
        parts: Sequence[exp.Expr] = node.parts
        if parts[0].name.casefold() in self.variables:
            value, rest = parts[0].copy(), parts[1:]
        else:
            found, rest = self.scope.look_up(parts)
            value = self._copy(found.value, node)
        for part in rest:
            value = exp.Dot(this=value, expression=part.copy())
        return as_written(self.scope, value, node)

    def _copy(self, value: exp.Expr, node: exp.Expr) -> exp.Expr:
        if isinstance(value, exp.Column):
            return column(value.name)
        if sum(1 for _ in value.walk()) > MOST_PARTS:
            raise SqlError(node, f"An alias may stand for {MOST_PARTS:,} parts. Use WITH.")
        if draws(value):
            raise SqlError(node, "This alias would draw another value here. Use WITH.")
        return exp.paren(value)

    def _with_variables(self, node: exp.Expr, names: Iterable[exp.Expr | None]) -> exp.Expr:
        inside = _Binder(self.scope, {*self.variables, *(n.name.casefold() for n in names if n)})
        return with_parts(
            node, lambda part: (self if part.arg_key == "iterator" else inside).bind(part)
        )

    def _computed(self, found: dict[exp.Expr, str], value: exp.Expr, node: exp.Expr) -> exp.Expr:
        context = self.scope.around.context
        if value not in found:
            found[value] = context.fresh(context.text(node))
        return as_written(self.scope, column(found[value]), node)

    def _function(self, node: exp.Expr) -> exp.Expr:
        """An aggregate or a window's function, with its arguments bound."""
        inner = node.this if isinstance(node, _AROUND_FUNCTIONS) else None
        return with_parts(node, lambda part: (self._function if part is inner else self.bind)(part))

    def _aggregate(self, node: exp.Expr) -> exp.Expr:
        """It belongs to the innermost query whose columns it reads."""
        preferred, self.scope.preferred = self.scope.preferred, set()
        value = self._function(node)
        self.scope.preferred = preferred
        read = set(fields_of([value]))
        owners = (
            scope
            for scope in self.scope.chain()
            if not read.isdisjoint(fields_of(each.value for each in scope.columns))
        )
        owner = next(owners, self.scope) if self.scope.around.outer else self.scope
        if not owner.is_query:
            raise SqlError(node, "An aggregate in FROM cannot take just the tables before it.")
        forbid(value, "an aggregate", owner.measures, owner.windows, owner.lists)
        return self._computed(owner.measures, value, node)

    def _window(self, node: exp.Window) -> exp.Expr:
        whole = self._with_named(node.copy(), ())
        value = with_parts(
            whole, lambda part: (self._function if part is whole.this else self.bind)(part)
        )
        forbid(value, "a window", self.scope.windows, self.scope.lists)
        return self._computed(self.scope.windows, value, node)

    def _with_named(self, window: exp.Expr, seen: tuple[str, ...]) -> exp.Expr:
        """The window with the parts of the one that it names."""
        name = window.args.get("alias")
        if name is None:
            return window
        folded, named = name.name.casefold(), self.scope.named_windows
        if folded not in named or folded in seen:
            raise unknown("window", name, named.keys() - set(seen))
        base = self._with_named(named[folded].copy(), (*seen, folded))
        window.set("alias", None)
        for arg in ("partition_by", "order", "spec"):
            if base.args.get(arg):
                if window.args.get(arg):
                    raise SqlError(name, f"This repeats a clause of the window {name.name!r}.")
                window.set(arg, base.args[arg])
        return window

    def _unnest(self, node: exp.Expr) -> exp.Expr:
        if type(node) is not exp.Explode:
            raise SqlError(node, "In a select list, use UNNEST(list). The rest goes in FROM.")
        if node.expressions:
            raise SqlError(node.expressions[0], "In a select list, UNNEST takes just one list.")
        allow(node, "this")
        value = forbid(self.bind(node.this), "another UNNEST", self.scope.lists)
        return self._computed(self.scope.lists, value, node)

    def _nested(
        self, kind: type[Nested], node: exp.Expr, inner: exp.Expr, width: int = 0, **args: object
    ) -> exp.Expr:
        query = queries.bind(self.scope.around.within(self.scope), inner)
        if width and len(query.names) != width:
            raise SqlError(
                inner, f"This subquery gives {len(query.names)} columns, where it needs {width}."
            )
        taken = list(map(column, query.relation.free))
        return as_written(self.scope, kind(query=query.relation, expressions=taken, **args), node)

    def _any(self, node: exp.Expr, inner: exp.Expr, comparison: type[exp.Expr]) -> exp.Expr:
        operand = self.bind(node.this)
        width = len(bare(operand).expressions) if isinstance(bare(operand), exp.Tuple) else 1
        if width > 1 and comparison is not exp.EQ:
            raise SqlError(node, "Several values can be compared with a subquery only by IN.")
        return self._nested(AnyRow, node, inner, width, this=operand, comparison=comparison)

    def _membership(self, node: exp.In) -> exp.Expr | None:
        listed = node.expressions
        inner = (
            listed[0] if listed and isinstance(listed[0], exp.Values) else node.args.get("query")
        )
        return None if inner is None else self._any(node, inner, exp.EQ)

    def _quantified(self, node: exp.Expr) -> exp.Expr | None:
        """Law: a comparison holds for all rows if its opposite holds for none."""
        right = node.expression
        word, inner = right.key, right.this
        if isinstance(right, exp.Anonymous) and len(right.expressions) == 1:  # As in ALL ((...)).
            word, inner = right.name.lower(), right.expressions[0]
        if word not in ("any", "some", "all"):
            return None
        if not isinstance(inner, _QUERIES):
            of_list = (exp.All if word == "all" else exp.Any)(this=self.bind(inner))
            return type(node)(this=self.bind(node.this), expression=of_list)
        if word != "all":
            return self._any(node, inner, type(node))
        opposite = self._any(node, inner, _OPPOSITES[type(node)])
        return as_written(self.scope, exp.Not(this=opposite), node)
