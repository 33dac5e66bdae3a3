"""A user's function as it was when a step was built."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any

from scaldbook.errors import PlanError
from scaldbook.lambdas.code import Code, digest, is_users
from scaldbook.lambdas.counters import may_count
from scaldbook.lambdas.draws import branch, generators_among, seems_to_draw
from scaldbook.lambdas.forms import ColumnForm, Facts
from scaldbook.lambdas.packing import classes_in, pack, pack_definitions
from scaldbook.lambdas.parcel import Parcel


@dataclass(frozen=True, eq=False)
class Function:
    """A callable with its own copy of all that it uses. Make one with `capture`."""

    call: Callable[..., Any] = field(repr=False)
    token: str
    """A hash of the code and the captured values, wherever the code was typed."""
    text: str
    """The source, or else the name."""
    _parcel: Parcel = field(repr=False)
    _classes: tuple[type, ...] | Parcel | None = field(repr=False)
    """The cell's classes that it uses or, in another process, the definitions that came."""
    cache: dict[Any, Any] = field(default_factory=dict, repr=False)
    """What the compiler has derived from the captured values, in this process."""

    def renewed(self, streams: Iterator[str] | None = None) -> "Function":
        """The function as it was captured, without what its calls have stored in small values.

        Each random generator in it takes the next of the `streams`. An empty name is its own.
        """
        call, contents = self._parcel.open_with_contents()
        for generator, name in zip(generators_among(contents), streams or (), strict=False):
            if name:
                branch(generator, name)
        return replace(self, call=call, cache={})

    def definitions(self) -> Parcel | None:
        """A cell's class cannot be copied, so every run takes it as it is when the run starts."""
        found = self._classes
        return pack_definitions(found, self.text) if isinstance(found, tuple) else found

    @functools.cached_property
    def counts(self) -> bool:
        """Whether it may add to a counter."""
        if isinstance(self.call, ColumnForm):
            return self.call.counts
        return any(map(may_count, filter(None, (self._parcel, self.definitions()))))

    @functools.cached_property
    def generators(self) -> int:
        """How many random generators it has captured."""
        return len(generators_among(self._parcel.open_with_contents()[1]))

    @functools.cached_property
    def draws(self) -> bool:
        """Whether it seems to draw random numbers. A library's function may do so unseen."""
        return seems_to_draw(self._parcel)

    @functools.cached_property
    def facts(self) -> Facts:
        return self.call.facts if isinstance(self.call, ColumnForm) else Facts()

    @property
    def movable(self) -> bool:
        return self.facts.movable

    @property
    def total(self) -> bool:
        return self.facts.total

    @property
    def strict(self) -> frozenset[int]:
        return self.facts.strict

    @property
    def selectivity(self) -> float | None:
        return self.facts.selectivity

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self.token, self.text, self._parcel, self.definitions())


def _arrive(token: str, text: str, parcel: Parcel, classes: Parcel | None) -> Function:
    if classes:
        classes.open()
    return Function(parcel.open(), token, text, parcel, classes)


def capture(fn: Callable[..., Any]) -> Function:
    """Snapshot a callable. Nothing that the user rebinds or mutates afterwards changes it."""
    name = _name_of(fn)
    parcel, classes = pack(fn, name)
    try:
        call = parcel.open()
    except Exception as error:
        raise PlanError(
            f"`{name}` uses a value that pickle cannot rebuild ({type(error).__name__}: {error}). "
            "Let each worker make its own, with `per_worker`."
        ) from error
    text = _source_text(fn) or name
    definitions = pack_definitions(classes, name)
    token = digest(parcel.token, definitions.token if definitions else "")
    return Function(call, token, text, parcel, classes)


def capture_classes(data: object, name: str = "rows") -> Function:
    """Register the cell's classes in some data, before the data is put into columns.

    The result holds just the classes. Any process that unpickles it can read those columns.
    """
    found = classes_in(data, name)
    return capture(lambda: found)


def _source_text(fn: Callable[..., Any]) -> str | None:
    """A library's function, or a decorator's wrapper, is better known by its name."""
    if not isinstance(fn, FunctionType) or hasattr(fn, "__wrapped__"):
        return None
    if fn.__name__ != "<lambda>" and not is_users(fn.__code__.co_filename):
        return None
    source = Code.of(fn.__code__).source
    return source.quote(source.tree) if source else None


def _name_of(fn: Callable[..., Any]) -> str:
    if isinstance(fn, functools.partial):
        return f"partial({_name_of(fn.func)}, ...)"
    if name := getattr(fn, "__qualname__", None):
        return str(name).rpartition("<locals>.")[2]
    return repr(fn) if type(fn).__module__ == "operator" else type(fn).__name__
