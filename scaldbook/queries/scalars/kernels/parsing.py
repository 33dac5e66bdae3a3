"""Text as values of other types. What cannot be read is NULL here."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal, InvalidOperation
from functools import partial

import polars as pl

from scaldbook.queries.scalars.columns import computed, either, in_python, mended, only
from scaldbook.queries.scalars.kernels import exact, times
from scaldbook.queries.scalars.kinds import BIGINT, BLOB, BOOLEAN, DATE, DIGITS, DOUBLE, DURATION

_SPACES = " \t\n\r\f\v"
_DIGITS = "[0-9]+(?:_[0-9]+)*"
_NUMBER = re.compile(rf"[+-]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][+-]?[0-9]+)?")
_RADIX = re.compile("0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}")
_EXACT = Context(prec=DIGITS, rounding=ROUND_HALF_UP, traps=[InvalidOperation])
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0"), False
)
_CLOCK = (
    r"(?<hour>[0-9]{1,2}):(?<minute>[0-9]{1,2})(?::(?<second>[0-9]{1,2})(?:\.(?<part>[0-9]*))?)?"
    r"\s*(?:Z|UTC|(?<sign>[+-])(?<hours>[0-9]{2})(?::?(?<minutes>[0-9]{2}))?)?"
)
_DAY = r"(?<year>[0-9]{1,4})[-/ ](?<month>[0-9]{1,2})[-/ ](?<day>[0-9]{1,2})"
_ISO_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO_CLOCK = r"(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,6})?"
_USUAL_FORMS = {
    f"^{_ISO_DAY}$": "%Y-%m-%d",
    f"^{_ISO_DAY} {_ISO_CLOCK}$": "%Y-%m-%d %H:%M:%S%.f",
    f"^{_ISO_DAY}T{_ISO_CLOCK}$": "%Y-%m-%dT%H:%M:%S%.f",
}
_SPAN = re.compile(
    r"\s*(?:([+-]?)(\d+):(\d\d?)(?::(\d\d?(?:\.\d*)?))?|([+-]?\d+(?:\.\d*)?)\s*([a-z]*))", re.ASCII
)


def to_boolean(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=BOOLEAN)


def to_double(text: pl.Series) -> pl.Series:
    def slowly(spelled: str) -> float | None:
        return float(spelled) if _NUMBER.fullmatch(spelled) else None

    floats = text.cast(DOUBLE, strict=False)
    if floats.null_count() == text.null_count():
        return floats
    floats = (text := text.str.strip_chars(_SPACES)).cast(DOUBLE, strict=False)
    return mended(floats, floats.is_null() & text.str.contains("_", literal=True), slowly, text)


def to_digits(text: pl.Series, scale: int, rounds: bool) -> pl.Series:
    """The digits of numbers at a scale. Unless it `rounds`, a finer number cannot be read."""
    if not scale and (ints := text.cast(BIGINT, strict=False)).null_count() == text.null_count():
        return ints.cast(exact.WIDE)
    text = text.str.strip_chars(_SPACES)
    fraction = rf"(\.[0-9]{{0,{scale}}})?" if scale else ""
    simple = text.str.contains(rf"^-?[0-9]{{1,{max(1, DIGITS - scale)}}}{fraction}$")
    digits = only(simple, text).cast(pl.Decimal(DIGITS, scale), strict=False).to_physical()
    odd = ~simple & text.str.contains("^[+-]?[.]?[0-9]")
    return mended(digits, odd, partial(_digits, scale=scale, rounds=rounds), text)


def _digits(spelled: str, scale: int, rounds: bool) -> int | None:
    if _RADIX.fullmatch(spelled):
        return None if scale else int(spelled, 0)
    try:
        number = Decimal(spelled if _NUMBER.fullmatch(spelled) else "?")
        near = number.quantize(Decimal(1).scaleb(-scale), context=_EXACT)
    except InvalidOperation:
        return None
    return int(near.scaleb(scale, _EXACT)) if rounds or near == number else None


def _clock(parts: pl.Expr, zoned: bool) -> pl.Expr:
    """Microseconds since midnight."""
    hour, minute, second, hours, minutes = (
        parts.struct.field(name).cast(BIGINT).fill_null(0)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    part = parts.struct.field("part").fill_null("").str.pad_end(6, "0").str.head(6).cast(BIGINT)
    micros = ((hour * 60 + minute) * 60 + second) * times.SECOND + part
    sign = pl.when(parts.struct.field("sign") == "-").then(-1).otherwise(1)
    offset = sign * (hours * 60 + minutes) * 60 * times.SECOND if zoned else 0
    return pl.when(minute < 60, second < 60, micros <= times.DAY).then(micros - offset)


def _day(parts: pl.Expr) -> pl.Expr:
    spelled = pl.concat_str(map(parts.struct.field, ("year", "month", "day")), separator="-")
    return spelled.str.to_date("%Y-%m-%d", strict=False).to_physical().cast(BIGINT)


def to_micros(text: pl.Series, zoned: bool = False, timed: bool = True) -> pl.Series:
    """Of timestamps or, if not `timed`, of the start of their days. `zoned` heeds an offset."""
    for shape, form in _USUAL_FORMS.items():
        if text.str.contains(shape).all():
            micros = text.str.to_datetime(form, time_unit="us", strict=False).to_physical()
            return micros if timed else micros - micros % times.DAY
    parts = text.str.extract_groups(rf"^\s*{_DAY}(?:[ T]\s*{_CLOCK})?\s*$")
    return computed(lambda p: _day(p) * times.DAY + _clock(p, zoned) * int(timed), parts)


def to_date(text: pl.Series) -> pl.Series:
    return times.moment_of(to_micros(text, timed=False)).cast(DATE)


def to_time(text: pl.Series) -> pl.Series:
    parts = text.str.extract_groups(rf"^\s*(?:{_DAY}[ T])?{_CLOCK}\s*$")
    micros = computed(lambda p: _clock(p, zoned=False), parts)
    return times.time_of(only(parts.struct.field("hour").is_not_null(), micros))


def to_blob(text: pl.Series) -> pl.Series:
    def unescaped(spelled: str) -> bytes | None:
        if not re.fullmatch(r"(?:[\x00-\x5b\x5d-\x7f]|\\x[0-9a-fA-F]{2})*", spelled):
            return None
        return spelled.encode().decode("unicode_escape").encode("latin-1")

    return mended(text.cast(BLOB), text.str.contains(r"[\\[:^ascii:]]"), unescaped, text)


def to_interval(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """With months, or as a DURATION, which cannot have any."""
    pairs = in_python(interval_parts, pl.List(BIGINT), text)
    months, micros = pairs.list.get(0), pairs.list.get(1)
    if dtype == DURATION:
        return only(months == 0, micros).cast(DURATION)
    return times.interval_of(months, either(months.is_null(), months, micros))


def interval_parts(spelled: str) -> list[int] | None:
    """The months and the microseconds of text such as '1 year 2.5 days 03:00'."""
    spelled = spelled.strip().lower().removeprefix("@")
    body, months, micros, end = spelled.removesuffix(" ago"), 0, Decimal(0), 0
    while found := _SPAN.match(body, end):
        sign, hours, minutes, seconds, amount, name = found.groups()
        end = found.end()
        if hours:
            clock = (int(hours) * 60 + int(minutes)) * 60 + Decimal(seconds or 0)
            micros += (-clock if sign == "-" else clock) * times.SECOND
        elif (unit := times.UNITS.get(name or "second")) in times.MONTHS:
            more, part = divmod(Decimal(amount) * times.MONTHS[unit], 1)
            months += int(more)
            micros += part * times.MONTH if unit == "month" else 0
        elif unit in times.MICROS:
            micros += Decimal(amount) * times.MICROS[unit]
        else:
            return None
    if not body or end < len(body) or max(abs(months), abs(int(micros))) >= 2**63:
        return None
    return [part if body == spelled else -part for part in (months, int(micros))]
