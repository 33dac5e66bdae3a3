import random
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing

import numpy as np
import polars as pl
import pytest

import scaldbook as sb
from scaldbook import Count, PlanError, ReadError, Rows, Store, TextLine, Tsv, Watch, WriteError
from scaldbook.formats.store import table
from scaldbook.formats.store.database import Database
from scaldbook.formats.store.table import EXPIRY, HASH, Table
from tests.streams.scripted import Scripted


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def logs(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "1.txt").write_text("a b\n")
    return folder


def words(lines):
    return lines.flat_map(word=lambda line: line.split()).group_by("word").size()


def held(store):
    return dict(store.collect())


def test_batches_and_a_stream_merge_states_and_not_results(store):
    def logic(pipe):
        return pipe.group_by("key").aggregate(
            mean=sb.Mean("n"), spread=sb.Stdev("n"), about=sb.ApproxDistinct("n"), all=sb.ToSet("n")
        )

    days = [[(1, 1), (None, 5)], [(1.0, 2), (1, 2), ((1, "x"), 0)], [(True, 7), (None, 5)]]
    for rows in days[:2]:
        report = logic(Rows(rows, ["key", "n"])).sum_into(store).run()
    assert report.written[0].head.columns == ["key", "mean", "spread", "about", "all"]
    with logic(Scripted("key", "n").send(*days[2])).sum_into(store).start() as stream:
        stream.drain()
        assert {row[0]: row[1:] for row in store.collect()} == {
            1: (3.0, pytest.approx(np.std([1, 2, 2, 7], ddof=1)), 3, {1, 2, 7}),
            None: (5.0, 0.0, 1, {5}),
            (1, "x"): (0.0, None, 1, {0}),
        }


def test_history_and_the_stream_after_it_count_each_file_once(store, logs):
    batch, live = words(TextLine(logs)).sum_into(store), words(Watch(TextLine(logs)))
    batch.run()
    with pytest.warns(UserWarning, match="nothing was added"):
        batch.run()
    (logs / "2.txt").write_text("b c\n")
    with live.sum_into(store).start() as stream:
        assert dict(stream.drain().collect()) == {"a": 1, "b": 2, "c": 1}
    (logs / "3.txt").write_text("c\n")
    with pytest.warns(UserWarning, match="2 of the job's 3 inputs"):
        batch.run()
    with live.sum_into(store).start() as stream:
        stream.drain()
    assert held(store) == held(words(TextLine(logs))) == {"a": 1, "b": 2, "c": 2}


def test_a_file_that_was_moved_is_not_summed_again(store, logs):
    words(TextLine(logs)).sum_into(store).run()
    archive = logs.rename(logs.with_name("archive"))
    with pytest.warns(UserWarning, match="nothing was added"):
        words(TextLine(archive)).sum_into(store).run()
    assert held(store) == {"a": 1, "b": 1}


def test_a_rerun_still_gives_its_other_sinks_every_row(store, logs, tmp_path):
    lines = TextLine(logs).map(n=lambda line: 1 // len(line)).trap(Tsv(tmp_path / "bad.tsv"))
    job = words(lines).write(Tsv(tmp_path / "all.tsv")).sum_into(store)
    job.run()
    (logs / "2.txt").write_text("b\n\n")
    with pytest.warns(UserWarning, match="1 of"):
        job.run()
    assert held(store) == held(Tsv(tmp_path / "all.tsv")) == {"a": 1, "b": 2}
    assert Tsv(tmp_path / "bad.tsv").count() == 1


def test_a_table_that_is_joined_to_is_not_input(store, logs, tmp_path):
    (names := tmp_path / "names.tsv").write_text("line\tname\na b\tx\n")
    job = TextLine(logs).join(Tsv(names), "line").group_by("name").size().sum_into(store)
    job.run()
    names.write_text("line\tname\na b\tyy\n")
    with pytest.raises(WriteError, match="joined to other rows"):
        job.run()
    (logs / "2.txt").write_text("a b\n")
    with pytest.warns(UserWarning, match="1 of"):
        job.run()
    assert held(store) == {"x": 1, "yy": 1}


def test_input_that_might_count_twice_is_refused_until_it_is_named(store, logs):
    words(TextLine(logs)).sum_into(store).run()
    with pytest.raises(WriteError, match="other logic"):
        words(TextLine(logs).filter(lambda line: line)).sum_into(store).run()
    (logs / "1.txt").write_text("a b\nc\n")
    with pytest.raises(WriteError, match=r"1\.txt, which has changed"):
        words(TextLine(logs)).sum_into(store).run()
    named = words(TextLine(logs)).sum_into(store, batch="again")
    named.run()
    with pytest.warns(UserWarning, match="'again' already"):
        named.run()
    with pytest.raises(WriteError, match="'again' with other input"):
        words(Rows(["z"], "line")).sum_into(store, batch="again").run()
    assert held(store) == {"a": 2, "b": 2, "c": 1}


def test_steps_that_need_all_of_the_input_are_not_run_on_a_part(store, logs):
    job = words(TextLine(logs).unique("line")).sum_into(store)
    job.run()
    (logs / "2.txt").write_text("a b\n")
    with pytest.raises(WriteError, match="all of it at once"):
        job.run()


def test_rows_or_a_table_that_may_be_a_repeat_are_refused(store, tmp_path):
    (job := words(Rows(["a"], "line")).sum_into(store)).run()
    with pytest.warns(UserWarning, match="nothing was added"):
        job.run()
    with pytest.raises(WriteError, match="cannot tell if these are a repeat or new"):
        words(Rows(["a"], "line")).sum_into(store).run()
    for _ in range(2):
        words(Rows([], "line")).sum_into(store).run()
    lines = sb.Database(f"sqlite:///{tmp_path}/x.db", "lines", mode="append")
    Rows(["a"], "line").write(lines).run()
    words(lines).sum_into(store).run()
    Rows(["b"], "line").write(lines).run()
    with pytest.raises(WriteError, match="changed since"):
        words(lines).sum_into(store).run()
    assert held(store) == {"a": 2}


def test_a_failed_job_adds_nothing(store, tmp_path):
    total = Rows([1], "n").group_all().sum("n")
    total.sum_into(store).run()
    with pytest.raises(sb.StepError):
        Rows([[2]], "n").group_all().sum("n").sum_into(store).run()
    assert store.collect() == [(1,)]
    assert not (tmp_path / "store" / "staged").exists()


def test_other_sums_and_a_second_writer_are_refused(store):
    rows = Rows(["a"], "word")
    with words(Scripted("line").send("a")).sum_into(store).start().drain():
        with pytest.raises(WriteError, match="another stream or job"):
            rows.group_by("word").size().sum_into(store).run()
        assert held(store) == {"a": 1}
    with pytest.raises(WriteError, match="aggregators have changed"):
        rows.group_by("word").aggregate(size=sb.Max("word")).sum_into(store).run()


@pytest.mark.parametrize(
    "build",
    [
        lambda rows, store: rows.sum_into(store),
        lambda rows, store: rows.write(store),
        lambda rows, store: rows.group_all().size().sum_into(Tsv("x.tsv")),
        lambda rows, store: rows.group_all().size().filter(lambda size: size).sum_into(store),
        lambda rows, store: rows.group_by("n").size().project("size").sum_into(store),
        lambda rows, store: rows.group_all().aggregate(x=sb.Fold("n", 0, max)).sum_into(store),
        lambda rows, store: Store("s3://bucket/store"),
    ],
)
def test_what_cannot_be_merged_is_refused(build, store):
    with pytest.raises(PlanError):
        build(Rows([1], "n"), store)


def test_results_may_be_renamed_on_the_way(store):
    for rows in [("a", 1)], [("a", 3)]:
        sums = Rows(rows, ["key", "n"]).group_by("key").aggregate(n=sb.Mean("n"), rows=Count())
        sums.rename(n="key", mean="n").discard("rows").sum_into(store).run()
    assert (store.fields, store.collect()) == (("n", "mean"), [("a", 2.0)])


def test_what_is_no_store_of_this_format_is_refused(store, logs, tmp_path):
    with pytest.raises(ReadError, match="no store here"):
        store.collect()
    with pytest.raises(WriteError, match=r"holds `1\.txt`"):
        words(Rows(["a"], "line")).sum_into(Store(logs)).run()
    assert [path.name for path in logs.iterdir()] == ["1.txt"]
    words(TextLine(logs)).sum_into(store).run()
    assert sorted(store.preview().rows) == [("a", 1), ("b", 1)]
    with closing(sqlite3.connect(path := tmp_path / "store" / "store.sqlite")) as file:
        file.execute("PRAGMA user_version = 99")
    with pytest.raises(ReadError, match="format 99"):
        store.collect()
    path.write_bytes(b"junk" * 1000)
    with pytest.raises(ReadError, match="not a database"):
        store.collect()


def test_the_format_is_pinned(store, tmp_path):
    """Stores that exist could not be added to if this changed. It then needs a new `FORMAT`."""
    sums = Rows([("a", 1)], ["key", "n"]).group_by("key")
    sums.aggregate(n=Count(), sum=sb.Sum("n"), mean=sb.Mean("n")).sum_into(store).run()
    with Database.to_read(tmp_path / "store") as database:
        [frame] = Table(database, "sums").frames()
        assert database.fact("shape")["token"] == "3a16fa0f6c88c60b8aeab88f76805da6"
    states = {"\x01n.0": 1, "\x01sum.0": 1, "\x01mean.0": 1, "\x01mean.1": 1}
    assert frame.to_dicts() == [
        {"key": "a", HASH: 1953229194877020553, **states, "n": 1, "sum": 1, "mean": 1.0}
    ]


def test_a_reader_sees_whole_commits(store):
    feed = Scripted("key")
    for _ in range(30):
        feed.send(*range(50))
    with feed.group_by("key").size().sum_into(store).start() as stream:
        while (sizes := set(held(store).values())) != {30}:
            assert len(sizes) <= 1
            assert stream.status == "running"


def test_a_commit_touches_little_of_a_large_store(store, monkeypatch):
    Rows(pl.DataFrame({"key": np.arange(400_000)})).group_by("key").size().sum_into(store).run()
    rows, load, save = [], Database.load, Database.save
    monkeypatch.setattr(Database, "load", lambda *it: rows.append(len(x := load(*it))) or x)
    monkeypatch.setattr(Database, "save", lambda db, x: rows.append(len(x)) or save(db, x))
    Rows([7], "key").group_by("key").size().sum_into(store).run()
    assert sum(rows) < 70_000
    assert store.filter(lambda size: size > 1).collect() == [(7, 2)]
    assert store.count() == 400_000


@pytest.mark.parametrize("seed", range(3))
def test_a_table_is_a_dict_of_lists(seed, tmp_path, monkeypatch):
    for name, size in {"_BLOCK_BYTES": 200, "_SMALL_BYTES": 1, "_CACHED_BYTES": 5000}.items():
        monkeypatch.setattr(table, name, size)
    draw, model = random.Random(seed), {}

    def rows_of(frames):
        return Counter(row for frame in frames for row in frame.rows())

    def modelled(hashes):
        return Counter(row for each in hashes for row in model.get(each, ()))

    with Database.to_write(tmp_path, durable=False) as database:
        rows = Table(database, "t")
        for now in range(40):
            hashes = draw.sample(range(-150, 150), draw.choice([1, 5, 30, 200]))
            old = modelled(hashes)
            assert rows_of(rows.find(np.array(hashes))) == old
            model |= {h: [(h, now + 9, n) for n in range(draw.randint(1, 3))] for h in hashes}
            new = pl.DataFrame(list(modelled(hashes)), [HASH, EXPIRY, "n"], orient="row")
            rows.put(new, old.total())
            if draw.random() < 0.5:
                due = modelled(gone := [h for h in model if model[h][0][1] <= now])
                closed = rows.expire(now)
                assert rows_of([] if closed is None else [closed]) == due
                model = {h: its for h, its in model.items() if h not in gone}
            if draw.random() < 0.2:
                rows = Table(database, "t")
            assert rows.rows == modelled(model).total()
        assert rows_of(rows.frames()) == modelled(model)


SCRIPT = """
import re, sys
from dataclasses import dataclass
import scaldbook as sb

@dataclass(frozen=True)
class Word:
    text: str

    def is_long(self):
        return len(self.text) > 1

SKIPPED, LETTERS = set("uvwxyz"), sb.per_worker(lambda: re.compile("[a-z]+"))
lines = sb.Watch(sb.TextLine("logs"))
words = lines.flat_map(word=lambda line: [Word(x) for x in LETTERS().findall(line)])
kept = words.filter(lambda word: word.text not in SKIPPED and not word.is_long())
sizes = sb.sql("SELECT word, sum(length(line) * 0 + 1) FROM kept GROUP BY word", kept=kept)
with sizes.sum_into(sb.Store("store")).start() as stream:
    print(sorted((word.text, size) for word, size in stream.drain().collect()))
"""


def test_a_script_with_its_own_classes_and_sets_goes_on_in_another_process(logs, tmp_path):
    (tmp_path / "job.py").write_text(SCRIPT)

    def run():
        return subprocess.check_output([sys.executable, "job.py"], cwd=tmp_path, text=True)

    run()
    (logs / "2.txt").write_text("b x\n")
    assert run() == "[('a', 1), ('b', 2)]\n"
    with pytest.raises(ReadError, match="class Word"):
        Store(tmp_path / "store").collect()
