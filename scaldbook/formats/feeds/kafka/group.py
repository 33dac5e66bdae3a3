"""Telling a consumer group how far a stream has got, for the tools that watch its lag."""

import threading
from collections.abc import Mapping
from contextlib import suppress

from scaldbook.formats.feeds.kafka.topic import PATIENCE, Client, kafka

_RETRY_SECONDS = 0.5


class Reporter:
    """It takes over a client, and commits the latest offsets from a thread.

    One commit is under way at a time. The client's asynchronous ones can overtake each other while
    it looks for the group's coordinator, and those that fail are lost.
    """

    def __init__(self, client: Client) -> None:
        self._client, self._latest = client, dict[int, int]()
        self._is_open, self._wanted = True, threading.Event()
        self._thread = threading.Thread(target=self._run, name="scaldbook-group", daemon=True)
        self._thread.start()

    def tell(self, offsets: Mapping[int, int]) -> None:
        self._latest = {**self._latest, **offsets}
        self._wanted.set()

    def close(self) -> None:
        self._is_open = False
        self._wanted.set()
        self._thread.join(PATIENCE)

    def _run(self) -> None:
        told, is_last = dict[int, int](), False
        while not is_last:
            self._wanted.wait(None if told == self._latest else _RETRY_SECONDS)
            self._wanted.clear()
            is_last, latest = not self._is_open, self._latest
            if latest != told and self._commit(latest):
                told = latest
        self._client.handle.close()

    def _commit(self, offsets: Mapping[int, int]) -> bool:
        self._client.handle.poll(0)  # Or its log would pile up.
        places = [self._client.place(*each) for each in offsets.items()]
        with suppress(kafka().KafkaException):
            answers = self._client.handle.commit(offsets=places, asynchronous=False)
            return not any(answer.error for answer in answers)
        return False
