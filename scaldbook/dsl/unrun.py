"""Warns a script that exits with a sink that it declared and never ran."""

import atexit
import sys
import warnings
from collections.abc import Iterable

from scaldbook.errors import Place
from scaldbook.formats.base import Sink

_waiting: dict[str, tuple[str, Place]] = {}


def declared(sink: Sink, place: Place) -> None:
    if place.file and not hasattr(sys, "ps1"):  # At a prompt, trying things out is the point.
        _waiting[sink.token] = sink.label, place


def started(sinks: Iterable[Sink]) -> None:
    for sink in sinks:
        _waiting.pop(sink.token, None)


def forget() -> None:
    """For a program that stops early on purpose, or has reported an error."""
    _waiting.clear()


@atexit.register
def _warn() -> None:
    if hasattr(sys, "last_value"):  # The script died of an error, which says more.
        return
    for label, place in _waiting.values():
        message = f"Nothing was written to {label}: `write` only declares a sink. Call .run()."
        warnings.warn_explicit(message, UserWarning, place.file or "", place.line)
