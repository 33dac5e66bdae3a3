"""Lines of text from a TCP server. What is not read stays in the kernel, which stops the sender."""

import math
import socket
import time
from collections.abc import Callable

from scaldbook.errors import ReadError
from scaldbook.formats.base import Request
from scaldbook.formats.blocks import LONGEST_RECORD
from scaldbook.formats.feed import Chunk, Cursor, Marks
from scaldbook.formats.feeds.decoded import Decoded, Rejected
from scaldbook.formats.feeds.glimpse import GlimpsedFeed
from scaldbook.formats.files import digest
from scaldbook.formats.frames import filled
from scaldbook.formats.lines import LF, Lines
from scaldbook.formats.salvage import salvaged

_CONNECT_SECONDS = 5
_RETRY_SECONDS = 1
_QUIET_SECONDS = 0.1  # A socket has no end to ask for. A pause this long stands for one.
_IN_TRANSIT_BYTES = 2**25  # More than the kernels at both ends hold.
_RECEIVED_BYTES = 2**20
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}


class SocketFeed(GlimpsedFeed):
    fields = ("line",)
    replays = False

    def __init__(self, label: str, host: str, port: int) -> None:
        self.label, self.address, self.token = label, (host, port), digest("Socket", host, port)

    def open(self, request: Request, marks: Marks) -> Cursor:
        try:
            return _Connection(self, request.fields)
        except OSError as error:
            cause = f"Cannot connect: {_said(error)}. A server must be listening there."
            raise ReadError(self.label, cause) from None


class _Connection(Cursor):
    """It connects again whenever the server hangs up."""

    def __init__(self, feed: SocketFeed, fields: tuple[str, ...]) -> None:
        self._feed, self._fields = feed, fields
        self._socket: socket.socket | None = _connected(feed.address, _CONNECT_SECONDS)
        self._held = bytearray()  # The start of a line.
        self._received = 0
        self._heard = self._silent = time.monotonic()
        self._retry_at = -math.inf

    def read(self, most_bytes: int, seconds: float) -> Chunk:
        deadline, whole, rejected = time.monotonic() + seconds, 0, list[Rejected]()
        while whole < most_bytes and not rejected:
            wait = 0 if whole else max(0, deadline - time.monotonic())
            try:
                data = self._receive(min(most_bytes - whole, _RECEIVED_BYTES), wait)
            except OSError as error:
                self._hang_up(f"The connection was lost: {_said(error)}.")
                if part := self._held[whole:]:
                    rejected.append(self._fault("The connection was lost within a line.", part))
                    del self._held[whole:]
                break
            if data is None:
                self._silent = time.monotonic()
                break
            if not data:
                self._hang_up("The server has closed the connection.")
                self._held += LF * (len(self._held) > whole)
                whole = len(self._held)
                break
            self._received, self._heard = self._received + len(data), time.monotonic()
            if (end := data.rfind(LF)) >= 0:
                whole = len(self._held) + end + 1
            self._held += data
            if len(self._held) - whole > LONGEST_RECORD:
                cause = f"A line is longer than the limit of {LONGEST_RECORD // 2**20} MB."
                raise ReadError(self._feed.label, cause)
        return Chunk({"": self._take(whole, rejected).cut()}) if whole or rejected else Chunk()

    def _receive(self, most: int, seconds: float) -> bytes | None:
        """None if nothing came in time."""
        if not (connection := self._socket or self._reconnected(seconds)):
            return None
        connection.settimeout(seconds)
        try:
            return connection.recv(most)
        except (BlockingIOError, TimeoutError) as error:
            if isinstance(error, TimeoutError) and error.errno:  # The other end has vanished.
                raise
            return None

    def _reconnected(self, seconds: float) -> socket.socket | None:
        if (pause := self._retry_at - time.monotonic()) > 0:
            time.sleep(min(pause, seconds))
            return None
        try:
            self._socket, self.trouble = _connected(self._feed.address, _RETRY_SECONDS), ""
        except OSError as error:
            self._hang_up(f"Cannot connect: {_said(error)}.")
        return self._socket

    def _hang_up(self, cause: str) -> None:
        self.close()
        self.trouble = f"{self._feed.label}: {cause} Trying again each second."
        self._retry_at = time.monotonic() + _RETRY_SECONDS

    def _take(self, length: int, rejected: list[Rejected]) -> Decoded:
        block = Lines(bytes(memoryview(self._held)[:length]))
        del self._held[:length]
        lines, bad = salvaged(block, Lines.text) if length else (None, [])
        for record in bad:
            rejected.append(self._fault("The line is not valid UTF-8.", record.data))
        columns = {} if lines is None else {"line": lines}
        frame = filled(columns, self._fields, 0 if lines is None else len(lines))
        return Decoded(frame, length, rejected)

    def _fault(self, cause: str, data: bytes | bytearray) -> Rejected:
        return ReadError(self._feed.label, cause), {"text": data.decode(errors="backslashreplace")}

    def end(self) -> Callable[[], bool]:
        asked, received = time.monotonic(), self._received

        def has_ended() -> bool:
            has_paused = self._silent - max(asked, self._heard) >= _QUIET_SECONDS
            return has_paused or self._received - received > _IN_TRANSIT_BYTES

        return has_ended

    def lag(self) -> None:
        """Only the sender knows what it has yet to send."""

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None


def _connected(address: tuple[str, int], seconds: float) -> socket.socket:
    """With probes, or a server that lost its power would seem merely quiet."""
    connection = socket.create_connection(address, seconds)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name in _KEEP_ALIVE.keys() & vars(socket).keys():
        connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _KEEP_ALIVE[name])
    return connection


def _said(error: OSError) -> str:
    return error.strerror or str(error)
