"""Lets a test put other taps in place of a job's own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from scaldbook.dsl.tap import Tap

Role = Literal["source", "sink"]
Swap = Callable[["Tap", Role], "Tap"]

_swap: ContextVar[Swap | None] = ContextVar("swap", default=None)


@contextmanager
def swapping(swap: Swap) -> Iterator[None]:
    token = _swap.set(swap)
    try:
        yield
    finally:
        _swap.reset(token)


def swapped(tap: "Tap", role: Role) -> "Tap":
    """The tap to open: outside a test, this one."""
    swap = _swap.get()
    return swap(tap, role) if swap else tap
