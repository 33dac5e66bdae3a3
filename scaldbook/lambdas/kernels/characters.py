"""Which characters a column holds.

Rust and Python follow different versions of Unicode and different rules. So rather than trust
either's tables, kernels ask Python about just the characters that occur in the batch.
"""

from collections.abc import Callable, Iterable
from itertools import groupby

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels.encoded import Encoded, foreign_part

_ASCII = "".join(map(chr, range(128)))
SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
FOREIGN_SPACES = SPACES.lstrip(_ASCII)


def foreign_characters(text: pl.Series) -> str:
    """The characters beyond ASCII that occur, in order."""
    data = Encoded.of(text).data
    codes = np.frombuffer(str(data[foreign_part(data)].data, "utf-8").encode("utf-32-le"), "<u4")
    return "".join(map(chr, np.flatnonzero(np.bincount(codes)[128:]) + 128))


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
