"""Caches, snapshots and loops on the private cluster."""

from dataclasses import make_dataclass

import pytest

import scaldbook as sb
from scaldbook.runners.ray import attached
from scaldbook.runners.ray.cluster import Cluster
from tests.caching.support import numbers_in
from tests.ray.support import find, until_ended

pytestmark = pytest.mark.usefixtures("cluster")


def kept():
    return [entry.summary() for helper in attached._idle for entry in helper.kept.values()]


def test_a_cache_serves_runs_and_previews_until_its_input_changes_or_it_is_freed(tmp_path, calls):
    source = sb.Csv(numbers_in(tmp_path / "in.csv", range(200_000)))
    marked = source.map(n=lambda n: 1 // n * 0 + (n if n % 50_000 else calls(n)))
    pipe = marked.trap(sb.Null()).cache()
    for _ in range(2):
        with pytest.warns(UserWarning, match="trap took 1 of"):
            assert pipe.group_all().sum("n").collect(on="ray") == [(sum(range(200_000)),)]
    preview = pipe.filter(lambda n: n == 150_000).preview(seconds=60)
    assert (preview.rows, calls.take()) == ([(150_000,)], 3)
    assert "199,999 rows (1.8 MB) on Ray" in preview.notes[0]
    numbers_in(tmp_path / "in.csv", [7])
    assert pipe.preview().rows == pipe.collect(on="ray") == [(7,)]
    assert kept() == ["1 row (9 B) on Ray"]
    pipe.uncache()
    assert (pipe.count(on="ray"), kept()) == (1, [])


def test_a_cache_brings_its_classes_to_new_workers_and_outlives_no_driver(calls):
    point = make_dataclass("Point", ["x"], namespace={"twice": lambda self: 2 * self.x})
    pipe = sb.TypedPipe.of([1, 2]).map(lambda n: point(calls(n))).cache()
    assert pipe.collect(on="ray") == [point(1), point(2)]
    for worker in find(Cluster.current(), "ray::IDLE"):
        worker.kill()
    assert (pipe.map(lambda each: each.twice()).collect(on="ray"), calls.take()) == ([2, 4], 2)
    (driver,) = find(Cluster.current(), "attached_driver")
    driver.kill()
    until_ended([driver.pid])
    preview = pipe.preview()
    assert (preview.rows, preview.notes) == ([point(1), point(2)], [])


def test_a_loop_is_one_job_whose_snapshot_later_runs_use(tmp_path, calls):
    start = sb.Rows([40], "n").cache()
    halved = start.iterate(lambda state: state.map(n=lambda n: calls(n) // 2))
    pipe, before = halved.snapshot(tmp_path / "kept"), len(sb.jobs())
    with pytest.warns(UserWarning, match=r"cache\(\) read no kept rows"):
        rows = (job := pipe.submit()).to_pandas()["n"].tolist()
    assert (rows, len(sb.jobs()) - before, calls.take()) == ([0], 1, 7)
    assert "iterate: 7 rounds" in [stage.label for stage in job.progress.stages]
    assert (pipe.collect(), pipe.preview().rows, calls.take()) == ([(0,)], [(0,)], 0)
