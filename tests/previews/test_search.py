"""Rows survive rare filters and joins, and the steps before them tell the same story."""

import numpy as np
import polars as pl
import pytest

import scaldbook as sb
from scaldbook import Csv, Parquet, Rows
from scaldbook.runners.preview import sample_plan
from tests.previews.support import Watched, rows_of, sampled

N = 20_000


@pytest.fixture
def small(sizes):
    """A sample of 100 rows or so of `numbers`, which a search reads in about 20 chunks."""
    sizes(sample=1600, chunk=16_000)


@pytest.fixture(scope="module")
def numbers():
    return Rows(pl.DataFrame({"n": np.arange(N), "day": np.arange(N) // 1000}))


def shuffled(key, value, seed=0, height=N):
    keys = np.random.default_rng(seed).permutation(height)
    return pl.DataFrame({key: keys, value: (7 * keys + 3) % height})


def test_a_rare_filter_and_a_chain_of_joins_on_large_files(tmp_path):
    height = 2_000_000
    shuffled("a", "b", 1, height).write_csv(tmp_path / "ab.csv")
    for seed, names in enumerate(["bc", "cd", "de"]):
        shuffled(*names, seed + 2, height).write_parquet(tmp_path / f"{names}.parquet")
    chain = first = Csv(tmp_path / "ab.csv")
    rare = sampled(first.filter(lambda a: a % 100_000 == 7))
    assert sorted(a for a, _ in rows_of(rare)) == list(range(7, height, 100_000))
    for names in ["bc", "cd", "de"]:
        chain = chain.join(Parquet(tmp_path / f"{names}.parquet"), names[0])
    joined = sampled(chain)
    assert (joined.kind, joined.rows, joined.notes) == ("real", sampled(first).rows, ())
    values = joined.frame.to_numpy()
    assert ((7 * values[:, :-1] + 3) % height == values[:, 1:]).all()
    assert joined.estimate == pytest.approx(height, rel=0.05)


def test_the_sample_spreads_over_a_sorted_file(tmp_path):
    pl.DataFrame({"day": np.arange(1_000_000) // 50_000}).write_csv(tmp_path / "days.csv")
    assert len(Csv(tmp_path / "days.csv").unique("day").preview().rows) >= 10


@pytest.mark.parametrize(
    "build", [lambda pipe: pipe.filter(lambda n: n == 0), lambda pipe: pipe.limit(1)]
)
def test_an_exact_preview_has_the_types_of_the_whole_input(tmp_path, sizes, build):
    sizes(sample=2**12, chunk=2**19)
    lines = [f"{n},{n}\n" for n in range(300_000)]
    lines[123_457] = "-1,N/A-1\n"
    (tmp_path / "codes.csv").write_text("n,code\n" + "".join(lines))
    preview = build(Csv(tmp_path / "codes.csv")).preview()
    assert (preview.kind, preview.rows) == ("exact", [(0, "0")])
    assert "line 123459" in preview.notes[0]


def test_a_search_reads_only_the_folders_that_a_filter_allows(tmp_path, sizes):
    sizes(sample=2**10)
    for day in range(40):
        (tmp_path / f"day={day}").mkdir()
        (tmp_path / f"day={day}/0.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(300)))
    (tmp_path / "day=21/0.csv").write_text('n\n"1\n')
    found = sampled(Csv(tmp_path).filter(lambda day, n: day == 20 and n == 299))
    assert (found.kind, rows_of(found)) == ("exact", [(299, 20)])


@pytest.mark.usefixtures("small")
class TestFilters:
    def test_a_search_stops_once_it_has_rows_from_all_over(self, numbers):
        found = sampled(numbers.filter(lambda n: n % 200 == 77))
        ((read, total),) = found.reads.values()
        assert (found.kind, found.rows, found.estimate) == ("real", 20, 100)
        assert read == total // 5
        days = [day for _, day in rows_of(found)]
        assert days == sorted(days)
        assert days[-1] - days[0] >= 10

    def test_a_search_to_the_end_is_exact(self, numbers):
        pipe = (numbers + numbers.map(n=lambda n: -n)).filter(lambda n: abs(n) % 9000 == 77)
        assert (sampled(pipe).kind, rows_of(sampled(pipe))) == ("exact", pipe.collect())

    @pytest.mark.parametrize(
        "before",
        [
            lambda pipe: pipe.flat_map(n=lambda n: [n, n + 0.5]),
            lambda pipe: pipe.map_batches(lambda table: table.assign(n=table.n * 1)),
            lambda pipe: pipe.unique("n"),
            lambda pipe: pipe.sort_by("n", reverse=True),
            lambda pipe: pipe.join(Rows(shuffled("day", "m", height=2000)), "day"),
            lambda pipe: pipe.cross(Rows([1], "one")),
        ],
    )
    def test_it_looks_through_other_steps(self, numbers, before):
        pipe = before(numbers).filter(lambda n: n == 12_345)
        assert (sampled(pipe).kind, rows_of(sampled(pipe))) == ("exact", pipe.collect())
        assert pipe.count() == 1

    def test_one_key_of_an_aggregate_is_looked_up(self, numbers):
        pipe = numbers.map(k=lambda n: n // 3).group_by("k").size().filter(lambda k: k == 4115)
        assert (sampled(pipe).kind, rows_of(sampled(pipe))) == ("exact", [(4115, 3)])

    def test_a_debug_before_it_shows_what_it_keeps_and_what_it_drops(self, numbers):
        before = numbers.map(twice=lambda n: 2 * n).debug()
        pipe = before.filter(lambda twice: twice % 10_000 == 154)
        steps = sample_plan([pipe.node])
        kept, shown = rows_of(steps[pipe.node]), rows_of(steps[before.node])
        assert shown[:4] == kept
        assert len(set(shown)) == len(shown) > 50
        assert "The first 4 rows" in steps[before.node].notes[-1]
        assert [step.rows for step in pipe.plan().steps] == [N, N, N, 4]

    def test_where_rows_are_rare_it_reads_only_the_fields_that_decide(self):
        source = Watched([(n, n, n) for n in range(N)], ["n", "x", "y"])
        assert source.pipe.filter(lambda n: n == 12_345).preview().rows == [(12_345,) * 3]
        assert source.reads.count(("n",)) > 20
        assert source.reads.count(("n", "x", "y")) == 2

    def test_it_skips_the_functions_that_do_not_decide(self, numbers, capsys):
        numbers.map(loud=lambda n: print(n)).filter(lambda n: n == 12_345).preview()
        assert len(capsys.readouterr().out.split()) < 200

    def test_a_row_that_fails_on_the_way_fails_its_own_step(self, numbers):
        pipe = numbers.map(x=lambda n: 1 / (n - 12_345)).filter(lambda x: x > 2)
        with pytest.raises(sb.StepError) as caught:
            pipe.preview()
        assert (caught.value.row, caught.value.uncertain) == ({"n": 12_345, "day": 12}, False)
        assert [bool(step.error) for step in pipe.plan().steps] == [False, True, False]


@pytest.mark.usefixtures("small")
class TestJoins:
    @pytest.fixture
    def evens(self):
        return Rows(shuffled("n", "m")).filter(lambda n: n % 2 == 0)

    @pytest.mark.parametrize("how", ["inner", "left", "right", "outer", "semi", "anti"])
    def test_a_search_of_all_the_other_side_makes_every_row_real(self, numbers, evens, how):
        pipe = numbers.join(evens, "n", how)
        found, full = sampled(pipe), pipe.collect()
        assert (found.kind, found.notes) == ("real", ())
        assert set(rows_of(found)) <= set(full)
        assert found.estimate == pytest.approx(len(full), rel=0.35)
        assert found.rows >= 30
        if how in ("left", "outer"):
            assert {m is None for *_, m in rows_of(found)} == {True, False}

    def test_part_of_a_search_makes_no_unmatched_row_real(self, numbers, evens, sizes):
        sizes(most=200)
        left = sampled(numbers.join(evens, "n", "left"))
        assert left.kind == "real"
        assert left.rows
        assert None not in {m for *_, m in rows_of(left)}
        assert any("leaves out" in note for note in left.notes)
        assert sampled(numbers.join(evens, "n", "anti")).kind == "sampled"

    @pytest.mark.parametrize(
        "other",
        [
            lambda side: side.rename(k="n").map(x=lambda m: m + 1),
            lambda side: side.map(k=lambda n: n // 2),
            lambda side: side.flat_map(k=lambda n: [n, -n]).group_by("k").size(),
            lambda side: (side + side).rename(k="m").sort_by("n"),
            lambda side: side.map(k=lambda n: n % 5000).group_by("k").sort_by("m").take(2),
            lambda side: side.join(Rows(shuffled("k", "m", 5)), "m"),
            lambda side: side.rename(k="n").join(Rows(shuffled("k", "z", 5)), "k", "outer"),
        ],
    )
    def test_a_few_keys_are_looked_up_exactly(self, other):
        pipe = Rows([3, 4321, None, 10**9], "k").join(other(Rows(shuffled("n", "m"))), "k", "left")
        found = sampled(pipe)
        assert found.kind == "exact"
        assert sorted(rows_of(found), key=repr) == sorted(pipe.collect(), key=repr)

    def test_values_of_an_aggregate_come_true_on_either_side(self, numbers):
        sizes = Rows(shuffled("k", "m")).map(n=lambda k: k // 4).group_by("n").size()
        for pipe in (numbers.join(sizes, "n"), sizes.join(numbers, "n")):
            assert sampled(pipe).kind == "real"
            assert set(sampled(pipe).frame["size"]) == {4}

    def test_a_top_ten_stays_sampled_and_gets_its_matches(self, numbers):
        found = sampled(numbers.join(Rows(shuffled("n", "m")).sort_by("m").limit(10), "n"))
        assert (found.kind, found.rows) == ("sampled", 10)

    def test_the_rows_of_a_rare_filter_drive_the_join(self, numbers):
        rare = Rows(shuffled("n", "m")).filter(lambda m: m % 500 == 0)
        assert sampled(numbers.join(rare, "n")).rows == sampled(rare).rows >= 20

    def test_a_large_side_is_searched_only_until_there_are_rows(self, numbers, sizes):
        sizes(sample=32_000, thorough=0)
        found = sampled(numbers.join(Rows(shuffled("n", "m")), "n"))
        assert (found.kind, found.out_of_time) == ("real", False)
        assert "of the other side, so more rows may match" in found.notes[0]
        assert found.estimate == pytest.approx(N, rel=0.25)

    def test_a_debug_on_each_side_shows_the_rows_that_were_joined(self, numbers):
        left, right = numbers.debug(), Rows(shuffled("n", "m")).debug()
        pipe = left.join(right, "n")
        steps = sample_plan([pipe.node])
        lefts, rights = rows_of(steps[left.node]), dict(rows_of(steps[right.node]))
        assert rows_of(steps[pipe.node]) == [(n, day, rights[n]) for n, day in lefts]
        assert len(rights) == len(lefts)
        assert "looked up" in steps[right.node].notes[0]


@pytest.mark.usefixtures("small")
class TestKinds:
    def test_each_step_has_its_kind(self, numbers):
        days = Rows([(day, f"day {day}") for day in range(20)], ["day", "title"])
        kinds = {
            "exact": [days, days.group_all().size(), days.limit(1), numbers.limit(0)],
            "real": [
                numbers,
                numbers.unique("day"),
                numbers.sort_by("n"),
                numbers.join(days, "day"),
            ],
            "sampled": [
                numbers.group_by("day").size().map(twice=lambda size: 2 * size),
                numbers.unique_by("day"),
                numbers.sort_by("n").limit(30),
                numbers.join(days, "day").limit(5),
                numbers.sample(0.5),
            ],
        }
        for kind, pipes in kinds.items():
            assert [pipe.preview().kind for pipe in pipes] == [kind] * len(pipes)

    def test_a_limit_reads_the_head_of_an_ordered_input(self, numbers):
        pipe = (numbers.filter(lambda n: n > N - 3) + numbers.limit(4) + numbers).limit(500)
        assert sampled(numbers.limit(500)).kind == "exact"
        assert rows_of(sampled(numbers.limit(500))) == numbers.limit(500).collect()
        assert (sampled(pipe).kind, rows_of(sampled(pipe))) == ("exact", pipe.collect())
        assert sampled((numbers + numbers).limit(500)).kind == "sampled"
        late = numbers.filter(lambda day: day >= 7).map(m=lambda n: -n).limit(3)
        assert (sampled(late).kind, rows_of(sampled(late))) == ("exact", late.collect())
        ((read, total),) = sampled(late).reads.values()
        assert read < total / 2

    def test_a_limit_too_large_to_hold_is_real(self, numbers, sizes):
        sizes(most=40_000)
        found = sampled(numbers.limit(N - 1))
        assert (found.kind, rows_of(found)) == ("real", numbers.limit(found.rows).collect())

    def test_a_limit_says_when_the_order_is_open(self):
        sizes = Rows([1, 2, 3], "n").group_by("n").size()
        assert "order open" in sizes.limit(2).preview().notes[0]
        assert not sizes.sort_by("n").limit(2).preview().notes

    def test_a_sparse_draw_has_rows(self, numbers):
        found = sampled(numbers.sample(0.001))
        assert (found.kind, found.estimate) == ("sampled", pytest.approx(20, abs=2))
        assert found.rows >= 20

    def test_an_error_after_a_sampled_step_may_be_the_sample_s_doing(self, numbers):
        pipe = numbers.group_all().size().map(share=lambda size: 1 // (size // N))
        with pytest.raises(sb.StepError) as caught:
            pipe.preview()
        assert caught.value.uncertain
        assert pipe.collect() == [(N, 1)]

    def test_deep_plans_take_neither_deep_recursion_nor_exponential_time(self, numbers, sizes):
        sizes(rows=1000, most=20_000)
        diamonds = chain = numbers
        for _ in range(45):
            diamonds = diamonds + diamonds
        for _ in range(1100):
            chain = chain.debug()
        for side in (diamonds, chain):
            assert set(Rows([0], "n").join(side, "n").preview().rows) == {(0, 0)}
