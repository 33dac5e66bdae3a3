"""The methods of `str`, but for those that split it."""

import functools
from collections.abc import Callable
from types import NoneType

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels import characters
from scaldbook.lambdas.kernels.base import (
    WHOLE,
    Kernel,
    column,
    constant,
    each,
    ints,
    is_none,
    mapped,
    series,
)
from scaldbook.lambdas.kernels.characters import Characters
from scaldbook.lambdas.kernels.encoded import Encoded, strings_of
from scaldbook.lambdas.kernels.iteration import items_of, parts_of
from scaldbook.lambdas.refusal import UnsupportedError
from scaldbook.lambdas.vectors.columns import blanked, write
from scaldbook.lambdas.vectors.merging import choose
from scaldbook.lambdas.vectors.operands import (
    NONE,
    Absent,
    Column,
    Constant,
    Ints,
    Items,
    Mixed,
    Operand,
)
from scaldbook.lambdas.vectors.rows import Rows, to_mask

NO_LIMIT = Constant(-1)
_SPACE = Constant(" ")
_ARGUMENTS = (str, NoneType, *WHOLE)


def text_of(rows: Rows, text: Operand) -> pl.Series:
    """The strings, with None on inactive rows so that no work is spent on them."""
    return blanked(series(rows, text, str), rows.active)


def encoded(rows: Rows, text: Operand) -> Encoded:
    """`text_of`, as bytes."""
    if isinstance(text, Encoded) and not text.has_nulls and rows.active is None:
        return text
    return Encoded.of(text_of(rows, text))


def lengths_of(text: pl.Series) -> Ints:
    return text.str.len_chars().fill_null(0).to_numpy().astype(np.int64)


def literal(rows: Rows, operand: Operand) -> str | None:
    """The argument, if it is a constant string that is not empty."""
    if isinstance(operand, Constant) and operand.kind is str:
        return series(rows, operand, str, length=1).item() or None
    return None


def concatenate(rows: Rows, pieces: list[Operand]) -> Operand:
    if all(isinstance(piece, Constant) and piece.kind is str for piece in pieces):
        return Constant("".join(constant(piece, str) for piece in pieces))
    columns = [series(rows, piece, str, length=1) for piece in pieces]
    return Column(pl.select(pl.concat_str(map(pl.lit, columns))).to_series())


def in_python(name: str, result: type | pl.DataType) -> Kernel:
    return mapped(getattr(str, name), result, *_ARGUMENTS)


def _recase(case: str) -> Kernel:
    def kernel(rows: Rows, text: Operand, /) -> Operand:
        result, disputed = encoded(rows, text).recased(case)
        if disputed.any():
            return choose(disputed, in_python(case, str)(rows.where(disputed), text), result)
        return result

    return kernel


def _on_ascii(name: str, in_arrow: str, result: type) -> Kernel:
    """For a method that Arrow has for ASCII. Other rows take Python's routine."""

    def kernel(rows: Rows, text: Operand, /) -> Operand:
        import pyarrow.compute as pc

        if result is bool and isinstance(text, Characters):
            return text.tested(getattr(str, name))
        strings = encoded(rows, text)
        plain = Column(pl.Series(pc.call_function(f"ascii_{in_arrow}", [strings.arrow])))
        foreign = to_mask(~pl.Series(pc.string_is_ascii(strings.arrow)))
        if not foreign.any():
            return plain
        return choose(foreign, in_python(name, result)(rows.where(foreign), text), plain)

    return kernel


def _strip(name: str, in_polars: str) -> Kernel:
    def kernel(rows: Rows, text: Operand, chars: Operand = NONE, /) -> Operand:
        strings = series(rows, text, str)
        wanted = characters.SPACES if is_none(chars) else literal(rows, chars)
        if wanted is None:
            return in_python(name, str)(rows, text, chars)
        return Column(getattr(strings.str, in_polars)(wanted))

    return kernel


def _count(rows: Rows, text: Operand, part: Operand, /, *span: Operand) -> Operand:
    if span or (wanted := literal(rows, part)) is None:
        return in_python("count", int)(rows, text, part, *span)
    return Column(text_of(rows, text).str.count_matches(wanted, literal=True).cast(pl.Int64))


def _has_affix(in_polars: str) -> Kernel:
    def kernel(rows: Rows, text: Operand, affix: Operand, /) -> Operand:
        options = parts_of(rows, affix) if affix.kind is tuple else None
        test = getattr(series(rows, text, str).str, in_polars)
        tests = [test(series(rows, each, str, length=1)) for each in options or [affix]]
        return Column(functools.reduce(pl.Series.__or__, tests))

    return kernel


def _without_affix(in_polars: str) -> Kernel:
    return lambda rows, text, affix, /: Column(
        getattr(series(rows, text, str).str, in_polars)(series(rows, affix, str, length=1))
    )


def _replace(
    rows: Rows, text: Operand, old: Operand, new: Operand, count: Operand = NO_LIMIT, /
) -> Operand:
    wanted = literal(rows, old)
    if wanted is None or not isinstance(new, Constant) or count is not NO_LIMIT:
        return in_python("replace", str)(rows, text, old, new, count)
    replacement = series(rows, new, str, length=1).item()
    return Column(text_of(rows, text).str.replace_all(wanted, replacement, literal=True))


def _translate(rows: Rows, text: Operand, table: Operand, /) -> Operand:
    strings, mapping = text_of(rows, text), constant(table, dict)
    if table.kind is not dict:
        raise UnsupportedError("needs a plain dict as its table")
    alphabet = characters.alphabet(characters.foreign_characters(strings))
    changes = {c: c.translate(mapping) for c in alphabet if ord(c) in mapping}
    return Column(strings.str.replace_many(changes) if changes else strings)


def _all_characters(test: Callable[[str], bool]) -> Kernel:
    """For a test such as `isdigit`, which holds if it holds for each character."""
    times = "*" if test("") else "+"

    def kernel(rows: Rows, text: Operand, /) -> Operand:
        if isinstance(text, Characters):
            return text.tested(test)
        strings = text_of(rows, text)
        wanted = characters.class_of(test, characters.foreign_characters(strings))
        return Column(strings.str.contains(f"^{wanted}{times}$"))

    return kernel


def _padding(name: str, in_polars: str) -> Kernel:
    def kernel(rows: Rows, text: Operand, width: Operand, fill: Operand = _SPACE, /) -> Operand:
        filler = literal(rows, fill)
        if not isinstance(width, Constant) or filler is None or len(filler) != 1:
            return in_python(name, str)(rows, text, width, fill)
        return Column(
            getattr(text_of(rows, text).str, in_polars)(max(constant(width, int), 0), filler)
        )

    return kernel


def zfill(rows: Rows, text: Operand, width: Operand, /) -> Operand:
    if not isinstance(width, Constant):
        return in_python("zfill", str)(rows, text, width)
    return Column(text_of(rows, text).str.zfill(max(constant(width, int), 0)))


def _join(rows: Rows, separator: Operand, pieces: Operand, /) -> Operand:
    if (parts := parts_of(rows, pieces)) is not None and not any(
        isinstance(p, Mixed) for p in parts
    ):
        rows.need(separator)
        return concatenate(rows, [piece for part in parts for piece in (separator, part)][1:])
    items = items_of(rows, pieces)
    is_bare = isinstance(separator, Constant) and separator.value == ""
    if is_bare and isinstance(items.flat, Characters) and items.flat.codes.itemsize == 1:
        return Encoded(strings_of(items.flat.codes, np.append(items.starts, items.total)))
    if isinstance(items.flat, Absent):
        flat = pl.Series(dtype=pl.String).clear(items.total)
    else:
        flat = series(rows.inside(items), items.flat, str)
    rows.inside(items).need(items.flat)
    lists = write(Items(list, items.lengths, Column(flat)), rows.count)
    return Column(lists.list.join(series(rows, separator, str, length=1)))


def _encode(rows: Rows, text: Operand, /, *options: Operand) -> Operand:
    if all(literal(rows, option) in ("utf-8", "utf8") for option in options) and len(options) < 2:
        return Column(series(rows, text, str).cast(pl.Binary))
    return mapped(str.encode, bytes, str)(rows, text, *options)


def code_point(rows: Rows, text: Operand, /) -> Operand:
    """`ord(text)`"""
    if isinstance(text, Characters):
        return column(rows, text.codes.astype(np.int64))
    return mapped(ord, int, str)(rows, text)


def backwards(rows: Rows, text: Operand) -> Operand:
    """`text[::-1]`. Polars would keep an accent after its letter."""
    import pyarrow.compute as pc

    return Encoded(pc.utf8_reverse(encoded(rows, text).arrow))


def repeat(rows: Rows, text: Operand, times: Operand) -> Operand:
    """`text * times`"""
    strings, counts = series(rows, text, str), ints(rows, times).clip(0, 2**31)
    rows.room_for(lengths_of(strings) * counts)
    return each(rows, str.__mul__, str, text, times)


_METHODS: dict[str, Kernel] = {
    "lower": _recase("lower"),
    "upper": _recase("upper"),
    "strip": _strip("strip", "strip_chars"),
    "lstrip": _strip("lstrip", "strip_chars_start"),
    "rstrip": _strip("rstrip", "strip_chars_end"),
    "count": _count,
    "startswith": _has_affix("starts_with"),
    "endswith": _has_affix("ends_with"),
    "removeprefix": _without_affix("strip_prefix"),
    "removesuffix": _without_affix("strip_suffix"),
    "replace": _replace,
    "translate": _translate,
    "ljust": _padding("ljust", "pad_end"),
    "rjust": _padding("rjust", "pad_start"),
    "zfill": zfill,
    "join": _join,
    "encode": _encode,
    **{
        f"is{name}": _all_characters(getattr(str, f"is{name}"))
        for name in ("alnum", "alpha", "ascii", "decimal", "digit", "numeric", "printable", "space")
    },
    **{f"is{c}": _on_ascii(f"is{c}", f"is_{c}", bool) for c in ("lower", "upper", "title")},
    **{name: _on_ascii(name, name, str) for name in ("title", "capitalize", "swapcase")},
    "casefold": _on_ascii("casefold", "lower", str),
    "isidentifier": in_python("isidentifier", bool),
    **{name: in_python(name, str) for name in ("center", "expandtabs")},
}
METHODS: dict[tuple[type, str], Kernel] = {(str, name): k for name, k in _METHODS.items()}
