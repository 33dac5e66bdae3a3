"""A preview says what it is."""

import importlib
import sys
import time
from collections import Counter

import pytest

import scaldbook as sb
from scaldbook import Csv, Rows
from scaldbook.runners import preview
from tests.oracle.plans import canonical, random_plan


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("preview") / "large.csv"
    path.write_text("n,day\n" + "".join(f"{n},{n // 20_000}\n" for n in range(400_000)))
    return Csv(path)


@pytest.fixture
def patient():
    with sb.configure(preview_seconds=120):
        yield


@pytest.mark.usefixtures("patient")
def test_each_step_has_its_kind(large):
    days = Rows([(day, f"day {day}") for day in range(20)], ["day", "title"])
    kinds = {
        "exact": [days, days.group_all().size(), days.limit(1)],
        "real": [large, large.unique("day"), large.join(days, "day", "left"), large.sort_by("n")],
        "sampled": [
            large.group_by("day").size(),
            large.sort_by("n").limit(30),
            days.join(large, "day", "left"),
        ],
    }
    for kind, pipes in kinds.items():
        assert [pipe.preview().kind for pipe in pipes] == [kind] * len(pipes)


@pytest.mark.parametrize("seed", range(150))
def test_real_rows_are_in_the_full_result(seed, monkeypatch):
    monkeypatch.setattr(preview, "_FIRST_BYTES", 400)
    monkeypatch.setattr(preview, "_MOST_BYTES", 400)
    twin = random_plan(seed)
    with sb.configure(preview_rows=1000, preview_seconds=60):
        shown = twin.pipe.preview()
    if shown.kind == "exact":
        twin.check(shown.rows)
    elif shown.kind == "real":
        full = Counter(map(canonical, twin.lists.collect()))
        assert Counter(map(canonical, shown.rows)) <= full
    else:
        assert shown.kind == "sampled"


def test_the_sample_spreads_over_a_sorted_file(large):
    assert len(large.unique("day").preview().rows) >= 10


@pytest.mark.usefixtures("patient")
def test_a_rare_filter_pulls_more_input(large):
    shown = large.filter(lambda n: n % 100_000 == 77_777).preview()
    assert (shown.kind, len(shown.rows)) == ("exact", 4)


def test_an_empty_preview_names_the_step_that_emptied_it():
    shown = Rows([1], "n").filter(lambda n: n > 1).map(m=lambda n: n).preview()
    assert shown.notes == ["`filter(lambda n: n > 1)` leaves no rows."]


def test_a_slow_function_is_cut_short_and_says_so():
    pipe = Rows(range(100_000), "n").map(n=lambda n: time.sleep(0.01) or n)
    with sb.configure(preview_seconds=0.2):
        shown = pipe.preview()
    assert (shown.kind, shown.rows[:2]) == ("real", [(0,), (1,)])
    assert "ran out of time" in shown.notes[0]


@pytest.mark.usefixtures("patient")
@pytest.mark.parametrize(
    "pair", [sb.Pipe.cross, lambda a, b, suffix: a.join(b, "one", suffix=suffix)]
)
def test_a_join_that_multiplies_rows_is_cut_short(pair):
    ones = Rows(range(50_000), "n").insert(one=1)
    shown = pair(ones, ones, suffix="2").preview()
    assert (shown.kind, len(shown.rows)) == ("real", 20)
    assert "more rows than a preview holds" in shown.notes[0]


def test_an_error_after_a_sampled_step_may_be_the_sample_s_doing(large):
    pipe = large.group_all().size().map(share=lambda size: 1 // (size // 400_000))
    with pytest.raises(sb.StepError) as caught:
        pipe.preview()
    assert caught.value.uncertain
    assert pipe.collect() == [(400_000, 1)]


def test_an_edit_reruns_only_what_follows_it_and_nothing_is_stale(tmp_path, capsys):
    path = tmp_path / "n.csv"
    path.write_text("n\n1\n")

    def rows(factor):
        loud = Csv(path).map(n=lambda n: print("called") or n)
        return loud.map(n=lambda n: n * factor).preview().rows

    assert (rows(2), rows(3)) == ([(2,)], [(3,)])
    assert capsys.readouterr().out == "called\n"
    path.write_text("n\n10\n")
    assert rows(3) == [(30,)]


def test_a_class_from_a_reloaded_module_is_not_served_stale(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    numbers = Rows([1], "n")
    for step in (1, 1000):
        (tmp_path / "steppers.py").write_text(f"class Step:\n    def of(n): return n + {step}\n")
        steppers = importlib.reload(importlib.import_module("steppers"))
        pipe = numbers.map(n=lambda n: steppers.Step.of(n))  # noqa: B023
        assert pipe.preview().rows == [(1 + step,)]
