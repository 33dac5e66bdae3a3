"""Whether two results are the same but for rounding. Where it cannot tell, they are."""

from collections.abc import Iterator, Mapping, Set
from decimal import Decimal
from numbers import Number
from typing import Any

import numpy as np

from scaldbook.algebra.sketches.base import Sketch, settled
from scaldbook.values import classes
from scaldbook.values.equality import hashable

_DEEPEST = 16
_DOUBLE, _SINGLE = 1e-9, 1e-4
_ROUNDED = float | complex | Decimal | np.inexact


def _content(value: Any) -> Any:
    """A sketch, a record, a table of pandas or a bare object as plain containers."""
    if isinstance(value, Sketch):
        return settled(value)
    if not isinstance(value, tuple) and (names := classes.record_fields(type(value))):
        return {name: getattr(value, name, None) for name in names}
    cls: Any = type(value)
    if cls.__module__.partition(".")[0] == "pandas" and hasattr(cls, "to_dict"):
        return value.to_dict()
    if cls.__eq__ is object.__eq__ and value is not None:
        return getattr(value, "__dict__", {})
    return value


def magnitude(value: Any) -> float:
    """Of the largest float in it. Rounding errs by a share of this, even if the result is small."""
    return max(filter(np.isfinite, _magnitudes(value, _DEEPEST)), default=0.0)


def _magnitudes(value: Any, depth: int) -> Iterator[float]:
    value = _content(value)
    if isinstance(value, _ROUNDED):
        yield abs(complex(value))
    elif isinstance(value, np.ndarray) and value.dtype.kind in "fc":
        yield float(np.abs(value).max(initial=0, where=np.isfinite(value)))
    elif depth and isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _magnitudes(part, depth - 1)


def alike(left: Any, right: Any, scale: float = 0.0, depth: int = _DEEPEST) -> bool:
    if left is right or not depth:
        return True
    left, right = _content(left), _content(right)

    def both(kind: Any) -> bool:
        return isinstance(left, kind) and isinstance(right, kind)

    def all_alike(pairs: Iterator[tuple[Any, Any]]) -> bool:
        return all(alike(ours, theirs, scale, depth - 1) for ours, theirs in pairs)

    if both(Number) and (isinstance(left, _ROUNDED) or isinstance(right, _ROUNDED)):
        return _close(np.asarray(left), np.asarray(right), scale)
    if both(np.ndarray):
        if left.shape == right.shape and left.dtype.kind in "fc":
            return _close(left, right, scale)
        return alike(left.tolist(), right.tolist(), scale, depth - 1)
    if both(list | tuple):
        return len(left) == len(right) and all_alike(zip(left, right, strict=True))
    if both(Mapping):
        return left.keys() == right.keys() and all_alike((left[k], right[k]) for k in left)
    if both(Set):
        return hashable(set(left)) == hashable(set(right))
    same = left == right
    if not isinstance(same, bool | np.bool_):  # A sparse array, say.
        return True
    return bool(same) or not _is_exact(left) or not _is_exact(right)


def _is_exact(value: Any) -> bool:
    """An `__eq__` of somebody else's may compare floats that we cannot see."""
    modules = ("builtins", "datetime", "decimal", "fractions", "numpy", "uuid", "collections")
    return type(value).__module__ in modules or isinstance(value, str | int | tuple)


def _close(left: Any, right: Any, scale: float) -> bool:
    single = any(each.dtype.char in "efF" for each in (left, right))
    share = _SINGLE if single else _DOUBLE
    left, right = left.astype(complex), right.astype(complex)
    with np.errstate(all="ignore"):
        close = np.isclose(left, right, share, share * scale, equal_nan=True)
    return bool((close | np.isinf(left) | np.isinf(right)).all())  # One order may overflow.
