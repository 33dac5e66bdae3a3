"""Which cell each stream belongs to, so that running the cell again stops it first."""

from typing import Any

from scaldbook.dsl.stream import streams
from scaldbook.dsl.stream_handle import StreamHandle
from scaldbook.notebook.live import LiveLaunch


class CellStreams:
    """It covers every cell, with the magic or without. Where cells have no ids, the text is one."""

    def __init__(self, shell: Any) -> None:
        self._shell, self._cell = shell, ""
        self._launches: dict[str, list[LiveLaunch]] = {}
        self._handles: dict[str, list[StreamHandle]] = {}
        self._earlier = streams()

    def add(self, launch: LiveLaunch) -> None:
        self._launches.setdefault(self._cell, []).append(launch)

    def started(self) -> list[StreamHandle]:
        """By the code of the cell that is running, and not by a button meanwhile."""
        launches = [launch for each in self._launches.values() for launch in each]
        running = streams()
        clicked = [launch.started() for launch in launches] if running else []
        return [each for each in running if each not in self._earlier and each not in clicked]

    def begin_cell(self, name: str) -> None:
        self._cell = name
        request = self._shell.get_parent() if hasattr(self._shell, "kernel") else {}
        for cell in self._cell, *request.get("metadata", {}).get("deletedCells", ()):
            for launch in self._launches.pop(cell, ()):
                launch.close()
            for handle in self._handles.pop(cell, ()):
                handle.stop()
        self._earlier = streams()

    def end_cell(self) -> None:
        if started := self.started():
            self._handles[self._cell] = started
