"""Each rule alone: where it applies, and where it must not."""

import pickle

import cloudpickle
import pytest

from scaldbook import Count, Null, Rows, Sum
from scaldbook.formats.base import Condition
from scaldbook.plan import nodes
from scaldbook.plan.graph import walk
from scaldbook.planner import PHASES, optimize, rules
from scaldbook.planner.pruning import prune_fields
from scaldbook.planner.pushdown import push_filters
from scaldbook.planner.rewrite import everywhere
from scaldbook.planner.stages import stage_numbers
from scaldbook.runners.run import Run

ROWS = Rows([(1, 2, 3)], ["a", "b", "c"])


def shape(pipe, *phases):
    """The verbs of the rewritten plan in order. Those of fused steps are joined by `+`."""
    phases = [phase if phase in PHASES else everywhere(phase) for phase in phases]
    return [
        "+".join(step.origin.verb for step in getattr(node, "steps", [node]))
        for node in walk(optimize([pipe.node], phases))
    ]


def reads(roots):
    return [node.request for node in walk(roots) if isinstance(node, nodes.Read)]


def test_marks_are_bypassed():
    assert shape(ROWS.debug().write(Null()).limit(1), rules.bypass_marks) == ["Rows", "limit"]


def test_unions_flatten_unless_shared():
    two = ROWS + ROWS
    assert shape(ROWS + ROWS + (ROWS + ROWS), rules.flatten_unions) == ["Rows", "union"]
    assert shape(two + two, rules.flatten_unions) == ["Rows", "union", "union"]


def test_each_consumer_reads_the_source_for_itself():
    assert shape(ROWS + ROWS, rules.read_for_each_consumer) == ["Rows", "Rows", "union"]


def test_a_limit_passes_maps_but_no_filter_and_no_shared_step():
    mapped = ROWS.filter(lambda a: a).map(d=lambda a: a)
    assert shape(mapped.project("d").limit(1), rules.limit_before_maps) == [
        "Rows", "filter", "limit", "map", "project",
    ]  # fmt: skip
    assert shape(mapped.limit(1) + mapped, rules.limit_before_maps)[2:4] == ["map", "limit"]


def test_a_sort_and_a_limit_become_a_top_k():
    ordered = ROWS.sort_by("a")
    (top,) = everywhere(rules.limit_into_sort)([ordered.limit(2).limit(5).node])
    assert (type(top), top.limit) == (nodes.Sort, 2)
    assert "limit" in shape(ordered.limit(2) + ordered, rules.limit_into_sort)


def test_steps_fuse_up_to_a_shared_one():
    shared = ROWS.filter(lambda a: a).insert(d=1)
    pipe = shared.map(a=lambda b: b).filter_not(lambda c: c) + shared
    assert shape(pipe, rules.fuse_steps) == ["Rows", "filter+insert", "map+filter_not", "union"]


@pytest.mark.parametrize(
    ("pipe", "steps"),
    [
        (ROWS.map(d=lambda a: a).discard("a").filter(lambda b: b), "filter+map+discard"),
        (ROWS.map(b=lambda a: a).filter(lambda b: b), "map+filter"),
        (ROWS.filter_not(lambda a: a).filter(lambda b: b), "filter_not+filter"),
        (ROWS.flat_map(d=lambda a: []).filter(lambda b: b), "flat_map+filter"),
        (ROWS.rename(a="b", b="a").filter(lambda b: b), "rename+filter"),
    ],
)
def test_a_filter_moves_only_where_it_sees_the_same_rows(pipe, steps):
    assert shape(pipe, push_filters, rules.fuse_steps) == ["Rows", steps]


def test_a_leading_filter_reaches_the_reader_and_stays_in_the_plan():
    phase = everywhere(rules.filter_in_reader)
    (root,) = phase([ROWS.filter(lambda b, a: 1 < b and a == 2).node])  # noqa: SIM300
    assert reads([root])[0].conditions == (Condition("b", ">", 1), Condition("a", "==", 2))
    assert root.origin.verb == "filter"
    assert reads(phase([ROWS.filter_not(lambda b: b > 1).node]))[0].conditions == ()
    assert reads(phase([(ROWS.filter(lambda b: b > 1) + ROWS).node]))[0].conditions == ()


@pytest.mark.parametrize(
    ("pipe", "fields"),
    [
        (ROWS.map(d=lambda a: a, e=lambda b: b).project("d"), [("a",)]),
        (ROWS.filter(lambda c: c).rename(z="a").project("z"), [("a", "c")]),
        (ROWS.group_by("a").aggregate(n=Count(), s=Sum("b")).project("n"), [("a",)]),
        (ROWS.sort_by("c").group_all().size(), [("c",)]),
        (ROWS.map_batches(lambda table: table).project("a"), [("a", "b", "c")]),
        (ROWS.join(Rows([], ["a", "x", "y"]), "a").project("y"), [("a",), ("a", "y")]),
    ],
)
def test_only_the_fields_in_use_are_read(pipe, fields):
    roots = prune_fields([pipe.node])
    assert [request.fields for request in reads(roots)] == fields
    assert roots[0].fields == pipe.fields


def test_a_stage_ends_where_rows_move():
    pipe = ROWS.filter(lambda a: a).group_by("a").size().map(n=lambda size: size).sort_by("n")
    assert list(stage_numbers([pipe.node]).values()) == [1, 1, 2, 2, 3]


def test_the_token_follows_content_and_not_the_place():
    def token(k):
        return ROWS.map(d=lambda a: a + k).node.token

    assert token(1) == token(1) != token(2)
    assert ROWS.limit(1).node.token == ROWS.limit(1).name("first").node.token


def test_a_plan_45_diamonds_deep_runs():
    pipe = Rows(range(10), "n")
    for _ in range(45):
        pipe = pipe.filter(lambda n: n % 2 == 0).map(n=lambda n: n + 2) + pipe.filter(
            lambda n: n % 2
        )
    assert len(walk(optimize([pipe.node]))) < 45 * 5
    assert sorted(pipe) == [(n,) for n in [1, 3, 5, 7, 9, 90, 92, 94, 96, 98]]
    assert len(pipe.plan().steps) == 45 * 4 + 1


@pytest.mark.parametrize(
    "step",
    [
        lambda pipe: pipe.map(n=lambda n: n + 1),
        lambda pipe: pipe.map(n=lambda n: n + 1).limit(5).unique(),
    ],
)
def test_a_plan_1000_steps_long_runs_and_pickles(step):
    pipe = Rows([0], "n")
    for _ in range(1000):
        pipe = step(pipe)
    assert pipe.collect() == [(1000,)]
    assert (
        pickle.loads(cloudpickle.dumps(Run.collecting(pipe.node))).roots[0].token == pipe.node.token
    )
