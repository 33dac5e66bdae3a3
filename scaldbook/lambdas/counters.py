"""Numbers that functions add to. Each task reports its own, so a retried task counts once."""

from collections import defaultdict
from contextvars import ContextVar
from numbers import Integral

from scaldbook.errors import PlanError
from scaldbook.lambdas.code import Code
from scaldbook.lambdas.parcel import Parcel
from scaldbook.lambdas.source import nested_code

task_counts: ContextVar[defaultdict[str, float]] = ContextVar("task_counts")


class counter:  # noqa: N801 - reads as a function.
    """A total with this name, which functions `add` to and the run reports.

    >>> blank = counter("blank")
    >>> lines = Rows(["a", "", ""], "line").filter(lambda line: line or blank.add())
    >>> lines.write(Null()).run().counters
    {'blank': 2}
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise PlanError(f"A counter's name is text, not {name!r}.")
        self.name = name

    def add(self, n: float = 1) -> None:
        """Add `n`. Outside a step it does nothing, so the function can be called in a test.

        >>> counter("bytes").add(512)
        """
        if type(n) is not int:
            n = int(n) if isinstance(n, Integral) else float(0.0 + n)
        if (counts := task_counts.get(None)) is not None:
            counts[self.name] += n

    def __repr__(self) -> str:
        return f"counter({self.name!r})"


def may_count(packed: Parcel | Code) -> bool:
    """Whether a packed function holds a counter, or names `counter`, at any depth."""
    if isinstance(packed, Code):
        return any(counter.__name__ in code.co_names for code in nested_code(packed.value))
    return __name__.encode() in packed.data or any(map(may_count, packed.parts))
