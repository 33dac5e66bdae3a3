from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import scaldbook as sb
from scaldbook import CustomTap, PlanError, ReadError, Rows, StepError, WriteError
from tests.test_docs import python_blocks

EXAMPLE, _ = python_blocks(Path(__file__).parents[2] / "docs/custom-taps.md")
ROWS = [(n, f"row {n}") for n in range(100)]


@pytest.fixture
def toml(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLE, names := {"__name__": "__main__"})
    return names["Toml"]


class Given(CustomTap):
    fields = ("a", "b")

    def __init__(self, *splits):
        self.given = splits

    def splits(self):
        return range(len(self.given))

    def read(self, split):
        return self.given[split]


def test_the_example_in_many_parts(toml):
    with sb.configure(partition_bytes=200):
        Rows(ROWS, ["n", "s"]).write(toml("out")).run()
    tap = toml("out", ["n", "s"])
    assert len(tap.splits()) > 3
    assert tap.collect() == ROWS
    assert tap.project("s").limit(2).collect() == [("row 0",), ("row 1",)]
    assert (tap.count(), tap.preview().kind) == (100, "exact")


def test_the_example_fails_safely(toml):
    Rows(ROWS, ["n", "s"]).write(toml("out")).run()
    before = sorted(Path("out").rglob("*"))
    with pytest.raises(StepError):
        Rows([0], "n").map(s=lambda n: 1 / n).write(toml("out")).run()
    with pytest.raises(WriteError, match=r"Toml\(\): stage\(\) raised TypeError"):
        Rows([b"x"], "n").write(toml("out")).run()
    with pytest.raises(PlanError, match="the job's input"):
        toml("out", ["n", "s"]).write(toml("out")).run()
    assert sorted(Path("out").rglob("*")) == before


def test_rows_of_every_form():
    tables = [pd.DataFrame({"b": [4], "a": [3]}), pl.DataFrame({"a": [5]})]
    tap = Given([(1, (2, 2.5)), {"b": "x"}], [], [*tables, [6, 7]], pa.table({"a": [8]}))
    expected = [(1, (2, 2.5)), (None, "x"), (3, 4), (5, None), (6, 7), (8, None)]
    assert tap.collect() == tap.preview().rows == expected
    assert Given().collect() == Given().preview().rows == []


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([(1,)], "not a dict or a tuple of"),
        ([{"c": 1}], "`c`"),
        ({"a": [1], "b": [2]}, "one dict, not rows"),
        (None, r"read\(0\) raised TypeError"),
    ],
)
def test_bad_rows(rows, cause):
    with pytest.raises(ReadError, match=cause):
        Given(rows).collect()


def test_a_preview_of_an_endless_tap_is_spread_over_its_splits():
    class Endless(CustomTap):
        fields = ("split", "n")

        def splits(self):
            return range(1000)

        def read(self, split):
            return ((split, n) for n in count())

    sample = Endless()._source().sample(2**14)
    assert not sample.complete
    assert {split // 250 for split in sample.frame["split"]} == {0, 1, 2, 3}
    assert Endless().preview().rows[:2] == [(0, 0), (0, 1)]


def test_a_sink_that_loses_rows_or_errors_does_not_commit():
    class Careless(CustomTap):
        def stage(self, rows):
            try:
                next(rows)
            except Exception:
                return

        def commit(self, receipts):
            raise AssertionError

    with pytest.raises(WriteError, match="before it took every row"):
        Rows([1, 2], "n").write(Careless()).run()
    with pytest.raises(StepError):
        Rows([0], "n").map(n=lambda n: 1 // n).write(Careless()).run()
    with pytest.raises(PlanError, match="no `read` method"):
        Careless().collect()
    with pytest.raises(PlanError, match="no `stage` method"):
        Rows([1], "n").write(Given())


def test_a_frozen_dataclass_with_a_property_for_its_one_field(tmp_path):
    @dataclass(frozen=True)
    class Words(CustomTap):
        path: Path = None

        @property
        def fields(self):
            return ["word"]

        def read(self, split):
            return self.path.read_text().split()

        def stage(self, rows):
            return " ".join(row["word"] for row in rows)

        def commit(self, receipts):
            self.path.write_text(" ".join(receipts))

    Rows(["to", "be"], "word").write(Words(tmp_path / "a")).run()
    assert Words(tmp_path / "a").collect() == [("to",), ("be",)]


def test_an_attribute_that_would_break_the_pipe_is_refused():
    tap = Given()
    tap._table = "orders"
    with pytest.raises(PlanError, match="`_table`"):
        tap.collect()
