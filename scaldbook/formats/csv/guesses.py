"""What a sample says of each field: the kinds that fit it, and what is doubtful about them."""

import operator
import reprlib
from collections.abc import Mapping, Sequence
from datetime import date
from functools import reduce

import polars as pl

from scaldbook.formats import kinds
from scaldbook.formats.kinds import Kind

Guesses = dict[str, tuple[Kind, ...]]

_NEARLY_ALL = 0.9
_PLAIN = "plain number"  # So far the values could as well be lists of one code.


def narrowed(candidates: Sequence[Kind], text: pl.Series, quoted: bool) -> tuple[Kind, ...]:
    fitting = kinds.fitting(candidates, text)
    if not quoted or fitting == (kinds.QUOTED, kinds.TEXT):
        return tuple(kind for kind in fitting if kind != kinds.QUOTED)
    return fitting


def likeliest(allowed: Sequence[Kind], text: pl.Series) -> tuple[Kind, ...]:
    """Of a declared type's kinds, those that fit all the text that any of them fits."""
    if fitting := kinds.fitting(allowed, text):
        return fitting
    return kinds.fitting(allowed, text.filter(~hopeless(allowed, text))) or (allowed[-1],)


def hopeless(candidates: Sequence[Kind], text: pl.Series) -> pl.Series:
    return reduce(operator.and_, (kind.misfits(text) for kind in candidates))


def settled(field: str, guesses: Mapping[str, tuple[Kind, ...]]) -> tuple[Kind, ...] | None:
    """Where a field could follow two conventions, it follows the other fields' if they have one."""
    own = guesses[field]
    if own[0] == kinds.COMMA_FLOAT:  # "1,5" may as well be a list.
        return None
    if len(options := _conventions(own)) < 2 or _agree(own):
        return own
    known = {each[0] for each in map(_conventions, guesses.values()) if len(each) == 1}
    if len(chosen := known.intersection(options)) != 1:
        return None
    return tuple(kind for kind in own if kind.convention in (*chosen, None))


def family_of(candidates: Sequence[Kind], known: str | None) -> str | None:
    """What a field stays as it widens, short of becoming text."""
    shown = _family_of(candidates[0])
    if shown == "number" and kinds.LISTS in candidates:
        shown = _PLAIN
    return shown if not known or (known, shown) == (_PLAIN, "number") else known


def _family_of(kind: Kind) -> str | None:
    if kind == kinds.BLANK:
        return None
    if issubclass(kind.type, date):
        return "time"
    return {str: "text", bool: "bool"}.get(kind.type, "number")


def within(family: str, candidates: Sequence[Kind]) -> tuple[Kind, ...]:
    if family == "text":
        return (kinds.TEXT,)
    if family == _PLAIN and kinds.INT in candidates:
        return tuple(k for k in candidates if k == kinds.LISTS or _family_of(k) == "number")
    return tuple(kind for kind in candidates if _family_of(kind) == family)


def with_points(candidates: Sequence[Kind]) -> tuple[Kind, ...]:
    """The reading of "1,234" where commas separate fields: such places have decimal points."""
    fits = candidates[0].convention == "."
    return tuple(kind for kind in candidates if fits and kind.convention != ",")


def _conventions(candidates: Sequence[Kind]) -> list[str]:
    """The conventions that the field's values could follow, if they depend on one."""
    if candidates[0].convention is None:
        return []
    return list(dict.fromkeys(kind.convention for kind in candidates if kind.convention))


def _agree(candidates: Sequence[Kind]) -> bool:
    """Whole numbers under both conventions have only spaces between their thousands."""
    return {kind.convention for kind in candidates if kind.type is int} >= {".", ","}


def question(field: str, kind: Kind) -> str:
    """What to ask about a field that is not settled."""
    as_text = f'keep them as text with types={{"{field}": str}}.'
    if kind.convention in (kinds.DAY_FIRST, kinds.MONTH_FIRST):
        clock = " %H:%M:%S" * (kind.name != "date")
        return (
            f"The dates in `{field}` could have the day or the month first. Give their format, "
            f'as in types={{"{field}": "{kinds.DAY_FIRST}{clock}"}} or '
            f'"{kinds.MONTH_FIRST}{clock}", or {as_text}'
        )
    if kind == kinds.COMMA_FLOAT:
        return f'`{field}` may hold numbers with decimal commas. Pass decimal=",", or {as_text}'
    return (
        f"The numbers in `{field}` could have a decimal mark or a mark between thousands. "
        f'Settle it with decimal="," or decimal=".", or {as_text}'
    )


def remark(field: str, fitting: Sequence[Kind], text: pl.Series) -> str | None:
    """Why a field may not be what the user expects."""
    if not field and fitting[0] == kinds.BLANK:
        return 'A stray separator gives a field with no name or values. `discard("")` drops it.'
    if fitting[0] in (kinds.QUOTED, kinds.LISTS) and any(k.type in (int, float) for k in fitting):
        marked = text.filter(text.str.contains(",", literal=True))
        cause = "all of it is in quotes" if fitting[0] == kinds.QUOTED else "it may hold lists"
        if len(marked):
            return (
                f"`{field}` is text such as {marked[0]!r}, since {cause}. "
                'To read numbers, name their decimal mark: decimal="." or decimal=",".'
            )
    elif fitting[0] == kinds.TEXT and kinds.FLOAT.matches(text.head(100)).sum():
        others = text.filter(~kinds.FLOAT.matches(text))
        words = others.filter(~others.str.contains(r"^[\s+-]*[0-9.]*\s*$"))
        if len(words) and len(others) <= (1 - _NEARLY_ALL) * text.count():
            word = reprlib.repr(words[0])
            return (
                f"`{field}` is text, since {word} is among its numbers. "
                f"If that means None, pass null_values=[{word}]."
            )
    return None
