"""Part folders and SequenceFiles go both ways with PySpark, in one session."""

import os
import pickle
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

import scaldbook as sb
from scaldbook import Csv, JsonLine, Parquet, Rows, SequenceFile, TextLine, WriteError
from scaldbook.formats.sequence.codecs import CODECS

FLAT = [(1, 'a "b", c\nd', 0.5), (2, "é", None), (3, None, -1.5)]
NESTED = [([1, None], {"x": "a"}, datetime(2024, 1, 1, 12, tzinfo=UTC)), ([], None, None)]
KEYED = list(enumerate([None, "a/b", "x y", "a=b"]))
CSV = {"header": "true", "multiLine": "true", "escape": '"'}
TABLES = {
    "csv": (Csv, "csv", "n long, s string, x double", FLAT, CSV),
    "json": (JsonLine, "json", "n long, s string, x double", FLAT, {}),
    "text": (TextLine, "text", "value string", [("a",), ("",), ("é",)], {}),
    "parquet": (Parquet, "parquet", "l array<long>, r struct<x:string>, t timestamp", NESTED, {}),
    "keyed": (Parquet, "parquet", "n long, k string", KEYED, {}),
}
LONG = [(f"key {n}", "é" * (n % 300)) for n in range(3000)]
PAIRS = {
    "plain": (LONG, None, "record"),
    "deflate": ([(1, 0.5), (-2, 1e300)], "deflate", "record"),
    "gzip": ([(2**40, True), (-(2**63), False)], "gzip", "block"),
    "bzip2": ([(None, b"\0\xff"), (None, b"")], "bzip2", "block"),
    "snappy": (LONG, "snappy", "block"),
    "lz4": (LONG, "lz4", "block"),
}


def fields_of(schema):
    return [column.split()[0] for column in schema.split(", ")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, program):
    folder = tmp_path_factory.mktemp("spark")
    with sb.configure(partition_bytes=16):
        for name, (tap, _, schema, rows, _) in TABLES.items():
            keys = {"partition_by": "k"} if name == "keyed" else {}
            Rows(rows, fields_of(schema)).write(tap(folder / "ours" / name), **keys).run()
    for name, (rows, codec, unit) in PAIRS.items():
        sink = SequenceFile(folder / "ours" / name, compression=codec, compress=unit)
        Rows(rows, ["k", "v"]).write(sink).run()
    cases = {
        "tables": {name: case[1:] for name, case in TABLES.items()},
        "pairs": {
            name: (rows, codec and CODECS[codec].java_class, unit.upper())
            for name, (rows, codec, unit) in PAIRS.items()
        },
    }
    (folder / "cases").write_bytes(pickle.dumps(cases))
    settings = {
        "JAVA_HOME": str(Path(program("java")).resolve().parents[1]),
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # It starts sooner.
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "TZ": "UTC",
    }
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("spark_side.py"), folder],
        env=os.environ | settings,
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return folder


def comparable(rows):
    """PySpark gives times without their zone, and stores them so, as INT96."""
    in_utc = lambda v: v.replace(tzinfo=UTC) if isinstance(v, datetime) and not v.tzinfo else v
    return sorted(repr(list(map(in_utc, row))) for row in rows)


def seen_by_spark(folder, name):
    return pickle.loads((folder / "seen").read_bytes())[name]


@pytest.mark.parametrize("name", TABLES)
def test_part_folders(folder, name):
    tap, _, schema, rows, _ = TABLES[name]
    fields = fields_of(schema)
    assert comparable(map(row.get, fields) for row in seen_by_spark(folder, name)) == comparable(
        rows
    )
    read = tap(folder / "sparks" / name).project(*(["line"] if name == "text" else fields))
    assert comparable(read.collect()) == comparable(rows)


@pytest.mark.parametrize("name", PAIRS)
def test_sequence_files(folder, name):
    rows = PAIRS[name][0]
    assert seen_by_spark(folder, name) == rows
    with sb.configure(partition_bytes=2**17):
        assert SequenceFile(folder / "sparks" / name).collect() == rows


def test_a_folder_of_sparks_is_not_replaced(folder):
    for tap, name in [(Csv, "csv"), (SequenceFile, "plain")]:
        with pytest.raises(WriteError, match="did not write"):
            Rows([1], "n").write(tap(folder / "sparks" / name)).run()
