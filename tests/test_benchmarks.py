"""The benchmarks at a tiny scale: right results, a strict checker and right ratios."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest

from benchmarks import shapes
from benchmarks.check import MismatchError, check
from benchmarks.engines import DAFT, DUCKDB, LOCAL, POLARS, POLARS_MEMORY, RAY, RAY_DATA, RDD, SPARK
from benchmarks.harness import Harness
from benchmarks.inputs import prepare
from benchmarks.jobs import CORE, DIRTY, Job
from benchmarks.report import BEGIN, END, report
from benchmarks.results import Results, Timing
from benchmarks.tables import summary
from benchmarks.targets import TARGETS, Target, score
from benchmarks.worker import timed

SCALE = 0.001
WORDS, LOGS = CORE[:2]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("benchmark-data")


@pytest.mark.parametrize(
    ("engine", "job"),
    [(engine, job) for engine in (LOCAL, POLARS_MEMORY, DUCKDB) for job in engine.jobs],
    ids=lambda each: each.name,
)
def test_a_job_equals_native_polars(engine, job, data, tmp_path):
    folders = prepare(job, data, SCALE)
    with engine.load().started(**engine.options) as finish:
        _, files = timed(engine, finish, job, folders, tmp_path / "output")
    reference = POLARS.build(job, folders).collect()
    assert reference.height > 1
    assert reference.select(job.key).is_unique().all()
    check(job, pl.read_parquet(files), reference)


@pytest.mark.parametrize("shape", shapes.SHAPES, ids=lambda shape: shape.name)
def test_each_interface_equals_polars_on_a_shape(shape, tmp_path):
    """`measure` raises on a result that differs."""
    folder, ways = shapes.prepared(shape, 200, tmp_path), ["script", "typed", "sql", "matrix"]
    cells = shapes.measure(shape, folder, ways, lambda work: work() or 1)
    assert cells[2] == cells[4] == "1.00"


def test_inputs_repeat(data, tmp_path):
    first, second = (Path(prepare(DIRTY[1], root, SCALE)[0]) for root in (data, tmp_path))
    assert (first / "part-3.csv").read_bytes() == (second / "part-3.csv").read_bytes()


@pytest.mark.parametrize(("job", "share"), [(LOGS, 0), (DIRTY[1], 0.01)], ids=["clean", "dirty"])
def test_only_dirty_inputs_have_foreign_text_and_missing_values(job, share, data):
    rows = pl.read_csv(f"{prepare(job, data, SCALE)[0]}/*")
    assert rows["url"].str.contains(r"[^\x00-\x7f]").mean() == pytest.approx(share, rel=0.4)
    assert rows["bytes"].is_null().mean() == pytest.approx(share, rel=0.4)
    assert rows["url"].null_count() == rows["status"].null_count() == 0


TOTALS = Job("totals", (), key=("key",), sums=("n",))
RIGHT = pl.DataFrame({"key": ["a", "b", None], "n": [1, 10**12, 0], "x": [0.3, 1e6, None]})


def test_the_checker_allows_rounding_and_any_order():
    same = {"x": [None, 1e6, 0.1 + 0.2], "key": [None, "b", "a"], "n": [None, 10**12, 1]}
    check(TOTALS, pl.DataFrame(same), RIGHT)


@pytest.mark.parametrize(
    "wrong",
    [
        RIGHT.head(2),
        pl.concat([RIGHT, RIGHT.head(1)]),
        RIGHT.drop("x"),
        RIGHT.with_columns(extra=1),
        RIGHT.with_columns(n=pl.Series([1, 10**12 + 1, 0])),
        RIGHT.with_columns(pl.col("n") + 0.5),
        RIGHT.with_columns(pl.col("x") * 1.000001),
        RIGHT.with_columns(pl.col("x").fill_null(0)),
        RIGHT.with_columns(pl.col("key").fill_null("")),
        RIGHT.with_columns(n=pl.lit("many")),
    ],
)
def test_the_checker_rejects_a_wrong_result(wrong):
    with pytest.raises(MismatchError):
        check(TOTALS, wrong, RIGHT)


def test_the_checker_rejects_a_wrong_order_if_the_job_sorts():
    with pytest.raises(MismatchError):
        check(Job("sort", (), key=("key",), ordered=True), RIGHT.reverse(), RIGHT)


def test_a_mismatch_or_an_error_gives_no_figure_and_the_rest_still_run(data, monkeypatch):
    broken = Job("unknown_to_the_engine", WORDS.inputs, WORDS.key)
    engine = replace(POLARS, jobs=(broken, WORDS, LOGS))
    for name in broken.function, WORDS.function:  # Only here, and not in the engine's process.
        monkeypatch.setattr(POLARS.load(), name, lambda _: RIGHT.lazy(), raising=False)
    results = Results(SCALE)
    Harness(data, results, repeats=3, limit=60).measure(engine, engine.jobs)

    crashed, wrong, right = (results.timing(engine, job) for job in engine.jobs)
    assert "AttributeError" in crashed.error
    assert "not the reference's" in wrong.error
    assert crashed.seconds is wrong.seconds is None
    assert len(right.runs) == 3
    assert results.failures() == ["unknown_to_the_engine on polars", "words on polars"]
    assert "FAILED" in summary(results)


def measured(*rows):
    """Results from rows of an engine, then its seconds or timing for `words` and for `logs`."""
    timings = {
        engine.name: {
            job.name: each if isinstance(each, Timing) else Timing([each * 9, each, each / 2])
            for job, each in zip((WORDS, LOGS), figures, strict=True)
        }
        for engine, *figures in rows
    }
    return Results(1, timings=timings)


TARGET = Target("two jobs", "2x", RAY, (DAFT, SPARK), (WORDS, LOGS), mean=2, each=1)


def test_a_ratio_is_the_fastest_peers_median_over_ours():
    scored = score(TARGET, measured((RAY, 1, 2), (DAFT, 8, 50), (SPARK, 30, 4)))
    assert scored.ratios == {"words": 8, "logs": 2}
    assert scored.mean == pytest.approx(4)
    assert scored.worst == "logs"


@pytest.mark.parametrize(
    ("daft", "verdict"),
    [
        ((3, 3), "met"),
        ((1.5, 1.5), "missed"),
        ((50, 1), "missed"),
        ((3, Timing(limit=10)), "met"),
        ((1.5, Timing(limit=2)), "not shown"),
        ((3, Timing(error="It broke.")), "incomplete"),
    ],
)
def test_verdicts(daft, verdict):
    results = measured((RAY, 1, 1), (DAFT, *daft), (SPARK, 60, 60))
    assert score(TARGET, results).verdict == verdict


def test_every_target_names_jobs_that_its_engines_run():
    for target in TARGETS:
        for engine in target.ours, *target.peers:
            assert set(target.jobs) <= set(engine.jobs)


def test_the_report_rewrites_only_the_figures(tmp_path):
    results = measured((RAY, 1, 2), (RDD, Timing([40]), 80), (RAY_DATA, Timing(limit=100), 90))
    page = tmp_path / "page.md"
    page.write_text(f"Before\n{BEGIN}\nstale\n{END}\nAfter\n")
    report(results, page)

    text = page.read_text(encoding="utf-8")
    assert text.startswith(f"Before\n{BEGIN}")
    assert text.endswith(f"{END}\nAfter\n")
    assert "stale" not in text
    assert all(figure in text for figure in ["40.00 †", "> 100", "40.00x"])
    assert {"words", "logs"} <= set(ElementTree.parse(tmp_path / "page.svg").getroot().itertext())
    assert Results.load(tmp_path / "page.json") == results
