"""Functions of text. Positions count characters, from 1."""

import operator
from collections.abc import Callable
from functools import partial

import polars as pl

from scaldbook.queries.scalars.columns import (
    computed,
    either,
    in_python,
    length_of,
    mended,
    only,
    spread,
)
from scaldbook.queries.scalars.kernels.parameters import BYTES, INT, SPELLED, TEXT
from scaldbook.queries.scalars.kinds import BIGINT, VARCHAR
from scaldbook.queries.scalars.table import check, define
from scaldbook.values import dtypes

LONGEST = 2**30
"""No function builds a longer text or list."""

_SPACES = " \xa0\u1680" + "".join(map(chr, range(0x2000, 0x200B))) + "\u202f\u205f\u3000"


def length(text: pl.Series) -> pl.Series:
    return text.str.len_chars().cast(BIGINT)


def _cased(text: pl.Series, result: pl.Series, convert: Callable[[str], str]) -> pl.Series:
    """Each character becomes one character, whatever is around it."""

    def single(character: str) -> str:
        converted = convert(character)
        return converted if len(converted) == 1 else _SINGLE.get(character, character)

    if (text.str.len_bytes() == text.str.len_chars()).all():
        return result
    odd = (length(result) != length(text)) | text.str.contains("Σ")
    return mended(result, odd, lambda spelled: "".join(map(single, spelled)), text)


_SINGLE = {"ß": "ẞ", "İ": "i"}
define("upper ucase", TEXT, total=True)(lambda s: _cased(s, s.str.to_uppercase(), str.upper))


@define("lower lcase", TEXT, total=True)
def lower(text: pl.Series) -> pl.Series:
    return _cased(text, text.str.to_lowercase(), str.lower)


define("strlen", TEXT, total=True)(lambda s: s.str.len_bytes().cast(BIGINT))
define("octet_length", BYTES, total=True)(lambda data: data.bin.size().cast(BIGINT))
define("bit_length", TEXT, total=True)(lambda s: s.str.len_bytes().cast(BIGINT) * 8)
define("reverse", TEXT, total=True)(lambda s: s.str.reverse())


def _pairwise(build: Callable[[pl.Expr, pl.Expr], pl.Expr]) -> Callable[..., pl.Series]:
    """Polars is quicker when it knows that the second is a constant."""

    def compute(a: pl.Series, b: pl.Series) -> pl.Series:
        if len(b) == 1:
            return computed(lambda first: build(first, pl.lit(b[0], b.dtype)), a)
        return computed(build, spread(a, len(b)), b)

    return compute


contains = _pairwise(lambda s, part: s.str.contains(part, literal=True))
_split = _pairwise(lambda s, by: s.str.split(by))
_before = _pairwise(lambda s, part: s.str.splitn(part, 2).struct[0])
_PAIR = {"total": True, "broadcasts": True}
define("starts_with prefix", TEXT, **_PAIR)(_pairwise(lambda s, part: s.str.starts_with(part)))
define("ends_with suffix", TEXT, **_PAIR)(_pairwise(lambda s, part: s.str.ends_with(part)))


@define("strpos instr position", TEXT, **_PAIR)
def position(text: pl.Series, part: pl.Series) -> pl.Series:
    found = contains(text, part).cast(BIGINT)
    return found * (length(_before(text, part)) * (part != "").cast(BIGINT) + 1).fill_null(1)


def _trimming(method: str) -> Callable[..., pl.Series]:
    trim = _pairwise(lambda s, characters: getattr(s.str, method)(characters))

    def compute(text: pl.Series, characters: pl.Series | None = None) -> pl.Series:
        if characters is None:
            return trim(text, pl.Series([_SPACES]))
        return only(characters.is_not_null(), trim(text, characters))

    return compute


define("trim", TEXT, **_PAIR)(_trimming("strip_chars"))
define("ltrim", TEXT, **_PAIR)(_trimming("strip_chars_start"))
define("rtrim", TEXT, **_PAIR)(_trimming("strip_chars_end"))


def between(text: pl.Series, start: pl.Series, stop: pl.Series) -> pl.Series:
    """As Python slices, but that a negative offset is the start."""
    start = start.clip(0, 2 * LONGEST)
    size = stop.clip(0, 2 * LONGEST) - start
    count = length_of([text, size])
    if len(size) == 1 and size.count():
        return text.str.slice(start[0], max(0, size[0]))
    parts = (spread(each, count) for each in (text, start, size.clip(0)))
    return only(size.is_not_null(), computed(lambda s, at, n: s.str.slice(at, n), *parts))


def _bounded(count: pl.Series) -> pl.Series:
    return count.clip(-2 * LONGEST, 2 * LONGEST)


@define("substring substr", TEXT, INT, **_PAIR)
def substring(text: pl.Series, first: pl.Series, size: pl.Series | None = None) -> pl.Series:
    """A negative `first` counts from the end, and a negative `size` goes backwards."""
    first = _bounded(first)
    start = either(first < 0, length(text) + first, first - 1) if (first < 0).any() else first - 1
    if size is None:
        return between(text, start, pl.Series([2 * LONGEST]))
    other = start + _bounded(size)
    return between(text, either(size < 0, other, start), either(size < 0, start, other))


@define("left", TEXT, INT, **_PAIR)
def left(text: pl.Series, count: pl.Series) -> pl.Series:
    stop = either(count < 0, length(text) + _bounded(count), count) if (count < 0).any() else count
    return between(text, pl.Series([0]), stop)


@define("right", TEXT, INT, **_PAIR)
def right(text: pl.Series, count: pl.Series) -> pl.Series:
    count = _bounded(count)
    return between(text, either(count < 0, -count, length(text) - count), pl.Series([2 * LONGEST]))


@define("repeat", TEXT, INT, costly=True)
def repeat(text: pl.Series, times: pl.Series) -> pl.Series:
    times = times.clip(0, LONGEST + 1) * (text != "").cast(BIGINT)
    check(length(text) * times > LONGEST, "would be too long", OverflowError)
    return in_python(operator.mul, VARCHAR, text, times)


def _padded(text: pl.Series, size: pl.Series, fill: str = " ", *, is_left: bool) -> pl.Series:
    check(size > LONGEST, "would be too long", OverflowError)
    size = size.clip(0)
    text = between(text, pl.Series([0]), size)
    if len(fill) == 1:
        method = "pad_start" if is_left else "pad_end"
        return computed(lambda s, n: getattr(s.str, method)(n, fill), text, size)
    lacking = size - length(text)
    check((lacking > 0) & (not fill), "has nothing to pad with")
    pads = in_python(lambda n: (fill * (n // max(1, len(fill)) + 1))[:n], VARCHAR, lacking)
    return pads + text if is_left else text + pads


define("lpad", TEXT, INT, TEXT.setting, costly=True)(partial(_padded, is_left=True))
define("rpad", TEXT, INT, TEXT.setting, costly=True)(partial(_padded, is_left=False))


@define("replace", TEXT, **_PAIR)
def replace(text: pl.Series, old: pl.Series, new: pl.Series) -> pl.Series:
    if len(old) == len(new) == 1 and old[0] and new[0] is not None:
        return text.str.replace_all(old[0], new[0], literal=True)
    count = length_of([text, old, new])
    columns = (spread(column, count) for column in (text, old, new))
    return in_python(lambda s, old, new: s.replace(old, new) if old else s, VARCHAR, *columns)


@define("translate", TEXT, TEXT.setting, total=True)
def translate(text: pl.Series, old: str, new: str) -> pl.Series:
    pairs = dict(reversed([(each, new[place : place + 1]) for place, each in enumerate(old)]))
    return text.str.replace_many(pairs) if pairs else text


@define("string_split str_split string_to_array split", TEXT, strict=False, **_PAIR)
def split(text: pl.Series, separator: pl.Series) -> pl.Series:
    parts = _split(text, separator)
    if not (odd := separator.is_null() | ((separator == "") & (text == ""))).any():
        return parts
    alone = dtypes.list_of(text.drop_nulls(), only(text.is_not_null(), pl.Series([1])))
    return either(odd, alone, parts)


@define("split_part", TEXT, TEXT, INT, **_PAIR)
def split_part(text: pl.Series, separator: pl.Series, place: pl.Series) -> pl.Series:
    count = length_of([text, separator, place])
    parts, place = spread(_split(text, separator), count), spread(_bounded(place), count)
    found = parts.list.get(only(place != 0, place - (place > 0).cast(BIGINT)), null_on_oob=True)
    return only(parts.is_not_null() & place.is_not_null(), found.fill_null(""))


@define("concat_ws", SPELLED, total=True, strict=False)
def concat_ws(separator: pl.Series, first: pl.Series, *more: pl.Series) -> pl.Series:
    def joined(separator: pl.Expr, *parts: pl.Expr) -> pl.Expr:
        return pl.concat_list(parts).list.join(separator)

    return computed(joined, separator, first, *more)
