"""strftime and strptime."""

import re
from functools import partial

import polars as pl

from scaldbook.queries.scalars.columns import either, only
from scaldbook.queries.scalars.kernels import times
from scaldbook.queries.scalars.kernels.casts import cast
from scaldbook.queries.scalars.kernels.parameters import MOMENT, TEXT
from scaldbook.queries.scalars.kinds import TIMESTAMP, ZONED
from scaldbook.queries.scalars.table import check, define, refusal

_SPECIFIER = re.compile("%(-?.?)(?:strict)?", re.DOTALL)
"""sqlglot marks as strict those of Spark that take a fixed number of digits."""

_ALIKE = (*"aAbBdGHIjmMpSuUVwWyY%", "-d", "-H", "-I", "-j", "-m", "-M", "-S", "-y")
_SPECIFIERS = {each: f"%{each}" for each in _ALIKE} | {
    "f": "%6f",
    "g": "%3f",
    "n": "%9f",
    "c": "%Y-%m-%d %H:%M:%S",
    "x": "%Y-%m-%d",
    "X": "%H:%M:%S",
    "T": "%H:%M:%S",
    "h": "%b",
}
"""DuckDB's, as Polars spells them."""


def _in_polars(form: str, **more: str) -> str:
    def spelled(found: re.Match[str]) -> str:
        if (specifier := more.get(found[1], _SPECIFIERS.get(found[1]))) is None:
            raise refusal(f"has the unknown specifier %{found[1]}")
        return specifier

    return _SPECIFIER.sub(spelled, form)


@define("strftime", MOMENT, TEXT.setting)
def strftime(moments: pl.Series, form: str) -> pl.Series:
    spelled = _in_polars(form, z="+00", Z="UTC" if moments.dtype == ZONED else "")
    return cast(moments, TIMESTAMP).dt.to_string(f" {spelled}").str.slice(1)


def _strptime(text: pl.Series, form: str, *, strict: bool) -> pl.Series:
    """What the format leaves out is as at the start of 1900."""
    spelled = _in_polars(form.replace(".%f", "%."), z="%#z", **{".": "%.f"})
    text = text.str.strip_chars()
    used = set(re.findall(r"%[-#]?(.)", spelled))
    for letters, specifier, default in [
        ("YyG", "%Y", "1900"),
        ("mbBjUVW", "%m", "01"),
        ("djUVW", "%d", "01"),
        ("HI", "%H", "00"),
        ("M", "%M", "00"),
        ("S", "%S", "00"),
        *([("p", "%p", "AM")] if "I" in used else []),
    ]:
        if used.isdisjoint(letters):
            spelled, text = f"{specifier}|{spelled}", f"{default}|" + text
    moments = text.str.to_datetime(spelled, time_unit="us", strict=False)
    if "y" in used:  # Polars' two-digit years start in 1970, and DuckDB's in 1969.
        moments = either(moments.dt.year() == 2069, moments.dt.offset_by("-100y"), moments)
    moments = only(moments.dt.year().is_between(1, 9999), moments)
    if strict:
        check(moments.is_null() & text.is_not_null(), "cannot read the text in that format")
    return times.micros_of(moments).cast(ZONED if "z" in used else TIMESTAMP)


define("strptime", TEXT, TEXT.setting)(partial(_strptime, strict=True))
define("try_strptime", TEXT, TEXT.setting)(partial(_strptime, strict=False))
