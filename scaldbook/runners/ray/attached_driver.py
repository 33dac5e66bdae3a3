"""The helper program behind `attached.run`: one Ray driver for run after run."""

import contextlib
import os
import socket
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl
import ray

from scaldbook.errors import ScaldbookError
from scaldbook.formats.base import Write
from scaldbook.plan.fields import Fields
from scaldbook.runners.keeping.caches import Caches
from scaldbook.runners.outcome import Outcome
from scaldbook.runners.ray import backend, environment, pickling
from scaldbook.runners.ray.caller import Caller
from scaldbook.runners.ray.channel import Channel
from scaldbook.runners.ray.cluster import Cluster
from scaldbook.runners.ray.driver import Cancelled, Driver, explaining, load
from scaldbook.runners.ray.worker import Printed

_CHECK_SECONDS = 0.25


class Server:
    def __init__(self, cluster: Cluster, parent: int, channel: Channel) -> None:
        self._cluster, self._parent, self._channel = cluster, parent, channel
        self._idle_seconds = environment.idle_seconds()
        self._caches, self._told = Caches("on Ray", ()), set[str]()
        # The parent sends nothing during a run, so anything to read means that it hung up.
        self._driver = Driver(cluster, lambda: channel.poll() or self._is_orphan())

    def serve(self) -> None:
        with contextlib.suppress(Cancelled, ConnectionError):
            while self._has_request():
                self._answer()

    def _has_request(self) -> bool:
        deadline = time.monotonic() + self._idle_seconds
        while not self._channel.poll(_CHECK_SECONDS):
            is_spare = time.monotonic() > deadline and not self._told  # Caches keep it alive.
            if is_spare or self._is_orphan() or not self._cluster.is_serving():
                return False
        return self._cluster.is_serving()

    def _answer(self) -> None:
        verb, *arguments = self._channel.receive()
        self._channel.send(("started", None))
        serve: dict[str, Callable[..., object]] = {
            "run": self._run,
            "fetch": self._fetch,
            "release": self._caches.release,
        }
        try:
            with explaining():
                answer = "outcome", serve[verb](*arguments)
        except ScaldbookError as error:
            answer = "error", error
        self._tell_what_is_kept()
        self._channel.send(answer)

    def _run(self, caller: Caller, pickled: bytes, leases: set[str]) -> Outcome:
        if not ray.is_initialized():
            self._driver.connect()
            backend.warm_up(backend.count_slots())  # A later run may need them all.
        run, self._caches.in_use = load(caller, pickled), leases
        return self._driver.run(caller, run, None, self._say, self._note, self._caches)

    def _fetch(
        self, stamp: str, number: int, stretches: Sequence[range], fields: Fields
    ) -> pl.DataFrame | None:
        entry = self._caches.find(stamp)
        return entry.rows.fetch(number, stretches, fields) if entry else None

    def _tell_what_is_kept(self) -> None:
        entries = self._caches.entries()
        if (tokens := {entry.rows.token for entry in entries.values()}) != self._told:
            self._channel.send(("kept", {stamp: x.outline() for stamp, x in entries.items()}))
            self._told = tokens

    def _say(self, printed: Printed) -> None:
        self._channel.send(("printed", tuple(printed)))

    def _note(self, staging: Sequence[Write]) -> None:
        self._channel.send(("staging", pickling.dumps(list(staging))))

    def _is_orphan(self) -> bool:
        """The socket may outlive the parent, in a process that the parent forked."""
        return os.getppid() != self._parent


def main(folder: str, parent: str, *descriptors: str) -> None:
    """The descriptors are the channel, and the lock that keeps the cluster from being idle."""
    for descriptor in descriptors:
        os.set_inheritable(int(descriptor), False)
    channel = Channel(socket.socket(fileno=int(descriptors[0])))
    Server(Cluster(Path(folder)), int(parent), channel).serve()
    os._exit(0)  # Ray's exit handlers are slow, and hang if the cluster is gone.


if __name__ == "__main__":
    main(*sys.argv[1:])
