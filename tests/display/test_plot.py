import math
import random
import time
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from statistics import mean

import pytest

import scaldbook as sb
from scaldbook.dsl.watch import watching
from tests.display.support import HOSTILE, parsed, svg_texts


def column(values):
    return sb.Rows([(value,) for value in values], "x")


def test_bars_are_the_largest_groups():
    words = random.Random(0).choices("abcdefgh", k=300)
    plot = column(words).plot("bar", "x", most=3)
    assert plot.rows == sorted(Counter(words).items(), key=lambda pair: (-pair[1], pair[0]))[:3]
    assert plot.notes == ["Only the largest 3 are shown; `most` sets how many."]


def test_bars_of_numbers_keep_their_order():
    assert column([10, None, 2, 10]).plot("bar", "x").rows == [(2, 1), (10, 2), (None, 1)]


def test_y_is_a_field_or_an_aggregator():
    pipe = sb.Rows([(1, 2), (1, 4), (0, 1)], ["x", "y"])
    assert pipe.plot("bar", "x", "y").rows == [(0, 1), (1, 6)]
    assert pipe.plot("line", "x", "y").rows == [(0, 1), (1, 3)]
    assert pipe.plot("line", "x", sb.Max(lambda x, y: x + y)).rows == [(0, 1), (1, 5)]
    assert pipe.plot("histogram", "x", "x").rows == [(0, 0), (1, 2)]


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.randint(-1000, 5000),
        lambda rng: 2**60 + rng.randint(0, 999),
        lambda rng: rng.gauss(0, 1e-3),
        lambda rng: rng.randint(0, 100) / 100,
        lambda rng: rng.choice([rng.randint(0, 9), rng.random()]),
        lambda rng: date(2024, 1, 1) + timedelta(rng.randint(0, 900)),
        lambda rng: datetime(2024, 1, 1) + timedelta(seconds=rng.uniform(0, 1e5)),
        lambda rng: datetime(2024, 1, 1, tzinfo=UTC) + timedelta(seconds=rng.uniform(0, 1e8)),
    ],
)
def test_each_value_is_in_the_bin_that_starts_at_or_before_it(draw):
    rng = random.Random(1)
    values = [draw(rng) for _ in range(500)]
    plot = column(values).plot("histogram", "x", most=25)
    starts = [start for start, _ in plot.rows]
    expected = Counter(max(start for start in starts if start <= value) for value in values)
    assert plot.rows == [(start, expected[start]) for start in starts]
    assert 8 <= len(starts) <= 26


def test_a_long_line_is_binned_and_keeps_its_gaps():
    xs = [*range(100), *range(900, 1000)]
    plot = sb.Rows([(x, x * x) for x in xs], ["x", "y"]).plot("line", "x", "y", most=10)
    assert plot.rows[0] == (0, pytest.approx(mean(x * x for x in range(100))))
    assert plot.rows[1:9] == [(start, None) for start in range(100, 900, 100)]
    assert "x, in bins of 100" in svg_texts(plot.svg)


def test_values_with_no_place_are_counted():
    plot = column([1.0, None, math.nan, math.inf]).plot("histogram", "x")
    assert plot.rows == [(1.0, 1)]
    assert plot.notes == ["It leaves out 3 rows where `x` is None, NaN or infinite."]


@pytest.mark.parametrize(
    ("shape", "values"),
    [
        ("bar", []),
        ("line", [None]),
        ("bar", [1, "1", (1, 2)]),
        ("line", ["2024-01", "2024-02"]),
        ("line", [date(2024, 1, 1)]),
        ("histogram", [Decimal("1.5"), Decimal("9.25")]),
        ("histogram", [date(2024, 1, 1), date(2024, 1, 3)]),
        ("histogram", [datetime(2024, 1, 1, tzinfo=UTC)]),
        ("histogram", [date(2024, 1, 1), date.max]),
        ("line", [datetime.min, datetime.max]),
    ],
)
def test_odd_columns_draw(shape, values):
    plot = column(values).plot(shape, "x")
    assert sum(rows for _, rows in plot.rows) == sum(value is not None for value in values)
    assert len(parsed(plot).of_class("sb-plot")) == bool(plot.rows)
    assert len(repr(plot).splitlines()) == 1 + len(plot.rows) + len(plot.notes)


def test_values_that_are_not_finite_get_a_label_and_no_bar():
    plot = sb.Rows([("a", math.inf), ("b", math.nan), ("c", None), ("d", 2.0)], ["x", "y"])
    assert {"inf", "nan", "None", "2"} <= set(svg_texts(plot.plot("bar", "x", "y").svg))


def test_the_sample_is_the_default_and_says_so(tmp_path):
    (tmp_path / "big.txt").write_text("some words\n" * 400_000)
    lines = sb.TextLine(tmp_path / "big.txt")
    sampled, full = lines.plot("bar", "line"), lines.plot("bar", "line", on="local")
    assert sampled.kind == "sampled"
    assert "of 4.4 MB; values will change" in parsed(sampled).text
    assert (full.kind, full.rows) == ("exact", [("some words", 400_000)])


def test_labels_stay_text():
    labels = ["<script>", "$x^2$", r"$\oops$", "字", "a\x00"]
    plot = sb.Rows([(label,) for label in labels], [HOSTILE]).plot("bar", HOSTILE)
    assert {*labels[:-1], r"'a\x00'"} <= set(svg_texts(plot.svg))
    assert parsed(plot).texts("b") == [f"Rows by {HOSTILE}"]
    assert HOSTILE in svg_texts(sb.Rows([1], [HOSTILE]).plot("line", HOSTILE).svg)


def test_text_form():
    assert repr(column("aaaab").plot("bar", "x")).splitlines()[1:] == [
        "a  4  " + "█" * 40,
        "b  1  " + "█" * 10,
    ]


def test_a_cell_sees_none_of_its_pipes():
    pipe = column([1])
    with watching() as built:
        pipe.plot("histogram", "x")
    assert built == []


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("x", "bar"), {}, 'Start with "bar"'),
        (("bar", "xx"), {}, "Did you mean 'x'"),
        (("bar", "x", "y"), {}, "no field 'y'"),
        (("bar", "x", 3), {}, "must be a field or an aggregator"),
        (("bar", "x", sb.First("x")), {}, "needs numbers"),
        (("histogram", "x"), {}, "holds str values"),
        (("bar", "x"), {"most": 10**6}, "from 1 to 100"),
        (("bar", "x"), {"on": "mars"}, "`on` must be"),
    ],
)
def test_mistakes(arguments, options, message):
    with pytest.raises(sb.PlanError, match=message):
        column(["a"]).plot(*arguments, **options)


def test_values_that_cannot_share_an_axis():
    with pytest.raises(sb.StepError, match=r'step  plot\("histogram", "x"\)'):
        column([1, "a"]).plot("histogram", "x")
    with pytest.raises(sb.PlanError, match="no room"):
        column([0.0, 1.7e308]).plot("line", "x")


def test_nan_is_not_the_largest():
    pipe = sb.Rows([("a", math.nan), ("b", 1.0), ("c", 2.0)], ["x", "y"])
    assert pipe.plot("bar", "x", "y", most=2).rows == [("c", 2.0), ("b", 1.0)]


def test_fractions_between_whole_ends_get_bins_with_a_width():
    plot = column([1, 1.5, 1.7, 3]).plot("histogram", "x", most=4)
    assert plot.rows == [(1, 1), (1.5, 2), (2, 0), (2.5, 0), (3, 1)]


def test_bars_that_differ_have_labels_that_differ():
    start = "/a/long/path/that/goes/on/and/on/"
    pipe = sb.Rows([(start + "a", 1_000_001), (start + "b", 1_000_002)], ["x", "y"])
    expected = {"/a/long/path/…es/on/and/on/a", "/a/long/path/…es/on/and/on/b", "1,000,001"}
    assert expected <= set(svg_texts(pipe.plot("bar", "x", "y").svg))


def test_a_point_between_gaps_is_drawn():
    def dots(last):
        rows = [(x, 1 if x < 70 or x == last else None) for x in range(80)]
        return sb.Rows(rows, ["x", "y"]).plot("line", "x", "y").svg.count("fill: #4a8ae0")

    assert (dots(last=70), dots(last=75)) == (0, 1)


def test_what_a_sample_skips_is_no_zero(tmp_path):
    (tmp_path / "big.csv").write_text("x\n" + "".join(f"{x}\n" for x in range(900_000)))
    plot = sb.Csv(tmp_path / "big.csv").plot("line", "x", most=2000)
    counts = {rows for _, rows in plot.rows}
    assert (plot.kind, None in counts, 0 in counts) == ("sampled", True, False)


def test_a_plot_that_runs_out_of_time_says_so():
    with sb.configure(preview_seconds=0.05):
        plot = column(range(500)).plot("bar", "x", sb.Sum(lambda x: time.sleep(0.01) or x))
    assert "ran out of time" in plot.notes[0]
    assert " from part of " in repr(plot)
