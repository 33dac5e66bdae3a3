"""The ways that text can spell a value. A column's kind is the first that fits all its text."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from functools import partial

import polars as pl

from scaldbook.values.codec import to_column
from scaldbook.values.dtypes import EXACT_IN_FLOAT

_BLANKS = " \t"
_SMALL_INT = "-?(?:0|[1-9][0-9]{0,14})"  # Every kind of number takes these.
_MANY = 2**15  # Enough values to be worth importing Arrow for.


@dataclass(frozen=True)
class Kind:
    """`pattern` is for Python's regex dialect and Polars' alike. `convert` gives None for a misfit.

    Two kinds with different `convention`s can read the same text as different values.
    """

    name: str
    type: type
    pattern: str
    convert: Callable[[pl.Series], pl.Series] = field(compare=False)
    convention: str | None = None

    def read(self, text: pl.Series) -> pl.Series | None:
        """The values, if all of the text fits. Blank text is None, unless the kind is text."""
        if self in (ADDRESS, LISTS):
            return text if self.matches(_trimmed(text)).all() else None
        if self.type is str:
            return None if self == BLANK and _trimmed(text).count() else text
        if self in _ISO[:2] and len(text) > _MANY and (iso := _iso(text, self.type)) is not None:
            return iso
        if not self.matches(text).all():
            text = _trimmed(text)
            if not self.matches(text).all():
                return None
        values = self.convert(text)
        return values if values.null_count() == text.null_count() else None

    def misfits(self, text: pl.Series) -> pl.Series:
        text = _trimmed(text)
        fitting = text.set(~self.matches(text).fill_null(True), None)
        return text.is_not_null() & self.convert(fitting).is_null()

    def matches(self, text: pl.Series) -> pl.Series:
        return text.str.contains(f"^(?:{self.pattern})$")


def _trimmed(text: pl.Series) -> pl.Series:
    return text.str.strip_chars(_BLANKS).replace("", None)


def fitting(kinds: Iterable[Kind], text: pl.Series) -> tuple[Kind, ...]:
    """The kinds that fit all of the text. Its first value rules most of them out."""
    values = text.str.strip_chars(_BLANKS)
    values = values.filter(values != "")
    if values.is_empty():
        return tuple(kinds)
    first = values[0]

    def all_are(pattern: str) -> bool:
        return bool(re.fullmatch(pattern, first)) and values.str.contains(f"^{pattern}$").all()

    are_digits = all_are(_SMALL_INT)
    have_points = not are_digits and all_are(rf"{_SMALL_INT}(?:\.[0-9]+)?")

    def fits(kind: Kind) -> bool:
        if are_digits and (kind.type in (int, float) or kind == LISTS):
            return True
        if have_points and kind.type is float and kind.convention == ".":
            return True
        return bool(re.fullmatch(kind.pattern, first)) and kind.read(values) is not None

    return tuple(filter(fits, kinds))


def _same(text: pl.Series) -> pl.Series:
    return text


BLANK = Kind("empty", str, "", _same)
QUOTED = Kind("text", str, "(?s:.+)", _same)
"""Text because every value is in quotes. Only the reader of a block can tell that."""
TEXT = Kind("text", str, "(?s:.*)", _same)
ADDRESS = Kind("text", str, r"[0-9]{1,3}(?:\.[12][0-9]{2}){3}", _same)
"""IP addresses that would pass for numbers with points between their thousands."""

# Numbers

_NOT_FINITE = "(?:nan|NaN|NAN|inf|Inf|INF|infinity|Infinity)"  # "Nan" is a name.
_SPACES = "\u00a0\u202f"  # A plain space would make a number of "555 123 456".
_GROUP_MARKS = {".": "," + _SPACES, ",": "." + _SPACES}


def _in_python_form(text: pl.Series, decimal: str | None) -> pl.Series:
    if decimal is None:
        return text
    return text.str.replace_all(f"[{_GROUP_MARKS[decimal]}]", "").str.replace(",", ".")


def _ints(text: pl.Series, decimal: str | None = None) -> pl.Series:
    return _in_python_form(text, decimal).cast(pl.Int64, strict=False)


def _floats(text: pl.Series, decimal: str | None = None) -> pl.Series:
    """A float holds neither a long whole number's digits nor a number past its range."""
    text = _in_python_form(text, decimal)
    floats = text.cast(pl.Float64, strict=False)
    if are_small(floats):
        return floats
    long = text.str.contains("^[+-]?[0-9]+$") & (floats.abs() >= EXACT_IN_FLOAT)
    lost = long | (floats.is_infinite() & text.str.contains("[0-9]"))
    return floats.set(lost.fill_null(False), None)


def are_small(floats: pl.Series) -> bool:
    """Whether no whole number among them can have been rounded."""
    largest = floats.abs().max()
    return not (isinstance(largest, float) and largest >= EXACT_IN_FLOAT)


def _exact(text: pl.Series, decimal: str, number: Callable[[str], object]) -> pl.Series:
    return to_column([value and number(value) for value in _in_python_form(text, decimal)])


def _any_ints(text: pl.Series, decimal: str) -> pl.Series:
    ints = _ints(text, decimal)
    return ints if ints.null_count() == text.null_count() else _exact(text, decimal, int)


def _any_floats(text: pl.Series, decimal: str) -> pl.Series:
    return _in_python_form(text, decimal).cast(pl.Float64, strict=False)


# A leading zero marks a code, and a plus before eight digits a telephone number.
_WHOLE = r"-?(?:0|[1-9][0-9]*)|\+(?:0|[1-9][0-9]{0,6})"


def _grouped(whole: str, decimal: str) -> str:
    return f"{whole}|[+-]?[1-9][0-9]{{0,2}}(?:[{_GROUP_MARKS[decimal]}][0-9]{{3}})+"


def _fractional(whole: str, decimal: str | None) -> str:
    digits = f"(?:{whole})(?:[{decimal}][0-9]*)?|[+-]?[{decimal}][0-9]+" if decimal else whole
    return f"(?:{digits})(?:[eE][+-]?[0-9]+)?|[+-]?{_NOT_FINITE}"


LISTS = Kind("text", str, f"{_SMALL_INT}|[1-9][0-9]{{2}}(?:,[1-9][0-9]{{2}})+", _same)
"""Lists of codes, such as `101,102`, that would pass for numbers with commas between thousands."""
INT = Kind("int", int, _WHOLE, _ints)
FLOAT = Kind("float", float, _fractional(_WHOLE, "."), _floats, ".")
_UNMARKED_FLOAT = Kind("float", float, _fractional(_WHOLE, None), _floats)


def _local_numbers(decimal: str) -> tuple[Kind, Kind]:
    """With this decimal mark, and perhaps with marks between the thousands."""
    whole = _grouped(_WHOLE, decimal)
    return (
        Kind("int", int, whole, partial(_ints, decimal=decimal), decimal),
        Kind(
            "float", float, _fractional(whole, decimal), partial(_floats, decimal=decimal), decimal
        ),
    )


COMMA_FLOAT = replace(
    _local_numbers(",")[1],
    pattern=f"{_WHOLE}|(?:{_grouped(_WHOLE, ',')}),[0-9]+",
)
"""Away from semicolons, where a point alone is always a decimal point."""


def _bools(text: pl.Series) -> pl.Series:
    return text.str.contains("^[tTyY1]")


BOOL = Kind("bool", bool, "true|True|TRUE|false|False|FALSE", _bools)

# Dates and times

_YEAR, _PAIR = "[0-9]{4}", "[0-9]{1,2}"
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_CLOCK = r"[T ][0-9]{1,2}:[0-9]{2}(?::[0-5][0-9](?:\.[0-9]{1,6}0*)?)?"
_ZONE = "(?:Z|[+-][0-9]{2}(?::?[0-9]{2})?)"


def _formatted(text: pl.Series, layout: str, dtype: type[pl.Date | pl.Datetime]) -> pl.Series:
    values = text.str.strptime(dtype, layout, strict=False, cache=dtype is pl.Date)
    return values.set(values.dt.year().is_between(1, 9999).not_().fill_null(False), None)


def _dates(text: pl.Series, day: str) -> pl.Series:
    dashed = text.str.contains("-", literal=True).all() and "%b" not in day
    return _formatted(text if dashed else text.str.replace_all("[/. ]", "-"), day, pl.Date)


def _iso(text: pl.Series, wanted: type) -> pl.Series | None:
    """Arrow takes nothing but ISO 8601, so it checks and converts in one pass."""
    import pyarrow as pa

    lengths = text.str.len_bytes()  # It would take a time with no minutes, or with a bare point.
    if wanted is datetime and ((lengths < len("2024-01-31T10:30")) | (lengths == 20)).any():
        return None
    try:
        values = pl.Series(text.to_arrow().cast("date32" if wanted is date else "timestamp[us]"))
    except pa.ArrowInvalid:
        return None
    return None if (values.cast(pl.Date) < date.min).any() else values


def _times(text: pl.Series, day: str, zone: str) -> pl.Series:
    """Most columns keep to the layout of their first value, and need no rewriting."""
    first = next(iter(text.drop_nulls().head(1)), "")
    if re.search(":.*:", first):
        layout = day + ("T" if "T" in first else " ") + "%H:%M:%S" + "%.f" * ("." in first) + zone
        times = _formatted(text, layout, pl.Datetime)
        if times.null_count() == text.null_count():
            return times
    parts = "^([^-/. ]+).([^-/. ]+).([0-9]+).([0-9]+:[0-9]+)"
    uniform = text.str.replace(parts, "${1}-${2}-${3}T${4}")
    uniform = uniform.str.replace("(T[0-9]+:[0-9]+)($|[Z+-])", "${1}:00${2}")
    return _formatted(uniform, f"{day}T%H:%M:%S%.f{zone}", pl.Datetime)


def _calendar(pattern: str, day: str, convention: str | None = None) -> tuple[Kind, ...]:
    naive, zoned = partial(_times, day=day, zone=""), partial(_times, day=day, zone="%#z")
    return (
        Kind("date", date, pattern, partial(_dates, day=day), convention),
        Kind("datetime", datetime, f"(?:{pattern}){_CLOCK}", naive, convention),
        Kind("datetime in UTC", datetime, f"(?:{pattern}){_CLOCK}{_ZONE}", zoned, convention),
    )


DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
_YEAR_LAST = "|".join(f"{_PAIR}[{mark}]{_PAIR}[{mark}]{_YEAR}" for mark in "/.-")
_ISO = _calendar(f"{_YEAR}-[0-9]{{2}}-[0-9]{{2}}", "%Y-%m-%d")
DATE = _ISO[0]
_CALENDARS = (
    *_ISO,
    *_calendar(f"{_YEAR}/{_PAIR}/{_PAIR}", "%Y-%m-%d"),
    *_calendar(_YEAR_LAST, "%d-%m-%Y", DAY_FIRST),
    *_calendar(f"{_PAIR}/{_PAIR}/{_YEAR}|{_PAIR}-{_PAIR}-{_YEAR}", "%m-%d-%Y", MONTH_FIRST),
    *_calendar(f"{_PAIR}[ -]{_MONTH}[ -]{_YEAR}", "%d-%b-%Y"),
)


def inferable(decimals: str) -> tuple[Kind, ...]:
    """The kinds that a column may turn out to be. `decimals` holds its usual marks, if known."""
    plain = (FLOAT,) if decimals != "," else ()
    local = [kind for mark in decimals or "." for kind in _local_numbers(mark)]
    lists, doubtful = ((), ()) if decimals else ((LISTS,), (COMMA_FLOAT,))
    unmarked = (ADDRESS, _UNMARKED_FLOAT) if len(decimals) > 1 else ()
    numbers = (INT, *unmarked, *plain, *lists, *local, *doubtful)
    return (BLANK, QUOTED, *numbers, BOOL, *_CALENDARS, TEXT)


def spelled_values(decimals: str) -> str:
    """A pattern for all the text that might be read as something other than text."""
    patterns = "|".join(kind.pattern for kind in inferable(decimals) if kind.type is not str)
    return f"[{_BLANKS}]*(?:{patterns})[{_BLANKS}]*"


def declared(wanted: object, decimals: str) -> tuple[Kind, ...]:
    """The kinds that give a type, or that follow a `strptime` format."""
    if isinstance(wanted, str) and "%" in wanted:
        timed = re.search("%[-_0#]?[HIklTRXcsz+]", wanted)
        layout = wanted.replace(".%f", "%.f")
        convert = partial(_formatted, layout=layout, dtype=pl.Datetime if timed else pl.Date)
        return (Kind(f'"{wanted}"', datetime if timed else date, ".+", convert),)
    numbers = [kind for mark in decimals or "." for kind in _any_numbers(mark)]
    bools = Kind("bool", bool, "(?i:true|false|yes|no|[tfyn10])", _bools)
    return tuple(kind for kind in (TEXT, *numbers, bools, *_CALENDARS) if kind.type is wanted)


def _any_numbers(decimal: str) -> Iterator[Kind]:
    """A declared number may have leading zeros and any length. Bare digits need no convention."""
    digits = "[+-]?[0-9]+"
    whole = _grouped(digits, decimal)
    fractional = _fractional(whole, decimal)
    for number, pattern, convert in (
        (int, whole, partial(_any_ints, decimal=decimal)),
        (float, fractional, partial(_any_floats, decimal=decimal)),
        (Decimal, fractional, partial(_exact, decimal=decimal, number=Decimal)),
    ):
        unmarked = digits if number is int else _fractional(digits, None)
        yield Kind(number.__name__, number, unmarked, convert)
        yield Kind(number.__name__, number, pattern, convert, decimal)
