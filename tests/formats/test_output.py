"""Writes are whole or absent."""

import errno
import gzip
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import pytest

from scaldbook.dsl.taps import Csv, JsonLine, Null, Parquet, TextLine
from scaldbook.errors import WriteError
from scaldbook.formats import staging
from tests.formats.support import frame, names_in, read, write

FIELDS = ("n",)
SINKS = {"a.csv": Csv, "a.csv.gz": Csv, "a.jsonl": JsonLine, "a.parquet": Parquet}
SINKS |= {"csv": Csv, "parquet": Parquet}
every_sink = pytest.mark.parametrize(("name", "tap"), SINKS.items())


def numbers(*values):
    return [(value,) for value in values]


def staged(tap, *values):
    output = tap._sink().begin(FIELDS)
    return output, [output.write_part(0, [frame(numbers(*values), FIELDS)])]


def test_a_sink_touches_nothing_until_it_begins(tmp_path):
    sink = Csv(tmp_path / "new" / "deep" / "out")._sink()
    assert names_in(tmp_path) == []
    sink.begin(FIELDS).abort()
    assert names_in(tmp_path) == []


def test_a_folder_of_parts(tmp_path):
    write(Csv(tmp_path / "out"), FIELDS, numbers(1, 2, 3), part_rows=2)
    assert names_in(tmp_path / "out") == ["_SUCCESS", "part-00000.csv", "part-00001.csv"]
    assert (tmp_path / "out/part-00001.csv").read_text() == "n\n3\n"
    manifest = json.loads((tmp_path / "out/_SUCCESS").read_text())
    assert (manifest["scaldbook"], manifest["parts"]) == (1, names_in(tmp_path / "out")[1:])


@every_sink
def test_modes(tmp_path, name, tap):
    path = tmp_path / name
    write(tap(path, mode="error"), FIELDS, numbers(1, 2, 3), part_rows=1)
    with pytest.raises(WriteError, match="exists"):
        tap(path, mode="error")._sink().begin(FIELDS)
    write(tap(path), FIELDS, numbers(4))
    write(tap(path, mode="append"), FIELDS, numbers(5.5))
    write(tap(path, mode="append"), FIELDS, [])
    assert read(tap(path)) == numbers(4, 5.5)
    assert names_in(tmp_path) == [name]


@pytest.mark.parametrize("name", ["a.csv", "csv", "a.parquet", "parquet"])
def test_appending_other_fields_is_refused(tmp_path, name):
    write(SINKS[name](tmp_path / name), FIELDS, numbers(1))
    with pytest.raises(WriteError, match="Cannot append"):
        SINKS[name](tmp_path / name, mode="append")._sink().begin(("other",))


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
@pytest.mark.parametrize(
    ("text", "refused", "cause", "taken", "rows"),
    [
        (
            "a;b\n1.300;2,5\n",
            (1.5, 3),
            "1.5 to `a`, whose numbers have decimal commas",
            ("1,5", 3),
            [(1300, 2.5), (1.5, 3)],
        ),
        (
            "a;b\n31.01.2024;2\n",
            (date(2024, 2, 1), 3),
            "2024-02-01 to `a`, whose dates are not ISO",
            ("01.02.2024", 3.5),
            [(date(2024, 1, 31), 2), (date(2024, 2, 1), 3.5)],
        ),
    ],
)
def test_appending_never_mixes_spellings(tmp_path, name, text, refused, cause, taken, rows):
    data = gzip.compress(text.encode()) if name.endswith(".gz") else text.encode()
    (path := tmp_path / name).write_bytes(data)
    tap = Csv(path, separator=";", mode="append")
    with pytest.raises(WriteError, match=cause):
        write(tap, ["a", "b"], [refused])
    assert (path.read_bytes(), names_in(tmp_path)) == (data, [name])
    write(tap, ["a", "b"], [taken])
    assert read(Csv(path)) == rows


def test_appending_never_buries_a_row_of_totals(save):
    path = save("item,n\ntea,1\njam,2\nTotal,3\n", "a.csv")
    with pytest.raises(WriteError, match="ends with a row of totals"):
        write(Csv(path, mode="append"), ["item", "n"], [("rye", 4)])
    rows = [("tea", 1), ("jam", 2), ("Total", 3)]
    write(Csv(path), ["item", "n"], rows)
    write(Csv(path, mode="append"), ["item", "n"], [("rye", 4)])
    assert read(Csv(path)) == [*rows, ("rye", 4)]


def test_appending_after_a_last_line_with_no_end(save):
    write(TextLine(path := save("one", "a.txt"), mode="append"), ["line"], [("two",)])
    assert path.read_text() == "one\ntwo\n"


@every_sink
def test_nothing_shows_before_the_commit_and_a_retry_adds_no_rows(tmp_path, name, tap):
    write(tap(tmp_path / name), FIELDS, numbers(1))
    output, receipts = staged(tap(tmp_path / name), 2)

    def failing():
        yield frame(numbers(2), FIELDS)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        output.write_part(0, failing())
    output.write_part(0, [frame(numbers(2), FIELDS)])
    assert read(tap(tmp_path)) == numbers(1)
    output.commit(receipts)
    assert read(tap(tmp_path)) == numbers(2)


@pytest.mark.parametrize("foreign", [["notes.txt"], [".hidden"], ["part-00000.csv", "_SUCCESS"]])
@pytest.mark.parametrize("mode", ["replace", "append"])
def test_a_folder_with_files_of_others_is_refused(save, tmp_path, foreign, mode):
    write(Csv(tmp_path / "out"), FIELDS, numbers(1))
    output, receipts = staged(Csv(tmp_path / "out", mode=mode), 2)
    paths = [save("", f"out/{name}") for name in foreign]
    with pytest.raises(WriteError, match="did not write"):
        Csv(tmp_path / "out", mode=mode)._sink().begin(FIELDS)
    with pytest.raises(WriteError, match="did not write"):
        output.commit(receipts)
    assert all(path.exists() for path in paths)
    assert names_in(tmp_path) == ["out"]


def test_a_file_and_a_folder_never_replace_each_other(save, tmp_path):
    save("", "folder.csv/kept")
    for path in (save("kept", "file"), tmp_path / "folder.csv", tmp_path / "file/below.csv"):
        with pytest.raises(WriteError):
            Csv(path)._sink().begin(FIELDS)


def test_a_write_goes_through_a_link_and_keeps_permissions(save, tmp_path):
    real = save("n\n1\n", "elsewhere/real")
    real.chmod(0o600)
    (tmp_path / "link.csv").symlink_to(real)
    write(Csv(tmp_path / "link.csv"), FIELDS, numbers(2))
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("n\n2\n", 0o600)


@every_sink
def test_a_full_disk_leaves_the_earlier_output(tmp_path, monkeypatch, name, tap):
    write(tap(tmp_path / name), FIELDS, numbers(1))

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(staging.os, "fsync", full)
    with pytest.raises(WriteError, match="No space"):
        write(tap(tmp_path / name), FIELDS, numbers(2))
    assert (names_in(tmp_path), read(tap(tmp_path / name))) == ([name], numbers(1))


DIES_BETWEEN_RENAMES = """
import os, sys
from pathlib import Path
from scaldbook.formats import staging

stage = staging.Stage(Path(sys.argv[1]))
(stage.path / "output").mkdir()
staging._exchange = lambda *paths: False
Path.rename = lambda *paths: (os.rename(*paths), os._exit(9))
stage.publish(stage.path / "output")
"""


def test_the_next_run_clears_a_dead_one_and_spares_a_live_one(tmp_path):
    tap = Csv(tmp_path / "out", mode="append")
    write(tap, FIELDS, numbers(1))
    live, receipts = staged(tap, 3)
    dead = subprocess.run([sys.executable, "-c", DIES_BETWEEN_RENAMES, tmp_path / "out"])
    assert dead.returncode == 9
    write(tap, FIELDS, numbers(2))
    live.commit(receipts)
    assert (names_in(tmp_path), read(tap)) == (["out"], numbers(1, 2, 3))


def test_folders_are_swapped_without_an_atomic_exchange(tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "_exchange", lambda *paths: False)
    for value in (1, 2):
        write(Csv(tmp_path / "out"), FIELDS, numbers(value))
    assert (names_in(tmp_path), read(Csv(tmp_path))) == (["out"], numbers(2))


@pytest.mark.parametrize("name", ["a.csv", "csv"])
def test_appends_at_the_same_time_all_land(tmp_path, name):
    tap = Csv(Path(tmp_path, name), mode="append")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda value: write(tap, FIELDS, numbers(value)), range(8)))
    assert (names_in(tmp_path), sorted(read(tap))) == ([name], numbers(*range(8)))


@pytest.mark.parametrize("name", ["a.csv", "csv"])
def test_a_sink_tells_what_it_would_do(save, tmp_path, name):
    def effects(path):
        return [Csv(path, mode=mode)._sink().effect() for mode in ("replace", "append", "error")]

    assert effects(tmp_path / name) == ["create"] * 3
    write(Csv(tmp_path / name), FIELDS, numbers(1))
    assert effects(tmp_path / name) == ["replace", "append", "refuse"]
    assert effects(save("", "theirs/a.csv").parent) == ["refuse"] * 3


def test_null_runs_its_input():
    batches = iter([frame(numbers(1), FIELDS)])
    output = Null()._sink().begin(FIELDS)
    output.commit([output.write_part(0, batches)])
    assert list(batches) == []
