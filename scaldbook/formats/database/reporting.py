"""A store's errors as the ones that users catch."""

import contextlib
from collections.abc import Iterator

from scaldbook.credentials import redacted
from scaldbook.errors import ReadError, WriteError


class StoreError(Exception):
    """What a server, its driver or a check of ours objects to."""


def too_slow(label: str) -> ReadError:
    error = ReadError(label, "The preview stopped waiting for its first rows. A full run waits.")
    error.uncertain = True
    return error


@contextlib.contextmanager
def reading(label: str) -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        raise ReadError(label, redacted(str(error))) from None


@contextlib.contextmanager
def writing(label: str) -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        raise WriteError(f"Cannot write {label}: {redacted(str(error))}") from None
