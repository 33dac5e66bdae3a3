"""Checks on field names, and the names of the fields that a verb makes for its own use."""

import difflib
from collections import Counter
from collections.abc import Iterable, Sequence

from scaldbook.errors import PlanError
from scaldbook.values.dtypes import MARK, is_pattern

Fields = tuple[str, ...]
_MOST_LISTED = 30


def require(names: Iterable[str], fields: Sequence[str], hint: str = "") -> None:
    known = set(fields)
    for name in names:
        if name not in known:
            raise PlanError(_unknown(name, visible(fields)) + hint)


def _unknown(name: str, fields: Sequence[str]) -> str:
    by_folded = {field.casefold(): field for field in fields}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    guess = f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    outer, *inner = name.split(".")
    if inner and outer in fields:
        part = outer + "".join(f"[{key!r}]" for key in inner)
        guess = f" For a nested value, use map first, as in lambda {outer}: {part}."
    listed = ", ".join(map(repr, fields[:_MOST_LISTED])) or "none"
    more = f" and {len(fields) - _MOST_LISTED} more" if len(fields) > _MOST_LISTED else ""
    return f"There is no field {name!r}.{guess} The fields are {listed}{more}."


def distinct(names: Iterable[str], hint: str = "") -> Fields:
    names = tuple(names)
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise PlanError(f"The field {repeated!r} would appear twice.{hint}")
    return names


def usable(fields: Fields) -> Fields:
    for field in fields:
        if is_pattern(field):
            raise PlanError(
                f"A field's name cannot start with ^ and end with $, as {field!r} does."
            )
    return fields


def extended(fields: Fields, outputs: Iterable[str]) -> Fields:
    """An output that names a field takes its place. The others follow."""
    return tuple(dict.fromkeys((*fields, *outputs)))


def hidden(name: str) -> str:
    return MARK + name


KEY, VALUE = hidden("key"), hidden("value")
"""A typed pipe is the one field `VALUE`. A typed group has both."""

_TYPED_NAMES = {KEY: "key", VALUE: "value"}


def shown_names(fields: Iterable[str]) -> dict[str, str]:
    """The fields that a user may see, each with the name to show."""
    named = {field: _TYPED_NAMES.get(field, field) for field in fields}
    return {field: name for field, name in named.items() if not name.startswith(MARK)}


def visible(fields: Iterable[str]) -> Fields:
    return tuple(shown_names(fields).values())
