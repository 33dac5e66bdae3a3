import json
import random
import re
from dataclasses import replace
from itertools import combinations, permutations

import pygraphviz
import pytest

import scaldbook as sb
from scaldbook.display.dot import lay_out
from scaldbook.display.marks import marks_of
from scaldbook.display.stages import stages_of
from scaldbook.runners import skeleton
from scaldbook.runners.outcome import Progress, StageProgress
from scaldbook.runners.outline import outline
from tests.display.support import HOSTILE, Parsed, parsed, svg_texts


@pytest.fixture
def joined():
    users = sb.Rows([(1, "ann")], ["id", "name"]).map(code=lambda name: hash(name))
    return sb.Rows([1, 2], "id").filter(lambda id: id < 2).join(users, on="id").limit(5)


def cards(plan):
    """Each step's look, and its text."""
    groups = [e for e in Parsed(plan.svg).elements if e.get("class", "").startswith("sb-step")]
    return [(group["class"].removeprefix("sb-step sb-"), group["text"]) for group in groups]


def test_text_form(joined):
    plan = joined.plan()
    assert str(plan).splitlines() == [
        "Plan: 6 steps in 4 stages",
        "stage 1",
        "  1. Rows(2 rows)  [2 rows]",
        "  2. filter(lambda id: id < 2)  [2 → 1 row]",
        "       compiled",
        "stage 2",
        "  3. Rows(1 row)  [1 row]",
        "  4. map(code=lambda name: hash(name))  [1 row]",
        f"       Python: {plan.steps[3].reason}",
        "stage 3",
        '  5. join(on="id")  [from 2 and 4; shuffle; 1 & 1 → 1 row]',
        "stage 4",
        "  6. limit(5)  [gather; 1 row]",
    ]


def test_the_picture_needs_no_dot_program(joined, monkeypatch, capfd):
    monkeypatch.setenv("PATH", "")
    plan = joined.plan()
    looks, texts = zip(*cards(plan), strict=True)
    assert looks == ("plain", "compiled", "plain", "python", "plain", "plain")
    assert "compiled" in texts[1]
    assert "Python" in texts[3]
    assert plan.steps[3].reason.replace(" ", "") in texts[3].replace(" ", "")
    assert {"stage 3", "shuffle", "2 rows"} <= set(svg_texts(plan.svg))
    assert capfd.readouterr().err == ""


def random_plan(seed):
    choice = random.Random(seed).choice
    verbs = [
        lambda pipe: pipe.debug(),
        lambda pipe: pipe.limit(1),
        lambda pipe: pipe + choice(pipes),
        lambda pipe: pipe.join(choice(pipes), on="n", how="semi"),
    ]
    pipes = [sb.Rows([1], "n") for _ in range(3)]
    for _ in range(choice([3, 10, 40])):
        pipes.append(choice(verbs)(choice(pipes[-5:])))
    return sb.Plan(outline([pipe.node for pipe in pipes[-3:]]))


def are_apart(*boxes):
    return any(a.x + a.width < b.x or a.y + a.height < b.y for a, b in permutations(boxes))


@pytest.mark.parametrize("seed", range(12))
def test_layouts_are_in_order(seed, capfd):
    plan = random_plan(seed)
    layout = lay_out(plan.steps, [(100 + 70 * (n % 4), 30) for n in range(len(plan.steps))])
    for a, b in combinations(layout.steps.values(), 2):
        assert are_apart(a, b)
    for position, step in enumerate(plan.steps):
        assert all(layout.steps[source].y < layout.steps[position].y for source in step.inputs)
        assert len(layout.edges.get(position, [])) == len(step.inputs)
    for a, b in combinations(layout.stages.values(), 2):
        assert are_apart(a, b)
    stages = stages_of(plan.steps)
    numbers = {position: number for number, stage in enumerate(stages) for position in stage}
    for position, step in enumerate(plan.steps):
        assert all(numbers[source] + step.shuffles <= numbers[position] for source in step.inputs)
    assert len(cards(plan)) == len(plan.steps)
    assert capfd.readouterr().err == ""


def test_a_long_label_wraps_between_words():
    label = 'group_by("country").aggregate(plans=CountDistinct("plan"),n=Count()).take(3)'
    texts = svg_texts(sb.Rows([1], "n").limit(1).name(label).plan().svg)
    assert texts[-4:-2] == [
        'group_by("country").aggregate(plans=CountDistinct(',
        '  "plan"),n=Count()).take(3)',
    ]


def test_a_failed_step_is_marked():
    plan = sb.Rows([0], "n").map(x=lambda n: 1 / n).filter(lambda x: x > 0).plan()
    looks, texts = zip(*cards(plan), strict=True)
    assert looks == ("plain", "failed", "unreached")
    assert "ZeroDivisionError" in texts[1]
    assert "failed: ZeroDivisionError: division by zero" in str(plan)


def test_the_last_run_has_times_and_fallbacks():
    pipe = sb.Rows([1, 2, 2**62], "n").map(big=lambda n: n * 4)
    assert "Last run" not in str(pipe.plan())
    pipe.collect()
    stage, tasks, size, rows, time, *function = parsed(pipe.plan()).texts("td")[-8:]
    assert size.endswith("B")
    assert (stage, tasks, rows) == ("Rows → map", "1 of 1", "3")
    assert time.endswith("s")
    assert function == ["map(big=lambda n: n * 4)", "2", "1"]
    assert str(pipe.plan()).split()[-2:] == ["2", "1"]


@pytest.mark.parametrize(
    "label", [HOSTILE, "<b>bold</b>", 'ends in \\"', "{a|b}", "\x00\x1b\ud800"]
)
def test_users_text_stays_text(label):
    plan = sb.Rows([1], [HOSTILE]).limit(1).name(label).plan()
    expected = label if label.isprintable() else r"\x00\x1b\ud800"
    assert len(parsed(plan).texts("script")) == 1  # The viewer.
    assert expected in parsed(plan).texts("code")
    drawn_by_graphviz = pygraphviz.AGraph(string=plan.dot).draw(format="svg", prog="dot")
    for svg in (plan.svg, drawn_by_graphviz):
        assert expected in svg_texts(svg)
    assert expected in str(plan)


def test_a_very_long_plan_is_listed():
    pipe = sb.Rows([1], "n")
    for _ in range(200):
        pipe = pipe.project("n")
    page = parsed(pipe.plan())
    assert page.texts("img") == []
    assert '201. project("n")' in page.text


def test_a_side_branch_is_drawn_beside_its_join():
    pipe = sb.Rows([1], "n")
    for _ in range(12):
        pipe = pipe.debug().debug().join(sb.Rows([1], "n").debug(), on="n")
    steps = pipe.plan().steps
    assert len(steps) == 61
    assert lay_out(steps, [(300, 40)] * len(steps)).whole.width < 3 * 300


def test_estimates_and_warnings_are_in_every_form(joined):
    *steps, join, last = joined.plan().steps
    join = replace(join, kind="real", estimate=1_234_567, warnings=("`id` repeats.",))
    plan = sb.Plan((*steps, join, last))
    for form in (str(plan), plan.dot, " ".join(svg_texts(plan.svg))):
        assert " 1 → 1 in sample" in form
        assert "≈ 1.2M in full" in form
        assert "`id` repeats." in form
    assert "id repeats." in parsed(plan).of_class("sb-item")[4]["text"]


def test_true_counts_move_nothing(joined):
    def places(plan):
        return re.findall(r' (?:transform|d|viewBox|x|y)="[^"]*"', plan.svg)

    before = joined.plan()
    after = before.after(joined.write(sb.Null()).run().progress)
    assert "[2 → 1 row; 1 in full]" in str(after)
    assert svg_texts(after.svg).count("1 in full") >= 3
    assert places(after) == places(before)


@pytest.mark.parametrize(
    ("state", "second"),
    [("running", "running"), ("failed", "stopped"), ("cancelled", "stopped")],
)
def test_steps_follow_their_stages(joined, state, second):
    steps = joined.plan().steps
    tokens = [step.token for step in steps]
    stages = (
        StageProgress("right", 2, 2, 0, 1.0, tokens=tuple(tokens[2:4])),
        StageProgress("left", 1, 4, 0, 1.0, tokens=tuple(tokens[:2])),
    )
    progress = Progress(stages, rows={tokens[0]: 1500, tokens[3]: 7})
    assert marks_of(steps, progress, state) == [
        (second, 0.25, "1,500 so far"),
        (second, 0.25, ""),
        ("done", 1, ""),
        ("done", 1, "7 in full"),
        ("idle", 0, ""),
        ("idle", 0, ""),
    ]


def test_a_saved_skeleton_draws_with_no_row():
    def fails(secret):
        raise AssertionError

    pipe = sb.Rows(["hunter2"], "secret").map(x=fails).group_by("x").size()
    saved = json.dumps(skeleton.to_json([pipe.node]))
    steps = skeleton.from_json(json.loads(saved))
    assert "hunter2" not in saved
    assert steps == tuple(step for step, _ in skeleton.skeleton([pipe.node]))
    assert str(sb.Plan(steps)).endswith('3. group_by("x").size()  [shuffle]')
    assert "map(x=fails)" in svg_texts(sb.Plan(steps).svg)
    assert parsed(sb.Plan(steps)).of_class("sb-schema")[-1]["text"] == "2 fields: x +size "
    with pytest.raises(sb.ClusterError, match="Another version"):
        skeleton.from_json({"version": 0})


@pytest.mark.parametrize(
    ("verb", "added"),
    [
        (lambda pipe: pipe, ()),
        (lambda pipe: pipe.map(b=lambda a: a, c=lambda a: a), ("b", "c")),
        (lambda pipe: pipe.map_to(a=lambda b: b).debug().write(sb.Null()), ("a",)),
        (lambda pipe: pipe.map(c=lambda a: a).filter(lambda c: c), ()),
        (lambda pipe: pipe.rename(z="a"), ("z",)),
        (lambda pipe: pipe.group_by("a").aggregate(b=sb.Sum(lambda b: b)), ("b",)),
        (lambda pipe: pipe.join(sb.Rows([(1, 2)], ["a", "c"]), on="a"), ("c",)),
        (lambda pipe: pipe.join(pipe, on="a", suffix="_r"), ("b_r",)),
        (lambda pipe: pipe.join(sb.Rows([(1, 2)], ["a", "b"]), on="a", suffix="_r"), ("b_r",)),
        (lambda pipe: pipe + pipe, ()),
    ],
)
def test_added_fields(verb, added):
    pipe = verb(sb.Rows([(1, 2)], ["a", "b"]))
    assert skeleton.newest_fields(pipe.node) == added
    steps = [step for step in pipe.plan().steps if step.verb not in ("debug", "write")]
    assert steps[-1].added == added
    marked = [e["text"] for e in parsed(pipe).of_class("sb-added") if e["tag"] == "th"]
    assert marked == [f"+{name} int" for name in added]


def test_a_step_in_no_stage_keeps_pace_with_its_input():
    source, debug = steps = sb.Rows([1], "n").debug().plan().steps
    stage = StageProgress("Rows", 1, 2, 0, 1.0, tokens=(source.token,))
    progress = Progress((stage,), rows={source.token: 5, debug.token: 5})
    assert marks_of(steps, progress, "running") == [("running", 0.5, "5 so far")] * 2
