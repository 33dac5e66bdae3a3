"""A watched tap as a feed."""

from collections.abc import Hashable
from pathlib import Path

from scaldbook.errors import PlanError, ReadError
from scaldbook.formats.base import Request
from scaldbook.formats.feed import Cursor, Marks
from scaldbook.formats.feeds.ahead import ReadAhead
from scaldbook.formats.feeds.glimpse import GlimpsedFeed
from scaldbook.formats.feeds.watch.cursor import WatchCursor
from scaldbook.formats.feeds.watch.tap import Watched
from scaldbook.formats.files import FileSource, digest, version_of
from scaldbook.formats.paths import File, split_glob


class WatchFeed(GlimpsedFeed):
    replays = True

    def __init__(self, watched: Watched, format: str, fields: tuple[str, ...] | None) -> None:
        """`format` says how the files are read, in the same words in every process."""
        input = watched.input
        self._watched, self._is_named = watched, fields is not None
        self.label, self.paths = f"Watch({input.label})", input.location.paths
        for entry in () if input.missing_ok else input.location.entries:
            if not entry.store and not Path(split_glob(entry.path)[0]).exists():
                cause = "There is no such folder. To wait for it, give the tap missing_ok=True."
                raise ReadError(entry.path, cause)
        self.fields = fields or self._found_fields()
        self.token = digest("Watch", input.tap, self.paths, input.path_field, format, fields)

    def files(self) -> list[File]:
        return self._watched.files()

    def blank(self) -> FileSource:
        """The watched tap's own source, over no files."""
        return self._watched.over([])

    def _found_fields(self) -> tuple[str, ...]:
        watched = self._watched
        is_known = bool(self.blank().own_fields)
        source = watched.over(watched.samples(self.files(), patient=not is_known))
        if not source.own_fields:
            raise PlanError(
                f"{self.label} has no finished file yet to take its fields from. "
                'Name them, as in Watch(tap, fields=["user", "url"]).'
            )
        return source.fields

    def _state(self) -> Hashable:
        return self.fields, version_of(self.files())

    def open(self, request: Request, marks: Marks) -> Cursor:
        keeps_all = not self._is_named and {*request.fields} == {*self.fields}
        name = f"watch:{self.token}"
        return ReadAhead(WatchCursor(self._watched, name, request.fields, keeps_all, marks))
