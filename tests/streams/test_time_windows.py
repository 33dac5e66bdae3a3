import json
import random
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta, timezone

import pytest

import scaldbook as sb
from scaldbook import Count, JsonLine, Null, PlanError, Rows, StepError, Sum, ToList, Tsv
from scaldbook.formats.store import table
from tests.streams.scripted import Scripted

BOUNDS = "window_start", "window_end"
NOON, CAIRO = datetime(2024, 5, 1, 12), timezone(timedelta(hours=2))


def seconds(n):
    return timedelta(seconds=n)


def events(seed, count=120, disorder=4):
    """Rows of `time`, `key` and `n`, which come at most `disorder` seconds late."""
    draw, now, rows = random.Random(seed), -40, []
    for n in range(count):
        now += draw.choice([0, 0, 1, 2, 3, 12])
        rows.append((now - draw.randint(0, disorder), draw.choice(["a", "b", None]), n))
    return rows


def in_fixed_windows(rows, length, slide):
    groups = defaultdict(list)
    for time, key, n in rows:
        for start in range(time - length + 1, time + 1):
            if start % slide == 0:
                groups[start, start + length, key].append(n)
    return groups


def in_sessions(rows, gap):
    groups = defaultdict(list)
    for time, key, n in rows:
        times = {other for other, its_key, _ in rows if its_key == key}
        first = last = time
        while earlier := [other for other in times if first - gap <= other < first]:
            first = min(earlier)
        while later := [other for other in times if last < other <= last + gap]:
            last = max(later)
        groups[first, last + gap, key].append(n)
    return groups


KINDS = {
    "tumbling": ({"length": seconds(10)}, lambda rows: in_fixed_windows(rows, 10, 10)),
    "sliding": (
        {"length": seconds(10), "slide": seconds(4)},
        lambda rows: in_fixed_windows(rows, 10, 4),
    ),
    "session": ({"gap": seconds(5)}, lambda rows: in_sessions(rows, 5)),
}
AGGREGATORS = {
    "merged": (Sum(lambda n: 2 * n), lambda ns: 2 * sum(ns)),
    "in order": (sb.MkString("n", "-"), lambda ns: "-".join(map(str, ns))),
    "whole": (
        sb.Fold("n", "", lambda text, n: f"{n}{text}"),
        lambda ns: "".join(map(str, ns[::-1])),
    ),
}


@pytest.mark.parametrize("aggregator", AGGREGATORS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_stream_that_restarts_and_a_batch_give_what_plain_python_does(kind, aggregator, tmp_path):
    (spans, grouped), (aggregation, reduced) = KINDS[kind], AGGREGATORS[aggregator]
    rows, feed = events(kind + aggregator), Scripted("time", "key", "n")
    expected = Counter((*key, reduced(ns)) for key, ns in grouped(rows).items())

    def logic(pipe):
        windows = pipe.window("time", **spans, lateness=seconds(4))
        return windows.group_by(*BOUNDS, "key").aggregate(x=aggregation)

    sink = JsonLine(tmp_path / "out.jsonl")
    for start in range(0, len(rows), 60):
        for at in range(start, start + 60, 10):
            feed.send(*rows[at : at + 10])
        with logic(feed).write(sink).start() as stream:
            assert stream.drain().progress.late == 0
            assert 0 < stream.progress.state_rows < 60
    with logic(feed).write(sink).start() as stream:
        stream.stop(close_windows=True)
    assert stream.progress.state_rows == 0
    assert Counter(sink.collect()) == expected
    with sb.configure(partition_bytes=1024):
        assert Counter(logic(feed.whole()).collect()) == expected


@pytest.mark.parametrize(
    ("time", "length", "start"),
    [
        (NOON + seconds(61), seconds(60), NOON + seconds(60)),
        (NOON.replace(tzinfo=UTC), timedelta(1), datetime(2024, 5, 1, tzinfo=UTC)),
        (NOON.replace(tzinfo=CAIRO), seconds(60), NOON.replace(hour=10, tzinfo=UTC)),
        (date(1969, 12, 31), timedelta(2), datetime(1969, 12, 30)),
        (-1, seconds(60), -60),
        (61.5, seconds(60), 60),
        (1.3, seconds(0.25), 1.25),
    ],
)  # fmt: skip
def test_bounds_are_the_sort_of_value_that_the_time_is(time, length, start):
    end = start + (length if isinstance(start, datetime) else length.total_seconds())
    [row] = Rows([time], "time").window("time", length).project(*BOUNDS).collect()
    assert row == (start, end)
    assert type(row[0]) is type(start)


@pytest.mark.parametrize(
    ("time", "cause"), [(None, "no time"), ("12:00", "Parse it"), (1.7e12, "milliseconds")]
)
def test_a_row_with_no_usable_time_fails_or_is_trapped(time, cause, tmp_path):
    windows = Rows([5, time], "time").window("time", seconds(10))
    with pytest.raises(StepError, match=cause) as caught:
        windows.collect()
    assert caught.value.row == {"time": time}
    windows.trap(JsonLine(tmp_path / "bad.jsonl")).write(Tsv(tmp_path / "good.tsv")).run()
    assert Tsv(tmp_path / "good.tsv").collect() == [(5, 0, 10)]
    assert JsonLine(tmp_path / "bad.jsonl").count() == 1


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"length": 60},
        {"length": seconds(0)},
        {"length": seconds(1), "gap": seconds(1)},
        {"gap": seconds(1), "slide": seconds(1)},
        {"length": seconds(1), "slide": seconds(2)},
        {"length": timedelta(1), "slide": seconds(1)},
        {"length": seconds(1), "lateness": seconds(-1)},
        {"length": seconds(1), "by": "time"},
    ],
)
def test_a_window_that_makes_no_sense_is_refused(given):
    with pytest.raises(PlanError):
        Rows([1], "time").window("time", **given)


def test_sessions_follow_by_or_else_the_next_grouping():
    rows = Rows([(0, "A"), (4, "b"), (8, "a")], ["time", "key"])

    def sizes(pipe, *keys):
        return sorted(pipe.group_by(*keys, "window_start").size().collect())

    sessions = rows.window("time", gap=seconds(5))
    assert sizes(sessions) == [(0, 3)]
    lowered = sessions.map(key=lambda key: key.lower())
    assert sizes(lowered, "key") == [("a", 0, 1), ("a", 8, 1), ("b", 4, 1)]
    counted = sessions.group_by("key").aggregate(start=sb.Min("window_start"))
    assert sorted(counted.collect()) == [("A", 0), ("a", 8), ("b", 4)]
    shared = rows.window("time", gap=seconds(5), by=[])
    assert sizes(shared, "key") == [("A", 0, 1), ("a", 0, 1), ("b", 0, 1)]
    with pytest.raises(PlanError, match="by="):
        sessions.map(span=lambda window_end: window_end).group_by("key", "span")


def test_a_window_previews():
    counts = Rows([1, 5, 12], "time").window("time", seconds(10)).group_by(*BOUNDS).size()
    assert sorted(counts.preview().rows) == [(0, 10, 2), (10, 20, 1)]
    assert "window(" in str(counts.plan())


def test_late_rows_are_counted_trapped_and_logged(tmp_path, caplog):
    feed = Scripted("time").send(1, 14).send(9, 15).send(8, 11)
    windows = feed.window("time", seconds(10), lateness=seconds(5))
    counts = windows.trap(JsonLine(tmp_path / "late.jsonl")).group_by("window_start").size()
    with counts.write(Tsv(tmp_path / "out.tsv")).start() as stream:
        progress = stream.drain().progress
        assert stream.collect() == [(0, 2), (10, 3)]
    assert (progress.rows, progress.late, progress.trapped) == (6, 1, 1)
    assert progress.watermark == datetime(1970, 1, 1, 0, 0, 10, tzinfo=UTC)
    assert Tsv(tmp_path / "out.tsv").collect() == [(0, 2)]
    [(_, error, row)] = JsonLine(tmp_path / "late.jsonl").collect()
    assert (error.partition(":")[0], json.loads(row)) == ("Late", {"time": 8})
    assert "after their windows closed" in caplog.text


def test_a_row_that_missed_one_sliding_window_is_late_and_still_in_the_others():
    feed = Scripted("time").send(10).send(9)
    counts = feed.window("time", seconds(10), seconds(5)).group_by("window_start").size()
    with counts.start() as stream:
        assert stream.drain().collect() == [(5, 2), (10, 1)]
        assert stream.progress.late == 1


def test_a_row_that_might_have_been_in_a_closed_session_is_late():
    feed = Scripted("time").send(0).send(5).send(11).send(10)
    sessions = feed.window("time", gap=seconds(5), lateness=seconds(0))
    with sessions.group_by(*BOUNDS).size().start() as stream:
        assert stream.drain().collect() == [(0, 10, 2), (11, 16, 1)]
        assert stream.progress.late == 1


def test_by_default_a_session_takes_rows_that_come_up_to_a_gap_late():
    feed = Scripted("time").send(0).send(5).send(11).send(10).send(6).send(30).send(24)
    with feed.window("time", gap=seconds(5)).group_by(*BOUNDS).size().start() as stream:
        assert stream.drain().collect() == [(0, 16, 5), (30, 35, 1)]
        assert stream.progress.late == 1


@pytest.mark.parametrize(("lateness", "late"), [(None, 0), (seconds(0), 1)])
def test_a_store_takes_rows_however_late_unless_a_lateness_is_stated(lateness, late, tmp_path):
    feed = Scripted("time").send(1).send(25).send(2)
    windows = feed.window("time", seconds(10), lateness=lateness)
    with windows.group_by("window_start").size().sum_into(sb.Store(tmp_path)).start() as stream:
        assert sorted(stream.drain().collect()) == [(0, 2 - late), (20, 1)]
        assert stream.progress.late == late


def test_a_partition_that_is_behind_holds_windows_open_and_an_idle_one_does_not(tmp_path):
    feed = (
        Scripted("time").send(a=[100], b=[1], behind="bc").send(b=[2, 25], c=[3, 12], behind="bc")
    )
    counts = feed.window("time", seconds(10)).group_by("window_start").size()
    with counts.write(out := Tsv(tmp_path / "out.tsv")).start() as stream:
        stream.drain()
        assert out.collect() == [(0, 3)]
        feed.send(b=[26], c=[13])
        assert stream.drain().progress.late == 0
        assert out.collect() == [(0, 3), (10, 2), (20, 2)]


FAR = 4_000_000_000  # In 2096.


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("place", [0, 2])
def test_rows_from_the_future_close_nothing(kind, place, tmp_path):
    (spans, grouped), rows, out = KINDS[kind], events(3, 30, 0), Tsv(tmp_path / "out.tsv")
    batches = [rows[:10], rows[10:20], rows[20:]]
    batches.insert(place, strays := [(FAR, "a", 0), (FAR + 1, "a", 0)])
    feed = Scripted("time", "key", "n")
    for batch in batches:
        feed.send(*batch)
    pipe = feed.window("time", **spans).group_by(*BOUNDS, "key").sum("n").write(out)
    pipe.start().drain().stop(close_windows=True)
    assert Counter(out.collect()) == Counter(
        (*key, sum(ns)) for key, ns in grouped(rows + strays).items()
    )
    feed.send((1000, "a", 0))
    with pipe.start() as stream:
        assert stream.drain().progress.late == 0


def test_one_row_far_ahead_closes_only_the_open_windows_until_another_follows(tmp_path):
    feed, out = Scripted("time").send(1, 10**9).send(12).send(25), Tsv(tmp_path / "out.tsv")
    with feed.window("time", seconds(10)).group_by("window_start").size().write(out).start() as it:
        assert (it.drain().progress.late, out.collect()) == (0, [(0, 1), (10, 1)])
        feed.send(10**6)
        assert (it.drain().progress.late, out.count()) == (0, 3)
        feed.send(10**6 + 1).send(40)
        assert it.drain().progress.late == 1


def test_history_in_a_union_closes_nothing_before_the_feed_is_read():
    both = Rows([1, 50], "time") + Scripted("time").send(2)
    with both.window("time", seconds(10)).group_by("window_start").size().start() as stream:
        assert stream.drain().collect() == [(0, 2), (50, 1)]


def test_a_backlog_of_files_makes_no_row_late_and_closes_a_part_at_a_time(tmp_path, monkeypatch):
    (folder := tmp_path / "in").mkdir()
    for host in "abc":
        (folder / host).write_text("time\n" + "".join(f"{time}\n" for time in range(600)))
    monkeypatch.setattr(table, "_STEP_BYTES", 10_000)
    sizes, expire = [], table.Table.expire

    def measured(*given):
        sizes.append(0 if (closed := expire(*given)) is None else closed.height)
        return closed

    def logic(pipe):
        firsts = pipe.window("time", seconds(10)).group_by("window_end").sort_by("time").take(25)
        return firsts.project("time").window("time", seconds(100)).group_by("window_end").size()

    monkeypatch.setattr(table.Table, "expire", measured)
    with sb.configure(partition_bytes=1024), logic(sb.Watch(Tsv(folder))).start() as stream:
        assert stream.drain().progress.late == 0
    stream.stop(close_windows=True)
    assert stream.collect() == sorted(logic(Tsv(folder)).collect())
    assert 0 < max(sizes) < 1000


def test_anything_may_follow_for_each_window():
    feed = Scripted("time", "key", "n")
    rows = events(1, 60)
    for at in range(0, len(rows), 15):
        feed.send(*rows[at : at + 15])

    def logic(pipe):
        windows = pipe.window("time", seconds(20), lateness=seconds(4))
        sums = windows.group_by("window_start", "key").aggregate(total=Sum("n"))
        best = sums.group_by("window_start").sort_by("total", "key", reverse=True).take(1)
        ns = windows.join(best, ["window_start", "key"]).group_by("window_start", "total")
        return ns.sort_by("n").aggregate(ns=ToList("n")).sort_by("window_start")

    with logic(feed).start() as stream:
        assert stream.drain().collect() == logic(feed.whole()).collect()


@pytest.mark.parametrize("kind", KINDS)
def test_sql_works_over_a_window(kind):
    (spans, grouped), rows, feed = KINDS[kind], events(2, 40), Scripted("time", "key", "n")
    expected = Counter((end, key, sum(ns)) for (_, end, key), ns in grouped(rows).items())
    query = "SELECT window_end, key, sum(n) FROM events GROUP BY window_end, key"

    def logic(pipe):
        return sb.sql(query, events=pipe.window("time", **spans, lateness=seconds(4)))

    with logic(feed.send(*rows[:20]).send(*rows[20:])).start() as stream:
        assert Counter(stream.drain().collect()) == expected
    assert Counter(logic(feed.whole()).collect()) == expected


def test_closed_windows_leave_nothing_behind(tmp_path):
    feed, sizes = Scripted("time", "key"), []
    counts = feed.window("time", seconds(2), seconds(1)).group_by("window_end", "key")
    pipe = counts.aggregate(n=Count()).write(Null())
    for lap in range(3):
        for time in range(12 * lap, 12 * lap + 12):
            feed.send(*((time, f"{time}-{key}") for key in range(300)))
        with pipe.start(checkpoint=tmp_path / "state") as stream:
            assert stream.drain().progress.state_rows == 900
        sizes.append((tmp_path / "state" / "store.sqlite").stat().st_size)
    assert sizes[-1] < 1.2 * sizes[0]
