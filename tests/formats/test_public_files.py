"""Files that other software wrote. They are kept outside the repository."""

import json
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest

from scaldbook.dsl.taps import Csv, JsonLine, Parquet, TextLine
from tests.formats.support import assert_same, read

DATA = Path(__file__).parents[3] / "shared" / "data"
if not DATA.exists():
    pytest.skip("The public test data is not here.", allow_module_level=True)

EXPECTED = json.loads((DATA / "expected.json").read_text())


def files_of(format):
    names = [name for name in EXPECTED if name.startswith(format + "/")]
    return pytest.mark.parametrize("name", names)


def checked_rows(tap, name):
    rows = read(tap)
    assert list(tap._source().fields) == EXPECTED[name]["columns"]
    assert len(rows) == EXPECTED[name]["rows"]
    assert_same(read(tap, (DATA / name).stat().st_size // 5), rows)
    return rows


def test_text():
    path = DATA / "text/alice.txt"
    assert [line for _, line in read(TextLine(path), 5000)] == path.read_text("utf-8").splitlines()


@files_of("csv")
def test_csv(name):
    expected = EXPECTED[name]
    options = expected.get("options", {})
    needed = {"fields": options.get("names")}
    if options.get("encoding") == "latin-1":
        needed["encoding"] = "latin-1"
    checked_rows(Csv(DATA / name, **needed), name)
    if "records" in expected:
        rows = read(Csv(DATA / name, types=dict.fromkeys(expected["columns"], str)))
        records = json.loads((DATA / expected["records"]).read_text("utf-8"))
        assert rows == [tuple(record.values()) for record in records]


@files_of("json")
def test_json(name):
    objects = map(json.loads, (DATA / name).read_text().strip().splitlines())
    expected = [tuple(map(row.get, EXPECTED[name]["columns"])) for row in objects]
    assert_same(checked_rows(JsonLine(DATA / name), name), expected)


@files_of("parquet")
def test_parquet(name):
    if "int96" in name:
        times = Parquet(DATA / name)._source().sample(10**6).frame.to_series()
        assert times.cast(pl.Int64).to_list()[2::3] == [253402225200000000, 9089380393200000000]
        return
    expected = pq.read_table(DATA / name).to_pylist(maps_as_pydicts="strict")
    assert checked_rows(Parquet(DATA / name), name) == [tuple(row.values()) for row in expected]
