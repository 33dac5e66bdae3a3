"""JSON text, and `format` and `printf`."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from scaldbook.queries.scalars.columns import in_python, only
from scaldbook.queries.scalars.kernels.casts import cast
from scaldbook.queries.scalars.kernels.parameters import TEXT
from scaldbook.queries.scalars.kinds import BIGINT, BOOLEAN, DOUBLE, VARCHAR, MismatchError
from scaldbook.queries.scalars.table import ANY, check, define, refusal

Path = Sequence[str | int]


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _checked(text: pl.Series, suspects: pl.Series) -> None:
    valid = in_python(_is_json, BOOLEAN, only(suspects, text))
    check(~valid, "cannot read the text as JSON")


define("json_valid", TEXT, total=True, costly=True)(lambda s: in_python(_is_json, BOOLEAN, s))


def _part(text: str, path: Path) -> str | None:
    value: Any = json.loads(text)
    for step in path:
        if isinstance(value, str):
            return None
        try:
            value = value[step]
        except (LookupError, TypeError):
            return None
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


@define(":json", TEXT, costly=True)
def json_part(text: pl.Series, path: Path) -> pl.Series:
    """As JSON."""
    _checked(text, text.is_not_null())
    return in_python(lambda each: _part(each, path), VARCHAR, text)


@define(":json_text", TEXT, costly=True)
def json_text(text: pl.Series, path: Path) -> pl.Series:
    """A string without its quotes, and anything else as JSON."""
    if any(isinstance(step, str) and re.search(r"""['"\\]""", step) for step in path):
        return json_part(text, path).str.json_path_match("$")
    found = text.str.json_path_match("$" + "".join(f"[{step!r}]" for step in path))
    if found.null_count() > text.null_count():
        _checked(
            text, only(found.is_null(), text).str.json_path_match("$").is_null() & found.is_null()
        )
    return found


def _printable(column: pl.Series) -> pl.Series:
    if column.dtype.is_decimal():
        return cast(column, DOUBLE)
    return column if column.dtype in (BIGINT, DOUBLE) else cast(column, VARCHAR)


def _printed(spell: Callable[..., str], form: str, columns: Sequence[pl.Series]) -> pl.Series:
    if re.search(r"[:%][^{}%a-zA-Z]*\d{5}", form):
        raise refusal("asks for too many characters")
    try:
        return in_python(spell, VARCHAR, *map(_printable, columns))
    except (TypeError, ValueError, LookupError):
        raise MismatchError from None


@define("format", TEXT.setting, ANY, costly=True)
def formatted(form: str, first: pl.Series, *more: pl.Series) -> pl.Series:
    """Python would also follow attributes and take widths from the arguments."""
    if not re.fullmatch(r"(?:[^{}]|\{\{|\}\}|\{\d*(?::[^{}]*)?\})*+", form):
        raise refusal("has a bad format")
    return _printed(form.format, form, [first, *more])


@define("printf", TEXT.setting, ANY, costly=True)
def printf(form: str, first: pl.Series, *more: pl.Series) -> pl.Series:
    if not re.fullmatch(r"(?:[^%]|%%|%[-+ 0#]*\d*(?:\.\d+)?[disfFeEgGxXo])*+", form):
        raise refusal("has a bad format")
    return _printed(lambda *values: form % values, form, [first, *more])
