"""The fields of several files, whose headers line up by name."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from scaldbook.errors import ReadError

_TWO_TAPS = "Read them with two taps, give those the same fields, and add them with `+`."


class Names(NamedTuple):
    every: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()  # Those that some of the files lack.
    first_path: str | None = None
    allows_more: bool = False  # Whether a file may have other columns, which nothing reads.

    @staticmethod
    def of(headers: Iterable[tuple[str, ...]], first_path: str) -> "Names":
        """A column may have been added or dropped. If no file has them all, one was renamed."""
        first, *others = distinct = dict.fromkeys(filter(None, headers))
        every = tuple(dict.fromkeys(chain(*distinct)))
        if len(every) > max(map(len, distinct)):
            return Names(first, (), first_path)
        common = set(first).intersection(*others)
        return Names(every, tuple(name for name in every if name not in common), first_path)

    def check(self, header: Sequence[str], path: str) -> None:
        if not header or header == self.every:
            return
        known, given = set(self.every), {*header, *self.optional}
        extra = [f"has `{name}`" for name in header if name not in known and not self.allows_more]
        missing = [f"lacks `{name}`" for name in self.every if name not in given]
        if found := " and ".join([*extra[:3], *missing[:3]]):
            if self.first_path in (None, path):
                raise ReadError(path, f"The header {found}, unlike when the tap was first used.")
            cause = f"The header {found}, unlike that of {self.first_path}. {_TWO_TAPS}"
            raise ReadError(path, cause)
