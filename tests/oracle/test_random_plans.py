"""Random plans give the rows that plain lists give, however they are run."""

import os
import random

import pytest

import scaldbook as sb
from scaldbook.planner import PHASES, optimize
from scaldbook.runners.dataflow import Dataflow
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import execute_plan
from scaldbook.runners.stages import Stages
from scaldbook.values import ordering
from scaldbook.values.codec import to_rows
from tests.oracle.plans import random_plan

SEEDS = range(*map(int, os.environ.get("SCALDBOOK_SEEDS", "0:80").split(":")))
WHOLE, TINY = 2**30, 300


def rows_of(pipe, *, phases, compile, partition_bytes):
    roots = optimize(Run.collecting(pipe.node).roots, phases)
    flow = Dataflow(Stages(LocalBackend(slots=1), compile), partition_bytes)
    return to_rows(execute_plan(roots, flow).collected[0])


@pytest.mark.parametrize("seed", SEEDS)
def test_every_way_of_running_agrees_with_lists(seed, monkeypatch):
    if seed % 3 == 0:  # Take the ways that large partitions take.
        monkeypatch.setattr(ordering, "_MANY_ROWS", 0)
    twin, pick = random_plan(seed), random.Random(seed)
    some_phases = [phase for phase in PHASES if pick.random() < 0.5]
    twin.check(rows_of(twin.pipe, phases=[], compile=False, partition_bytes=WHOLE))
    twin.check(rows_of(twin.pipe, phases=PHASES, compile=True, partition_bytes=WHOLE))
    twin.check(rows_of(twin.pipe, phases=some_phases, compile=seed % 2, partition_bytes=2 * TINY))
    with sb.configure(partition_bytes=TINY):
        twin.check(twin.pipe.collect())
    with sb.configure(preview_rows=1000, preview_seconds=60):
        preview = twin.pipe.preview()
    assert preview.kind == "exact"
    twin.check(preview.rows)


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize("seed", SEEDS[:40])
def test_ray_agrees_with_lists(seed):
    twin = random_plan(seed)
    with sb.configure(partition_bytes=2 * TINY, compile=seed % 4 > 0):
        twin.check(twin.pipe.collect(on="ray"))
