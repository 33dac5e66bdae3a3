"""The quick ways to read a kind give what the plain way does."""

import polars as pl
import pytest

from scaldbook.formats import kinds

DAYS = ["2024-02-29", "2023-02-29", "0000-01-01", "9999-12-31", "2024-1-05", "20240105"]
CLOCKS = ["", "T10", "T10:30", " 10:30", "T1030", "T103005", "T24:00", "T10:60", "T23:59:60"]
CLOCKS += [f"T10:30:05{end}" for end in ("", ".", ".5", ",5", ".123456", ".1234567", "Z", "+01")]
CLOCKS += ["T10+01", "T10:30Z", "t10:30", "T10:30.5", "T1:30:05", "T10:30:05 "]


@pytest.mark.parametrize("kind", kinds._ISO[:2], ids=lambda kind: kind.name)
def test_arrow_takes_no_other_text_for_a_time(kind, monkeypatch):
    texts = [DAYS[0] + clock for clock in CLOCKS] + [d + c for d in DAYS for c in ("", " 10:30")]

    def values():
        found = (kind.read(pl.Series([text, None])) for text in texts)
        return [None if each is None else (each.dtype, each[0]) for each in found]

    plain = values()
    monkeypatch.setattr(kinds, "_MANY", 0)
    assert values() == plain
    assert 0 < plain.count(None) < len(plain)
