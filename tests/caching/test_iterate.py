"""`iterate`, against plain Python and NetworkX."""

import math
import random

import networkx as nx
import numpy as np
import pytest

import scaldbook as sb
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import execute


def halve(state):
    return state.map(n=lambda n: n // 2)


def components(graph):
    edges = sb.Rows([*graph.edges, *(edge[::-1] for edge in graph.edges)], ["node", "other"])

    def spread(labels):
        offers = edges.join(labels, "node").project("other", "label").rename(node="other")
        return (labels + offers).group_by("node").min("label")

    return sb.Rows(graph, "node").map(label=lambda node: node).iterate(spread)


@pytest.mark.usefixtures("partitioning")
def test_connected_components():
    graph = nx.gnm_random_graph(8, 5, seed=0)
    expected = sorted((node, min(each)) for each in nx.connected_components(graph) for node in each)
    labels = components(graph)
    preview = labels.preview(seconds=60)
    assert sorted(labels.collect()) == expected
    assert (preview.kind, sorted(preview.rows)) == ("exact", expected)


def test_shortest_paths_from_infinite_distances():
    rng, graph = random.Random(0), nx.gnm_random_graph(15, 25, 0, directed=True)
    nx.set_edge_attributes(graph, {edge: rng.random() for edge in graph.edges}, "weight")
    edges = sb.Rows(list(graph.edges(data="weight")), ["node", "to", "weight"])

    def relax(known):
        further = edges.join(known, "node").map_to(
            far=lambda far, weight: far + weight, node=lambda to: to
        )
        return (known + further).group_by("node").min("far")

    start = sb.Rows(graph, "node").map(far=lambda node: math.inf if node else 0.0)
    expected = dict.fromkeys(graph, math.inf) | nx.single_source_dijkstra_path_length(graph, 0)
    assert dict(start.iterate(relax, tolerance={"far": 1e-12})) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(8))
def test_a_loop_gives_what_its_rounds_written_out_do(seed):
    """The planner rewrites the two in different ways."""
    rng = random.Random(seed)

    def table(*fields):
        return sb.Rows([[rng.randrange(8) for _ in fields] for _ in range(10)], fields)

    one, other, start = table("a", "c"), table("c", "d"), table("a", "b")
    verbs = [
        lambda p: p.map(a=lambda a, b: (a + b) % 8),
        lambda p: p.filter(lambda a: a != 3) + start.filter(lambda b: b > 4),
        lambda p: p.join(one, "a").join(other, "c").map_to(a=lambda d: d, b=lambda b: b).unique(),
        lambda p: one.join(other, "c").join(p, "a").filter(lambda d: d > 1).unique("a", "b"),
        lambda p: p.join(one.filter(lambda c: c < 4), "a", "anti"),
        lambda p: p.group_by("a").sum("b"),
        lambda p: p.sort_by("b", "a").limit(6),
        lambda p: p.cross(p.group_all().size()).map(b=lambda b, size: b % size).discard("size"),
        lambda p: p.iterate(lambda inner: inner.map(b=lambda b: b // 2), rounds=2),
    ]
    chosen, after = rng.choices(verbs, k=3), rng.choice(verbs)

    def step(pipe):
        return chosen[2](chosen[1](chosen[0](pipe)))

    expected = sorted(after(step(step(step(start)))))
    with sb.configure(partition_bytes=rng.choice([100, 2**20])):
        assert sorted(after(start.iterate(step, rounds=3))) == expected


@pytest.mark.parametrize("rounds", [0, 1, 3])
def test_a_set_number_of_rounds(rounds):
    pipe = sb.Rows([100], "n").iterate(halve, rounds=rounds)
    assert pipe.collect() == pipe.preview().rows == [(100 >> rounds,)]


def test_each_way_to_stop():
    def newton(x):
        return (x + 2 / x) / 2

    start = sb.Rows([1.0], "x")
    loose = start.iterate(lambda state: state.map(x=newton), tolerance={"x": 0.1})
    assert loose.collect() == [(newton(newton(1.0)),)]
    own = sb.TypedPipe.of([1.0]).iterate(
        lambda state: state.map(newton),
        changes=lambda old, new: old.cross(new).filter(lambda p: abs(p[0] - p[1]) > 0.1),
    )
    assert own.collect() == [newton(newton(1.0))]
    vector = sb.Rows([("a", 1.0), ("b", 0.25)], ["key", "x"]).to_vector("key", "x")
    halved = vector.iterate(lambda state: state / 2, tolerance=0.2)
    assert sorted(halved.collect()) == [("a", 0.125), ("b", 0.03125)]
    groups = sb.TypedPipe.of([("a", 9), ("a", 4)]).group()
    smallest = groups.iterate(lambda state: state.map_values(lambda n: max(n - 1, 3)))
    assert smallest.to_list().collect() == [("a", [3, 3])]


@pytest.mark.parametrize(
    ("rows", "step", "tolerance"),
    [
        ([1], lambda state: state + state.limit(1), None),  # Only the number of rows changes.
        ([1.0], lambda state: state + state.limit(1), {"n": 1e-9}),
        ([(1.0,)], lambda state: state.map(n=lambda n: -n), {"n": 1e-9}),
        ([([1.0],)], lambda state: state.map(n=lambda n: [*n, 1.0]), {"n": 1e-9}),
        ([1.0], lambda state: state.map(n=lambda n: math.nan), {"n": 1.0}),
        ([1.0], lambda state: state.map(n=lambda n: None if n else 1.0), {"n": 1.0}),
    ],
)
def test_not_converging_is_an_error_that_writes_nothing(tmp_path, rows, step, tolerance):
    pipe = sb.Rows(rows, "n").iterate(step, tolerance=tolerance, max_rounds=4)
    for attempt in (pipe.write(sb.Csv(tmp_path / "out.csv")).run, lambda: pipe.preview(60)):
        with pytest.raises(sb.ConvergenceError, match=r"(?s)in 4 rounds.*test_iterate.py"):
            attempt()
    assert not list(tmp_path.iterdir())


def test_what_does_not_change_is_computed_once_and_the_plan_does_not_grow(calls):
    steps = sb.Rows([1], "step").map("step", "step", calls)

    def add(state):
        return state.cross(steps).map_to(n=lambda n, step: n + step)

    few, many = (sb.Rows([0], "n").iterate(add, rounds=rounds) for rounds in (2, 30))
    outcome = execute(Run.collecting(many.node), LocalBackend())
    assert (outcome.collected[0].item(), calls.take()) == (30, 1)
    assert "iterate: 30 rounds" in [stage.label for stage in outcome.progress.stages]
    assert len(outcome.progress.stages) < 6
    assert [step.verb for step in many.plan().steps] == [step.verb for step in few.plan().steps]


def test_the_plan_shows_one_round():
    steps = sb.Rows([8], "n").iterate(halve).plan().steps
    assert [(step.verb, step.inputs) for step in steps] == [
        ("Rows", ()),
        ("state", (0,)),
        ("map", (1,)),
        ("iterate", (2,)),
    ]


def test_a_round_holds_no_rows_of_earlier_ones():
    class Watching(LocalBackend):
        def run(self, tasks):
            free.append(self._shelf._free)
            return super().run(tasks)

    free, start = [], sb.Rows(range(10_000), "n")
    pipe = start.iterate(lambda state: state.map(n=lambda n: n + 1).unique(), rounds=20)
    execute(Run.collecting(pipe.node), Watching())
    assert max(free) - min(free) < 4 * 90_000


@pytest.mark.usefixtures("partitioning")
def test_loops_nest_and_follow_one_another():
    def outer(big):
        step = big.rename(step="n")
        return sb.Rows([0], "n").iterate(
            lambda small: small.cross(step).map_to(n=lambda n, step: n + step), rounds=3
        )

    pipe = sb.Rows([1], "n").iterate(outer, rounds=4).iterate(halve, rounds=1)
    assert pipe.collect() == pipe.preview(60).rows == [(3**4 // 2,)]


def test_steps_that_ignore_keep_or_reorder_the_state():
    start, other = sb.Rows([(1, 2)], ["a", "b"]), sb.Rows([(4, 3)], ["b", "a"])
    assert start.iterate(lambda state: state).collect() == [(1, 2)]
    assert start.iterate(lambda state: other).collect() == [(3, 4)]
    assert start.iterate(lambda state: state.limit(0)).collect() == []
    swapped = start.iterate(lambda state: state.rename(a="b", b="a").cache(), rounds=3)
    assert swapped.project("a").collect() == [(2,)]


def test_traps_and_counters_cover_every_round(tmp_path):
    def step(state):
        return state.map(n=lambda n: sb.counter("calls").add() or n - 1 + 0 // n)

    bad = sb.JsonLine(tmp_path / "bad.jsonl")
    pipe = sb.Rows([1, 2, 9], "n").iterate(step, rounds=3).trap(bad).cache().write(sb.Null())
    for report in (pipe.run(), pipe.run()):
        assert (report.counters, report.written[0].rows, bad.count()) == ({"calls": 8}, 1, 2)


def test_a_trap_in_a_step_takes_its_share_of_all_rounds():
    def step(state):
        return state.map(n=lambda n: n + 0 // n).trap(sb.Null(), max_fraction=0.5) + zero

    zero = sb.Rows([0], "n")
    report = sb.Rows([0, 1], "n").iterate(step, rounds=5).write(sb.Null()).run()
    assert (report.written[0].rows, report.trapped[0].rows) == (2, 5)


@pytest.mark.parametrize("kind", [tuple, list, np.array])
def test_a_tolerance_holds_for_each_place_of_a_sequence(kind):
    def step(state):
        return state.map(point=lambda point: kind([x / 2 for x in point]))

    start = sb.Rows([("a", kind([1.0, 8.0]))], ["key", "point"])
    ((_, point),) = start.iterate(step, tolerance={"point": np.float32(1)}).collect()
    assert list(point) == [0.125, 1.0]


def test_a_tolerance_with_no_key_says_so_at_once():
    with pytest.raises(sb.StepError, match="must tell the rows apart") as raised:
        sb.Rows([1.0, 2.0], "n").iterate(halve, tolerance={"n": 0.1}).collect()
    assert "in round 1 " in raised.value.__notes__[0]


def test_a_later_trap_does_not_make_a_failed_test_pass():
    def changes(old, new):
        return old.join(new, "key", suffix="2").filter(lambda n, n2: n != n2 and 1 / (n - 32))

    start = sb.Rows([("a", 64), ("b", 0)], ["key", "n"])
    pipe = start.iterate(halve, changes=changes).trap(sb.Null())
    for attempt in (pipe.collect, lambda: pipe.preview(60)):
        with pytest.raises(sb.StepError, match="ZeroDivisionError"):
            attempt()
    asked = start.iterate(halve, changes=lambda old, new: changes(old, new).trap(sb.Null()))
    assert asked.write(sb.Null()).run().trapped[0].rows == 1


@pytest.mark.parametrize("options", [{}, {"rounds": 2}])
@pytest.mark.parametrize(
    ("rows", "limit", "says"), [([0, 0], None, "took every row"), ([0, 0, 0, 1], 0.5, "60% of")]
)
def test_a_trap_after_a_loop_takes_its_share_of_the_step_s_rows(options, rows, limit, says):
    loop = sb.Rows(rows, "n").iterate(lambda state: state.map(n=lambda n: n // n), **options)
    with pytest.raises(sb.StepError) as raised:
        loop.trap(sb.Null(), max_fraction=limit).write(sb.Null()).run()
    assert says in raised.value.__notes__[-1]


def test_an_empty_state_has_converged():
    assert sb.Rows([], "n").iterate(halve, tolerance={"n": 1}).collect() == []


def test_an_error_names_its_round():
    pipe = sb.Rows([2], "n").iterate(lambda state: state.map(n=lambda n: n - 1 + 0 // n), rounds=5)
    for attempt in (pipe.collect, lambda: pipe.preview(60)):
        with pytest.raises(sb.StepError, match="ZeroDivisionError") as raised:
            attempt()
        assert raised.value.row == {"n": 0}
        assert any("in round 3 of `iterate(" in note for note in raised.value.__notes__)


def test_a_preview_that_cannot_finish_says_so():
    endless = sb.Rows([0], "n").iterate(lambda state: state.map(n=lambda n: n + 1), rounds=10**9)
    preview = endless.preview(seconds=0.2)
    assert preview.kind == "sampled"
    assert f"shows the state after {preview.rows[0][0]:,} round" in preview.notes[0]
    large = sb.Rows(range(200_000), "n").iterate(lambda s: s.map(n=lambda n: -n - 1), max_rounds=2)
    assert "did not converge on the sample in 2 rounds" in large.preview(60).notes[0]


@pytest.mark.parametrize(
    ("step", "options", "says"),
    [
        (halve, {"rounds": 1, "tolerance": {}}, "`rounds` or `tolerance`, not both"),
        (halve, {"rounds": 1, "max_rounds": 2}, "`rounds` or `max_rounds`, not both"),
        (halve, {"rounds": -1}, "whole number"),
        (halve, {"max_rounds": 0}, "at least 1"),
        (halve, {"tolerance": 0.1}, "names the fields"),
        (halve, {"tolerance": {"m": 0.1}}, "'m'|`m`"),
        (halve, {"tolerance": {"n": math.nan}}, "0 or more"),
        (halve, {"changes": lambda old, new: True}, "must give a pipe, not True"),
        (halve, {"changes": lambda old, new: sb.Rows([], "n")}, "from the two states"),
        (3, {}, "functions of pipes"),
        (lambda state: None, {}, "must give a pipe, not None"),
        (lambda state: state.insert(m=1), {}, "<Pipe of n>, not <Pipe of n, m>"),
        (lambda state: state.write(sb.Null()), {}, "Move it after the loop"),
        (lambda state: state.snapshot("kept"), {}, "Move it after the loop"),
        (lambda state: state.limit(state.count()), {}, "cannot run or collect"),
    ],
)
def test_misuse_is_refused_as_it_is_built(step, options, says):
    with pytest.raises(sb.PlanError, match=says):
        sb.Rows([1], "n").iterate(step, **options)


def thinned(state):
    return state.sample(0.5)


@pytest.mark.parametrize(
    "three_times",
    [
        lambda keys: keys.iterate(thinned, rounds=3),
        lambda keys: thinned(keys.iterate(thinned, rounds=2)),
        lambda keys: thinned(
            keys.iterate(lambda outer: outer.iterate(thinned, rounds=1), rounds=2)
        ),
    ],
)
def test_a_sample_draws_afresh_in_each_round(three_times):
    pipe = three_times(sb.Rows(range(2000), "key").unique())
    assert 200 < pipe.count() < 300
    assert pipe.group_all().size().preview().rows == [(pipe.count(),)]


def test_a_sample_in_a_loop_does_not_depend_on_the_partitions():
    pipe = sb.Rows(range(2000), "key").iterate(lambda keys: thinned(keys).unique(), rounds=3)
    whole = sorted(pipe.collect())
    with sb.configure(partition_bytes=2000):
        assert sorted(pipe.collect()) == whole
