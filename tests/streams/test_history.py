"""Batch jobs and streams that share a store count each row once, or refuse."""

import os

import pytest

import scaldbook as sb
from scaldbook import ReadError, Rows, Store, TextLine, Tsv, Watch, WriteError
from scaldbook.formats.feeds.watch import arrivals
from tests.streams.feeds import until

NAMES = Rows([("a", "Ann"), ("b", "Bob")], ["line", "name"])


@pytest.fixture(autouse=True)
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "logs").mkdir()
    (folder / "1.txt").write_text("a\n")
    return folder


def counted(lines):
    return lines.group_by("line").size().sum_into(Store("store"))


def live():
    return Watch(TextLine("logs"), settle=0)


def drained(*pipes, **options):
    with sb.start(*pipes, **options) as stream:
        return dict(stream.drain().collect())


def test_a_summed_file_that_grows_is_read_on_and_a_copy_is_new(logs):
    counted(TextLine("logs")).run()
    (logs / "copy.txt").write_text("a\n")
    with (logs / "1.txt").open("a") as file:
        file.write("b\n")
    assert drained(counted(live())) == {"a": 2, "b": 1}


def test_a_summed_file_that_was_rewritten_is_not_read_from_its_middle(logs):
    counted(TextLine("logs")).run()
    (logs / "1.txt").write_text("b\nc\n")
    with pytest.raises(ReadError, match="rewritten"):
        drained(counted(live()))


def test_a_job_does_not_skip_what_a_stream_has_not_read(logs):
    drained(counted(live()))
    with pytest.raises(WriteError, match="other logic"):
        counted(TextLine("logs").map(line=lambda line: line.upper())).run()
    (logs / "1.txt").write_text("b\nc\n")
    with pytest.raises(WriteError, match="an older version"):
        counted(TextLine("logs")).run()


def test_a_stream_does_not_skip_what_other_logic_has_summed():
    counted(TextLine("logs")).run()
    upper = counted(live().map(line=lambda line: line.upper()))
    with pytest.raises(WriteError, match=r"1\.txt from a job with other logic"):
        upper.start()
    assert drained(upper, accept_changes=True) == drained(upper) == {"a": 1}


def test_a_file_is_known_when_it_has_moved_out_of_the_folder(logs, tmp_path, monkeypatch):
    monkeypatch.setattr(arrivals, "_GRACE_SECONDS", 0)
    with counted(live()).start() as stream:
        batches = stream.drain().progress.batches
        (logs / "1.txt").rename(tmp_path / "old.txt")
        until(lambda: stream.progress.batches > batches)
    with pytest.warns(UserWarning, match="nothing was added"):
        counted(TextLine("old.txt")).run()


def test_a_file_is_known_when_it_has_moved_into_the_folder(logs, tmp_path):
    (old := tmp_path / "old.txt").write_text("b\n")
    counted(TextLine(old)).run()
    old.rename(logs / "old.txt")
    assert drained(counted(live())) == {"a": 1, "b": 1}


def test_another_file_with_the_same_size_time_and_inode_is_new(logs):
    os.utime(path := logs / "1.txt", (0, 0))
    counted(TextLine("logs")).run()
    (path := path.rename(logs / "2.txt")).write_text("b\n")
    os.utime(path, (0, 0))
    counted(TextLine("logs")).run()
    assert dict(Store("store").collect()) == {"a": 1, "b": 1}


def test_a_step_that_remembers_rows_cannot_follow_a_job():
    counted(TextLine("logs").unique("line")).run()
    with pytest.raises(WriteError, match="old rows and new ones together"):
        counted(live().unique("line")).start()


def test_files_on_the_right_of_a_join_are_not_counted_again_by_a_stream():
    counted(NAMES.join(TextLine("logs"), "line")).run()
    with pytest.raises(WriteError, match="would count again"):
        counted(NAMES.join(live(), "line")).start()


def test_files_on_the_right_of_a_join_are_not_counted_again_by_a_job():
    drained(counted(NAMES.join(live(), "line")))
    with pytest.raises(WriteError, match="A stream has counted"):
        counted(NAMES.join(TextLine("logs"), "line")).run()


def test_history_in_a_union_counts_once(logs, tmp_path):
    assert drained(counted(TextLine("logs") + live())) == {"a": 1}
    (tmp_path / "store").rename(tmp_path / "first")
    counted(TextLine("logs")).run()
    (tmp_path / "new").mkdir()
    with pytest.raises(WriteError, match="out of the union"):
        counted(TextLine("logs") + Watch(TextLine("new"))).start()


def test_another_sink_does_not_lose_the_files_that_the_store_has_had(logs):
    def logic(lines, mode):
        copied = lines.project("line").write(Tsv("lines.tsv", mode=mode))
        return copied.group_by("line").size().write(Tsv("sizes.tsv")).sum_into(Store("store"))

    logic(TextLine("logs"), "replace").run()
    (logs / "2.txt").write_text("b\n")
    with pytest.raises(WriteError, match=r"lines\.tsv.* would lack"):
        logic(live(), "replace").start()
    assert drained(logic(live(), "append")) == dict(Tsv("sizes.tsv").collect()) == {"a": 1, "b": 1}
    assert Tsv("lines.tsv").collect() == [("a",), ("b",)]


def test_a_csv_key_that_was_text_stays_text(logs):
    (logs / "1.txt").write_text("line\nA1\n12\n")
    counted(Tsv("logs")).run()
    (logs / "2.txt").write_text("line\n12\n")
    with pytest.warns(UserWarning, match="1 of"):
        counted(Tsv("logs")).run()
    (logs / "3.txt").write_text("line\n12\n")
    assert drained(counted(Watch(Tsv("logs")))) == {"A1": 1, "12": 3}
    (logs / "4.txt").write_text("line\n12\n")
    with pytest.raises(WriteError, match=r'was text .*types=\{"line": str\}'):
        counted(Tsv("logs/4.txt")).run()
