"""How much memory this process may use."""

import contextlib
from functools import cache
from pathlib import Path

import polars as pl
import psutil

from scaldbook import settings
from scaldbook.engine.blocks import size_of
from scaldbook.errors import LimitError, shown_size

_DEFAULT_SHARE = 0.6
_COPIES_OF_A_RESULT = 3  # On its way from Ray, or into pandas.
_OBJECT_BYTES = 56  # A small Python value or tuple, and the pointer to it.


@cache
def machine_bytes() -> int:
    """The machine's memory, or the limit of the container that this process is in."""
    limits = cgroup_limits(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))
    return min([psutil.virtual_memory().total, *limits])


def cgroup_limits(memberships: Path, root: Path) -> list[int]:
    """The limits of a process's control group and of those above it, in version 1 or 2."""
    limits = []
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        file, group = "memory.limit_in_bytes" if controllers else "memory.max", Path(name[1:])
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):  # No limit is no file, or "max".
                limits.append(int((root / controllers / folder / file).read_text()))
    return limits


def allowed() -> int:
    """What a run in this process may use."""
    return settings.current().memory_bytes or int(_DEFAULT_SHARE * machine_bytes())


def room() -> int:
    """The size of the largest result that this process can take now."""
    unused = machine_bytes() - psutil.Process().memory_info().rss
    free = settings.current().memory_bytes or min(psutil.virtual_memory().available, unused)
    return max(0, free) // _COPIES_OF_A_RESULT


def check_room(size: int, most: int | None = None) -> None:
    """Refuses a result of this size, or more, that is to come into a process with `most` room."""
    if size > (most := room() if most is None else most):
        raise LimitError(
            f"The result is too large to collect: it takes at least {shown_size(size)}, and there "
            f"is room for {shown_size(most)}. Write it to a sink, loop over the pipe with `for`, "
            "or make it smaller with limit, sample or an aggregate."
        )


def check_room_for_objects(frame: pl.DataFrame) -> None:
    """Refuses to turn a frame into more Python values than fit. Only one copy of them is made."""
    values = frame.height + sum(map(_value_count, frame))
    check_room(size_of(frame) + _OBJECT_BYTES * values, _COPIES_OF_A_RESULT * room())


def _value_count(column: pl.Series) -> int:
    if isinstance(column.dtype, pl.List):
        return len(column) + int(column.list.len().sum())
    return len(column) * (1 + len(getattr(column.dtype, "fields", ())))
