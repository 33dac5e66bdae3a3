"""What previews remember, by digests of all that it depends on."""

import threading
from contextlib import suppress
from typing import Any, Generic, TypeVar

from cachetools import LRUCache

T = TypeVar("T")

_OVERHEAD = 2**12

_KEPT: LRUCache[Any, tuple[Any, int]] = LRUCache(2**28, lambda entry: entry[1])
_READ: LRUCache[Any, tuple[Any, int]] = LRUCache(2**28, lambda entry: entry[1])
_LOCK = threading.Lock()


class Shelf(Generic[T]):
    """Values of one type. Raw input has room of its own, so that a long search evicts no result."""

    def __init__(self, raw: bool = False) -> None:
        self._room = _READ if raw else _KEPT

    def get(self, key: str) -> T | None:
        with _LOCK:
            value: T | None = self._room.get((self, key), (None,))[0]
            return value

    def put(self, key: str, value: T, size: int = 0) -> None:
        with _LOCK, suppress(ValueError):  # It is larger than the whole room.
            self._room[self, key] = value, size + _OVERHEAD


def clear() -> None:
    with _LOCK:
        _KEPT.clear()
        _READ.clear()
