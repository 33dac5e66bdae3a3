"""A steady feed of lines, and the delay from sending each to seeing it counted."""

import json
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa

Send = Callable[[bytes], object]


def timings(seen: Sequence[tuple[float, int]], counts: Mapping[str, int]) -> pa.Table:
    """When an engine had counted how many words, with its last counts as metadata."""
    times, totals = zip(*seen, strict=True)
    return pa.table({"time": times, "total": totals}, metadata={"counts": json.dumps(counts)})


def counts_in(timed: pa.Table) -> dict[str, int]:
    return json.loads(timed.schema.metadata[b"counts"])


def delays(timed: pa.Table, sent: Sequence[float], words_each: int) -> np.ndarray:
    """For each piece, the seconds until the first result that holds it. Pieces come in order."""
    totals = words_each * np.arange(1, len(sent) + 1)
    return timed["time"].to_numpy()[np.searchsorted(timed["total"].to_numpy(), totals)] - sent


def paced(pieces: Iterable[bytes], seconds_each: float, send: Send) -> list[float]:
    """Gives when each was due, so that a feed that is held back counts against its reader."""
    start, due = time.monotonic(), []
    for number, piece in enumerate(pieces):
        due.append(start + number * seconds_each)
        time.sleep(max(0, due[-1] - time.monotonic()))
        send(piece)
    return due


def into_files(folder: Path, kept: int | None = None) -> Send:
    """Each piece is renamed into place. With `kept`, older files are deleted."""
    numbers = count()

    def send(piece: bytes) -> None:
        (hidden := folder / ".next").write_bytes(piece)
        hidden.rename(folder / f"{(number := next(numbers)):08}.txt")
        if kept and number >= kept:
            (folder / f"{number - kept:08}.txt").unlink()

    return send


@contextmanager
def into_socket(listener: socket.socket) -> Iterator[Send]:
    with listener.accept()[0] as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield client.sendall
