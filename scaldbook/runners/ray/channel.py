"""Messages between the user's process and its attached driver, over a pair of sockets."""

import pickle
import selectors
import socket
import struct
from typing import Any

from scaldbook.runners.ray import pickling

_LENGTH = struct.Struct("Q")


class Channel:
    def __init__(self, end: socket.socket) -> None:
        end.setblocking(True)  # Whatever default time-out the user has set.
        self.socket = end

    def send(self, message: object) -> None:
        """A frame's buffers go as they are, after the pickle that refers to them."""
        buffers: list[pickle.PickleBuffer] = []
        data = pickling.dumps(message, buffers=buffers)
        parts = [memoryview(data), *(buffer.raw() for buffer in buffers)]
        self.socket.sendall(b"".join(map(_LENGTH.pack, [len(parts), *map(len, parts)])))
        for part in filter(len, parts):
            self.socket.sendall(part)

    def receive(self) -> Any:
        """The next message, or a `ConnectionError` if the other end has hung up."""
        [count] = _LENGTH.unpack(self._read(_LENGTH.size))
        lengths = _LENGTH.iter_unpack(self._read(count * _LENGTH.size))
        data, *buffers = [self._read(length) for [length] in lengths]
        return pickle.loads(data, buffers=buffers)

    def poll(self, timeout: float = 0) -> bool:
        """Whether the other end has sent something or hung up."""
        with selectors.DefaultSelector() as selector:
            selector.register(self.socket, selectors.EVENT_READ)
            return bool(selector.select(timeout))

    def _read(self, length: int) -> bytearray:
        data = bytearray(length)
        rest = memoryview(data)
        while rest:
            if not (count := self.socket.recv_into(rest)):
                raise ConnectionError("The other end hung up.")
            rest = rest[count:]
        return data
