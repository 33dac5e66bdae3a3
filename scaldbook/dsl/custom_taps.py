"""The base of the taps that users write."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from scaldbook.dsl.tap import Tap
from scaldbook.errors import PlanError
from scaldbook.formats.base import Sink, Source
from scaldbook.formats.custom import CustomSink, CustomSource
from scaldbook.formats.rows import field_names

_USUAL_SPLIT_BYTES = 2**24
_NOT_STATE = ("_arguments", "_place", "_opened")


class CustomTap(Tap):
    """Subclass it to add a tap: `fields` and `read` make a pipe, and `stage` and `commit` a sink.

    >>> class Squares(CustomTap):
    ...     fields = ("n", "square")
    ...     def read(self, split):
    ...         return [(n, n * n) for n in range(3)]
    >>> Squares().filter(lambda n: n > 0).collect()
    [(1, 1), (2, 4)]

    The tap is copied to the workers with its attributes, so keep a password in a `Secret`.
    """

    path: str | os.PathLike[str] | None = None
    """The local file or folder that holds its data, if any, so that no job writes over it."""

    @cached_property  # Unlike a pipe's property, this lets a tap set its own.
    def fields(self) -> tuple[str, ...]:
        """Set it to the names of what `read` gives. A sink with none gets those of its pipe.

        >>> CustomTap().fields
        ()
        """
        return ()

    def splits(self) -> Iterable[Any]:
        """A small value for each part that a task can read by itself, in order.

        >>> list(CustomTap().splits())
        [None]
        """
        return [None]

    def read(self, split: Any) -> Iterable[Any]:
        """The split's rows, as tuples, dicts, or pandas, Polars or Arrow tables.

        >>> def read(self, split):
        ...     yield from ((split, line) for line in open(split))
        """
        raise NotImplementedError

    def size(self, split: Any) -> int:
        """About how many bytes the split holds. One task takes several that are small.

        >>> def size(self, split):
        ...     return os.path.getsize(split)
        """
        return _USUAL_SPLIT_BYTES

    def version(self) -> object:
        """A value that changes whenever the data does. With None, a preview lasts a few seconds.

        >>> def version(self):
        ...     return os.path.getmtime(self.path)
        """
        return None

    def begin(self) -> None:
        """Check and prepare, before a run's work. The run keeps the attributes that this sets.

        >>> def begin(self):
        ...     self.folder = tempfile.mkdtemp()
        """

    def stage(self, rows: Iterator[dict[str, Any]]) -> Any:
        """Put one task's rows where no reader sees them, and return a small receipt.

        A task may run again, so each call must use a place of its own.

        >>> def stage(self, rows):
        ...     with tempfile.NamedTemporaryFile("w", dir=self.folder, delete=False) as file:
        ...         file.writelines(f"{row}\\n" for row in rows)
        ...     return file.name
        """
        raise NotImplementedError

    def commit(self, receipts: list[Any]) -> None:
        """Show the rows of these receipts, and no others, all at once.

        >>> def commit(self, receipts):
        ...     self.catalog.replace(files=receipts)
        """
        raise NotImplementedError

    def abort(self) -> None:
        """Remove what was staged, after a failure.

        >>> def abort(self):
        ...     shutil.rmtree(self.folder)
        """

    def _source(self) -> Source:
        self._require("read", "read")
        if not self.fields:
            raise PlanError(f'{self!r} needs `fields` to be read, as in fields = ("id", "name").')
        return CustomSource(self, field_names(self.fields), self._paths())

    def _sink(self) -> Sink:
        self._require("written", "stage", "commit")
        return CustomSink(self, field_names(self.fields), self._paths())

    def _require(self, use: str, *methods: str) -> None:
        for name in self.__getstate__():
            if name.startswith("_") and hasattr(CustomTap, name):
                raise PlanError(f"Every pipe has a `{name}`. Rename that attribute of {self!r}.")
        for name in methods:
            if getattr(type(self), name) is getattr(CustomTap, name):
                raise PlanError(f"{self!r} cannot be {use}, since it has no `{name}` method.")

    def _paths(self) -> tuple[str, ...]:
        """A worker has another working directory, so the tap keeps the absolute path."""
        if self.path is None or "://" in str(self.path):
            return ()
        absolute = Path(self.path).absolute()
        vars(self)["path"] = str(absolute) if isinstance(self.path, str) else absolute
        return (str(absolute),)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _NOT_STATE}

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
