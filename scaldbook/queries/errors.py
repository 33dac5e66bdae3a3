"""Errors that point at a place in a query's text."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from sqlglot import exp

from scaldbook.credentials import redacted
from scaldbook.errors import PlanError

Span = tuple[int, int]
"""The offsets of the first character and of the one past the last."""

_WIDEST = 100


class SqlError(Exception):
    """A part of a query that cannot be lowered. `located` turns it into a `PlanError`."""

    def __init__(self, at: exp.Expr | Span | None, message: str) -> None:
        super().__init__(message)
        self.span = span_of(at) if isinstance(at, exp.Expr) else at


def span_of(node: exp.Expr) -> Span | None:
    """Where the node was written or, for one that has no token of its own, what is around it."""
    around: exp.Expr | None = node
    while around is not None:
        placed = [each.meta for each in around.walk() if each.meta_get("start") is not None]
        if placed:
            return min(meta["start"] for meta in placed), max(meta["end"] for meta in placed) + 1
        around = around.parent
    return None


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence, after a space, that gives the nearest known name. Empty if none is near."""
    by_folded = {each.casefold(): each for each in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


@contextmanager
def located(text: str) -> Iterator[None]:
    """Shows the place in `text` of an `SqlError` that is raised within."""
    try:
        yield
    except SqlError as error:
        place = f"\n{_excerpt(text, *error.span)}" if error.span else ""
        raise PlanError(f"{error}{place}") from None
    except RecursionError:  # Aliases and correlated WITH queries nest deeper than their text.
        raise PlanError("This query nests too deeply. Split it into several.") from None


def _excerpt(text: str, start: int, end: int) -> str:
    """The span's first line, with marks under the span."""
    first = text.rfind("\n", 0, start) + 1
    line = text[first:].partition("\n")[0].rstrip().replace("\t", " ")
    number, column = text.count("\n", 0, start) + 1, start - first
    parts = line[:column], line[column : end - first], line[end - first :]
    before, marked, after = map(redacted, parts)
    before, marked = before.lstrip()[-_WIDEST // 2 :], marked[:_WIDEST]
    return (
        f"  in line {number}, column {column + 1} of the query\n"
        f"    {(before + marked + after)[: _WIDEST + _WIDEST // 2]}\n"
        f"    {' ' * len(before)}{'^' * max(1, len(marked))}"
    )
