"""`cache` in this process."""

import gc
from dataclasses import dataclass

import pytest

import scaldbook as sb
from scaldbook.formats.json import source as json_source
from scaldbook.runners import spill
from scaldbook.runners.keeping import caches
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import execute
from tests.caching.support import ODD_VALUES, numbers_in


def counted(calls, rows=10):
    return sb.Rows(range(rows), "n").map("n", "m", calls)


def spilled_files():
    gc.collect()
    return sum(type(each) is spill._File for each in gc.get_objects())


@pytest.mark.usefixtures("partitioning")
def test_later_runs_read_what_the_first_kept(calls):
    pipe = counted(calls, 40).cache()
    assert pipe.filter(lambda n: n > 37).project("n").limit(1).collect() == [(38,)]
    assert calls.take() == 40  # Neither the filter, the fields nor the limit narrowed the cache.
    assert pipe.collect() == list(pipe) == [(n, n) for n in range(40)]
    assert pipe.count() == pipe.join(pipe.project("n"), "n").count() == 40
    assert pipe.sample(0.5).collect() == sb.Rows(pipe.collect(), pipe.fields).sample(0.5).collect()
    assert calls.take() == 0


@pytest.mark.usefixtures("partitioning")
def test_in_a_job_it_keeps_nothing_and_is_computed_once(calls):
    pipe = counted(calls).cache()
    both = pipe.filter(lambda n: n < 3) + pipe.join(pipe.project("n"), "n")
    assert execute(Run.collecting(both.node), LocalBackend()).collected[0].height == 13
    assert (calls.take(), caches.local.entries()) == (10, {})


def test_values_come_back_as_they_were():
    pipe = sb.TypedPipe.of(range(len(ODD_VALUES))).map(lambda n: ODD_VALUES[n]).cache()
    assert repr(pipe.collect()) == repr(pipe.collect()) == repr(ODD_VALUES)


def test_no_rows_and_no_fields():
    empty, bare = sb.Rows([], "n").cache(), sb.Rows([1, 2], "n").discard("n").cache()
    for _ in range(2):
        assert (empty.collect(), empty.preview().rows, bare.collect()) == ([], [], [(), ()])


def test_every_kind_of_pipe_keeps_its_kind(calls):
    pairs = sb.TypedPipe.of([("a", 2), ("a", 1), ("b", 3)]).map(calls)
    groups = pairs.group().sort_by(lambda value: value).cache()
    matrix = pairs.to_pipe("key", "n").to_matrix("key", "key", "n").cache()
    assert sorted(groups.to_list()) == [("a", [1, 2]), ("b", [3])]
    assert sorted((matrix @ matrix).collect()) == [("a", "a", 9), ("b", "b", 9)]
    assert calls.take() == 6
    assert (sorted(groups.take(1)), matrix.trace().collect()) == ([("a", 1), ("b", 3)], [6])
    assert calls.take() == 0


def test_changed_input_is_read_again_and_replaces_the_old_rows(tmp_path, calls):
    (tmp_path / "in").mkdir()
    numbers_in(tmp_path / "in/a.csv", [1])
    pipe = sb.Csv(tmp_path / "in").map("n", "n", calls).cache()
    assert pipe.collect() == [(1,)]
    numbers_in(tmp_path / "in/a.csv", [20])
    assert pipe.preview().rows == pipe.collect() == [(20,)]
    numbers_in(tmp_path / "in/b.csv", [3])
    assert pipe.collect() == [(20,), (3,)]
    assert len(caches.local.entries()) == 1


def test_a_changed_class_is_a_change():
    @dataclass
    class Price:
        rate = 2

    pipe = sb.Rows([1], "n").map(n=lambda n: n * Price.rate).cache()
    assert pipe.collect() == [(2,)]
    Price.rate = 3
    assert pipe.collect() == [(3,)]


def test_the_same_steps_built_again_share_the_cache(tmp_path, calls):
    def build():
        return sb.Csv(tmp_path / "in.csv").map("n", "n", calls).cache()

    numbers_in(tmp_path / "in.csv", [1, 2])
    assert (build().count(), gc.collect() >= 0, build().count(), calls.take()) == (2, True, 2, 2)


def test_the_rows_of_a_pipe_that_is_gone_make_room_for_the_next():
    kept = sb.Rows([1], "n").cache()
    kept.count()
    for n in range(3):
        gc.collect()
        sb.Rows([n], "n").cache().count()
    assert len(caches.local.entries()) == 2


def test_uncache_frees_the_last_cache_and_keeps_no_more(calls):
    first = counted(calls).cache()
    second = first.map("n", "k", calls).cache()
    assert (second.count(), calls.take()) == (10, 20)
    second.limit(3).uncache()
    assert len(caches.local.entries()) == 1
    assert (second.collect(), second.collect()) == ([(n, n, n) for n in range(10)],) * 2
    assert calls.take() == 20
    assert (second.cache().count(), second.count(), calls.take()) == (10, 10, 10)


def test_pipes_that_differ_by_a_cache_on_the_way_share_rows_that_either_can_free(calls):
    rows = sb.Rows([1], "n")
    first, second = (each.map("n", "m", calls).cache() for each in (rows, rows.cache()))
    assert (first.count(), second.count(), calls.take()) == (1, 1, 1)
    second.uncache()
    assert not caches.local.entries()


def test_what_does_not_fit_spills_and_is_freed(calls):
    rows, before = 200_000, spilled_files()
    pipe = sb.Rows(range(rows), "n").map(text=lambda n: f"row {n:020}").cache()
    with sb.configure(memory_bytes=8 * 2**20):
        assert pipe.count() == rows
    (entry,) = caches.local.entries().values()
    assert {isinstance(ref, spill.Spilled) for ref in entry.rows.refs} == {False, True}
    with pytest.raises(sb.StepError):  # A failed run discards only its own files.
        pipe.map(x=lambda n: 1 / n).collect()
    last = pipe.filter(lambda n: n == rows - 1)
    assert last.preview(60).rows == last.collect() == [(rows - 1, f"row {rows - 1:020}")]
    assert spilled_files() > before
    del entry
    pipe.uncache()
    assert spilled_files() == before


@pytest.mark.parametrize(("task_bytes", "tasks"), [(2**30, 1), (2**19, 4)])
def test_a_narrow_query_takes_few_tasks_if_they_can_load_the_other_fields(task_bytes, tasks):
    wide = sb.Rows([(n, "x" * 5000) for n in range(100)], ["n", "text"]).cache()
    backend = LocalBackend(slots=1)
    backend.task_bytes = task_bytes
    with sb.configure(partition_bytes=2**13):
        wide.count()
        outcome = execute(Run.collecting(wide.project("n").node), backend, caches=caches.local)
    assert (outcome.collected[0].height, outcome.progress.stages[0].total) == (100, tasks)


def test_a_failed_run_keeps_only_what_it_finished(calls):
    good = counted(calls).cache()
    bad = good.map(x=lambda n: 1 / n).cache()
    for _ in range(2):
        with pytest.raises(sb.StepError, match="ZeroDivisionError"):
            bad.collect()
    assert (len(caches.local.entries()), calls.take()) == (1, 10)


@pytest.mark.usefixtures("partitioning")
def test_an_error_after_a_cache_shows_its_whole_row():
    pipe = sb.Rows([(n, f"row {n}") for n in range(50)], ["n", "text"]).cache()
    pipe.count()
    with pytest.raises(sb.StepError) as raised:
        pipe.map_to(x=lambda n: 1 / (n - 33)).collect()
    assert raised.value.row == {"n": 33, "text": "row 33"}


def test_a_source_that_turns_out_wider_reads_alike_from_the_cache(tmp_path, calls, monkeypatch):
    monkeypatch.setattr(json_source, "SEARCHED_BYTES", 100)
    monkeypatch.setattr(json_source, "_SAMPLED_BYTES", 100)
    lines = ['{"n": 1}'] * 30_000
    lines[12_345] = '{"n": 2, "rare": true}'
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    pipe = sb.JsonLine(tmp_path / "in.jsonl").filter(lambda n: n == 2).map("n", "n", calls).cache()
    assert pipe.fields == ("n",)
    for _ in range(2):
        with pytest.warns(UserWarning, match="rare"):
            assert pipe.collect() == [(2, True)]
    assert calls.take() == 1


def test_previews_and_plans_come_from_a_filled_cache(tmp_path, calls):
    source = sb.Csv(numbers_in(tmp_path / "in.csv", range(300_000)))
    totals = source.map(key=lambda n: n % 2).group_by("key").size().map("size", "size", calls)
    pipe = totals.cache().sort_by("key")
    assert pipe.preview().kind == "sampled"
    assert not caches.local.entries()
    assert "holds" not in str(pipe.plan())
    pipe.count()
    sb.runners.preview.cache.clear()
    calls.take()
    preview = pipe.preview()
    assert (preview.kind, preview.rows, calls.take()) == ("exact", [(0, 150_000), (1, 150_000)], 0)
    assert "`cache()` has 2 rows" in preview.notes[0]
    assert "holds 2 rows" in str(pipe.plan())
    assert "in this process" in pipe.plan().dot
    assert pipe.uncache().preview().kind == "sampled"
