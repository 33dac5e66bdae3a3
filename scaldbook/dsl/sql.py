"""SQL over pipes and data frames."""

import functools
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from scaldbook.dsl import lowering
from scaldbook.dsl.arguments import origin
from scaldbook.dsl.base import BasePipe, with_steps
from scaldbook.dsl.pipe import Pipe
from scaldbook.dsl.taps import Rows
from scaldbook.dsl.typed_groups import Grouped
from scaldbook.engine.spread import is_typed, part_names
from scaldbook.errors import PlanError
from scaldbook.plan.nodes import Node
from scaldbook.runners.preview import sample_plan

_notebooks: list[dict[str, Any]] = []


def sql(text: str, /, *values: Any, dialect: str = "duckdb", **names: Any) -> Pipe:
    """A query as a pipe, which previews, draws its plan and runs like any other.

    Each keyword is a name in the query: a pipe or a data frame is a table, a function can be
    called, and any other value is the parameter `$name`. `values` fill `?`, or `$1`, `$2` and so
    on. In a notebook, a name with no keyword finds the variable. `dialect` may be "spark" and more.

    >>> sales = Rows([("tea", 2), ("jam", 1), ("tea", 3)], ["item", "n"])
    >>> sql("SELECT item, sum(n) FROM t WHERE n > ? GROUP BY item", 1, t=sales).collect()
    [('tea', 5)]
    """
    from scaldbook.queries.query import Catalog, plan_of

    if not isinstance(text, str):
        raise PlanError(f"`sql` takes the text of a query first, not a {type(text).__name__}.")
    if any(map(is_table, values)):
        raise PlanError("Name each table with a keyword, as in sql(text, orders=pipe).")
    caller = sys._getframe(1)
    is_notebook = any(caller.f_globals is each for each in _notebooks)
    around = {**caller.f_globals, **caller.f_locals} if is_notebook else {}
    given = set(map(str.casefold, names))
    lent = {k: v for k, v in around.items() if k[:1] != "_" and k.casefold() not in given}
    every = lent | names
    catalog = Catalog(
        tables={name: _opener(value) for name, value in every.items() if is_table(value)},
        functions=_functions(names),
        fallbacks=_functions(lent),
        named_values={k: v for k, v in every.items() if not is_table(v) and not callable(v)},
        numbered_values=values,
    )
    return Pipe(plan_of(text, dialect, catalog))


@contextmanager
def lending(namespace: dict[str, Any]) -> Iterator[None]:
    """The queries that are written in a notebook can name its variables. A library's cannot."""
    _notebooks.append(namespace)
    try:
        yield
    finally:
        _notebooks[:] = [each for each in _notebooks if each is not namespace]


def is_table(value: object) -> bool:
    """It asks the value's class, since a notebook's variable may do anything when asked."""
    is_frame = all(hasattr(type(value), name) for name in ("__arrow_c_stream__", "columns"))
    return is_frame or issubclass(type(value), BasePipe)


def _functions(names: Mapping[str, Any]) -> dict[str, Callable[..., Any]]:
    return {name: value for name, value in names.items() if callable(value)}


def _opener(table: Any) -> Callable[[], Node]:
    return functools.cache(lambda: _node_of(table))


def _node_of(table: Any) -> Node:
    """A typed pipe has the columns that its preview shows, since a plan knows no types."""
    if isinstance(table, Grouped):
        return table.to_pipe("key", "value").node
    node = table.node if isinstance(table, BasePipe) else Rows(table).node
    if not is_typed(node.fields):
        return node
    sampled = sample_plan([node])[node]
    if sampled.error:
        raise sampled.error.with_traceback(None) from sampled.error.__cause__
    if not sampled.rows and sampled.kind != "exact":
        raise PlanError(
            "The preview found no row to show the columns of this typed pipe. "
            'Name them first, as in pipe.to_pipe("word", "n").'
        )
    names = part_names(sampled.frame.to_series())
    return with_steps(node, *lowering.unpacked(origin("to_pipe", *names), names)) if names else node
