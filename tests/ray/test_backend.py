"""`RayBackend` against the scheduler's contract. Each test's body runs in a driver process."""

import os
import socket
import sys
from functools import partial

import polars as pl
import pytest

from scaldbook.errors import ClusterError, ReadError
from scaldbook.formats.base import RereadError
from scaldbook.runners.backend import Task
from scaldbook.runners.ray.caller import Caller
from scaldbook.runners.ray.channel import Channel
from scaldbook.runners.ray.cluster import Cluster
from tests.ray.support import hang, sign_in, signed_in, until, until_ended

DRIVER = """
import os, socket, sys, ray
from scaldbook.runners.ray import backend, channel
ray.init(sys.argv[1], log_to_driver=False)
pipe = channel.Channel(socket.socket(fileno=int(sys.argv[2])))
while True:
    caller = pipe.receive()
    caller.enter()
    body = pipe.receive()
    try:
        pipe.send(body(backend.RayBackend(caller, lambda: None, print)))
    except Exception as error:
        pipe.send(error)
"""


@pytest.fixture(scope="module")
def in_driver(cluster):
    with Cluster.joined() as joined:
        attachment = joined.attachment()
    until(lambda: joined.address)
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-c", DRIVER, joined.address, str(theirs.fileno())]
        process = joined.spawn(command, sys.__stderr__, theirs.fileno())
    channel = Channel(ours)

    def call(body):
        channel.send(Caller.current())
        channel.send(body)
        result = channel.receive()
        if isinstance(result, Exception):
            raise result
        return result

    with attachment, ours, process:
        yield call
        process.kill()


def reporting(function, name="test"):
    """A task with no frames, whose report is what the function gives."""

    def work(_):
        yield from ()
        return function()

    return Task(name, work, ())


def reports(backend, tasks):
    return [each.report for each in sorted(backend.run(tasks), key=lambda each: each.index)]


def test_a_shuffle_of_large_tiny_and_empty_buckets(in_driver):
    sizes = [50_000, 0, *[3] * 40]

    def deal(tag, _):
        text = pl.format("a text too long for a view {}", pl.lit(tag))
        yield from (pl.select(n=pl.int_range(size)).with_columns(text=text) for size in sizes)

    def body(backend):
        maps = [Task("deal", partial(deal, tag), ()) for tag in range(3)]
        dealt = sorted(backend.run(maps), key=lambda each: each.index)
        merges = [
            Task("merge", lambda parts: (yield pl.concat(parts)), buckets)
            for buckets in zip(*(each.outputs for each in dealt), strict=True)
        ]
        merged = sorted(backend.run(merges), key=lambda each: each.index)
        return backend.fetch([each.outputs[0] for each in merged])

    for bucket, frame in enumerate(in_driver(body)):
        assert frame.equals(pl.concat([list(deal(tag, None))[bucket] for tag in range(3)]))


class CountsLoads:
    def __init__(self, log):
        self.log = log

    def __setstate__(self, state):
        vars(self).update(state)
        with self.log.open("a") as file:
            print(os.getpid(), file=file)


@pytest.mark.parametrize("size", [0, 2**20])
def test_each_worker_loads_shared_objects_once(in_driver, tmp_path, size):
    def body(backend):
        shared = CountsLoads(tmp_path / "loads")
        backend.share([shared, bytes(size)])
        return reports(backend, [reporting(lambda: shared.log and os.getpid()) for _ in range(30)])

    workers = set(in_driver(body))
    assert sorted(map(int, (tmp_path / "loads").read_text().split())) == sorted(workers)


def test_tasks_in_flight_are_bounded(in_driver):
    def body(backend):
        taken = []

        class Tasks(list):
            def __iter__(self):
                return (taken.append(task) or task for task in super().__iter__())

        finished = backend.run(Tasks([reporting(int)] * (10 * backend.slots)))
        return max(len(taken) - done for done, _ in enumerate(finished)) / backend.slots

    assert in_driver(body) == 2


def test_tasks_carry_their_names(in_driver):
    def name():
        import ray

        return ray.get_runtime_context().get_task_name()

    assert in_driver(lambda backend: reports(backend, [reporting(name, "map x")])) == ["map x"]


def test_workers_have_one_thread_and_no_notebook_libraries(cluster):
    import scaldbook as sb

    def look(n):
        import sys

        import polars
        import pyarrow

        heavy = {"pandas", "IPython"} & set(sys.modules)
        return f"{polars.thread_pool_size()} {pyarrow.cpu_count()} {sorted(heavy)}"

    job = sb.Rows([1], fields=["n"]).map_to(seen=look).submit()  # A job has new workers.
    assert job.to_pandas()["seen"].tolist() == ["1 1 []"]


@pytest.mark.parametrize(
    "error", [ReadError("a.csv", "no good", 3), RereadError("token", None, "a note")]
)
def test_our_errors_come_back_as_themselves_and_are_not_retried(in_driver, tmp_path, error):
    def fail():
        with (tmp_path / "tries").open("a") as file:
            file.write("x")
        raise error

    with pytest.raises(type(error)) as raised:
        in_driver(lambda backend: reports(backend, [reporting(fail)]))
    assert type(raised.value) is type(error)
    assert vars(raised.value) == vars(error)
    assert (tmp_path / "tries").read_text() == "x"


@pytest.mark.parametrize(
    ("function", "says"), [(lambda: {}["key"], "KeyError: 'key'"), (sys.exit, "SystemExit")]
)
def test_any_other_exception_is_a_cluster_error(in_driver, function, says):
    with pytest.raises(ClusterError, match=says):
        in_driver(lambda backend: reports(backend, [reporting(function)]))


def test_a_killed_workers_task_runs_again(in_driver, tmp_path):
    def die_once():
        sign_in(tmp_path)
        if len(signed_in(tmp_path)) == 1:
            os.kill(os.getpid(), 9)
        return "done"

    assert in_driver(lambda backend: reports(backend, [reporting(die_once)])) == ["done"]
    assert len(signed_in(tmp_path)) == 2


def test_a_task_that_dies_between_two_frames_gives_only_one_attempts(in_driver, tmp_path):
    def die_once(_):
        yield pl.DataFrame({"pid": [os.getpid()]})
        sign_in(tmp_path)
        if len(signed_in(tmp_path)) == 1:
            until(lambda: (tmp_path.with_suffix(".yielded")).exists())
            os.kill(os.getpid(), 9)
        yield pl.DataFrame({"pid": [os.getpid()]})
        return os.getpid()

    def body(backend):
        submit, streams = backend._submit, []
        backend._submit = lambda task: streams.append(submit(task)) or streams[-1]

        def tell_once_the_frame_is_here():
            if streams and ray.wait(streams[0]._get_next_ref_n(2)[1:], timeout=0)[0]:
                (tmp_path.with_suffix(".yielded")).touch()

        import ray

        backend._check = tell_once_the_frame_is_here
        (finished,) = backend.run([Task("test", die_once, ())])
        return [frame.item() for frame in backend.fetch(finished.outputs)], finished.report

    pids, last = in_driver(body)
    assert pids == [last, last]


def test_a_task_that_always_kills_its_worker_is_named(in_driver):
    task = reporting(lambda: os.kill(os.getpid(), 9), "map fatal")
    with pytest.raises(ClusterError, match="died each of the 4 times that it ran `map fatal`"):
        in_driver(lambda backend: reports(backend, [task]))


def test_no_task_runs_once_the_iterator_is_closed(in_driver, tmp_path):
    def body(backend):
        finished = backend.run([reporting(int), *[reporting(partial(hang, tmp_path))] * 20])
        next(finished)
        until(lambda: signed_in(tmp_path))
        finished.close()

    in_driver(body)
    until_ended(signed_in(tmp_path))
