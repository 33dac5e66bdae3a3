"""Which characters a column holds.

Rust and Python follow different versions of Unicode and different rules. So rather than trust
either's tables, kernels ask Python about just the characters that occur in the batch.
"""

from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels.encoded import Bytes, Encoded, foreign_part
from scaldbook.lambdas.vectors.operands import Column, Computed, Ints
from scaldbook.values.cached import cached_property

_ASCII = "".join(map(chr, range(128)))
SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
FOREIGN_SPACES = SPACES.lstrip(_ASCII)


class Characters(Column):
    """Strings of one character, as code points. A test of them needs no series."""

    codes: Any

    def __init__(self, codes: Any) -> None:
        vars(self).update(codes=codes, kind=str, has_nulls=False)

    @staticmethod
    def of(text: Encoded) -> "Characters":
        is_ascii = text.data.max(initial=0) < 128
        return Characters(text.data if is_ascii else _code_points(text.data))

    @cached_property
    def series(self) -> pl.Series:
        known = self._alphabet()
        return pl.Series(list(known)).gather(self._mapped(known, range(len(known)), np.uint32))

    def take(self, index: Ints) -> Column:
        some = self.codes if len(self.codes) else np.zeros(1, np.uint8)
        return Characters(some.take(index, mode="clip"))

    def tested(self, test: Callable[[str], bool]) -> Column:
        known = self._alphabet()
        return Computed(self._mapped(known, map(test, known), np.bool_), bool)

    def _alphabet(self) -> str:
        return alphabet("" if self.codes.itemsize == 1 else _foreign_among(self.codes))

    def _mapped(self, known: str, results: Iterable[int], dtype: type) -> Any:
        table: Any = np.zeros(max(256, ord(known[-1]) + 1), dtype)
        table[list(map(ord, known))] = list(results)
        if self.codes.itemsize == table.itemsize == 1:
            return np.frombuffer(bytearray(self.codes).translate(table.tobytes()), dtype)
        return table[self.codes]


def _code_points(data: Bytes) -> Any:
    return np.frombuffer(str(data.data, "utf-8").encode("utf-32-le"), "<u4")


def _foreign_among(codes: Any) -> str:
    return "".join(map(chr, np.flatnonzero(np.bincount(codes[codes >= 128]))))


def foreign_characters(text: pl.Series) -> str:
    """The characters beyond ASCII that occur, in order."""
    data = Encoded.of(text).data
    return _foreign_among(_code_points(data[foreign_part(data)]))


def alphabet(foreign: str) -> str:
    return _ASCII + foreign


def escaped(character: str) -> str:
    """The character in Rust's regular expressions."""
    return (
        character if character.isascii() and character.isalnum() else rf"\x{{{ord(character):x}}}"
    )


def one_of(characters: Iterable[str]) -> str:
    return f"[{''.join(map(escaped, characters))}]"


def class_of(belongs: Callable[[str], object], foreign: str) -> str:
    """A Rust class that agrees with the test on ASCII and on the `foreign` characters."""
    spans = [list(run) for wanted, run in groupby(alphabet(foreign), _flag(belongs)) if wanted]
    ranges = "".join(f"{escaped(span[0])}-{escaped(span[-1])}" for span in spans)
    return f"[{ranges}]" if ranges else r"[^\x00-\x{10ffff}]"


def _flag(test: Callable[[str], object]) -> Callable[[str], bool]:
    return lambda character: bool(test(character))
