"""A watched folder's cursor. What it gives in the end is what a batch run reads."""

import gzip
import os
import random
import time
from collections import Counter
from itertools import count

import pytest

import scaldbook as sb
from scaldbook.formats.feeds.watch import arrivals, reader
from tests.streams.feeds import Reading

NEVER = 3600
_seconds = count(1)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(arrivals, "_GRACE_SECONDS", 0.02)
    monkeypatch.setattr("scaldbook.formats.feeds.watch.cursor._GATHER_SECONDS", NEVER)
    monkeypatch.setattr(arrivals, "_QUICK_SHARE", NEVER)  # A slow look puts off no other.
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def append(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(data.encode() if isinstance(data, str) else data)


def aged(path):
    """As if it had been at rest for long."""
    moment = time.time() - 2 * NEVER + next(_seconds)
    os.utime(path, (moment, moment))


def lines_of(folder, marks=(), settle=NEVER):
    return Reading(sb.Watch(sb.TextLine(folder), settle=settle), marks, ["line"])


def now(reading):
    """What a thorough look finds, with no wait for files to settle."""
    reading.cursor.end()
    return reading.read(seconds=0)


def written(tap, path, rows):
    sb.Rows(rows, ["key", "value"]).write(tap(path)).run()
    return path.read_bytes()


FORMATS = {
    "a.csv": sb.Csv,
    "a.tsv.gz": sb.Tsv,
    "a.jsonl": sb.JsonLine,
    "a.parquet": sb.Parquet,
    "a.avro": sb.Avro,
    "a.seq": sb.SequenceFile,
}


@pytest.mark.parametrize("name", FORMATS)
def test_files_that_are_written_a_few_bytes_at_a_time_across_restarts(name, folder, tmp_path):
    rng, tap = random.Random(name), FORMATS[name]
    rows = [(n, "".join(rng.choices('a,"\né ', k=3)) + "z") for n in range(90)]
    watch, found, marks = sb.Watch(tap(folder), ["key", "value"], settle=NEVER), [], {}
    for number in range(3):
        data = written(tap, tmp_path / name, rows[30 * number : 30 * number + 30])
        path = folder / f"{number}{name}"
        while data:
            with Reading(watch, marks) as reading:
                for _ in range(3):
                    if data:
                        append(path, data[: (cut := rng.randrange(1, 20 + len(data) // 4))])
                        data = data[cut:]
                    found += now(reading)
            assert not reading.rejected
            marks = reading.marks
        aged(path)
    with Reading(watch, marks) as reading:
        assert found + reading.drain() == rows == tap(folder).collect()


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
def test_a_large_file_comes_in_pieces_and_a_restart_goes_on_inside_it(name, folder, monkeypatch):
    monkeypatch.setattr("scaldbook.formats.blocks.BLOCK_BYTES", 500)
    data = b"".join(b"\xff\n" if n % 100 == 7 else b"%d\n" % n for n in range(1000))
    append(folder / name, gzip.compress(data) if name.endswith("gz") else data)
    aged(folder / name)
    found, rejected, marks = [], [], {}
    for _ in range(5):
        with lines_of(folder, marks) as reading:
            found += (rows := reading.read(100))
            assert 0 < len(rows) < 200
            assert reading.cursor.lag().amount > 0
        marks, rejected = reading.marks, rejected + reading.rejected
    with lines_of(folder, marks) as reading:
        assert found + reading.drain() == [(str(n),) for n in range(1000) if n % 100 != 7]
    assert [error.line for error, _ in rejected + reading.rejected] == list(range(8, 1000, 100))


def test_a_last_line_waits_until_the_file_rests_and_its_writer_has_closed_it(folder):
    with lines_of(folder) as reading:
        with (folder / "a").open("wb", buffering=0) as file:
            file.write(b"one\ntw")
            assert now(reading) == [("one",)]
            aged(folder / "a")
            assert reading.drain() == []
            assert reading.cursor.lag() == (2, "bytes")
            file.write(b"o")
            aged(folder / "a")
        assert reading.until(bool) == [("two",)]
        append(folder / "a", "\nthree\n")
        assert reading.drain() == [("three",)]
        assert not reading.rejected


def test_the_rest_of_a_line_that_was_given_too_soon_is_an_error(folder):
    with lines_of(folder, settle=0) as reading:
        append(folder / "a", "tw")
        assert reading.drain() == [("tw",)]
        append(folder / "a", "o\nthree\n")
        assert reading.drain() == [("three",)]
    ((error, record),) = reading.rejected
    assert "the rest of a line" in str(error)
    assert record["text"] == "o"


@pytest.mark.parametrize("name", ["a.tsv.gz", "a.parquet", "a.avro"])
def test_a_file_that_is_left_cut_short_is_an_error(name, folder, tmp_path):
    data = written(FORMATS[name], tmp_path / name, [(n, str(n)) for n in range(99)])
    append(folder / name, data[:-9])
    with Reading(sb.Watch(FORMATS[name](folder), ["key"], settle=NEVER), has_trap=False) as reading:
        assert now(reading) == []
        aged(folder / name)
        with pytest.raises(sb.ReadError, match=name):
            reading.drain()


@pytest.mark.parametrize("restarts", [False, True])
def test_a_renamed_or_rotated_file_is_not_read_again(folder, restarts):
    append(folder / "log", "a\n")
    append(folder / "upload.tmp", "b\n")
    with lines_of(folder) as reading:
        assert sorted(reading.drain()) == [("a",), ("b",)]
        append(folder / "log", "c\n")
        (folder / "log").rename(folder / "log.1")
        append(folder / "log", "d\n")
        (folder / "upload.tmp").rename(folder / "upload")
        (folder / "upload").chmod(0o600)
        with lines_of(folder, reading.marks) as again:
            after = again if restarts else reading
            assert sorted(after.drain()) == [("c",), ("d",)]
    assert sorted(after.marks) == sorted(map(str, folder.iterdir()))
    with lines_of(folder, after.marks) as reading:
        assert reading.drain() == []


def test_each_name_of_a_linked_file_is_read_once(folder):
    append(folder / "a", "x\n")
    marks = {}
    for name in "bcd":
        (folder / name).hardlink_to(folder / "a")
        with lines_of(folder, marks) as reading:
            assert len(reading.drain()) == 1 + (name == "b")
        marks = reading.marks


def test_a_new_file_with_the_same_text_is_read_although_it_may_get_the_same_inode(folder):
    with lines_of(folder) as reading:
        for number in range(5):
            append(folder / str(number), "a\n")
            aged(folder / str(number))
            assert reading.drain() == [("a",)]
            (folder / str(number)).unlink()
        reading.until(lambda _: not reading.marks)


def test_a_rewritten_file_is_refused_and_a_touched_or_extended_one_is_not(folder):
    append(folder / "a", "one\n")
    with lines_of(folder) as reading:
        reading.drain()
        aged(folder / "a")
        assert reading.drain() == []
        append(folder / ".new", "one\ntwo\n")
        (folder / ".new").replace(folder / "a")
        assert reading.drain() == [("two",)]
        (folder / "a").write_text("uno\ndos\ntres\n")
        aged(folder / "a")
        with pytest.raises(sb.ReadError, match="rewritten"):
            reading.drain()
    (folder / "a").rename(folder / "b")
    with lines_of(folder, reading.marks) as reading:
        assert len(reading.drain()) == 3


def test_a_file_that_is_removed_unread_is_an_error(folder):
    append(folder / "a", "one\ntw")
    with lines_of(folder) as reading:
        now(reading)
        (folder / "a").unlink()
        reading.until(lambda _: reading.rejected)
    assert "removed with 2 bytes unread" in str(reading.rejected[0][0])


def test_a_backlog_ends_though_files_keep_coming(folder):
    for name in "ab":
        append(folder / name, "old\n")
    with lines_of(folder) as reading:
        cursor, behind = reading.cursor._cursor, []
        for name in "cdef":
            cursor.end()
            behind.append(bool(cursor.read(1, 0).behind))
            append(folder / name, "new\n")
    assert behind == [True, False, True, False]


@pytest.mark.parametrize("pattern", ["", "*.txt", "d*/", "**/*.txt", "_h/*", "a.txt", "[ab].*"])
def test_it_finds_the_files_that_a_batch_run_does(pattern, folder):
    tap = sb.TextLine(f"{folder}/{pattern}", path_field="file", missing_ok=True)
    names = ["a.txt", "b.log", ".c.txt", "_h/a.txt", "d/a.txt", "d/e/f.txt", "d/_g/a.txt", "x/b"]
    with Reading(sb.Watch(tap)) as reading:
        found = reading.drain()
        for name in names:
            append(folder / name, f"{name}\n")
            found += reading.read(seconds=0)
        found += reading.drain()
    assert found
    assert Counter(found) == Counter(tap.collect())


def test_a_quick_look_costs_what_has_changed(folder, monkeypatch):
    monkeypatch.setattr(arrivals, "_THOROUGH_SECONDS", NEVER)
    for number in range(300):
        append(folder / f"{number % 3}/{number}", "old\n")
    with lines_of(folder) as reading:
        assert len(reading.drain()) == 300
        asked, stat = set(), os.stat
        monkeypatch.setattr(os, "stat", lambda path, **kw: asked.add(str(path)) or stat(path, **kw))
        append(folder / "1/new", "new\n")
        chunk = reading.cursor.read(2**20, 60)
    assert list(chunk.marks) == [f"{folder}/1/new"]
    assert len([path for path in asked if path.startswith(str(folder))]) < 50


def test_a_backlog_of_tiny_files_is_not_one_endless_read(folder, monkeypatch):
    monkeypatch.setattr("scaldbook.formats.feeds.watch.cursor._GATHER_SECONDS", 0)
    for name in "cab":
        append(folder / name, f"{name}\n")
        aged(folder / name)
    with lines_of(folder) as reading:
        assert [reading.read() for _ in range(3)] == [[("c",)], [("a",)], [("b",)]]


def test_a_csv_field_keeps_its_type_across_files_and_restarts(folder):
    watch = sb.Watch(sb.Csv(folder), ["zip", "n", "late"])
    append(folder / "a", "zip,n,late\n00123,1,\n")
    with Reading(watch) as reading:
        assert reading.drain() == [("00123", 1, None)]
        append(folder / "b", "n,zip,late\n2.5,456,7\n")
        assert reading.drain() == [("456", 2.5, 7)]
    for path in folder.iterdir():
        path.unlink()
    append(folder / "c", "zip,n,late\n789,n/a,1\n790,3,oops\n791,4,2\n")
    with Reading(watch, reading.marks) as reading:
        assert reading.drain() == [("791", 4, 2)]
    assert sorted(error.line for error, _ in reading.rejected) == [2, 3]


@pytest.mark.filterwarnings("ignore:Csv.*decimal=")
@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("earlier", "read"), [("8", []), ("8.5", [(101102,)]), ('"9,102"', [(101102,)])]
)
def test_a_list_of_codes_is_a_number_only_where_a_batch_run_reads_one(
    folder, earlier, read, restarts
):
    watch = sb.Watch(sb.Csv(folder), ["n"])
    append(folder / "a", "n,x\n7,x\n")
    with Reading(watch) as reading:
        assert reading.drain() == [(7,)]
        append(folder / "a", f"{earlier},x\n")
        assert len(reading.drain()) == 1
        append(folder / "b", 'n,x\n"101,102",x\n6,x\n')
        assert sb.Csv(folder).collect()[2][0] == (101102 if read else "101,102")
        if not restarts:
            assert reading.drain() == [*read, (6,)]
    if restarts:
        (folder / "a").unlink()
        with Reading(watch, reading.marks) as reading:
            assert reading.drain() == [*read, (6,)]
    assert ["may be a list" in str(error) for error, _ in reading.rejected] == [True] * (not read)


def test_blocks_that_are_parsed_side_by_side_widen_in_order(folder, monkeypatch):
    monkeypatch.setattr(reader, "_WORTH_A_THREAD", 0)
    append(folder / "first", "n\n0\n")
    with Reading(sb.Watch(sb.Csv(folder))) as reading:
        reading.drain()
        for name, text in zip("abcde", ["1", "2", "3.5", "x\n4", "5"], strict=True):
            append(folder / name, f"n\n{text}\n")
            aged(folder / name)
        assert repr(now(reading)) == "[(1,), (2,), (3.5,), (4.0,), (5.0,)]"
    assert [(error.line, record["text"]) for error, record in reading.rejected] == [(2, "x")]


def test_a_bad_row_is_reported_though_its_file_is_rotated_before_the_parse(folder, monkeypatch):
    decoded = reader.Reader.decoded

    def rotated_first(*given):
        (folder / "log").rename(folder / "log.1")
        return decoded(*given)

    monkeypatch.setattr(reader.Reader, "decoded", rotated_first)
    append(folder / "log", b"a\n\xff\nb\n")
    with lines_of(folder) as reading:
        assert now(reading) == [("a",), ("b",)]
    assert "At byte 2" in str(reading.rejected[0][0])


def test_a_folders_key_keeps_its_type(folder):
    append(folder / "hour=23/a", "x\n")
    with Reading(sb.Watch(sb.TextLine(folder), settle=0), fields=["hour"]) as reading:
        assert reading.drain() == [(23,)]
        append(folder / "hour=00/a", "x\n")
        assert reading.drain() == [(0,)]
        append(folder / "hour=noon/a", "x\n")
        with pytest.raises(sb.ReadError, match="`hour` is 'noon' here"):
            reading.drain()


def test_a_new_field_is_refused_only_if_it_would_be_lost(folder):
    append(folder / "a", '{"x": 1, "y": 1}\n')
    found, named = sb.Watch(sb.JsonLine(folder)), sb.Watch(sb.JsonLine(folder), ["x", "z"])
    with Reading(found) as whole, Reading(found, fields=["x"]) as part, Reading(named) as asked:
        assert [each.drain() for each in (whole, part, asked)] == [[(1, 1)], [(1,)], [(1, None)]]
        append(folder / "b", '{"x": 2, "z": 3}\n')
        assert (part.drain(), asked.drain()) == ([(2,)], [(2, 3)])
        aged(folder / "b")
        with pytest.raises(sb.ReadError, match="`z` is a new field"):
            whole.drain()


def test_a_new_csv_column_is_refused_only_if_it_would_be_lost(folder):
    append(folder / "a", "x,y\n1,1\n")
    watch = sb.Watch(sb.Csv(folder))
    with Reading(watch) as whole, Reading(watch, fields=["y"]) as part:
        assert (whole.drain(), part.drain()) == ([(1, 1)], [(1,)])
        append(folder / "b", "x,z,y\n2,3,4\n")
        aged(folder / "b")
        assert part.drain() == [(4,)]
        with pytest.raises(sb.ReadError, match="has `z`"):
            whole.drain()
        append(folder / "c", "x,Y\n5,6\n")
        aged(folder / "c")
        with pytest.raises(sb.ReadError, match="lacks `y`"):
            part.drain()


def test_a_csv_column_that_some_files_lack_is_none_after_a_restart_too(folder):
    append(folder / "a", "x,y\n1,1\n")
    append(folder / "b", "x\n2\n")
    with Reading(watch := sb.Watch(sb.Csv(folder))) as reading:
        assert set(reading.drain()) == {(1, 1), (2, None)}
    append(folder / "c", "x\n3\n")
    with Reading(watch, reading.marks) as reading:
        assert reading.drain() == [(3, None)]


def test_a_json_array_and_a_footer_wait_for_the_whole_file(folder):
    append(folder / "a.json", '[\n{"n": 1},\n')
    append(folder / "a.csv", "n\n1\n")
    taps = sb.JsonLine(folder / "*.json"), sb.Csv(folder / "*.csv", skip_last=1)
    for tap, name, rest in zip(taps, ["a.json", "a.csv"], ['{"n": 2}]', "2\nend\n"], strict=True):
        with Reading(sb.Watch(tap, ["n"], settle=NEVER)) as reading:
            assert now(reading) == []
            append(folder / name, rest)
            aged(folder / name)
            assert reading.drain() == [(1,), (2,)]


def test_fields_never_come_from_half_a_header(folder):
    append(folder / "a", "user,ur")
    with (folder / "a").open("ab"), pytest.raises(sb.PlanError, match="no finished file yet"):
        _ = sb.Watch(sb.Csv(folder), settle=0.01).fields
    append(folder / "a", "l\nann,/ho")
    assert sb.Watch(sb.Csv(folder), settle=NEVER).fields == ("user", "url")


def test_what_cannot_be_watched(folder):
    with pytest.raises(sb.PlanError, match="a tap of files"):
        sb.Watch(str(folder))
    with pytest.raises(sb.ReadError, match="no such folder"):
        _ = sb.Watch(sb.TextLine(folder / "typo")).fields
