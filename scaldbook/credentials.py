"""Passwords and keys, kept out of pickles, labels, errors and logs.

A `Secret` is a name for a value that this process holds. A runner looks for those names in a
pickled plan, and takes their values to its workers by another way.
"""

import re
import secrets
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

MASK = "***"
KAFKA_SECRET = r"password|secret|passphrase|key\.pem|config"
"""How the name of a Kafka client's option ends, if its value is a secret."""

_ID = re.compile(rb"scaldbook-secret-[0-9a-f]{32}")
_DISTINCTIVE_LENGTH = 12  # A shorter value may be part of an innocent word.
_KEYWORD = (
    "password|passwd|pwd|passphrase|(?:access|api|private|secret)[_-]?key"
    r"""|account[_-]?key(?==['"]?[\w+/%]{40})"""  # Azure's is long. A table's field is not.
    "|(?:access|auth|session|security)[_-]?token|client[_-]?secret"
    # Outside a URL, these are likely to be the names of fields.
    "|(?<=[?&-])(?:token|secret|sig|signature|credential)"
)
_CODE = r"""=|lambda\b|\.\.\.|[\w.]+(?:[(\[]['"]|\(\)[,)])"""
_VALUE = r"""'(?:[^'\\\n]|\\.){0,1024}'|"[^"\n]{0,1024}"|\{[^}\n]{0,1024}\}|[^\s&;'"]+"""
_CREDENTIALS = (
    # A password in a URL may hold an unescaped "@" or "/".
    re.compile(r'://[^\s:/@\[]{0,256}:(?!\d+[/?,])(?P<value>(?:(?!://)[^\s"]){1,1024})@'),
    re.compile(rf"(?i)(?:{_KEYWORD})=(?!{_CODE})(?P<value>{_VALUE})"),
    re.compile(  # An option of a Kafka client, in a dict.
        rf"""['"](?:sasl|ssl)\.[\w.]{{0,64}}(?:{KAFKA_SECRET})['"]: *(?=['"])(?P<value>{_VALUE})"""
    ),
    re.compile(r"""(?i)authorization['"]?: ['"]?(?:bearer|basic) (?P<value>[\w.~+/=-]+)"""),
)

_values: dict[str, str] = {}  # By id.
_ids: dict[str, str] = {}
_spellings: dict[str, re.Pattern[str]] = {}


class UnknownSecretError(LookupError):
    """The secret was made in another process, and its value was not sent here."""


class Secret:
    """Text that only `reveal` shows. It reaches the workers of a run, and is never saved.

    >>> key = Secret("correct-horse")
    >>> key
    Secret(***)
    >>> Rows([1], "n").map(length=lambda n: len(key.reveal())).collect()
    [(1, 13)]
    """

    __slots__ = ("_id",)

    def __init__(self, value: str) -> None:
        if not isinstance(value, str):
            raise TypeError(f"A secret is a str, not a {type(value).__name__}.")
        self._id = _ids.setdefault(value, f"scaldbook-secret-{secrets.token_hex(16)}")
        adopt({self._id: value})

    @property
    def token(self) -> str:
        """Equal for equal values in one process. It tells nothing of the value.

        >>> Secret("correct-horse").token == Secret("correct-horse").token
        True
        """
        return self._id

    def reveal(self) -> str:
        """The value.

        >>> Secret("correct-horse").reveal()
        'correct-horse'
        """
        if self._id not in _values:
            raise UnknownSecretError(
                "This password or key was given in another process, and is never saved. "
                "Make the tap or the Secret again here."
            )
        return _values[self._id]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secret) and other._id == self._id

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        return f"Secret({MASK})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self._id,)


def _named(secret_id: str) -> Secret:
    secret = object.__new__(Secret)
    secret._id = secret_id
    return secret


def named_in(pickled: bytes) -> dict[str, str]:
    """The values of the secrets that a pickle holds, by id."""
    found = {each.decode() for each in _ID.findall(pickled)} if _values else ()
    return {each: _values[each] for each in found if each in _values}


def adopt(values: Mapping[str, str]) -> None:
    """Take what `named_in` gave in another process."""
    for secret_id, value in values.items():
        _values[secret_id] = value
        for text in filter(str.strip, _ways_to_write(value)):
            whole_word = len(text) < _DISTINCTIVE_LENGTH
            pattern = rf"(?<![^\W_]){re.escape(text)}(?![^\W_])" if whole_word else re.escape(text)
            _spellings[text] = re.compile(pattern)


def _ways_to_write(value: str) -> Iterator[str]:
    """A driver may quote just the password of a URL, escaped or not."""
    inner = [
        found["value"].strip("'\"{}") for rule in _CREDENTIALS for found in rule.finditer(value)
    ]
    for text in (value, *inner, *map(unquote, inner)):
        yield from (text, quote(text, safe="", errors="replace"), repr(text)[1:-1])


def redacted(text: str) -> str:
    """The text with a mask over each known secret, and over whatever looks like a password.

    >>> redacted("postgresql://ada:s3cret@db/sales?sslpassword=x1")
    'postgresql://ada:***@db/sales?sslpassword=***'
    """
    # A secret goes first, as it may hold a space. A URL that is one keeps its host.
    for spelling in sorted(_spellings, key=len, reverse=True):
        if spelling in text and (masked := _without_credentials(spelling)) != spelling:
            text = text.replace(spelling, masked if "://" in spelling else MASK)
        elif spelling in text:
            text = _spellings[spelling].sub(MASK, text)
    return _without_credentials(text)


def is_exposed_in(data: bytes) -> bool:
    """Whether the value of a known secret is in the data."""
    return any(text.encode(errors="replace") in data for text in list(_spellings))


def _without_credentials(text: str) -> str:
    for rule in _CREDENTIALS:
        text = rule.sub(_masked, text)
    return text


def _masked(found: re.Match[str]) -> str:
    start, end = found.span("value")
    return found.string[found.start() : start] + MASK + found.string[end : found.end()]
