"""`partition_by`, and paths with dates in them."""

from datetime import UTC, date, datetime

import pyarrow.dataset
import pytest

from scaldbook import Csv, DateRange, JsonLine, Null, Parquet, Rows, TextLine, TypedPipe
from scaldbook.errors import PlanError, ReadError, WriteError
from scaldbook.formats import file_sink
from tests.formats.support import assert_same, names_in, read, write

FIELDS = ("k", "n")
TEXTS = [None, "", "a/b", "007", "7", "..", " é ", "%41", "a=b", "*", "__HIVE_DEFAULT_PARTITION__"]


def put(tap, rows, fields=FIELDS, **how):
    write(tap, fields, rows, partition_by=["k"], **how)


def by_n(rows):
    return sorted(rows, key=lambda row: row[1])


@pytest.mark.parametrize(
    ("tap", "keys"),
    [
        (Csv, TEXTS),
        (JsonLine, ["1", "2"]),
        (Parquet, ["2024-01-01"]),
        (Parquet, [-1, None, 10**30]),
        (Parquet, [True, False]),
        (Csv, [0.5, float("nan"), 1e300]),
        (Csv, [date(2024, 1, 31)]),
        (Csv, [datetime(2024, 1, 31, 5)]),
        (Csv, [None]),
    ],
)
def test_keys_round_trip(tmp_path, tap, keys):
    rows = [(key, n) for n, key in enumerate(keys * 2)]
    put(tap(tmp_path / "out"), rows, part_rows=15, batch_rows=4)
    assert len(names_in(tmp_path / "out")) == len(keys) + 1
    for path in ("out", "out/*"):
        assert_same(by_n(read(tap(tmp_path / path))), rows)


def test_arrow_reads_them(tmp_path):
    rows = [(key, n) for n, key in enumerate(TEXTS[:-1])]
    Rows(rows, FIELDS).write(Parquet(tmp_path / "out"), partition_by="k").run()
    table = pyarrow.dataset.dataset(tmp_path / "out", partitioning="hive").to_table()
    assert by_n([(row["k"], row["n"]) for row in table.to_pylist()]) == rows


def test_only_the_partitions_that_get_rows_are_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(file_sink, "_HELD_BYTES", 0)
    path = tmp_path / "out"
    put(Parquet(path), [])
    assert (Parquet(path).fields, read(Parquet(path))) == (FIELDS, [])
    put(Parquet(path), [("a", 1), ("b", 2), ("a", 3)], batch_rows=1)
    put(Parquet(path), [("b", 4), ("c", 5)])
    put(Parquet(path), [])
    put(Parquet(path, mode="append"), [("a", 6.5)])
    assert_same(read(Parquet(path)), [("a", 1.0), ("a", 3.0), ("a", 6.5), ("b", 4.0), ("c", 5.0)])
    assert names_in(path) == ["_SUCCESS", "k=a", "k=b", "k=c"]
    write(Parquet(path), FIELDS, [("z", 0)])
    assert names_in(path) == ["_SUCCESS", "part-00000.parquet"]


def test_several_keys_and_a_filter_that_opens_one_file(tmp_path):
    moment = datetime(2024, 1, 1, tzinfo=UTC)
    pairs = TypedPipe.of([("x", 2024, moment), ("y", 2025, moment)]).to_pipe("line", "year", "at")
    pairs.write(TextLine(tmp_path / "out"), partition_by=["year", "at"]).run()
    next((tmp_path / "out/year=2024").rglob("part-*")).write_bytes(b"\xff")
    late = TextLine(tmp_path / "out").filter(lambda year: year > 2024)
    assert late.collect() == [(0, "y", 2025, moment)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda path: put(Csv(path), [(7, 1)]), "str in some partitions and int"),
        (lambda path: put(Csv(path), [("b", 1), (7, 1)]), "str in some partitions and int"),
        (lambda path: put(Csv(path), [([1], 1)]), "holds a list"),
        (lambda path: put(Csv(path), [("b", 1)], ["k", "m"]), "which has n"),
        (lambda path: put(Csv(path), [("b" * 300, 1)]), "too long"),
        (lambda path: put(Csv(path), [("b",)], ["k"]), "no fields besides"),
        (lambda path: put(Csv(path, mode="error"), [("b", 1)]), "exists"),
        (lambda path: put(JsonLine(path), [("b", 1)]), ".csv files"),
        (lambda path: write(Csv(path), FIELDS, [("b", 1)], partition_by="n"), "partition_by="),
        (lambda path: write(Csv(path, mode="append"), ["n"], [(1,)]), "partition_by="),
        (lambda path: write(Csv(path / "k=a"), ["n"], [(1,)]), "did not write"),
    ],
)
def test_what_would_spoil_the_other_partitions_is_refused(tmp_path, change, message):
    put(Csv(tmp_path / "out"), [("a", 0)])
    with pytest.raises(WriteError, match=message):
        change(tmp_path / "out")
    assert (names_in(tmp_path), read(Csv(tmp_path / "out"))) == (["out"], [("a", 0)])


def test_fields_may_change_when_every_partition_does(tmp_path):
    put(Csv(tmp_path / "out"), [("a", 0)])
    put(Csv(tmp_path / "out"), [("a", 1, 2)], ["k", "m", "n"])
    assert read(Csv(tmp_path / "out")) == [("a", 1, 2)]


@pytest.mark.parametrize(
    ("sink", "key"), [(Csv("a.csv"), "k"), (Csv("a"), "kk"), (Csv("a", FIELDS), "k"), (Null(), "k")]
)
def test_bad_partitions(sink, key):
    with pytest.raises(PlanError):
        Rows([], FIELDS).write(sink, partition_by=key)


def test_dated_paths(save, tmp_path):
    for day in ("2023/12/30", "2023/12/31", "2024/01/02", "2024/01/03"):
        save(f"day\n{day}\n", f"{day}/a.csv")
    days, pattern = DateRange("2023-12-31", date(2024, 1, 2)), tmp_path / "%Y/%m/%d/*.csv"
    with pytest.raises(ReadError, match=r"no files for 2024-01-01\. .*skip_missing=True"):
        read(Csv(days.paths(pattern)))
    tap = Csv(days.paths(pattern, skip_missing=True))
    assert read(tap) == [(date(2023, 12, 31),), (date(2024, 1, 2),)]
    assert "no files for 2024-01-01" in " ".join(tap.preview().notes)
    assert len(read(Csv(days.paths(tmp_path / "%Y/%m")))) == 4
    with pytest.raises(ReadError, match="No day has files"):
        read(Csv(DateRange("2020").paths(pattern, skip_missing=True)))


@pytest.mark.parametrize(
    "build",
    [
        lambda: DateRange("2024-02-30"),
        lambda: DateRange("01/02/2024"),
        lambda: DateRange("2024", "2023"),
        lambda: DateRange(datetime(2024, 1, 1, 5)),
        lambda: DateRange.parse(),
        lambda: Csv(DateRange("2024").paths("logs")),
        lambda: Csv(DateRange("2024").paths("logs/%d/%H")),
    ],
)
def test_bad_dates(build):
    with pytest.raises(PlanError):
        build()


def test_one_folders_key_type_does_not_change_anothers_values(tmp_path):
    write(Csv(tmp_path / "a"), ["k", "v"], [(1, 1)], partition_by=["k"])
    write(Csv(tmp_path / "b"), ["k", "v"], [("007", 2)], partition_by=["k"])
    assert read(Csv([tmp_path / "a", tmp_path / "b"])) == [("1", 1), ("007", 2)]


@pytest.mark.parametrize("keys", [[], ["k"]])
def test_an_empty_json_folder_keeps_its_fields(tmp_path, keys):
    write(JsonLine(tmp_path / "out"), ["k", "v"], [], partition_by=keys)
    assert (JsonLine(tmp_path / "out").fields, read(JsonLine(tmp_path / "out"))) == (("k", "v"), [])
