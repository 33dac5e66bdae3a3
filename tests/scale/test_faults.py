"""A real cluster of three nodes, with faults. `python -m benchmarks.soak` runs many more."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import polars as pl
import pytest
from ray import exceptions

import scaldbook as sb
from scaldbook.runners.backend import LostRowsError
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.ray.backend import _explained
from scaldbook.runners.ray.seals import opened, sealed
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import execute
from tests.scale import faults


@pytest.fixture(scope="module")
def play():
    with ProcessPoolExecutor(1, get_context("spawn"), faults.start) as driver:
        yield lambda scene, *arguments: driver.submit(scene, *arguments).result()
        driver.submit(faults.stop).result()


def test_a_job_on_a_cluster_whose_cpus_others_hold_says_so(play):
    with pytest.raises(sb.ClusterError, match="other work has held all 2"):
        play(faults.with_no_free_cpu)


@pytest.mark.parametrize("seed", [0, 1, 2, 5])
def test_the_result_is_exact_though_a_node_or_its_workers_die(play, seed):
    trial = play(faults.trial, seed)
    assert trial.killed
    assert trial.exact


def test_slots_follow_a_cluster_that_grows(play, tmp_path):
    (tmp_path / "workers").mkdir()
    assert play(faults.growing, tmp_path / "workers") == (1, 2, [(n,) for n in range(500)])


def test_a_job_with_no_node_left_says_so_and_leaves_no_output(play, tmp_path):
    with pytest.raises(sb.ClusterError, match="no node with one left, after 2 died"):
        play(faults.losing_every_node, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_seal_lets_through_only_the_same_rows():
    frame = pl.DataFrame({"key": ["a", "b", "b"], "n": [[1], [2], None]})
    seal = sealed(frame, attempt=1, by_content=True).seal
    assert opened(sealed(frame.reverse(), 2, True), seal).equals(frame.reverse())
    swapped = frame.with_columns(pl.col("n").reverse())
    for other in (frame.head(2), frame[[0, 1, 1]], swapped):
        with pytest.raises(LostRowsError):
            opened(sealed(other, 2, True), seal)
    with pytest.raises(LostRowsError):
        opened(sealed(frame, 2, False), sealed(frame, 1, False).seal)


class Losing(LocalBackend):
    def __init__(self, times):
        super().__init__()
        self.times = times

    def fetch(self, refs):
        if refs and (times := self.times):
            self.times = times - 1
            raise LostRowsError("they are gone")
        return super().fetch(refs)


def test_a_run_that_loses_rows_starts_again_a_few_times_and_counts_them_once():
    pipe = sb.Rows(range(10), "n").filter(lambda n: n % 2)
    outcome = execute(Run.collecting(pipe.node), Losing(3))
    assert outcome.collected[0]["n"].to_list() == [1, 3, 5, 7, 9]
    assert (len(outcome.progress.notes), outcome.progress.rows[pipe.node.token]) == (3, 5)
    with pytest.raises(sb.ClusterError, match="lost rows 4 times"):
        execute(Run.collecting(pipe.node), Losing(4))


@pytest.mark.parametrize(
    ("cause", "says"),
    [(exceptions.OutOfMemoryError(""), "out of memory"), (exceptions.OutOfDiskError(), "disk")],
)
def test_a_node_that_runs_out_is_a_limit_error(cause, says):
    error = _explained(cause, "sort_by")
    assert isinstance(error, sb.LimitError)
    assert says in str(error)
