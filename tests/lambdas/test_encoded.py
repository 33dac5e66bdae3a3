"""The kernels that work on the bytes of text, against Python on all of Unicode."""

import random
import sys

import polars as pl
import pytest

from scaldbook.lambdas.kernels import words
from tests.lambdas.checks import check

EVERY_CHARACTER = "".join(chr(n) for n in range(sys.maxunicode + 1) if not 0xD800 <= n <= 0xDFFF)
FUNCTIONS = [
    lambda s: s.lower(),
    lambda s: s.upper(),
    lambda s: s.split(),
    lambda s: s.lower().upper().split() if s else None,
    lambda s: s.strip(),
]


@pytest.mark.parametrize("fn", FUNCTIONS[:3])
def test_every_character(fn):
    cased, rest = EVERY_CHARACTER[:0x20000], EVERY_CHARACTER[0x20000:]
    assert check(fn, [*(cased[at : at + 4] for at in range(0, len(cased), 4)), rest]) == []


@pytest.mark.parametrize("foreign", [0, 0.003, 0.5])
def test_slices_of_ragged_text(foreign, monkeypatch):
    monkeypatch.setattr(words, "_CHUNK_BYTES", 64)
    draw = random.Random(0)

    def character():
        return draw.choice(
            "ÉéΣİßȺ\xa0\u3000’𐐀" if draw.random() < foreign else "abcXYZ" * 3 + " \t\0"
        )

    lines = ["".join(character() for _ in range(draw.choice([0, 1, 13, 200]))) for _ in range(200)]
    for fn in FUNCTIONS:
        for start, count in [(0, 200), (7, 50), (9, 1), (9, 0)]:
            assert check(fn, pl.Series(lines).slice(start, count)) == []
        assert check(fn, ["", "", None]) in ([], [2])
