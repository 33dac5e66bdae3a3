"""Counters, the rows of each step, and `debug` in a full run."""

import os
import random

import numpy as np
import pytest

import scaldbook as sb
from scaldbook import Null, Rows
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Limit, Sample
from tests.oracle.plans import random_plan

SEEN = sb.counter("seen")


def note(n):
    SEEN.add()
    return n


@pytest.mark.parametrize(
    "count",
    [
        note,
        lambda n: note(n) + 1,
        lambda n: SEEN.add(np.int8(1)),
        lambda n: sb.counter("seen").add(),
    ],
)
def test_a_counting_step_sees_every_row_that_it_would_as_written(count, on):
    numbers = Rows(range(200), "n").map(unused=count).filter(lambda n: n < 10)
    report = numbers.project("n").sample(0.5).write(Null()).run(on)
    assert report.progress.counters == {"seen": 200}


def test_a_counter_in_one_branch_of_a_compilable_function(on):
    odd, weight = sb.counter("odd"), sb.counter("weight")

    def halved(n):
        if n % 2:
            odd.add()
            weight.add(0.5)
        return n // 2

    shared = Rows(range(100), "n").map(half=halved)
    report = sb.run(shared.write(Null()), shared.unique("half").write(Null()), on=on)
    assert report.progress.counters == {"odd": 50, "weight": 25.0}


def test_an_unused_aggregator_still_counts(on):
    folded = Rows(range(90), "n").group_all().aggregate(x=sb.Fold("n", 0, lambda _, n: note(n)))
    assert folded.insert(y=1).project("y").write(Null()).run(on).progress.counters == {"seen": 90}


def test_searching_for_a_failing_group_counts_nothing_twice():
    groups = Rows([(n, n) for n in range(64)], ["key", "n"]).group_by("key")
    folded = groups.aggregate(q=sb.Fold("n", 1, lambda q, n: q / note(n)))
    assert folded.trap(Null()).run().progress.counters == {"seen": 64}


@pytest.mark.usefixtures("cluster")
def test_a_task_that_is_retried_counts_and_traps_once(tmp_path):
    def dies_once(n):
        SEEN.add()
        if n == 150 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return 1 / (n % 20)

    with sb.configure(partition_bytes=512):
        report = Rows(range(200), "n").map(q=dies_once).trap(Null()).write(Null()).run("ray")
    assert (tmp_path / "died").exists()
    assert report.progress.counters == {"seen": 200}
    assert [sink.rows for sink in report.written] == [190, 10]


@pytest.mark.parametrize("seed", range(40))
def test_a_run_reports_the_rows_of_each_step_as_it_was_written(seed):
    pipe = random_plan(seed).pipe
    nodes = walk([pipe.node])
    if any(isinstance(node, Limit | Sample) for node in nodes):
        nodes = nodes[-1:]  # A limit stops the steps before it early.
    with sb.configure(partition_bytes=random.Random(seed).choice([100, 2**30])):
        rows = pipe.write(Null()).run().progress.rows
    assert {n.token: rows[n.token] for n in nodes} == {n.token: sb.Pipe(n).count() for n in nodes}


def test_stages_name_the_steps_that_they_run():
    kept = Rows(range(300), "n").filter(lambda n: n % 3)
    total = kept.group_all().sum("n")
    with sb.configure(partition_bytes=256):
        first, last = total.write(Null()).run().progress.stages
    assert {kept.node.token, total.node.token} <= set(first.tokens)
    assert total.node.token in last.tokens
    assert kept.node.token not in last.tokens


def test_debug_keeps_the_first_rows_and_counts_them_all(on):
    from scaldbook.dsl.running import finish
    from scaldbook.runners.run import Run

    rows = Rows([(n, "x") for n in range(500)], ["n", "spare"]).filter(lambda n: n % 5 == 0)
    pipe = rows.debug("fifths").filter(lambda n: n > 400).project("n").write(Null())
    (debugged,) = finish(Run.writing([pipe.node]), [pipe.node], on).debugged
    assert (debugged.label, debugged.rows, debugged.omitted) == ("fifths", 100, ("spare",))
    assert debugged.head["n"].to_list() == list(range(0, 100, 5))


@pytest.mark.parametrize("order", [1, -1])
def test_equal_steps_that_gave_different_counts_report_the_most(order, tmp_path):
    (path := tmp_path / "in.csv").write_text("n,k\n1,1\n2,x\n3,3\n")
    trapped, free = (sb.Csv(path, types={"k": int}) for _ in range(2))
    first, second = [trapped.trap(Null()).project("n"), free.project("n")][::order]
    assert (first + second).write(Null()).run().progress.rows[free.node.token] == 3
