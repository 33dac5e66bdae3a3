"""Lets a notebook cell see the pipes that its statements build."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from scaldbook.plan.nodes import Node

_built: ContextVar[list[Node] | None] = ContextVar("built", default=None)


@contextmanager
def watching() -> Iterator[list[Node]]:
    """Gives a list that gains the node of each pipe that a verb returns inside the block."""
    built: list[Node] = []
    token = _built.set(built)
    try:
        yield built
    finally:
        _built.reset(token)


def announce(node: Node) -> None:
    if (built := _built.get()) is not None:
        built.append(node)
