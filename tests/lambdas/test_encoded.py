"""The kernels that work on the bytes of text, against Python on all of Unicode."""

import random
import sys

import numpy as np
import polars as pl
import pytest

from scaldbook.engine.blocks import lean
from scaldbook.lambdas.compiler import Goal, interpret
from scaldbook.lambdas.function import capture
from scaldbook.lambdas.kernels import words
from scaldbook.lambdas.kernels.encoded import Encoded
from scaldbook.values.frames import NEWEST
from tests.lambdas.checks import check

EVERY_CHARACTER = "".join(chr(n) for n in range(sys.maxunicode + 1) if not 0xD800 <= n <= 0xDFFF)
FUNCTIONS = [
    lambda s: s.lower(),
    lambda s: s.upper(),
    lambda s: s.split(),
    lambda s: s.lower().upper().split() if s else None,
    lambda s: s[::-1],
    lambda s: s.strip(),
    lambda s: [ord(c) for c in s],
    lambda s: (s.encode(), s.encode("utf-8"), s.find("a"), s.find("é"), s.rfind("a")),
    lambda s: (list(s.lower()), sum(c.isupper() for c in s), any(c in "aß" for c in s)),
    lambda s: "".join(c for c in s if c.isalpha()).split() if s else [],
]


@pytest.mark.parametrize("fn", FUNCTIONS[:4])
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
        assert check(fn, pl.concat([pl.Series(lines[:9]), pl.Series(lines)[50:60]])) == []


def test_words_have_the_views_that_polars_gives_them():
    """Polars compares short strings by all 16 bytes of their views, and `engine.ids` does too."""
    some = [letter * size for size in range(1, 15) for letter in ("a", "\0", "é")]
    ours = words.words_of(Encoded.of(pl.Series([" ".join(some), "\u2003".join(some)]))).flat.series
    views = [
        np.frombuffer(each.to_arrow(compat_level=NEWEST).buffers()[1], "<u4").reshape(-1, 4)
        for each in (ours, pl.Series(some * 2))
    ]
    is_short = views[1][:, 0] <= 12
    assert views[0][is_short].tolist() == views[1][is_short].tolist()
    assert views[0][:, :2].tolist() == views[1][:, :2].tolist()


def test_a_word_can_let_go_of_its_text():
    lines = pl.Series([f"abcdefghijklmnop{n} " * 500 for n in range(500)])
    firsts = interpret(capture(lambda s: s.split()[0]), [lines], 500, Goal.VALUE).column
    assert lean(firsts.to_frame()).to_arrow(compat_level=NEWEST).get_total_buffer_size() < 50_000
