"""What pandas and PySpark users write first either works, or is told what to write."""

import math
import pickle
import re

import numpy as np
import pytest

import scaldbook as sb
from scaldbook import Count, Csv, Lag, PlanError, Rows, Running, StepError, Sum, TypedPipe

SALES = Rows([("tea", 1, 5), ("tea", 2, 7), ("tea", 1, 5), ("jam", 1, 2)], ["item", "month", "n"])
BY_ITEM = SALES.group_by("item")


@pytest.mark.parametrize(
    ("guess", "error", "advice"),
    [
        (lambda: SALES.head(), AttributeError, r"preview\(\)"),
        (lambda: SALES.withColumn("a", 1), AttributeError, r"map\(c="),
        (lambda: SALES.drop_duplicates(), AttributeError, "unique_by"),
        (lambda: SALES.groupBy("item"), AttributeError, "Use group_by"),
        (lambda: SALES.filter(SALES.month > 1), AttributeError, "a field by its name"),
        (lambda: BY_ITEM.count(), AttributeError, r"size\(\)"),
        (lambda: TypedPipe.of([]).reduceByKey(max), AttributeError, "sum_by_key"),
        (lambda: SALES["n"], TypeError, "project"),
        (lambda: BY_ITEM["n"], TypeError, r'sum\("a"\)'),
        (lambda: SALES.sort_by("n", ascending=False), PlanError, "reverse=True"),
        (lambda: SALES.sort_by("n", "item", reverse="no"), PlanError, "True or False"),
        (lambda: SALES.sort_by("n", reverse=["asc"]), PlanError, "True or False"),
        (lambda: TypedPipe.of([]).group().sort_by(abs, "asc"), PlanError, "True or False"),
        (lambda: SALES.filter(n=1), PlanError, r"filter\(inputs, fn\)"),
        (lambda: SALES.filter("n > 1"), PlanError, "Write a lambda"),
        (lambda: SALES.join_with_tiny(SALES, suffixes=""), PlanError, "Use suffix"),
        (lambda: Csv("a.csv", sep=";"), PlanError, "In `Csv`.*Use separator"),
        (lambda: sb.TextLine("a.txt", sep=";"), PlanError, r"`sep`\.\nCall it as TextLine\(path"),
        (lambda: sb.Rank("n"), PlanError, r"Call it as Rank\(\)"),
        (lambda: Sum("n", where=bool), PlanError, "gives None for the other rows"),
        (lambda: SALES.rename(columns={"n": "m"}), PlanError, "as keywords"),
        (lambda: SALES.insert(m=lambda n: n + 1), PlanError, r"map\(m="),
        (lambda: SALES.map(a=lambda n: n, b=lambda a: a), PlanError, "in a second map"),
        (lambda: SALES.group_by(lambda n: n % 2), PlanError, "with map first"),
        (lambda: SALES.project("item.a.b"), PlanError, r"lambda item: item\['a'\]\['b'\]"),
        (lambda: SALES.union([SALES]), PlanError, "one by one"),
        (lambda: SALES.join(BY_ITEM, "item"), PlanError, "Call aggregate"),
        (lambda: BY_ITEM.aggregate(n=Lag("n")), PlanError, "`annotate`"),
    ],
)
def test_a_guess_is_told_what_to_write(guess, error, advice):
    with pytest.raises(error, match=advice):
        guess()


def test_an_error_inside_a_property_or_a_verb_is_not_taken_for_a_guess():
    class Broken(sb.Tap):
        def _source(self):
            return None.label

    with pytest.raises(AttributeError, match="'NoneType' object has no attribute 'label'"):
        Broken().project("a")
    with pytest.raises(TypeError, match="not iterable"):
        TypedPipe.of(3)
    assert repr(pickle.loads(pickle.dumps(sb.Rank()))) == "Rank()"


def not_large(n):
    if n is None:
        return False
    return ~(n > 3)


@pytest.mark.parametrize(
    "test",
    [
        lambda n: ~(n > 3),
        lambda n: ~math.isnan(n),
        lambda n: (n == 2) | ~(n > 3),
        lambda n: ~(n == 2) & ~(n == 5),
        lambda n: n > 2 and ~(n > 5),
        not_large,
    ],
)
def test_a_tilde_that_would_pass_every_row_is_refused(test):
    uses = SALES.filter, SALES.filter_not, BY_ITEM.take_while, TypedPipe.of([1]).filter
    for use in (*uses, sb.All, sb.Any, lambda fn: Count(where=fn)):
        with pytest.raises(PlanError, match="`not` in place of `~`"):
            use(test)


@pytest.mark.filterwarnings("ignore:Bitwise inversion")  # Python's own, from 3.12 on.
def test_a_tilde_on_bits_keeps_its_meaning():
    numbers = Rows([2, 5, 7], "n")
    assert numbers.filter(lambda n: n & ~2).collect() == [(5,), (7,)]
    assert numbers.filter(lambda n: (n > 2) & ~(n > 5)).collect() == [(5,)]
    assert numbers.map_to(m=lambda n: ~n).collect() == [(-3,), (-6,), (-8,)]


def test_a_tilde_negates_numpy_s_bools():
    assert Rows([1.0, math.nan], "x").filter(lambda x: ~np.isnan(x)).collect() == [(1.0,)]
    vectors = TypedPipe.of([np.array([1, 2]), np.array([0, 3])])
    assert vectors.filter(lambda v: ~(v > 0).all()).map(lambda v: int(v[1])).collect() == [3]


def test_count_refuses_a_condition_but_counts_a_function_s_values():
    for test in (lambda n: n > 3, lambda item, n: item.startswith("t") and not n):
        with pytest.raises(PlanError, match=r"Count\(where="):
            Count(test)
    counted = SALES.group_all().aggregate(n=Count(lambda n: n if n > 3 else None))
    assert counted.collect() == [(3,)]


@pytest.mark.usefixtures("partitioning")
def test_pivot_drops_no_value_unless_a_sort_says_which():
    with pytest.raises(StepError, match="2 rows of the group have a value for '1'") as caught:
        BY_ITEM.pivot("month", "n", ["1", "2"]).collect()
    assert caught.value.row["item"] == "tea"
    sums = SALES.group_by("item", "month").sum("n").group_by("item")
    assert sorted(sums.pivot("month", "n", ["1", "2"])) == [("jam", 2, None), ("tea", 10, 7)]
    least = SALES.insert(k="all").group_by("k").sort_by("n", reverse=True)
    assert least.pivot("month", "n", ["1", "2"]).collect() == [("all", 2, 7)]


def test_a_pivot_sums_into_a_store_and_overwrites_no_cell(tmp_path):
    store = sb.Store(tmp_path / "wide")

    def add(month, n):
        rows = Rows([("tea", month, n)], SALES.fields).group_by("item")
        rows.pivot("month", "n", ["1", "2"]).sum_into(store).run()

    add(1, 5)
    add(2, 7)
    with pytest.raises(StepError, match="2 rows of the group have a value for '2'"):
        add(2, 8)
    assert store.collect() == [("tea", 5, 7)]


def test_a_window_function_refuses_rows_in_no_set_order():
    monthly = SALES.group_by("item", "month").sum("n")
    joined = SALES.join(Rows(["tea"], "item"), "item").filter(lambda n: n > 0).cache()
    for pipe in (monthly, joined):
        with pytest.raises(PlanError, match="no set order"):
            pipe.group_by("item").annotate(total=Running(Sum("n")))
    totals = monthly.sort_by("month").group_by("item").annotate(total=Running(Sum("n")))
    assert sorted(totals) == [("jam", 1, 2, 2), ("tea", 1, 10, 10), ("tea", 2, 7, 17)]


@pytest.mark.usefixtures("partitioning")
@pytest.mark.parametrize("compile", [True, False])
def test_a_dict_gives_several_outputs_by_key(compile):
    items = [{"sku": "a", "qty": 1}, {"qty": 2.5, "sku": "b", "note": None}]
    pattern = re.compile(r"(?P<key>\w)=(?P<n>\d)")
    lines = Rows(["a=1", "b=2"], "line")
    with sb.configure(compile=compile):
        for some in (items, items[:1]):
            orders = Rows([(some,), ([],)], ["items"])
            made = orders.flat_map_to("items", ["qty", "sku"], lambda items: items)
            assert made.collect() == [(item["qty"], item["sku"]) for item in some]
            assert TypedPipe.of(some).to_pipe("qty", "sku").collect() == made.collect()
            with pytest.raises(StepError, match="no key 'note'"):
                orders.flat_map("items", ["sku", "note"], lambda items: items).collect()
            with pytest.raises(StepError, match="a tuple of 2, for key, value,"):
                TypedPipe.of(some).keys().collect()
        parsed = lines.map_to("line", ["n", "key"], lambda line: pattern.match(line).groupdict())
        assert parsed.collect() == [("1", "a"), ("2", "b")]


def test_the_plan_shows_an_inserted_none():
    assert SALES.insert(note=None).plan().steps[-1].label == "insert(note=None)"
