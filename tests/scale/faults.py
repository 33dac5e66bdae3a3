"""Scenes on a cluster of several nodes. They run in a process of their own, which is its driver."""

import os
from contextlib import ExitStack
from pathlib import Path

import scaldbook as sb
from benchmarks import soak
from benchmarks.nodes import nodes
from scaldbook.dsl.running import writing
from scaldbook.runners.run import Run
from scaldbook.values.codec import to_rows
from tests.ray.support import sign_in, signed_in, until

_stack, _clusters = ExitStack(), []


def start():
    _clusters.append(_stack.enter_context(nodes()))


def stop():
    _stack.close()


def with_nodes(count):
    (cluster,) = _clusters
    while len(cluster.workers) > count:
        cluster.kill_node(0)
    while len(cluster.workers) < count:
        cluster.add()
    return cluster


def trial(seed):
    return soak.trial(with_nodes(2), seed)


def growing(folder):
    """Each task waits until two workers have one, and the second node comes after the start."""
    import ray

    from scaldbook.runners.ray.backend import RayBackend
    from scaldbook.runners.ray.caller import Caller
    from scaldbook.runners.scheduler import execute

    def meet(n):
        sign_in(folder)
        until(lambda: len(signed_in(folder)) > 1 and Path(folder).with_name("grown").exists())
        return n

    def check():
        slots.append(backend.slots)
        if len(cluster.workers) == 1:
            cluster.add()
        if backend.slots == 2:
            Path(folder).with_name("grown").touch()

    cluster, slots = with_nodes(1), []
    until(lambda: ray.cluster_resources().get("CPU") == 1)
    backend = RayBackend(Caller.current(), check, print)
    with sb.configure(partition_bytes=1000):
        outcome = execute(Run.collecting(sb.Rows(range(500), "n").map(n=meet).node), backend)
    return slots[0], slots[-1], to_rows(outcome.collected[0])


def with_no_free_cpu():
    import ray

    cluster, hog = with_nodes(2), ray.remote(num_cpus=1)(type("Hog", (), {}))
    hogs = [hog.remote(), hog.remote()]
    ray.get([each.__ray_ready__.remote() for each in hogs])
    os.environ["SCALDBOOK_WAIT_SECONDS"] = "1"
    try:
        cluster.run(Run.collecting(sb.Rows([1], "n").node))
    finally:
        del os.environ["SCALDBOOK_WAIT_SECONDS"]
        for each in hogs:
            ray.kill(each)


def losing_every_node(sink):
    def strike(progress):
        if progress.stages[-1].label.endswith("write") and cluster.workers:
            os.environ["SCALDBOOK_WAIT_SECONDS"] = "1"
            with_nodes(0)

    cluster = with_nodes(2)
    try:
        pipe = sb.Rows(range(5000), "n").sort_by("n").write(sb.Parquet(sink))
        cluster.run(writing([pipe.node]), strike)
    finally:
        del os.environ["SCALDBOOK_WAIT_SECONDS"]
