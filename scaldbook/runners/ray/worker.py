"""What runs in a Ray worker."""

import io
import pickle
import secrets
import sys
import traceback
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TextIO

from scaldbook.engine.task import returning
from scaldbook.errors import ClusterError, ScaldbookError
from scaldbook.formats.base import RereadError
from scaldbook.lazy import import_for_good
from scaldbook.runners.backend import LostRowsError
from scaldbook.runners.ray import pickling
from scaldbook.runners.ray.seals import Seal, opened, sealed

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_PRINTED_BYTES = 2**20


class Shared(NamedTuple):
    """What all of a run's tasks need. Its parts are not copied or read until they are loaded."""

    key: str
    parts: list[pickle.PickleBuffer]  # The caller's pickle, the objects', and the objects' buffers.


class Printed(NamedTuple):
    out: str
    err: str


class Ended(NamedTuple):
    """A task's last object. `pickled` is its report or, with no `seals`, its error."""

    attempt: int
    seals: list[Seal] | None
    pickled: bytes
    printed: Printed


def run_task(
    shared: Shared, work: bytes, by_content: bool, expected: Sequence[Seal], *inputs: object
) -> Iterator[object]:
    """Yields the attempt's number as it starts, then each frame, and then `Ended`.

    Ray keeps what an attempt yielded before it died, so the numbers tell if attempts were mixed.
    """
    yield (attempt := secrets.randbits(63))
    seals, reports = list[Seal](), list[object]()
    sys.stdout, sys.stderr = _out.text, _err.text
    try:
        function = pickling.loads(work, _load(shared))
        for frame in returning(function(list(map(opened, inputs, expected))), reports):
            output = sealed(frame, attempt, by_content)
            seals.append(output.seal)
            yield output
            del frame, output  # Or they would stay while the next is made.
        ended = Ended(attempt, seals, pickling.dumps(reports[0]), _printed())
    except (ScaldbookError, RereadError, LostRowsError) as error:
        ended = Ended(attempt, None, pickling.dumps(error), _printed())
    except GeneratorExit:
        raise
    except BaseException as error:  # Also a panic in Polars, or a function that calls `exit`.
        ended = Ended(attempt, None, pickling.dumps(unexpected("A task", error)), _printed())
    finally:
        sys.stdout, sys.stderr = _out.original, _err.original
    yield ended


def warm_up() -> None:
    """Import what tasks need."""
    import_for_good("scaldbook.runners.scheduler")


def unexpected(who: str, error: BaseException) -> ClusterError:
    """Describe an error that is not one of ours, with the stack that led to it."""
    described = ClusterError(f"{who} failed with {type(error).__name__}: {error}")
    described.add_note("".join(traceback.format_exception(error)).strip())
    described.__cause__ = error
    return described


_loaded: dict[str, Sequence[object]] = {}


def _load(shared: Shared) -> Sequence[object]:
    """A worker belongs to one driver, which has one run at a time, so only the latest is kept."""
    if shared.key not in _loaded:
        _loaded.clear()
        caller, objects, *buffers = shared.parts
        pickle.loads(caller).enter()
        _loaded[shared.key] = pickle.loads(objects, buffers=buffers)
    return _loaded[shared.key]


class _Capture(io.RawIOBase):
    """Keeps the start of what each task writes. It lives on, as a logger may hold it."""

    def __init__(self, original: TextIO) -> None:
        self.original = original
        self.text = io.TextIOWrapper(self, "utf-8", "backslashreplace", write_through=True)
        self._kept = bytearray()
        self._length = 0

    @property
    def name(self) -> str:
        return self.original.name

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self.original.fileno()

    def write(self, data: "ReadableBuffer", /) -> int:
        written = bytes(data)
        self._kept += written[: _PRINTED_BYTES - len(self._kept)]
        self._length += len(written)
        return len(written)

    def take(self) -> str:
        text = self._kept.decode(errors="replace")
        if omitted := self._length - len(self._kept):
            text += f"\n[This task printed {omitted:,} more bytes.]\n"
        self._kept, self._length = bytearray(), 0
        return text


_out, _err = _Capture(sys.stdout), _Capture(sys.stderr)


def _printed() -> Printed:
    return Printed(_out.take(), _err.take())
