"""The methods of `str` that split it, or find where they would."""

import functools

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels import characters
from scaldbook.lambdas.kernels.base import (
    Kernel,
    column,
    constant,
    is_none,
)
from scaldbook.lambdas.kernels.iteration import items_of
from scaldbook.lambdas.kernels.text import (
    NO_LIMIT,
    encoded,
    in_python,
    lengths_of,
    literal,
    text_of,
)
from scaldbook.lambdas.kernels.words import words_of
from scaldbook.lambdas.refusal import UnsupportedError
from scaldbook.lambdas.vectors.merging import MOST_PARTS, chained, choose
from scaldbook.lambdas.vectors.operands import (
    NONE,
    Bundle,
    Column,
    Constant,
    Items,
    Operand,
)
from scaldbook.lambdas.vectors.rows import Rows, to_mask

STRINGS = pl.List(pl.String)


def pieces_of(rows: Rows, lists: pl.Series) -> Items:
    return items_of(rows, Column(lists))


def _split(
    rows: Rows, text: Operand, /, sep: Operand = NONE, maxsplit: Operand = NO_LIMIT
) -> Operand:
    limit, separator = constant(maxsplit, int), literal(rows, sep)
    if is_none(sep) and limit < 0:
        return words_of(encoded(rows, text))
    if separator is None or limit > MOST_PARTS:
        return in_python("split", STRINGS)(rows, text, sep, maxsplit)
    strings = text_of(rows, text)
    if limit < 0:
        return pieces_of(rows, strings.str.split(separator))
    return _present(strings.str.splitn(separator, limit + 1).struct.unnest().get_columns())


def _present(columns: list[pl.Series]) -> Items:
    """The list of each row's values, without None."""
    lengths = [to_mask(each.is_not_null()).astype(np.int64) for each in columns]
    flats = [Column(each.drop_nulls()) for each in columns]
    return chained(list, list(map(functools.partial(Items, list), lengths, flats)))


def _rsplit(
    rows: Rows, text: Operand, /, sep: Operand = NONE, maxsplit: Operand = NO_LIMIT
) -> Operand:
    separator = literal(rows, sep)
    if separator is None or constant(maxsplit, int) != 1:
        return in_python("rsplit", STRINGS)(rows, text, sep, maxsplit)
    strings = text_of(rows, text)
    head, tail = _around(strings, separator, last=True)
    return _present([head, tail])


def _around(strings: pl.Series, separator: str, last: bool) -> tuple[pl.Series, pl.Series]:
    """What comes before and after a separator. Without one, that is all of it and None."""
    if not last:
        head, tail = strings.str.splitn(separator, 2).struct.unnest()
        return head, tail
    pattern = f"(?s)^(.*){''.join(map(characters.escaped, separator))}(.*)$"
    head, tail = strings.str.extract_groups(pattern).struct.unnest()
    return head.fill_null(strings), tail


def _partition(last: bool) -> Kernel:
    def kernel(rows: Rows, text: Operand, sep: Operand, /) -> Operand:
        if (separator := literal(rows, sep)) is None:
            raise UnsupportedError("needs a constant separator")
        head, tail = _around(text_of(rows, text), separator, last)
        empty = Constant("")
        whole = (empty, empty, text) if last else (text, empty, empty)
        parted = Bundle(tuple, (Column(head), sep, Column(tail)))
        return choose(to_mask(tail.is_not_null()), parted, Bundle(tuple, whole))

    return kernel


def _find(name: str) -> Kernel:
    def kernel(rows: Rows, text: Operand, part: Operand, /, *span: Operand) -> Operand:
        if span or (wanted := literal(rows, part)) is None:
            return in_python(name, int)(rows, text, part, *span)
        strings, last = text_of(rows, text), name.startswith("r")
        if not last and strings.str.len_chars().equals(strings.str.len_bytes()):
            places = strings.str.find(wanted, literal=True).cast(pl.Int64).fill_null(-1).to_numpy()
        else:
            head, tail = _around(strings, wanted, last)
            places = np.where(to_mask(tail.is_null()), -1, lengths_of(head))
        if name.endswith("index"):
            rows.trip(places < 0)
        return column(rows, places)

    return kernel


_METHODS: dict[str, Kernel] = {
    "split": _split,
    "rsplit": _rsplit,
    "splitlines": in_python("splitlines", STRINGS),
    "partition": _partition(last=False),
    "rpartition": _partition(last=True),
    **{name: _find(name) for name in ("find", "rfind", "index", "rindex")},
}
METHODS: dict[tuple[type, str], Kernel] = {(str, name): k for name, k in _METHODS.items()}
