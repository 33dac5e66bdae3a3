import itertools

import pytest

from scaldbook.runners.preview import budget, cache


@pytest.fixture(autouse=True)
def fresh_cache():
    cache.clear()


@pytest.fixture
def sizes(monkeypatch):
    """`sizes(sample=400)` sets `budget.SAMPLE_BYTES`, so that a small input counts as large."""

    def change(**given):
        for name, value in given.items():
            name = "MOST_ROWS" if name == "rows" else f"{name.upper()}_BYTES"
            monkeypatch.setattr(budget, name, value)

    return change


@pytest.fixture
def ticking(monkeypatch):
    """`ticking(seconds)` makes a clock that moves on by that much whenever it is read."""

    def start(seconds):
        monkeypatch.setattr(budget, "now", itertools.count(0, seconds).__next__)

    return start
