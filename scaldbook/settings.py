"""Settings that apply to the previews and runs started after they are set."""

from dataclasses import dataclass, replace
from typing import Any

from scaldbook.errors import PlanError


@dataclass(frozen=True)
class Settings:
    partition_bytes: int = 128 * 2**20
    memory_bytes: int | None = None
    compile: bool = True
    preview_rows: int = 20
    preview_seconds: float = 2.0

    def __post_init__(self) -> None:
        optional = () if self.memory_bytes is None else ("memory_bytes",)
        for name in ("partition_bytes", "preview_rows", "preview_seconds", *optional):
            value = getattr(self, name)
            fractional = name == "preview_seconds"
            if not isinstance(value, (int, float) if fractional else int) or value <= 0:
                kind = "number" if fractional else "whole number"
                raise PlanError(f"`{name}` must be a {kind} above 0, not {value!r}.")


_current = Settings()


def current() -> Settings:
    return _current


class configure:  # noqa: N801 - reads as a function, like `contextlib.suppress`.
    """Change settings from now on or, in a `with` block, until it ends.

    partition_bytes: the most input that one task reads.
    memory_bytes: what a run in this process may use before it spills; by default 60% of the
        machine's or the container's.
    compile: False runs every function as Python.
    preview_rows: how many rows a preview shows.
    preview_seconds: how long a preview may look for them.

    >>> with configure(preview_rows=5):
    ...     current().preview_rows
    5
    """

    def __init__(
        self,
        *,
        partition_bytes: int | None = None,
        memory_bytes: int | None = None,
        compile: bool | None = None,
        preview_rows: int | None = None,
        preview_seconds: float | None = None,
    ) -> None:
        global _current
        given: dict[str, Any] = {
            "partition_bytes": partition_bytes,
            "memory_bytes": memory_bytes,
            "compile": compile,
            "preview_rows": preview_rows,
            "preview_seconds": preview_seconds,
        }
        self._before = _current
        _current = replace(_current, **{k: v for k, v in given.items() if v is not None})

    def __enter__(self) -> Settings:
        return _current

    def __exit__(self, *_: object) -> None:
        global _current
        _current = self._before

    def __repr__(self) -> str:
        return repr(_current)
