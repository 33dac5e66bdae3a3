"""What a stream computes, what it refuses, and its handle."""

import random
from collections import Counter
from datetime import timedelta

import pytest

import scaldbook as sb
from scaldbook import Count, JsonLine, Null, PlanError, Rows, StepError, Store, Sum, Tsv
from tests.streams.scripted import Scripted

NAMES = Rows([("a", "Ann"), ("b", "Bob"), ("z", "Zoe")], ["key", "name"])


def sent(seed=0, batches=5):
    draw, feed = random.Random(seed), Scripted("key", "n")
    for _ in range(batches):
        keys = draw.choices(["a", "b", "c", None], k=draw.randint(1, 12))
        feed.send(*((key, draw.choice([1, 2, 7, 2.5, None])) for key in keys))
    return feed


def numbers(pipe):
    return pipe.filter(lambda n: n is not None)


LOGIC = {
    "per row": lambda p: numbers(p).flat_map(i=lambda n: range(int(n))).map(x=lambda i, n: i * n),
    "batches": lambda p: numbers(p).map_batches(lambda t: t.assign(n=t.n * 2.0)).debug(),
    "unpivot": lambda p: p.unpivot(["key", "n"], "field", "value"),
    "twice": lambda p: (q := numbers(p)) + q.map(n=lambda n: -n),
    "with history": lambda p: (Rows([("h", 1)], ["key", "n"]) + p).group_by("key").size(),
    "sample": lambda p: p.sample(0.5, seed=3),
    "unique": lambda p: p.unique("key"),
    "unique_by": lambda p: p.unique_by("key"),
    "take": lambda p: p.group_by("key").take(3),
    "drop": lambda p: p.group_all().drop(7),
    "inner": lambda p: p.join(NAMES, "key"),
    "left": lambda p: p.join(NAMES, "key", "left"),
    "anti": lambda p: p.join(NAMES.limit(1), "key", "anti"),
    "right": lambda p: NAMES.join(p, "key", "right"),
    "cross": lambda p: p.cross(NAMES.project("name")),
    "of nothing": lambda p: p.filter(lambda key: key == "q").group_all().aggregate(n=Count()),
    "top": lambda p: p.group_by("key").size().sort_by("size", "key", reverse=True).limit(2),
    "sizes of sizes": lambda p: p.group_by("key", "n").size().group_by("size").size("keys"),
    "shares": lambda p: p.group_by("key").size().cross(p.group_all().size("all")),
    "typed": lambda p: numbers(p).typed("key", "n").sum_by_key(),
    "aggregators": lambda p: p.group_by("key").aggregate(
        total=Sum("n"),
        mean=sb.Mean("n"),
        least=sb.Min("n"),
        last=sb.Last("n"),
        text=sb.MkString("n", ","),
        distinct=sb.CountDistinct("n"),
        median=sb.Quantile("n", 0.5),
        about=sb.ApproxDistinct("n"),
        product=sb.Reduce("n", lambda a, b: a * b),
    ),
}


@pytest.mark.parametrize("name", LOGIC)
def test_a_stream_gives_what_the_batch_does(name):
    feed = sent(name)
    with LOGIC[name](feed).start() as stream:
        assert Counter(stream.drain().collect()) == Counter(LOGIC[name](feed.whole()).collect())
        assert stream.progress.rows == feed.whole().count()


def test_equal_batches_are_sampled_apart_after_a_join():
    feed = Scripted("key", "n")
    with feed.join(NAMES, "key").sample(0.5).start() as stream:
        for _ in range(30):
            feed.send(("a", 1))
            stream.drain()
        assert 5 < len(stream.collect()) < 25


def windows(pipe):
    return pipe.window("n", timedelta(seconds=5))


@pytest.mark.parametrize(("fraction", "rows"), [(1, [(0, 2), (5, 1)]), (0, [])])
def test_open_windows_show_through_a_sample(fraction, rows):
    feed = Scripted("key", "n").send(("a", 1), ("a", 2)).send(("a", 6))
    with windows(feed).group_by("window_start").size().sample(fraction).start() as stream:
        stream.drain()
        assert stream.collect() == rows


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda p: p.sort_by("n"), "may come at any time"),
        (lambda p: p.limit(3), "does not end"),
        (lambda p: p.cache(), "no end"),
        (lambda p: p.join(p.rename(m="n"), "key"), "neither side has an end"),
        (lambda p: p.join(NAMES, "key", "outer"), "yet to come"),
        (lambda p: NAMES.join(p, "key", "semi"), "yet to come"),
        (lambda p: p.join(p.group_by("key").size(), "key"), "keep changing"),
        (lambda p: p.group_by("key").sort_by("n").take(1), "window"),
        (lambda p: p.group_all().scan("n", "t", 0, max), "window"),
        (lambda p: p.group_all().aggregate(x=sb.Fold("n", 0, max)), "whole group"),
        (lambda p: windows(p).group_by("window_end").size().sort_by("size"), "window_end"),
        (lambda p: p.group_all().size().write(Tsv("x.tsv", mode="append")), "sum_into"),
        (lambda p: p.group_by("key").size().group_all().size().sum_into(Store("s")), "change"),
        (lambda p: p.write(sb.Parquet("x.parquet")), "folder"),
        (lambda p: p.write(sb.Database("sqlite:///x.db", "t", mode="replace")), "append"),
    ],
)
def test_what_cannot_stream_is_refused_when_it_is_built(build, reason):
    with pytest.raises(PlanError, match=f"cannot stream.*{reason}") as caught:
        build(sent())
    assert caught.value.place.file == __file__


@pytest.mark.parametrize("verb", ["collect", "count", "to_pandas", "__iter__", "run", "submit"])
def test_a_run_of_an_endless_pipe_is_refused_before_it_touches_a_sink(verb, tmp_path):
    pipe = sent().group_all().size().sum_into(Store(tmp_path / "store"))
    with pytest.raises(PlanError, match=r"no end.*start\(\)"):
        getattr(pipe, verb)()
    assert not list(tmp_path.iterdir())


def test_a_batch_pipe_is_not_started():
    with pytest.raises(PlanError, match=r"run\(\)"):
        NAMES.start()


@pytest.mark.parametrize("how", ["inner", "left", "anti"])
def test_a_large_batch_pipe_is_looked_up(how):
    large = Rows(range(40_000), "id").map(n=lambda id: id // 2)
    feed = Scripted("n").send(7, 2.0, None, 7).send(-1).send(0, 19_999)
    with feed.join(large, "n", how).start() as stream:
        expected = feed.whole().join(large, "n", how).collect()
        assert Counter(stream.drain().collect()) == Counter(expected)


def test_a_join_sees_what_a_store_holds_now(tmp_path):
    store = Store(tmp_path / "store")
    Rows(["a"], "key").group_by("key").size().sum_into(store).run()
    feed = Scripted("key").send("a", "b")
    with feed.join(store, "key", "left").start() as stream:
        stream.drain()
        Rows(["a", "b"], "key").group_by("key").size().sum_into(store).run()
        feed.send("a", "b")
        assert stream.drain().collect() == [("a", 1), ("b", None), ("a", 2), ("b", 1)]


def test_a_shared_step_runs_once_for_several_sinks(tmp_path):
    feed, calls = Scripted("text").send("1", "x").send("y").send("2"), sb.counter("calls")
    parsed = feed.map(n=lambda text: calls.add() or int(text)).trap(Tsv(tmp_path / "bad.tsv"))
    total = parsed.group_all().sum("n").sum_into(Store(tmp_path / "total"))
    with sb.start(parsed.write(JsonLine(tmp_path / "rows")), total) as stream:
        assert stream.drain().collect() == [(3,)]
    assert (stream.progress.counters, stream.progress.trapped) == ({"calls": 4}, 2)
    assert JsonLine(tmp_path / "rows").collect() == [("1", 1), ("2", 2)]
    assert Tsv(tmp_path / "bad.tsv").project("row").collect() == [
        ('{"text": "x"}',),
        ('{"text": "y"}',),
    ]


@pytest.mark.parametrize(("good", "limit"), [(0, None), (600, 0.1)])
def test_a_trap_that_takes_too_much_of_a_fair_trial_fails_the_stream(good, limit):
    feed = Scripted("text").send(*["1"] * good, *["x"] * 300)
    pipe = feed.map(n=lambda text: int(text)).trap(Null(), limit).write(Null())
    stream = pipe.start().drain()
    feed.send(*["x"] * 900)
    with pytest.raises(StepError, match="invalid literal"):
        stream.drain()


def test_a_failure_shows_in_the_handle_and_commits_nothing_of_its_batch(tmp_path, caplog):
    feed = Scripted("n").send(1).send(2).send(4, 0)
    out = Tsv(tmp_path / "out.tsv")
    stream = feed.map(x=lambda n: 4 // n).write(out).start()
    with pytest.raises(StepError) as caught:
        stream.wait()
    assert (stream.status, stream.error, caught.value.row) == ("failed", caught.value, {"n": 0})
    assert out.collect() == [(1, 4), (2, 2)]
    assert "ZeroDivisionError" in caplog.text
    trapped = feed.map(x=lambda n: 4 // n).trap(Tsv(tmp_path / "bad.tsv"))
    with trapped.write(out).start() as stream:
        stream.drain()
    assert out.collect() == [(1, 4), (2, 2), (4, 1)]


def test_an_error_shows_what_the_feed_gave_for_its_row(tmp_path):
    (tmp_path / "a.txt").write_text("a 1\nb 0\nc 2\n")
    numbers = sb.Watch(sb.TextLine(tmp_path)).map(n=lambda line: int(line[2:]))
    with pytest.raises(StepError) as caught:
        numbers.map(x=lambda n: 1 // n).group_all().sum("x").start().wait()
    assert caught.value.row == {"line": "b 0", "n": 0}


def test_the_handle():
    feed, seen = Scripted("n").send(*range(1500)), []
    stream = feed.start(on_batch=seen.append).drain()
    assert (stream.status, sb.streams()) == ("running", [stream])
    assert stream.progress.lag == (0, "batches")
    assert seen[-1].rate > 0
    assert seen[-1].rows == 1500
    assert stream.to_pandas()["n"].tolist() == list(range(500, 1500))
    with pytest.raises(TimeoutError, match="still running"):
        stream.wait(0)
    stream.stop()
    stream.stop()
    assert (stream.drain().status, sb.streams()) == ("stopped", [])
    assert stream.result(2).rows() == [(1498,), (1499,)]
    assert repr(stream).startswith("<Stream stopped, 1,500 rows")


def test_a_backlog_is_asked_for_in_bounded_parts():
    feed = Scripted("n")
    for _ in range(4):
        feed.send(*range(5000))
    with sb.configure(partition_bytes=4096), feed.group_all().size().start() as stream:
        assert stream.drain().collect() == [(20000,)]
    assert max(feed.feed.asked) <= 4096 * sb.runners.local.LocalBackend().slots
