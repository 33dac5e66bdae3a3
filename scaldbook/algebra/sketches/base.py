"""What all sketches share: their stored form, their sum, and their place in an aggregate.

A `Sketch` is a scheme and a payload, spelled as text in a record of one field. That is why every
sink can hold it.
"""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Generic, Self, TypeVar

import polars as pl

from scaldbook.algebra.monoid import Combiner, Presenter
from scaldbook.algebra.sketches.scheme import Merge, Scheme, binary, opened
from scaldbook.errors import PlanError
from scaldbook.values import dtypes
from scaldbook.values.dtypes import Shape

VERSION = 1
_AS_JSON = '{"sketch":"'
_HEAD = re.compile(r"(\w+)\.v(\d+)\(([^()]*)\)")


SchemeT = TypeVar("SchemeT", bound=Scheme)


@dataclass(frozen=True, init=False, repr=False)
class Sketch(Generic[SchemeT]):
    """A summary of values that never changes. `a + b` is the sketch of the values of both.

    >>> (HyperLogLog(["ann", "bo"]) + HyperLogLog(["bo", "cy"])).estimate
    3
    """

    __slots__ = ("__dict__", "_opened")  # What is outside `__dict__` is no part of the record.

    sketch: str
    _SCHEME: ClassVar[type[Scheme]]

    def _fill(self, scheme: SchemeT, values: Iterable[Any]) -> None:
        name = type(self).__name__
        if isinstance(values, str | bytes) or not isinstance(values, Iterable):
            raise TypeError(f"{name} takes a collection of values. For one, write {name}([value])")
        if isinstance(values, Mapping) or hasattr(values, "columns"):
            raise TypeError(
                f"{name} would see only the keys of this {type(values).__name__}. Give it the "
                "values themselves, such as a column, a Counter's elements() or a dict's items()"
            )
        if hasattr(values, "dropna"):  # pandas spells None in several ways.
            values = values.dropna()
        state = scheme.monoid.start.reduce(value for value in values if value is not None)
        vars(self)["sketch"] = self._spelled(scheme, scheme.payload(state))

    @classmethod
    def _head(cls, scheme: Scheme) -> str:
        return f"{cls.__name__}.v{VERSION}({scheme.settings})"

    @classmethod
    def _spelled(cls, scheme: Scheme, payload: bytes) -> str:
        return f"{cls._head(scheme)}[{b64encode(payload).decode()}]"

    @property
    def _parts(self) -> tuple[SchemeT, bytes]:
        if not hasattr(self, "_opened"):
            head, _, body = self.sketch.partition("[")
            parts = _read_head(head)[1], b64decode(body[:-1], validate=True)
            object.__setattr__(self, "_opened", parts)
        return self._opened  # type: ignore[attr-defined, no-any-return]

    @classmethod
    def load(cls, stored: Any) -> Self | None:
        """The sketch that a sink wrote, from the dict or the text that a source gives for it.

        >>> Sketch.load(str(HyperLogLog([1, 2, 2]))).estimate
        2
        """
        if stored is None:
            return None
        if isinstance(stored, str) and stored.startswith("{") and stored.endswith("}"):
            stored = json.loads(stored)
        text = stored.get("sketch") if isinstance(stored, dict) else stored
        if not isinstance(text, str | Sketch):
            raise TypeError(f"expected a stored sketch, but got {type(stored).__name__}")
        text = str(text)
        kind, scheme = _read_head(text.partition("[")[0].removeprefix(_AS_JSON))
        if not issubclass(kind, cls):
            raise TypeError(f"expected a {cls.__name__}, but this is a stored {kind.__name__}")
        sketch: Self = _restored(kind, text)
        try:
            if text.endswith("]") and scheme.fits(sketch._parts[1]):
                return sketch
        except ValueError:
            pass
        raise ValueError(f"this stored {kind.__name__} is damaged or cut short")

    def _alike(self, other: object) -> bytes:
        """The payload of a sketch that can be merged or compared with this one."""
        if isinstance(other, Sketch) and other._parts[0] == self._parts[0]:
            return other._parts[1]
        theirs = other._head(other._parts[0]) if isinstance(other, Sketch) else type(other).__name__
        raise TypeError(
            f"cannot merge {theirs} with {self._head(self._parts[0])}: "
            "sketches must be of one kind, and made with the same settings"
        )

    def plus(self, others: Iterable[Self]) -> Self:
        """The sum of this sketch and many others, which is quicker than adding them in turn.

        >>> Moments([1]).plus([Moments([2]), Moments([6])]).mean
        3.0
        """
        scheme, first = self._parts
        payload = Merge(scheme).reduce(iter([first, *map(self._alike, others)]))
        merged: Self = _restored(type(self), self._spelled(scheme, payload))
        return merged

    def __add__(self, other: Self) -> Self:
        return self.plus([other])

    def __radd__(self, other: object) -> Self:
        """The built-in `sum` starts from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (type(self), self.sketch)

    def __str__(self) -> str:
        return self.sketch

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._summary() if self._parts[1] else 'of nothing'}>"

    def _summary(self) -> str:
        raise NotImplementedError


def counted(count: int, noun: str = "value") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _restored(cls: type, text: str) -> Any:
    sketch: object = object.__new__(cls)
    vars(sketch)["sketch"] = text
    return sketch


@lru_cache(256)
def _read_head(head: str) -> tuple[type[Sketch[Any]], Scheme]:
    from scaldbook.algebra.sketches.kinds import KINDS  # They import this module.

    found = _HEAD.fullmatch(head)
    if not found or found[1] not in KINDS:
        raise ValueError(f"{head[:40]!r} is not a stored sketch")
    if int(found[2]) != VERSION:
        raise ValueError(
            f"this {found[1]} was stored in format {found[2]}, and this version of Scaldbook "
            f"reads format {VERSION}"
        )
    kind = KINDS[found[1]]
    try:
        return kind, kind._SCHEME(*json.loads(f"[{found[3]}]"))
    except (PlanError, TypeError, ValueError):
        raise ValueError(f"this stored {found[1]} has impossible settings: {found[3]}") from None


def looks_stored(text: str) -> bool:
    return bool(_HEAD.match(text.removeprefix(_AS_JSON)))


def settled(sketch: Sketch[Any]) -> object:
    scheme, payload = sketch._parts
    return scheme.settings, scheme.settled(payload)


def _column_of(kind: type[Sketch[Any]], scheme: Scheme, payloads: pl.Series) -> pl.Series:
    texts = f"{kind._head(scheme)}[" + payloads.bin.encode("base64") + "]"
    return dtypes.record_of(kind, [texts])


@dataclass(frozen=True)
class _AsSketch(Presenter):
    head: str

    def column(self, *states: pl.Series) -> pl.Series | None:
        kind, scheme = _read_head(self.head)
        if (payloads := scheme.payloads(states[0])) is None:
            return None
        return dtypes.keep_where(payloads.bin.size() > 0, _column_of(kind, scheme, payloads))

    def value(self, *states: Any) -> Any:
        kind, scheme = _read_head(self.head)
        payload = scheme.payload(states[0])
        return _restored(kind, kind._spelled(scheme, payload)) if payload else None


def sketching(empty: Sketch[Any]) -> Combiner:
    """Makes of each group a sketch like this one."""
    scheme, payload = empty._parts
    if payload:
        raise PlanError(f"Pass a sketch of no values, such as {type(empty).__name__}().")
    return Combiner((scheme.monoid,), _AsSketch(empty._head(scheme)))


def summed(lists: pl.Series) -> pl.Series | None:
    """The sum of each list, if they all hold sketches of one kind and one scheme."""
    [dtype] = dtypes.inner_types(lists.dtype)
    if dtypes.shape_of(dtype) is not Shape.RECORD:
        return None
    if not issubclass(dtypes.record_class(dtype), Sketch):
        return None
    sketches, sizes = opened(lists)
    [texts] = dtypes.parts_of(sketches)
    head = texts[0].partition("[")[0] if len(texts) else None
    if head is None or not texts.str.starts_with(f"{head}[").all():
        return None
    kind, scheme = _read_head(head)
    payloads = texts.str.strip_prefix(f"{head}[").str.strip_suffix("]").str.decode("base64")
    try:
        merged = binary(scheme.merge(payloads.to_list(), sizes))
    except TypeError:
        return None  # Values that have no order. In Python, the error names the group.
    return dtypes.keep_where(pl.Series(sizes > 0), _column_of(kind, scheme, merged))
