"""The URL of a server, in a form that can be shown and saved, and the driver that reaches it."""

import importlib
import re
from dataclasses import dataclass
from types import ModuleType
from typing import Self

from scaldbook.credentials import MASK, Secret
from scaldbook.errors import PlanError

_URL = re.compile(
    r"(?P<scheme>[a-z0-9+]+://)(?:(?P<user>[^:@/?]*)(?P<password>:[^@/?]*)?@)?"
    r"(?P<place>[^@?]*)(?P<options>\?[^@]*)?"
)
_BAD_ESCAPE = re.compile(r"%(?![0-9a-fA-F]{2})|\s")


@dataclass(frozen=True)
class Address:
    shown: str
    _url: str | Secret

    @classmethod
    def of(cls, url: str) -> Self:
        # A driver would take part of such a password for the host, and quote it in an error.
        if not (parts := _URL.fullmatch(url)) or _BAD_ESCAPE.search(url):
            raise PlanError(
                "The URL is not of the form scheme://user:password@host:port/database. Escape any "
                '@, /, ?, % or space in a password, with urllib.parse.quote(password, safe="").'
            )
        password = f":{MASK}" if parts["password"] else ""
        user = "" if parts["user"] is None else f"{parts['user']}{password}@"
        is_secret = password or parts["options"]
        return cls(f"{parts['scheme']}{user}{parts['place']}", Secret(url) if is_secret else url)

    @property
    def token(self) -> str:
        return self._url.token if isinstance(self._url, Secret) else self._url

    def reveal(self) -> str:
        return self._url.reveal() if isinstance(self._url, Secret) else self._url


def driver(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        message = f'This tap needs `{module}`. Install it: pip install "scaldbook[{extra}]".'
        raise PlanError(message) from None
