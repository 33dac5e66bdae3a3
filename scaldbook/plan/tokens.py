"""Names for work, made from its content."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

from scaldbook.lambdas.function import Function
from scaldbook.plan.origin import Origin

_PLAIN = str, type(None), int, float


def digest(*parts: object) -> str:
    return digest_by(attrgetter("token"), *parts)


def digest_by(token_of: Callable[[Any], str], *parts: object) -> str:
    """`token_of` names each thing that has a token."""
    return hashlib.blake2b(repr(_content(parts, token_of)).encode(), digest_size=16).hexdigest()


def content_of(instance: object) -> tuple[object, ...]:
    """A dataclass's type and the arguments that it was made from."""
    kind: type = type(instance)
    return kind.__name__, *[getattr(instance, name) for name in _arguments(kind)]


@functools.lru_cache
def _arguments(kind: type) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(kind) if field.init)


def _content(value: object, token_of: Callable[[Any], str]) -> object:
    """Where a step was typed is no part of its content."""
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, tuple):
        return tuple([each if type(each) is str else _content(each, token_of) for each in value])
    if isinstance(value, Origin):
        return None
    if hasattr(value, "token"):
        return token_of(value)
    return _content(content_of(value), token_of) if dataclasses.is_dataclass(value) else repr(value)


def class_versions(instance: object) -> Iterator[str]:
    """Tokens for the present state of the cell's classes that a node's own functions use."""
    return (found.token for each in functions_in(instance) if (found := each.definitions()))


def functions_in(instance: object) -> Iterator[Function]:
    """The functions of a node or of a part of one, without those of its inputs."""
    for value in content_of(instance) if dataclasses.is_dataclass(instance) else ():
        for each in value if isinstance(value, tuple) else (value,):
            if isinstance(each, Function):
                yield each
            elif not hasattr(each, "token") and not isinstance(each, Origin):
                yield from functions_in(each)
