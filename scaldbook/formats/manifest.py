"""`_SUCCESS`: the list of a folder's parts. It vouches that they are ours, and whole."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from scaldbook.formats.urls import Store

NAME = "_SUCCESS"

_VERSION = 1
_MARKED = re.compile(r"part-[0-9]+-([0-9a-f]{8})[0-9a-f]{8}\.[^/]+$")


@dataclass(frozen=True)
class Manifest:
    fields: list[str]
    parts: list[str]
    partition_by: dict[str, str | None] = field(default_factory=dict)
    """The type of each key, unless it has only been None."""

    empty: bool = False
    """Whether its one part is there just for its header or schema."""

    replaced: list[str] = field(default_factory=list)
    """Earlier parts with no mark, which a store may still hold."""

    @staticmethod
    def of(folder: str, store: Store | None) -> "Manifest | None":
        """A folder's manifest, if it has one of ours."""
        path = f"{folder}/{NAME}"
        try:
            content = json.loads((store.read(path) if store else Path(path).read_bytes()) or b"")
            return Manifest(**content) if content.pop("scaldbook") == _VERSION else None
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        except (ValueError, KeyError, TypeError, AttributeError):  # Another program's.
            return None

    def save(self, path: Path) -> None:
        content = {"scaldbook": _VERSION, **vars(self)}
        path.write_text(json.dumps(content, indent=1) + "\n", encoding="ascii")


def mark_of(folder: str) -> str:
    """In an object store, each part's name holds this. There it counts only once it is listed.

    A part that was copied to another folder is an ordinary file.
    """
    return hashlib.sha256(folder.encode()).hexdigest()[:8]


def mark_in(path: str) -> str | None:
    found = _MARKED.search(path)
    return found[1] if found else None
