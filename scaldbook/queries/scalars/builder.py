"""Terms from sqlglot's nodes: the state of one translation, and what most nodes need."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

import polars as pl
from sqlglot import ErrorLevel, exp

from scaldbook.credentials import redacted
from scaldbook.lambdas.function import Function
from scaldbook.queries.errors import SqlError, suggestion
from scaldbook.queries.scalars.aggregates import AGGREGATORS
from scaldbook.queries.scalars.choices import Connective
from scaldbook.queries.scalars.expression import Expression
from scaldbook.queries.scalars.facts import TESTS
from scaldbook.queries.scalars.kernels import KERNELS
from scaldbook.queries.scalars.syntax import FUNCTIONS
from scaldbook.queries.scalars.terms import Apply, Constant, Field, Forgiven, Let, Term, Udf
from scaldbook.values.codec import to_values

FieldOf = Callable[[exp.Expr], str | None]
"""The field that holds a node's value, or None for a node that is to be computed."""

Key = type[exp.Expr] | str
"""A node's class, or the name of a function that sqlglot does not know."""

Rule = Callable[["Builder", Any], Term]
AnyRule = TypeVar("AnyRule", bound=Rule)

RULES: dict[Key, Rule] = {}
"""For the nodes that `FUNCTIONS` cannot describe."""

_QUOTED = 200


def rule(*keys: Key) -> Callable[[AnyRule], AnyRule]:
    def enter(build: AnyRule) -> AnyRule:
        RULES.update(dict.fromkeys(keys, build))
        return build

    return enter


def is_known(name: str) -> bool:
    return any(name.lower() in names for names in (KERNELS, RULES, AGGREGATORS))


@dataclass
class Builder:
    dialect: str
    own_rule: Callable[[Key], Rule | None]  # The dialect's, where it departs from DuckDB.
    field_of: FieldOf
    bound: Callable[[Any], Any]
    udf_named: Callable[[str], Function | None]
    known_names: Sequence[str]
    now: datetime
    inputs: list[str] = field(default_factory=list)
    helpers: list[Function] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    depth: int = 0
    _quoted: tuple[exp.Expr | None, str] = None, ""

    def term(self, node: exp.Expr) -> Term:
        if isinstance(node, exp.Identifier) and node.name.lower() in self.variables:
            return Field(node.name.lower())
        if (name := self.field_of(node)) is not None:
            if name not in self.inputs:
                self.inputs.append(name)
            return Field(self.inputs.index(name))
        self.depth += 1
        term = self._udf(node) or self._computed(node)
        self.depth -= 1
        return term

    def _udf(self, node: exp.Expr) -> Term | None:
        if not isinstance(node, exp.Anonymous) or not (udf := self.udf_named(node.name)):
            return None
        if udf not in self.helpers:
            self.helpers.append(udf)
        arguments = tuple(map(self.term, node.expressions))
        return Udf(self.helpers.index(udf), arguments, strict=self.dialect == "duckdb")

    def _computed(self, node: exp.Expr) -> Term:
        key = node.name.lower() if isinstance(node, exp.Anonymous) else type(node)
        return (self.own_rule(key) or RULES.get(key, Builder.by_table))(self, node)

    def by_table(self, node: exp.Expr, entry: str | None = None, forgives: Forgiven = ()) -> Term:
        if isinstance(node, exp.Anonymous) and node.name.lower() in KERNELS and not entry:
            return self.apply(node, node.name.lower(), *map(self.term, node.expressions))
        if not (entry := entry or FUNCTIONS.get(type(node))):
            raise self.unknown(node)
        name, *keys = entry.split()
        self.allow(node, *(key.lstrip("=-") for key in keys))
        flags: dict[str, Any] = {
            key[1:]: bool(node.args.get(key[1:])) for key in keys if key[0] == "="
        }
        given = [node.args.get(key) for key in keys if key[0] not in "=-"]
        nodes = [
            each for one in given for each in (one if isinstance(one, list) else [one]) if each
        ]
        return self.apply(node, name, *map(self.term, nodes), forgives=forgives, **flags)

    def allow(self, node: exp.Expr, *keys: str) -> None:
        """Any other key of the node would change its meaning."""
        if any(value and key not in keys for key, value in node.args.items()):
            raise SqlError(node, f"This form of `{self.text(node)}` is not supported.")

    def unknown(self, node: exp.Expr) -> SqlError:
        if isinstance(node, exp.AggFunc):
            return SqlError(node, "An aggregate function cannot be used here.")
        if not isinstance(node, exp.Func) or isinstance(node, exp.Binary | exp.Cast):
            return SqlError(node, f"`{self.text(node)}` is not supported here.")
        name = (
            node.name if isinstance(node, exp.Anonymous) else self.text(node).split("(")[0].lower()
        )
        if is_known(name):
            return SqlError(node, f"This form of `{self.text(node)}` is not supported.")
        known = [each for each in (*KERNELS, *AGGREGATORS, *self.known_names) if ":" not in each]
        return SqlError(node, f"There is no function {name!r}.{suggestion(name, known)}")

    def text(self, node: exp.Expr) -> str:
        """The node as the user wrote it, as nearly as sqlglot can tell."""
        if self._quoted[0] is node:  # One node may become many terms.
            return self._quoted[1]
        written = node.transform(_as_written)
        text = redacted(
            written.sql(self.dialect, False, comments=False, unsupported_level=ErrorLevel.IGNORE)
        )
        self._quoted = node, text if len(text) <= _QUOTED else f"{text[: _QUOTED - 3]}..."
        return self._quoted[1]

    def apply(
        self, node: exp.Expr, name: str, *arguments: Term, forgives: Forgiven = (), **options: Any
    ) -> Term:
        if not KERNELS[name].takes(len(arguments), **options):
            raise SqlError(node, f"{name.lstrip(':')} cannot take {len(arguments)} arguments.")
        return folded(Apply(name, arguments, self.text(node), tuple(options.items()), forgives))

    def condition(self, node: exp.Expr) -> Term:
        term = self.term(node)
        is_test = isinstance(term, Connective) or (isinstance(term, Apply) and term.name in TESTS)
        return term if is_test else self.apply(node, ":truth", term)

    def flag(self, node: exp.Expr) -> bool:
        match self.term(node):
            case Constant(bool(value)):
                return value
        raise SqlError(node, "This needs to be TRUE or FALSE.")

    def shared(self, value: Term, build: Callable[[Term], Term]) -> Term:
        """What `build` makes of a value that it may use several times."""
        if isinstance(value, Field | Constant):
            return folded(build(value))
        name = f"#{self.depth}"
        return Let(name, value, build(Field(name)))

    @contextmanager
    def binding(self, names: Sequence[str]) -> Iterator[None]:
        self.variables += names
        yield
        del self.variables[-len(names) :]


def unsupported(build: Builder, node: exp.Expr) -> Term:
    """The rule for what a dialect may mean otherwise than DuckDB does."""
    is_misspelt = isinstance(node, exp.Anonymous) and not is_known(node.name)
    if is_misspelt or isinstance(node, exp.AggFunc):
        raise build.unknown(node)
    raise SqlError(node, f"`{build.text(node)}` is not supported in the {build.dialect} dialect.")


def _as_written(node: exp.Expr) -> exp.Expr:
    """A column that stands for a field may carry what the user wrote."""
    return exp.Var(this=node.meta["written"]) if "written" in node.meta else node


def folded(term: Term) -> Term:
    """A term of constants as a constant. One that fails stays, since no row may reach it."""
    if term.children and all(isinstance(child, Constant) for child in term.children):
        column, errors = Expression(term).evaluate([], 1)
        if next(errors, None) is None:
            (value,) = to_values(column)
            is_vague = value is None or isinstance(column.dtype, pl.List | pl.Struct)
            return Constant(value, column.dtype if is_vague else None)
    return term
