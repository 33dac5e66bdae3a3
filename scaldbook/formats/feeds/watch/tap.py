"""The watched tap: its format, opened on the files that are fit to read."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import cast

from scaldbook.errors import ReadError
from scaldbook.formats.base import Source
from scaldbook.formats.feeds.watch.settling import Settling, finished_part
from scaldbook.formats.files import FileSource, Input, some_of
from scaldbook.formats.location import Listing, Location
from scaldbook.formats.paths import File


@dataclass(frozen=True)
class _Chosen(Location):
    files: Sequence[File]

    def listing(self, missing_ok: bool) -> Listing:
        return Listing(list(self.files), [])


@dataclass(frozen=True)
class Watched:
    input: Input
    source_of: Callable[[Input], Source]
    settle: float

    def files(self) -> list[File]:
        return self.input.location.listing(True).files

    def over(self, files: Sequence[File]) -> FileSource:
        location = _Chosen(self.input.location.entries, self.input.location.shown, files)
        input = replace(self.input, location=location, missing_ok=True)
        return cast(FileSource, self.source_of(input))

    def samples(self, files: Sequence[File], patient: bool = False) -> list[File]:
        """Some of the files, to take fields and types from. None is cut short by its writer.

        If `patient`, it lets young files come to rest before it gives nothing.
        """
        blank, settling, found = self.over([]), Settling(self.settle), list[File]()
        rests_at = {file: settling.rests_at(file) for file in some_of([f for f in files if f.size])}
        for file, moment in rests_at.items():
            with suppress(ReadError):  # It has changed since it was listed.
                part = finished_part(blank, file)
                if part != file and moment <= time.monotonic() and not settling.is_open(file):
                    part = file
                found += filter(None, [part])
        if patient and rests_at and not found:
            time.sleep(max(0, min(rests_at.values()) - time.monotonic()))
            return self.samples(self.files())
        return found
