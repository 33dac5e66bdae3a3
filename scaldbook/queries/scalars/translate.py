"""sqlglot's expressions as the calls of a plan."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any

from sqlglot import exp

from scaldbook.errors import described
from scaldbook.lambdas.function import Function, capture
from scaldbook.plan.fields import Fields
from scaldbook.plan.steps import Call
from scaldbook.queries.errors import SqlError
from scaldbook.queries.scalars import dialects
from scaldbook.queries.scalars.builder import Builder, FieldOf, is_known
from scaldbook.queries.scalars.expression import Expression, call_of
from scaldbook.queries.scalars.terms import Constant, Term

__all__ = ["FieldOf", "Translator", "by_name"]


def by_name(node: exp.Expr) -> str | None:
    """For expressions whose columns are named as their fields are."""
    return node.name if isinstance(node, exp.Column) else None


def _unbound(node: exp.Expr) -> Any:
    raise SqlError(node, "This parameter has no value.")


class Translator:
    """Translates the expressions of one query, for all of which it is the same time of day."""

    def __init__(
        self,
        dialect: str = "duckdb",
        functions: Mapping[str, Callable[..., Any]] | None = None,
        bound: Callable[[Any], Any] = _unbound,
        fallbacks: Mapping[str, Callable[..., Any]] | None = None,
    ) -> None:
        """`fallbacks` are UDFs that give way to SQL's own functions of the same name."""
        spare = {name: each for name, each in (fallbacks or {}).items() if not is_known(name)}
        functions = {**spare, **(functions or {})}
        self._dialect, self._bound, self._now = dialect, bound, datetime.now(UTC)
        self._functions = {name.lower(): each for name, each in functions.items()}
        self._captured: dict[str, Function] = {}

    def builder(self, field_of: FieldOf = by_name) -> Builder:
        known = list(self._functions)
        own_rule = partial(dialects.rule_for, self._dialect)
        return Builder(
            self._dialect, own_rule, field_of, self._bound, self._udf_named, known, self._now
        )

    def _udf_named(self, name: str) -> Function | None:
        if (name := name.lower()) in self._functions and name not in self._captured:
            self._captured[name] = capture(self._functions[name])
        return self._captured.get(name)

    def draws(self, name: str) -> bool:
        """Whether the name is that of a UDF that draws random numbers."""
        udf = self._udf_named(name)
        return udf is not None and udf.draws

    def call(self, node: exp.Expr, field_of: FieldOf = by_name, output: str | None = None) -> Call:
        """With no output it is a filter's, and NULL drops a row."""
        build = self.builder(field_of)
        if output is None:
            return finished(build, node, build.condition(node), ())
        return finished(build, node, build.term(node), (output,))

    def items(self, node: exp.Expr, field_of: FieldOf, outputs: Fields) -> Call:
        """For UNNEST of a list. A second output is each item's position, from 1."""
        build = self.builder(field_of)
        name = ":items" if len(outputs) == 1 else ":numbered"
        return finished(build, node, build.apply(node, name, build.term(node)), outputs)

    def constant(self, node: exp.Expr) -> Any:
        build = self.builder(lambda _: None)
        return value_of(build.term(node), node)


def value_of(term: Term, node: exp.Expr) -> Any:
    if isinstance(term, Constant):
        return term.value
    try:
        return Expression(term)()
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise SqlError(node, f"This needs to be a constant, but {described(error)}.") from None


def finished(build: Builder, node: exp.Expr, term: Term, outputs: Fields) -> Call:
    return call_of(term, build.text(node), tuple(build.inputs), outputs, tuple(build.helpers))
