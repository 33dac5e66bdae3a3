"""Lets a test put other taps in place of a job's own, and a dry run stop its writes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Literal, Protocol

from scaldbook.plan.nodes import Node

if TYPE_CHECKING:
    from scaldbook.dsl.tap import Tap

Role = Literal["source", "sink"]


class Swapper(Protocol):
    def swap(self, tap: "Tap", role: Role) -> "Tap": ...

    def keeps_here(self, roots: Sequence[Node]) -> bool: ...


_swapper: ContextVar[Swapper | None] = ContextVar("swapper", default=None)


@contextmanager
def swapping(swapper: Swapper) -> Iterator[None]:
    token = _swapper.set(swapper)
    try:
        yield
    finally:
        _swapper.reset(token)


def swapped(tap: "Tap", role: Role) -> "Tap":
    """The tap to open: outside a test, this one."""
    swapper = _swapper.get()
    return swapper.swap(tap, role) if swapper else tap


def keeps_here(roots: Sequence[Node]) -> bool:
    """Whether a test is under way, whose runs stay in this process. It may refuse this one."""
    swapper = _swapper.get()
    return swapper is not None and swapper.keeps_here(roots)
