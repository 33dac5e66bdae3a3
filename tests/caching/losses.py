"""Scenes on a cluster of several nodes, for the driver's process of `tests.scale.faults`."""

import random

import scaldbook as sb
from scaldbook.runners.keeping import caches
from scaldbook.runners.ray.caller import Caller
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import execute
from scaldbook.values.codec import to_rows
from tests.scale.faults import with_nodes


def _collect(pipe, kept=None, on_progress=None):
    from scaldbook.runners.ray.backend import RayBackend

    backend = RayBackend(Caller.current(), lambda: None, print)
    with sb.configure(partition_bytes=20_000):
        outcome = execute(Run.collecting(pipe.node), backend, on_progress, caches=kept)
    return to_rows(outcome.collected[0]), outcome.progress.notes


def _replace_every_node():
    with_nodes(0)
    with_nodes(1)


def losing_caches(calls):
    """What queries give, and the calls that they make, before and after the nodes go."""
    kept, numbers = caches.Caches("on Ray", caches.leases), sb.Rows(range(5000), "n")
    steady = numbers.map(n=lambda n: n if n % 1000 else calls(n)).cache()
    drawn = numbers.map(x=lambda n: random.random()).cache()
    queries = steady.group_all().sum("n"), drawn.join(drawn, ["n", "x"]).group_all().size()

    def ask():
        results = [_collect(query, kept) for query in queries]
        return [rows for rows, _ in results], [len(notes) for _, notes in results], calls.take()

    with_nodes(1)
    before = ask(), ask()
    _replace_every_node()
    return *before, ask(), ask()


def losing_a_loop_s_state():
    def strike(progress):
        if not struck and any(stage.label == "iterate: 2 rounds" for stage in progress.stages):
            struck.append(_replace_every_node())

    def step(state):
        return state.join(steps, "id").map(n=lambda n, step: n + step).project("id", "n")

    with_nodes(1)
    struck, ids = [], sb.Rows(range(500), "id")
    steps = ids.map(step=lambda id: id % 7)
    rows, _ = _collect(ids.insert(n=0).iterate(step, rounds=4), on_progress=strike)
    return len(struck), sorted(rows)
