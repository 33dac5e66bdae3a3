"""Asking a cluster for a topic's partitions and their ends, without holding up the reading."""

import threading
import time
from typing import NamedTuple

from scaldbook.formats.database.reporting import StoreError
from scaldbook.formats.feeds.kafka.topic import Client, kafka

_EVERY_SECONDS = 2
_CLOSING_SECONDS = 1


class Survey(NamedTuple):
    began: float
    cluster: str
    topic_id: str
    firsts: dict[int, int]
    ends: dict[int, int]
    """For a reader of committed messages, a partition ends before its first open transaction."""


def survey(client: Client, known_id: str = "") -> Survey:
    began, (cluster, partitions) = time.monotonic(), client.describe()
    topic_id = client.topic_id() or known_id
    firsts = client.offsets(partitions, kafka().OFFSET_BEGINNING)
    return Survey(began, cluster, topic_id, firsts, client.offsets(partitions, kafka().OFFSET_END))


class Surveyor:
    """It takes over a client, and keeps `latest` fresh from a thread."""

    def __init__(self, client: Client, latest: Survey) -> None:
        self.latest, self.trouble = latest, ""
        self._client, self._is_open, self._wanted = client, True, threading.Event()
        self._thread = threading.Thread(target=self._run, name="scaldbook-kafka", daemon=True)
        self._thread.start()

    def hurry(self) -> None:
        self._wanted.set()

    def close(self) -> None:
        self._is_open = False
        self.hurry()
        self._thread.join(_CLOSING_SECONDS)

    def _run(self) -> None:
        try:
            while True:
                self._wanted.wait(_EVERY_SECONDS)
                self._wanted.clear()
                if not self._is_open:
                    return
                try:
                    self.trouble, self.latest = "", survey(self._client, self.latest.topic_id)
                except StoreError as error:
                    self.trouble = str(error)
        finally:
            self._client.handle.close()
