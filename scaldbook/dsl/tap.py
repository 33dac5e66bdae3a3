"""The base of every tap."""

from functools import cached_property
from typing import Any, Self

from scaldbook.dsl import swaps
from scaldbook.dsl.pipe import Pipe
from scaldbook.errors import Place, PlanError, ScaldbookError
from scaldbook.formats.base import Request, Sink, Source
from scaldbook.plan.nodes import Node, Read
from scaldbook.plan.origin import Origin


class Tap(Pipe):
    """A pipe when read, and a sink in `write`. It opens nothing until it is used as a pipe.

    >>> isinstance(Csv("sample_data/users.csv"), Tap)
    True
    """

    _arguments: tuple[tuple[Any, ...], dict[str, Any]]
    _place: Place

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        tap = super().__new__(cls)
        # `JobTest` tells taps apart by their arguments. A subclass may be a frozen dataclass.
        vars(tap).update(_arguments=(args, kwargs), _place=Place.of_caller())
        return tap

    def __init__(self) -> None:
        """Unlike another pipe, it has no node yet."""

    @property
    def node(self) -> Node:
        return swaps.swapped(self, "source")._opened

    @cached_property
    def _opened(self) -> Node:
        try:
            return read_node(self._source(), type(self).__name__, self._place)
        except ScaldbookError as error:
            raise error.with_traceback(None) from None

    def _like(self, node: Node) -> Any:
        return Pipe(node)

    def _source(self) -> Source:
        raise PlanError(f"{type(self).__name__} cannot be read.")

    def _sink(self) -> Sink:
        raise PlanError(f"{type(self).__name__} cannot be written.")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} tap>"


def read_node(source: Source, verb: str, place: Place) -> Read:
    return Read(Origin(verb, source.label, place), (), source, Request(source.fields))
