"""Runs on the private cluster that the user waits for. Their driver stays between them.

We send it a request. It answers "started", then "printed" and "staging" any number of times, then
"kept", and "outcome" or "error". Hanging up cancels a run, and ends the helper and its caches.
"""

import atexit
import contextlib
import os
import socket
import sys
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from scaldbook.errors import ClusterError
from scaldbook.plan.fields import Fields
from scaldbook.runners.backend import LostRowsError
from scaldbook.runners.held import Blocks
from scaldbook.runners.keeping import caches
from scaldbook.runners.keeping.entry import Entry
from scaldbook.runners.outcome import Outcome
from scaldbook.runners.ray import environment, files, pickling
from scaldbook.runners.ray.caller import Caller
from scaldbook.runners.ray.channel import Channel
from scaldbook.runners.ray.cluster import Cluster
from scaldbook.runners.ray.record import abort_all
from scaldbook.runners.run import Run

_ABORT_SECONDS = 15


class _Helper:
    def __init__(self) -> None:
        self.kept: dict[str, Entry] = {}
        """Its caches by their stamps, without the rows."""

        with Cluster.joined() as self.cluster, self.cluster.attachment() as attachment:
            ours, theirs = socket.socketpair()
            self._channel = Channel(ours)
            self._log = tempfile.TemporaryFile(dir=self.cluster.folder)  # noqa: SIM115
            with theirs:
                inherited = (theirs.fileno(), attachment.fileno())
                command = environment.command(
                    "attached_driver", self.cluster.folder, os.getpid(), *inherited
                )
                process = self.cluster.spawn(command, self._log, *inherited)
        # It may end by itself, long after the last run, and must not stay as a zombie.
        self._reaper = threading.Thread(target=process.wait, daemon=True)
        self._reaper.start()

    def start(self, request: tuple[Any, ...]) -> bool:
        """False means that nothing ran: the helper had ended, or serves another home folder."""
        if self.cluster.folder.parent != files.home("clusters"):
            return False
        try:
            self._channel.send(request)
            self._channel.receive()
        except ConnectionError:
            return False
        return True

    def finish(self) -> Any:
        staging = pickling.dumps([])
        while True:
            try:
                kind, value = self._channel.receive()
            except ConnectionError:
                abort_all(staging)
                raise self.death() from None
            if kind == "staging":
                staging = value
            elif kind == "printed":
                print(value[0], end="")
                print(value[1], end="", file=sys.stderr)
            elif kind == "kept":
                self.kept = value
            else:
                return value

    def death(self) -> ClusterError:
        if not self.cluster.is_serving():
            return self.cluster.stopped_error()
        self._log.seek(0)
        printed = self._log.read()[-2000:].decode(errors="replace")
        return ClusterError(f"The Ray driver died. Memory may have run out.\n{printed}".strip())

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._channel.socket.shutdown(socket.SHUT_RDWR)
        self.forget()

    def forget(self) -> None:
        self._channel.socket.close()
        self._log.close()

    def abort(self) -> None:
        """Wait until its tasks have stopped and what they staged is gone."""
        self.hang_up()
        self._reaper.join(_ABORT_SECONDS)


_idle: list[_Helper] = []  # More than one only if threads have run side by side.


def run(work: Run) -> Outcome:
    """Run on the private cluster and wait. Ctrl-C stops the tasks and leaves the old output."""
    pickled = pickling.dumps(work)
    request = "run", Caller.current(pickled), pickled, caches.wanted()
    while True:
        reused = _take_idle()
        helper = reused or _Helper()
        try:
            if helper.start(request):
                result: Outcome | Exception = helper.finish()
                break
            if not reused:
                raise helper.death()
        except BaseException:
            helper.abort()
            raise
        helper.hang_up()
    _idle.append(helper)
    if isinstance(result, Exception):
        raise result
    return result


def cached(stamp: str) -> Entry | None:
    """What an idle driver keeps under the stamp. Reading it raises `LostRowsError` if that ends."""
    for helper in list(_idle):
        if entry := helper.kept.get(stamp):
            rows = entry.rows
            fetch = partial(_fetch, helper, stamp)
            return replace(entry, rows=Blocks(rows.label, rows.token, rows.extents, fetch))
    return None


def _fetch(
    helper: _Helper, stamp: str, number: int, stretches: Sequence[range], fields: Fields
) -> pl.DataFrame:
    frame = _ask(helper, "fetch", stamp, number, stretches, fields)
    if not isinstance(frame, pl.DataFrame):
        helper.kept.pop(stamp, None)
        raise LostRowsError("the cache on Ray is out of reach")
    return frame


def release(lease: str) -> None:
    for helper in list(_idle):
        if helper.kept:
            _ask(helper, "release", lease)


def _ask(helper: _Helper, *request: object) -> object:
    """The answer, or None if the helper is busy or has ended."""
    try:
        _idle.remove(helper)
    except ValueError:
        return None
    try:
        if not helper.start(request):
            helper.hang_up()
            return None
        answer = helper.finish()
    except BaseException as error:
        helper.abort()
        if isinstance(error, ClusterError):
            return None
        raise
    _idle.append(helper)
    return answer


def _take_idle() -> _Helper | None:
    try:
        return _idle.pop()
    except IndexError:
        return None


@atexit.register
def release_idle() -> None:
    while helper := _take_idle():
        helper.hang_up()


def _forget_parents_helpers() -> None:
    while helper := _take_idle():
        helper.forget()


os.register_at_fork(after_in_child=_forget_parents_helpers)
