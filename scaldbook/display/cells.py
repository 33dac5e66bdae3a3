"""Values, shown so that no two different ones look alike, and no `Secret`'s value shows."""

import pprint
import re
from collections.abc import Callable
from datetime import date, time, timedelta
from decimal import Decimal

from scaldbook.credentials import MASK, is_exposed_in, redacted
from scaldbook.display.markup import Markup, joined, tag
from scaldbook.display.text import counted, cut, printable

_MOST_UNFOLDED = 2000
_STRAY_SPACES = re.compile(r"""((?<=^['"]) +| +(?=['"]$)| {2,})""")
_MISTAKABLE = re.compile(r"""|None| .*|.* |.*  .*|(['"]).*\1""")
_NESTED = (list, tuple, dict, set, frozenset)


def spelled(value: object) -> str:
    """A value as Python writes it, without the quotes where nothing depends on them.

    >>> for value in ("word", "word ", "", None, "None", [1, "a"]):
    ...     print(spelled(value))
    word
    'word '
    ''
    None
    'None'
    [1, 'a']
    """
    if type(value) is str:
        text = _masked(value)
        return text if text.isprintable() and not _MISTAKABLE.fullmatch(text) else repr(text)
    return str(value) if isinstance(value, Decimal) else literal(value)


def literal(value: object) -> str:
    """Always with the quotes, for where 1 may stand beside "1"."""
    return printable(_guarded(str if isinstance(value, date | time | timedelta) else repr, value))


def _guarded(spell: Callable[[object], str], value: object) -> str:
    try:
        return _masked(spell(value))
    except Exception:  # A user's `__repr__`, or an int with thousands of digits.
        return f"<{type(value).__name__}>"


def _masked(text: str) -> str:
    """Text that only looks like a password is data, and stays as it is."""
    return redacted(text) if is_exposed_in(text.encode(errors="replace")) else text


def value_markup(value: object, text: str, room: int) -> Markup:
    """The value's text. One that is longer than `room` characters unfolds on a click."""
    if value is None:
        return tag("i", text)
    shown = cut(text, room)
    if isinstance(value, str) and text != value:
        parts = enumerate(_STRAY_SPACES.split(shown))
        shown = joined(*(tag("u", part) if index % 2 else part for index, part in parts))
    if len(text) <= room:
        return joined(shown)
    return tag("details", tag("summary", shown), _unfolded(value, text, room), css="sb-fold")


def _unfolded(value: object, text: str, room: int) -> Markup:
    # Its layout may break a string in the middle of a secret, which could then not be found.
    if isinstance(value, _NESTED) and len(text) <= _MOST_UNFOLDED and MASK not in text:
        layout = pprint.PrettyPrinter(width=room, compact=True, sort_dicts=False)
        text = "\n".join(map(printable, _guarded(layout.pformat, value).split("\n")))
    length = ""
    if isinstance(value, (str, *_NESTED)):
        length = counted(len(value), "character" if isinstance(value, str) else "item")
    return joined(tag("pre", cut(text, _MOST_UNFOLDED)), tag("small", length))
