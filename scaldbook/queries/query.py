"""From a query's text to its plan."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from scaldbook.plan.nodes import Node
from scaldbook.queries.binding import queries
from scaldbook.queries.binding.scope import Surroundings, same, unknown
from scaldbook.queries.binding.tables import distinct_names
from scaldbook.queries.context import Context, renamed
from scaldbook.queries.errors import SqlError, located
from scaldbook.queries.lowering import blocks
from scaldbook.queries.parsing import parse
from scaldbook.queries.scalars.builder import is_known
from scaldbook.queries.scalars.translate import Translator


@dataclass(frozen=True)
class Catalog:
    """All that a query may use. A table is made only if the query names it."""

    tables: Mapping[str, Callable[[], Node]]
    functions: Mapping[str, Callable[..., Any]]
    fallbacks: Mapping[str, Callable[..., Any]]  # For the names that SQL has no function of.
    named_values: Mapping[str, Any]
    numbered_values: Sequence[Any]

    def value_of(self, parameter: exp.Expr) -> Any:
        name = parameter.name
        if name.isdecimal():
            return self.numbered_values[int(name) - 1]
        found = [known for known in self.named_values if same(known, name)]
        if name not in found and len(found) != 1:
            advice = f" Pass it by keyword, as in sql(text, {name}=3)."
            raise unknown("parameter", parameter, self.named_values, advice)
        return self.named_values[name if name in found else found[0]]


def plan_of(text: str, dialect: str, catalog: Catalog) -> Node:
    with located(text):
        tree = parse(text, dialect, catalog.functions)
        _check_numbers(tree, len(catalog.numbered_values))
        scalars = Translator(dialect, catalog.functions, catalog.value_of, catalog.fallbacks)
        for call in tree.find_all(exp.Anonymous):
            call.meta["draws"] = scalars.draws(call.name)
        context = Context(dialect, scalars)
        query = queries.bind(Surroundings(context, catalog.tables), tree)
        node = blocks.lower(context, query.relation)
        return renamed(node, distinct_names(query.names), query.relation.fields, node.origin)


def _check_numbers(tree: exp.Expr, given: int) -> None:
    numbered = {int(n.name): n for n in tree.find_all(exp.Placeholder) if n.name.isdecimal()}
    wanted = set(range(1, given + 1))
    if missing := numbered.keys() - wanted:
        raise SqlError(
            numbered[min(missing)],
            "This parameter has no value. Pass the values after the text, as in sql(text, 3).",
        )
    if unused := wanted - numbered.keys():
        raise SqlError(
            None,
            f"The query has no parameter for value {min(unused)} of the {given} after it. "
            "Tables and named values go by keyword, as in sql(text, orders=pipe).",
        )


def outside_names(text: str, dialect: str) -> list[str]:
    """The tables, parameters and functions that a query needs to be given."""
    with located(text):
        tree = parse(text, dialect)
    tables = [table.name for table in tree.find_all(exp.Table) if not _is_named_by_with(table)]
    calls = [call.name for call in tree.find_all(exp.Anonymous) if not is_known(call.name)]
    return [*tables, *(each.name for each in tree.find_all(exp.Placeholder)), *calls]


def _is_named_by_with(table: exp.Table) -> bool:
    """A WITH's name holds in the query's body, and in the later parts of that WITH."""
    node: exp.Expr = table
    while parent := node.parent:
        clause = parent.args.get("with_")
        before = parent.expressions[: node.index] if isinstance(parent, exp.With) else []
        named = clause.expressions if clause and clause is not node else before
        if any(same(each.alias, table.name) for each in named):
            return True
        node = parent
    return False
