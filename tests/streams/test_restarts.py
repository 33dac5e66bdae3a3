"""Each row reaches each sink once, whatever happens between two starts."""

import shutil
from datetime import date, datetime, timedelta

import pytest

import scaldbook as sb
from benchmarks import crashes
from scaldbook import Csv, JsonLine, Parquet, PlanError, Rows, Store, Tsv, WriteError
from scaldbook.formats.store.database import Database
from scaldbook.runners.ray.remote import disks
from scaldbook.runners.streams.job import StreamRun
from tests.streams.scripted import Scripted


def drained(*pipes, **options):
    with sb.start(*pipes, **options) as stream:
        return stream.drain()


class PowerCut(BaseException):
    pass


def test_a_crash_at_each_commit_loses_and_repeats_nothing(tmp_path, monkeypatch):
    commit, left = Database.commit, [0]

    def failing(database):
        left[0] -= 1
        if left[0] < 0:
            raise PowerCut
        commit(database)

    monkeypatch.setattr(Database, "commit", failing)
    for crash in range(100):
        feed, out = (
            Scripted("key", "n").send(("a", 1), ("b", 2)).send(("a", 3)),
            tmp_path / f"{crash}",
        )
        files = [Csv(out / "rows.csv.gz"), Parquet(out / "rows")]
        stores = [Store(out / "first"), Store(out / "second")]
        sums = [feed.group_by("key").sum("n").sum_into(store) for store in stores]
        pipes = feed.write(files[0]), feed.write(files[1], partition_by="key"), *sums
        left[0] = crash
        try:
            drained(*pipes)
        except PowerCut:
            left[0] = 1000
            drained(*pipes)
        else:
            break
        for file in files:
            assert sorted(file.collect()) == [("a", 1), ("a", 3), ("b", 2)]
        for store in stores:
            assert sorted(store.collect()) == [("a", 4), ("b", 2)]
    assert 8 < crash < 99


def test_a_process_that_is_killed_at_random_points(tmp_path):
    assert len(crashes.soak(tmp_path, kills=2, seed=1)) == 2


@pytest.mark.parametrize("name", ["out.tsv", "out"])
def test_a_sinks_mode_decides_only_at_the_first_start(name, tmp_path):
    feed, path = Scripted("n").send(2), tmp_path / name
    Rows([1], "n").write(Tsv(path)).run()
    with pytest.raises(WriteError, match="exists"):
        feed.write(Tsv(path, mode="error")).start()
    drained(feed.write(Tsv(path, mode="append")))
    drained(feed.send(3).write(Tsv(path)))
    assert Tsv(path).collect() == [(1,), (2,), (3,)]


@pytest.mark.parametrize("name", ["out.jsonl", "out"])
def test_output_that_has_gone_is_not_carried_on(name, tmp_path):
    pipe = Scripted("n").send(1).write(JsonLine(path := tmp_path / name))
    drained(pipe)
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    with pytest.raises(WriteError, match=f"delete it and .*{name}.checkpoint"):
        pipe.start()
    shutil.rmtree(tmp_path / f".{name}.checkpoint")
    drained(pipe)
    assert JsonLine(path).collect() == [(1,)]


def test_a_running_aggregate_rewrites_its_file(tmp_path):
    feed, out = Scripted("key").send("a", "b", "b"), Tsv(tmp_path / "top.tsv")
    top = feed.group_by("key").size().sort_by("size", reverse=True).limit(1).write(out)
    drained(top)
    assert out.collect() == [("b", 2)]
    feed.send("a", "a")
    drained(top)
    assert out.collect() == [("a", 3)]


def test_history_in_a_union_and_keys_once_seen_do_not_come_again(tmp_path):
    feed, out = Scripted("n").send(1, 2), Tsv(tmp_path / "out.tsv")
    for sent in [2, 3], [3, 4]:
        feed.send(*sent)
        drained((Rows([0], "n") + feed.unique()).write(out))
    assert sorted(out.collect()) == [(0,), (1,), (2,), (3,), (4,)]


def test_a_batch_pipe_that_appends_does_so_at_the_first_start_only(tmp_path):
    log = Tsv(tmp_path / "log.tsv", mode="append")
    for _ in range(2):
        drained(Rows([0], "n").write(log), Scripted("n").write(Tsv(tmp_path / "out.tsv")))
    assert log.collect() == [(0,)]


def test_two_feeds_cannot_keep_their_places_in_one_file(tmp_path):
    (path := tmp_path / "in.csv").write_text("a,b\n1,2\n")
    left, right = (sb.Watch(Csv(path), [name]).rename(n=name) for name in "ab")
    with pytest.raises(PlanError, match=r"Two feeds .*in\.csv"):
        drained(left + right)


def test_a_trap_may_take_all_that_comes_after_a_restart(tmp_path):
    feed, bad = Scripted("text").send(*["1"] * 3000), JsonLine(tmp_path / "bad.jsonl")
    pipe = feed.map(n=lambda text: int(text)).trap(bad, 0.4).write(Tsv(tmp_path / "out.tsv"))
    drained(pipe)
    feed.send(*["x"] * 1100)
    assert drained(pipe).progress.trapped == bad.count() == 1100
    feed.send(*["x"] * 1100)
    with pytest.raises(sb.StepError, match="invalid literal"):
        drained(pipe)


def test_a_typed_pipe_and_a_table_take_rows(tmp_path):
    feed, url = Scripted("n").send(1).send(2), f"sqlite:///{tmp_path}/x.db"
    pairs = feed.typed().map(lambda n: (n, -n)).write(Tsv(tmp_path / "pairs", ["a", "b"]))
    for _ in range(2):
        drained(pairs, feed.write(sb.Database(url, "t", mode="append")))
    assert Tsv(tmp_path / "pairs", ["a", "b"]).collect() == [(1, -1), (2, -2)]
    assert sb.Database(url, "t").collect() == [(1,), (2,)]


@pytest.mark.parametrize(
    ("sink", "bad"),
    [
        (lambda pipe, out: pipe.project("text").write(sb.TextLine(f"{out}.txt")), (1, "a\nb")),
        (lambda pipe, out: pipe.write(Parquet(out), partition_by="n"), ("one", "b")),
        (lambda pipe, out: pipe.write(Parquet(out)), (1, {1, 2})),
        (lambda pipe, out: pipe.write(sb.Database(out, "t", mode="append")), (1, {1, 2})),
    ],
)
def test_a_row_that_a_sink_cannot_take_fails_its_batch_and_can_then_be_left_out(
    sink, bad, tmp_path
):
    feed = Scripted("n", "text").send((1, "a")).send(bad, (2, "c"))
    with pytest.raises(WriteError):
        drained(sink(feed, tmp_path / "out"))
    good = sink(feed.filter(lambda text: text in ("a", "c")), tmp_path / "out")
    assert drained(good, accept_changes=True).progress.rows == 3
    written = good.node.sink.source()
    assert {"a", "c"} <= {value for row in written.sample(2**20).frame.rows() for value in row}


def test_a_union_in_sql_keeps_its_types_from_batch_to_batch(tmp_path):
    def union(first, second, name):
        query = "SELECT x FROM a UNION ALL SELECT x FROM b"
        a, b = Scripted("x", name="a").send(first), Scripted("x", name="b")
        drained(pipe := sb.sql(query, a=a, b=b).write(sb.Null()), checkpoint=tmp_path / name)
        b.send(second)
        return drained(pipe, checkpoint=tmp_path / name).collect()

    assert repr(union(0.5, 2, "numbers")) == "[(2.0,)]"
    assert union(datetime(2024, 1, 1), date(2024, 1, 2), "times") == [(datetime(2024, 1, 2),)]
    with pytest.raises(PlanError, match="starts as DATE, but later holds TIMESTAMP"):
        union(date(2024, 1, 2), datetime(2024, 1, 1), "dates")
    with pytest.raises(PlanError, match="holds BIGINT and VARCHAR"):
        union(1, "1", "text")


def test_changed_logic_is_refused_on_old_state(tmp_path):
    feed, store = Scripted("time").send(1, 2), Store(tmp_path / "store")

    def sums(least, feed=feed):
        return feed.filter(lambda time: time >= least).group_all().sum("time").sum_into(store)

    drained(sums(0))
    drained(sums(0, feed.debug()).debug())
    feed.send(3, 10)
    with pytest.raises(PlanError, match=r"logic has changed.*accept_changes=True"):
        sums(5).start()
    assert drained(sums(5), accept_changes=True).collect() == [(13,)]
    assert drained(sums(5)).collect() == [(13,)]


def test_state_of_another_shape_is_refused_even_if_changes_are_accepted(tmp_path):
    def counts(length):
        windows = Scripted("time").send(1).window("time", timedelta(seconds=length))
        return windows.group_by("window_end").size().write(Tsv(tmp_path / "out.tsv"))

    drained(counts(10))
    with pytest.raises(PlanError, match="windows, keys or aggregators differ"):
        counts(20).start(accept_changes=True)


def test_other_fields_are_not_added_to_a_file(tmp_path):
    feed, out = Scripted("n").send(1), Tsv(tmp_path / "out.tsv")
    drained(feed.write(out))
    with pytest.raises(WriteError, match="Cannot append n, m"):
        feed.insert(m=0).write(out).start(accept_changes=True)


def test_another_sink_does_not_make_a_stream_start_over(tmp_path):
    rows = Scripted("n").send(1).write(Tsv(tmp_path / "b.tsv"))
    drained(rows)
    both = rows.write(Tsv(tmp_path / "a.tsv"))
    with pytest.raises(PlanError, match="would start over"):
        both.start()
    drained(both, checkpoint=tmp_path / ".b.tsv.checkpoint", accept_changes=True)
    assert (Tsv(tmp_path / "a.tsv").count(), Tsv(tmp_path / "b.tsv").count()) == (0, 1)


def test_stores_with_different_histories_cannot_share_a_stream(tmp_path):
    feed = Scripted("n").send(1)
    first, second = (feed.group_all().size().sum_into(Store(tmp_path / x)) for x in "ab")
    drained(first)
    with pytest.raises(WriteError, match="a stream of its own"):
        sb.start(first, second, accept_changes=True)


def test_one_stream_at_a_time_has_a_checkpoint(tmp_path):
    pipe = Scripted("n").write(Tsv(tmp_path / "out"))
    with pipe.start(), pytest.raises(WriteError, match="another stream"):
        pipe.start()
    with pytest.raises(PlanError, match="apart from"):
        pipe.start(checkpoint=tmp_path / "out" / "state")


def test_a_node_of_a_cluster_must_see_the_watched_folder_and_the_checkpoint(tmp_path):
    (folder := tmp_path / "in").mkdir()
    roots = (sb.Watch(sb.TextLine(folder)).node,)
    run = StreamRun(roots, checkpoint=tmp_path / "state", is_lasting=True, accepts_changes=False)
    shipped, [watched] = disks.sort_inputs(run, ())
    assert (shipped, list(watched.problems())) == (set(), [])
    folder.rmdir()
    assert "is not there" in next(watched.problems())
    [checkpoint] = disks.outputs(run, (), "id")
    assert "the cluster does not share" in next(checkpoint.problems())


@pytest.mark.usefixtures("cluster")
def test_a_job_on_ray_goes_on_from_a_local_stream(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    store, out = Store(tmp_path / "store"), Tsv(tmp_path / "windows.tsv")

    def logic(lines):
        times = lines.map(time=lambda line: int(line))
        windows = times.window("time", timedelta(seconds=10)).group_by("window_end").size()
        return windows.write(out), times.group_all().sum("time").sum_into(store)

    (old := tmp_path / "old.txt").write_text("1\n")
    logic(sb.TextLine(old))[1].run(on="ray")
    (logs / "2.txt").write_text("2\n")
    drained(*logic(sb.Watch(sb.TextLine(logs))))
    (logs / "3.txt").write_text("10\n" * 400_000)
    stream = sb.start(*logic(sb.Watch(sb.TextLine(logs))), on="ray")
    assert stream.drain(120).collect() == [(4_000_003,)]
    assert (stream.status, stream.progress.rows) == ("running", 400_001)
    stream.stop(close_windows=True)
    assert (stream.status, out.collect()) == ("stopped", [(10, 1), (20, 400_000)])
