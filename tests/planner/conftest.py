import pytest

from scaldbook.planner import join_order, join_sides


@pytest.fixture
def eager(monkeypatch):
    """The rules apply to the smallest tables, and for any gain."""
    monkeypatch.setattr(join_order, "_WORTH_REORDERING", 2)
    monkeypatch.setattr(join_sides, "_FEWEST_SIFTED", 0)
    monkeypatch.setattr(join_sides, "_CLEARLY_SMALLER", 0.01)
    monkeypatch.setattr(join_sides, "_MOST_KEPT", 100)
