import random
from itertools import combinations, pairwise
from xml.etree import ElementTree

import pygraphviz
import pytest

import scaldbook as sb
from scaldbook.display.dot import lay_out
from scaldbook.runners.outline import outline
from tests.display.support import HOSTILE, Parsed, parsed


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
        "Plan: 6 steps in 3 stages",
        "stage 1",
        "  1. Rows(2 rows)  [2 rows]",
        "  2. filter(lambda id: id < 2)  [1 row]",
        "       compiled",
        "  3. Rows(1 row)  [1 row]",
        "  4. map(code=lambda name: hash(name))  [1 row]",
        f"       Python: {plan.steps[3].reason}",
        "stage 2",
        '  5. join(on="id")  [from 2 and 4; shuffle; 1 row]',
        "stage 3",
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
    assert {"stage 3", "shuffle", "2 rows"} <= set(parsed(plan).texts("text"))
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


@pytest.mark.parametrize("seed", range(12))
def test_layouts_are_in_order(seed, capfd):
    plan = random_plan(seed)
    layout = lay_out(plan.steps, [(100 + 70 * (n % 4), 30) for n in range(len(plan.steps))])
    for a, b in combinations(layout.steps.values(), 2):
        assert a.x + a.width < b.x or b.x + b.width < a.x or abs(a.y - b.y) > a.height
    for position, step in enumerate(plan.steps):
        assert all(layout.steps[source].y < layout.steps[position].y for source in step.inputs)
        assert len(layout.edges.get(position, [])) == len(step.inputs)
    for (_, upper), (_, lower) in pairwise(sorted(layout.stages.items())):
        assert upper.y + upper.height < lower.y
    assert len(cards(plan)) == len(plan.steps)
    assert capfd.readouterr().err == ""


def test_a_long_label_wraps_between_words():
    label = 'group_by("country").aggregate(plans=CountDistinct("plan"),n=Count()).take(3)'
    texts = Parsed(sb.Rows([1], "n").limit(1).name(label).plan().svg).texts("text")
    assert texts[-3:-1] == [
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
    stage, tasks, rows, time, *function = parsed(pipe.plan()).texts("td")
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
    assert parsed(plan).texts("script") == []
    drawn_by_graphviz = pygraphviz.AGraph(string=plan.dot).draw(format="svg", prog="dot")
    for svg in (plan.svg, drawn_by_graphviz):
        texts = ElementTree.fromstring(svg).iterfind(".//{*}text")
        assert expected in ["".join(text.itertext()) for text in texts]
    assert expected in str(plan)


def test_a_very_long_plan_is_listed():
    pipe = sb.Rows([1], "n")
    for _ in range(200):
        pipe = pipe.project("n")
    page = parsed(pipe.plan())
    assert page.texts("svg") == []
    assert '201. project("n")' in page.text
