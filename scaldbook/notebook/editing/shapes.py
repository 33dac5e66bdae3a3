"""What is known of a pipe that has not been built: its type and its fields."""

from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import Any

import scaldbook as sb
from scaldbook.formats.location import Location
from scaldbook.formats.paths import is_url
from scaldbook.plan.fields import Fields

_FILE_TAPS = ("Avro", "Csv", "JsonLine", "Parquet", "SequenceFile", "TextLine", "Tsv")
_UNNAMED = "(unknown fields)"  # A pipe needs one.


@dataclass(frozen=True)
class Shape:
    kind: type
    fields: Fields = ()
    keys: Fields = ()
    """Those of a group."""

    @classmethod
    def of(cls, value: Any) -> "Shape":
        kind = type(value)
        if issubclass(kind, sb.Group):
            return cls(kind, vars(value)["_node"].fields, vars(value)["_keys"])
        if not issubclass(kind, sb.Pipe):
            return cls(kind)
        is_closed = issubclass(kind, sb.Tap) and "node" not in vars(value)
        if is_closed and not _is_quick_to_open(value):
            return cls(kind)
        with suppress(sb.ScaldbookError):
            fields = copy(value).fields  # A tap remembers what it first saw.
            return cls(kind, tuple(name for name in fields if name != _UNNAMED))
        return cls(kind)

    def stand_in(self) -> Any:
        """A pipe or a group with this shape and no rows."""
        pipe = sb.Rows([], self.fields or [_UNNAMED])
        if self.kind is not sb.Group:
            return pipe
        return pipe.group_by(*self.keys) if self.keys else pipe.group_all()


def is_file_tap(kind: object) -> bool:
    return any(kind is getattr(sb, name) for name in _FILE_TAPS)


def _is_quick_to_open(tap: object) -> bool:
    """Opening any other tap would run the user's code or query, or wait for a network."""
    if type(tap) is sb.Rows:
        return True
    if not is_file_tap(type(tap)):
        return False
    location: Location = vars(tap)["_input"].location
    return not any(map(is_url, location.paths))
