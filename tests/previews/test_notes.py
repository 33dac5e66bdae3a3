"""Why a preview is empty, what a full run will give, and what to beware of."""

from datetime import date

import pytest

import scaldbook as sb
from scaldbook import Csv, Null, Rows
from tests.previews.support import sampled

LOGS = Rows(
    [(200, "US", " ok", "007", None), (404, "DE", " bad", "012", None)],
    ["status", "country", "word", "code", "blank"],
)
WANTED = {"us", "fr"}


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        (
            lambda status: status == "404",
            "`status` is like 404 and the test has '404', which differ in type.",
        ),
        (
            lambda status: status == "gone",
            "is like 200 and the test has 'gone', which differ in type.",
        ),
        (lambda status: status == date(2024, 1, 1), "which differ in type."),
        (
            lambda country: country == "us",
            "is like 'US' and the test has 'us', which differ in letter case.",
        ),
        (lambda country: country in WANTED, "which differ in letter case."),
        (lambda country: country == "fr" or country == "de", "is like 'DE' and the test has 'de'"),
        (lambda status, country: status > 0 and country == "de", "`country` is like 'DE'"),
        (
            lambda word: word == "ok",
            "is like ' ok' and the test has 'ok', which differ in stray spaces.",
        ),
        (lambda code: code == "7", "which differ in leading zeros."),
        (lambda country: country == "FR", "`country` is never 'FR': it is like 'US', 'DE'."),
        (lambda status: status >= 500, "`status` is never >= 500: it runs from 200 to 404."),
        (lambda blank: blank == 1, "`blank` is always None."),
        (lambda status: status % 2, "`status` runs from 200 to 404."),
    ],
)
def test_an_empty_filter_names_the_cause(test, cause):
    (note,) = LOGS.filter(test).map(one=lambda: 1).filter(lambda one: one).preview().notes
    assert note.startswith("`filter(")
    assert "leaves no rows. " in note
    assert cause in note


@pytest.mark.parametrize(
    ("lefts", "rights", "cause"),
    [
        (
            ["AB12 "],
            ["ab12"],
            "`k` is like 'AB12 ' on the left and 'ab12' on the right, "
            "which differ in letter case and stray spaces.",
        ),
        (
            ["x", "a "],
            ["b", "a"],
            "'a ' on the left and 'a' on the right, which differ in stray spaces.",
        ),
        (["AB"], ["cd"], "which differ in letter case."),
        (
            [1, 9],
            [20, 30],
            "do not overlap: on the left `k` runs from 1 to 9, "
            "and on the right `k` runs from 20 to 30.",
        ),
        ([1], [None], "`k` is always None"),
    ],
)
@pytest.mark.parametrize(("how", "effect"), [("inner", "leaves"), ("left", "matches")])
def test_a_join_with_no_matches_names_the_cause(lefts, rights, cause, how, effect):
    (note,) = Rows(lefts, "k").join(Rows(rights, "k"), "k", how).preview().notes
    assert note.startswith('`join(on="k"')
    assert f"{effect} no rows." in note
    assert cause in note


def test_other_ways_for_a_join_to_be_empty():
    pairs = Rows([(1, "a"), (2, "b")], ["n", "s"])
    crossed = pairs.join(Rows([(1, "b"), (2, "a")], ["n", "s"]), ["n", "s"])
    assert "never together" in crossed.preview().notes[0]
    assert "each has a match" in pairs.join(pairs, "n", "anti").preview().notes[0]
    assert pairs.join(Rows([], "n"), "n").preview().notes == ["`Rows(0 rows)` has no rows."]
    with pytest.raises(sb.PlanError, match="is like 1 on the left and '1' on the right"):
        pairs.join(Rows(["1"], "n"), "n").preview()


def test_large_sides_that_never_meet_name_the_cause(sizes):
    sizes(sample=400, chunk=40_000)
    left, right = (Rows([f"{u}{n}" for n in range(10_000)], "user") for u in "Uu")
    found = sampled(left.join(right, "user"))
    assert (found.kind, found.rows) == ("exact", 0)
    assert "which differ in letter case" in found.notes[0]


def test_a_filter_of_sampled_values_says_that_a_full_run_may_differ(sizes):
    sizes(sample=80)
    found = sampled(Rows([1] * 1000, "n").group_by("n").size().filter(lambda size: size > 500))
    assert (found.kind, found.estimate) == ("sampled", None)
    assert "a full run may keep some" in found.notes[0]


def test_estimates_are_near_the_true_counts(sizes):
    sizes(sample=2**14)
    logs, users = Csv("sample_data/logs.csv"), Rows([(n, n % 7) for n in range(30_000)], ["n", "k"])
    pipes = [
        logs,
        logs.filter(lambda status: status == 200),
        logs.flat_map(part=lambda url: url.split("/")),
        logs + logs,
        logs.group_by("status").size(),
        logs.group_all().size(),
        users.unique("n"),
        users.group_by("k").take(2),
        users.sort_by("k").limit(5000),
        users.join(Rows(range(3), "k"), "k"),
        users.cross(Rows(range(2000), "m")),
    ]
    counts = [pipe.count() for pipe in pipes[:-1]] + [60_000_000]
    assert [pipe.plan().steps[-1].estimate for pipe in pipes] == pytest.approx(counts, rel=0.2)


def warnings_of(pipe):
    warnings = pipe.plan().steps[-1].warnings
    assert set(warnings) <= set(pipe.map(one=lambda: 1).preview().notes)
    return warnings


def test_a_join_that_multiplies_rows_is_pointed_out(sizes):
    facts, once = Rows([n % 50 for n in range(500)], "k"), Rows(range(50), "k")
    assert warnings_of(facts.join(once, "k")) == warnings_of(once.join(facts, "k")) == ()
    assert warnings_of(facts.join(once + once, "k")) == (
        '`join(on="k")` multiplies rows by about 2.0, since `k` repeats on both sides: '
        "10 left rows have 0.",
    )
    sizes(sample=2000)
    sparse = Rows([n * 7919 % 10_007 for n in range(50_000)], "k")
    (warning,) = warnings_of(sparse.join(Rows(list(range(10_007)) * 3, "k"), "k"))
    assert "multiplies rows" in warning


def test_a_key_that_holds_most_rows_is_pointed_out():
    visits = Rows(["guest"] * 700 + [f"u{n}" for n in range(300)], "user")
    users = visits.unique("user")
    hot = "70% of its {}rows under one key, `user` = 'guest'"
    assert hot.format("left ") in warnings_of(visits.join(users, "user"))[0]
    assert hot.format("right ") in warnings_of(users.join(visits, "user"))[0]
    assert hot.format("") in warnings_of(visits.group_by("user").drop(1))[0]
    assert warnings_of(visits.group_by("user").size()) == ()
    assert warnings_of(Rows([True] * 600 + [False] * 400, "b").group_by("b").drop(1)) == ()


def test_a_trap_takes_the_sample_s_bad_rows_and_says_so():
    risky = Rows([1, 0, 2, 4], "n").map(x=lambda n: 4 // n)
    preview = risky.trap(Null()).preview()
    assert (preview.kind, preview.rows) == ("exact", [(1, 4), (2, 2), (4, 1)])
    assert "sends 1 of 4 rows to the trap, most often for ZeroDivisionError" in preview.notes[0]
    with pytest.raises(sb.StepError):
        risky.preview()
    assert warnings_of(risky.trap(Null(), max_fraction=0.25)) == ()
    assert "takes 25% of the sample" in warnings_of(risky.trap(Null(), max_fraction=0.2))[0]
    hopeless = Rows([0], "n").map(x=lambda n: 4 // n).trap(Null())
    assert "takes every row" in warnings_of(hopeless)[0]


def test_a_search_goes_past_the_rows_that_a_trap_takes(tmp_path, sizes):
    sizes(sample=2**10, chunk=2**14)
    lines = [f"{n},1\n" if n % 100 else "1,2,3\n" for n in range(1, 10_000)]
    (tmp_path / "n.csv").write_text("n,one\n" + "".join(lines))
    risky = Csv(tmp_path / "n.csv").map(x=lambda n: n // (n % 7))
    pipe = risky.filter(lambda x: x == 4999).trap(Null())
    preview = pipe.preview()
    with pytest.warns(UserWarning, match="trap"):
        assert (preview.kind, preview.rows) == ("exact", pipe.collect())
    assert preview.rows
    assert any("ZeroDivisionError" in note for note in preview.notes)


def test_a_row_that_failed_a_full_run_fails_the_preview_until_it_is_fixed(tmp_path, sizes):
    sizes(sample=2**10)
    (tmp_path / "n.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(20_000)))
    numbers = Csv(tmp_path / "n.csv")
    broken = numbers.map(x=lambda n: 1 / (n - 12_345)).debug()
    assert broken.preview().kind == "real"
    for attempt in (broken.collect, broken.preview):
        with pytest.raises(sb.StepError) as caught:
            attempt()
        assert (caught.value.row, caught.value.uncertain) == ({"n": 12_345}, False)
    fixed = numbers.map(x=lambda n: 1 / (n - 12_345 or 1)).debug().preview()
    assert fixed.kind == "real"
    assert "on which a full run failed" in fixed.notes[0]


@pytest.mark.parametrize("amount", [int, str])
def test_a_search_counts_the_rows_that_go_to_a_trap(tmp_path, sizes, amount):
    sizes(sample=2**8, chunk=2**12)
    lines = (f"{n},{'n/a' if n in (777, 4321) else 1}\n" for n in range(9_000))
    (tmp_path / "n.csv").write_text("n,amount\n" + "".join(lines))
    rows = Csv(tmp_path / "n.csv", types={"amount": amount}).map(amount=lambda amount: int(amount))
    assert not rows.trap(Null()).preview().notes
    few = rows.filter(lambda n: n in (5, 8_000))
    for pipe in (few, few.filter(lambda n: n > 5), rows.filter(lambda n: n == 6)):
        preview = pipe.trap(Null()).preview()
        assert preview.kind == "exact"
        (note,) = preview.notes
        assert note.startswith("`Csv" if amount is int else "`map")
        assert "sends 2 of the searched rows to the trap" in note
        assert "'n/a'" in note


@pytest.mark.parametrize("sample", [2000, 10**6])
def test_a_key_that_is_text_in_some_rows_of_one_side_is_noted(sizes, sample):
    sizes(sample=sample)
    drifting = Rows([n if n % 3 else str(n) for n in range(600)], "k")
    notes = drifting.join(Rows(range(600), "k"), "k").preview().notes
    assert any("no match for the text in 'k' on the left" in note for note in notes)


def test_a_sample_of_equal_rows_in_open_order_may_differ_in_a_run():
    distinct = sb.Rows([(key, key % 7) for key in range(100)], ["key", "group"]).unique()
    assert not distinct.sample(0.5).preview().notes
    (note,) = distinct.project("group").sample(0.5).preview().notes
    assert "a full run may keep more or fewer" in note
