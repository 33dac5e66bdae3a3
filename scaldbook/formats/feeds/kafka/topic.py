"""Where a topic is, and the clients that reach it."""

import logging
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, Self

from scaldbook.credentials import KAFKA_SECRET, Secret
from scaldbook.errors import PlanError
from scaldbook.formats.database.address import driver
from scaldbook.formats.database.reporting import StoreError

DRIVER = "confluent_kafka"
PATIENCE = 10
"""The seconds for which a request waits."""

_NAME = re.compile(r"[\w.-]{1,249}", re.ASCII)
_SERVER = re.compile(r"(?:\w+://)?(?:[\w.-]+|\[[\w:.%]+\])(?::\d{1,5})?")
_SECRET_OPTION = re.compile(rf"(?:{KAFKA_SECRET})$")
_OUR_OPTIONS = {
    "bootstrap.servers": "Give them as `servers`.",
    "metadata.broker.list": "Give them as `servers`.",
    "auto.offset.reset": "Use `start` and `skip_lost`.",
    "enable.auto.commit": "A stream commits its offsets with its state.",
    "enable.auto.offset.store": "A stream commits its offsets with its state.",
    "enable.partition.eof": "A stream needs it to tell when it has caught up.",
    "error_cb": "Errors are raised, or shown as the stream's `trouble`.",
}
_HOPELESS = ("_ALL_BROKERS_DOWN", "_AUTHENTICATION")
_FAIR_SECONDS = 0.5  # A name may have several addresses, and the client tries one at a time.
_PASSING = ("LEADER_NOT_AVAILABLE",)

_log = logging.getLogger("scaldbook.kafka")
_log.addHandler(logging.NullHandler())  # Or librdkafka would print each retry.


def kafka() -> ModuleType:
    return driver(DRIVER, "kafka")


@dataclass(frozen=True)
class Topic:
    name: str
    servers: str
    options: tuple[tuple[str, object], ...]

    @classmethod
    def of(
        cls, name: str, servers: str | Iterable[str], options: Mapping[str, object] | None
    ) -> Self:
        if not isinstance(options, Mapping | None) or not all(map(_is_text, options or ())):
            raise PlanError('`options` must be a dict, as in {"security.protocol": "SSL"}.')
        given = tuple((key, _guarded(key, value)) for key, value in (options or {}).items())
        for key in sorted(_OUR_OPTIONS.keys() & dict(given)):
            raise PlanError(f'The option "{key}" cannot be set. {_OUR_OPTIONS[key]}')
        if not (_is_text(name) and _NAME.fullmatch(name)):
            raise PlanError(f"A topic's name has letters, digits, `.`, `_` and `-`, not {name!r}.")
        listed = servers.split(",") if isinstance(servers, str) else servers
        each = list(listed) if isinstance(listed, Iterable) else []
        if not each or not all(_is_text(one) and _SERVER.fullmatch(one.strip()) for one in each):
            raise PlanError(
                '`servers` must be "host:port", or several. A password goes in `options`.'
            )
        return cls(name, ",".join(sorted(one.strip() for one in each)), given)

    @property
    def label(self) -> str:
        return f'Kafka("{self.name}", "{self.servers}")'

    def tables(self) -> frozenset[str]:
        return frozenset(f"kafka://{server}/{self.name}" for server in self.servers.split(","))


def _is_text(value: object) -> bool:
    return isinstance(value, str)


def _guarded(key: str, value: object) -> object:
    return Secret(value) if isinstance(value, str) and _SECRET_OPTION.search(key) else value


class Client:
    """A "Consumer" or a "Producer", as `handle`. The user's options go over the `defaults`."""

    def __init__(self, topic: Topic, role: str, defaults: Mapping[str, object]) -> None:
        self.topic = topic
        self.heard = heard = dict[str, str]()
        """The latest text of each kind of error that the client has reported."""

        def hear(error: Any) -> None:
            heard[error.name()] = error.str()

        self.handle = _made(getattr(kafka(), role), topic, {**defaults, "error_cb": hear})

    @cached_property
    def _admin(self) -> Any:
        return _made(driver(f"{DRIVER}.admin", "kafka").AdminClient, self.topic, {})

    def topic_id(self) -> str:
        """A topic that is made anew has another. It is empty if the cluster cannot tell.

        That is so before Kafka 2.8, and while there is no controller, which the client would await.
        """
        try:
            cluster = self.handle.list_topics(self.topic.name, timeout=PATIENCE)
            if cluster.controller_id not in cluster.brokers:
                return ""
            self._admin.poll(0)  # Or its log would pile up.
            names = kafka().TopicCollection([self.topic.name])
            (answer,) = self._admin.describe_topics(names, request_timeout=PATIENCE).values()
            found = answer.result().topic_id
        except kafka().KafkaException as error:
            raise StoreError(f"The cluster does not describe the topic: {said(error)}") from None
        return str(found) if found.get_most_significant_bits() else ""

    def describe(self) -> tuple[str, list[int]]:
        """The cluster's id and the topic's partitions. It ends early if no server will answer."""
        seconds, deadline = 0.25, time.monotonic() + PATIENCE
        self.handle.poll(0)
        self.heard.clear()
        while True:
            try:
                found = self.handle.list_topics(self.topic.name, timeout=seconds)
            except kafka().KafkaException as error:
                self.handle.poll(0)  # Only now does the client say why.
                causes = [text for name, text in self.heard.items() if name != _HOPELESS[0]]
                cause = f"No broker answers: {causes[-1] if causes else said(error)}"
                if self.heard.keys() & _HOPELESS and seconds >= _FAIR_SECONDS:
                    raise StoreError(cause) from None
            else:
                about = found.topics[self.topic.name]
                if not about.error:
                    return found.cluster_id or self.topic.servers, sorted(about.partitions)
                cause = f"The cluster does not serve the topic: {about.error.str()}"
                if about.error.name() not in _PASSING:
                    raise StoreError(cause)
                time.sleep(seconds)
            if (seconds := min(2 * seconds, deadline - time.monotonic())) <= 0:
                raise StoreError(cause)

    def offsets(self, partitions: Iterable[int], at: int) -> dict[int, int]:
        """`at` is in milliseconds, or OFFSET_BEGINNING or OFFSET_END. Past the end it gives -1."""
        asked = [self.place(partition, at) for partition in partitions]
        try:
            found = self.handle.offsets_for_times(asked, timeout=PATIENCE) if asked else []
        except kafka().KafkaException as error:
            raise StoreError(f"A partition's leader does not answer: {said(error)}") from None
        for each in found:
            if each.error:
                raise StoreError(f"Partition {each.partition}: {each.error.str()}")
        return {each.partition: each.offset for each in found}

    def place(self, partition: int, *offset: int) -> Any:
        return kafka().TopicPartition(self.topic.name, partition, *offset)


def _made(kind: Any, topic: Topic, defaults: Mapping[str, object]) -> Any:
    given = {k: v.reveal() if isinstance(v, Secret) else v for k, v in topic.options}
    shared = {"client.id": "scaldbook", "logger": _log, "reconnect.backoff.max.ms": 2000}
    try:
        return kind({**shared, **defaults, **given, "bootstrap.servers": topic.servers})
    except (kafka().KafkaException, TypeError, ValueError) as error:
        raise StoreError(f"The client refuses its options: {said(error)}") from None


def said(error: Exception) -> str:
    cause = error.args[0] if error.args else error
    return str(cause.str() if isinstance(cause, kafka().KafkaError) else cause)
