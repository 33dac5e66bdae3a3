"""`Job` and `JobTest`."""

import json
import random
import runpy
from pathlib import Path

import pandas as pd
import pytest

import scaldbook as sb
from scaldbook import Csv, JobTest, JsonLine, Rows, TextLine, Tsv

EXAMPLES = Path(__file__).parents[2] / "examples"
WordCount = runpy.run_path(EXAMPLES / "word_count.py")["WordCount"]
Components = runpy.run_path(EXAMPLES / "components.py")["Components"]


def job_of(build):
    return type("Made", (sb.Job,), {"build": lambda self, args: build()})


@pytest.fixture
def empty(tmp_path, monkeypatch):
    """A working folder in which nothing may appear."""
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    assert list(tmp_path.iterdir()) == []


@pytest.mark.usefixtures("empty")
class TestInMemory:
    def test_word_count(self):
        test = JobTest(WordCount).arg("input", "in").arg("output", "out").arg("skip", ["the"])
        test.source(TextLine("in"), iter(["The cat, the hat", "", "A cat"]))
        for result in (test.run(), test.run()):
            assert result.sink(Tsv("out")) == [("cat", 2), ("a", 1), ("hat", 1)]
            assert result.fields(Tsv(Path("out"))) == ("word", "n")
        with pytest.raises(
            sb.PlanError, match=r'did not write Csv\("out"\). It wrote Tsv\("out"\)'
        ):
            result.sink(Csv("out"))

    def test_traps_and_counters(self):
        def parse(text):
            sb.counter("characters").add(len(text))
            return int(text)

        def build():
            numbers = Csv("in", fields=["text"], types={"text": str}).map(n=parse)
            return numbers.trap(JsonLine("bad")).write(Csv("out", fields=["n"]))

        result = JobTest(job_of(build)).source(Csv("in"), ["1", "x", "22"]).run()
        assert result.sink(Csv("out")) == [(1,), (22,)]
        ((_, error, row),) = result.sink(JsonLine("bad"))
        assert (error.split(":")[0], json.loads(row)) == ("ValueError", {"text": "x"})
        assert (result.counters["characters"], result.counters["never"]) == (4, 0)

    @pytest.mark.parametrize(
        ("tap", "rows", "fields", "expected"),
        [
            (TextLine("in"), ["é", "b"], None, [(0, "é"), (3, "b")]),
            (TextLine("in"), [(7, "a")], None, [(7, "a")]),
            (TextLine("in"), [], None, []),
            (Csv("in", ["a", "b"]), [(1, None)], None, [(1, None)]),
            (Csv("in"), [{"a": 1}, {"b": 2}], None, [(1, None), (None, 2)]),
            (Csv(["a", "b"]), [], ["a"], []),
            (sb.Parquet("s3://bucket/in"), pd.DataFrame({"a": [1]}), None, [(1,)]),
            (sb.SequenceFile("in"), [("k", 1)], None, [("k", 1)]),
            (sb.Database("sqlite:///in.db", "t"), [(1,)], ["a"], [(1,)]),
        ],
    )
    def test_forms_of_rows(self, tap, rows, fields, expected):
        test = JobTest(job_of(lambda: tap.write(Tsv("out")))).source(tap, rows, fields)
        assert test.run().sink(Tsv("out")) == expected

    def test_tables_of_one_database_are_apart(self):
        url = "sqlite:///shop.db"
        job = job_of(lambda: sb.Database(url, "a").write(sb.Database(url, "b", mode="append")))
        test = JobTest(job).source(sb.Database(url, table="a"), [{"n": 2}])
        test.source(sb.Database(url, "b"), [{"n": 1}])
        assert test.run().sink(sb.Database(url, "b")) == [(1,), (2,)]

    def test_a_custom_tap_matches_on_all_its_arguments(self):
        class Feed(sb.CustomTap):
            fields = ("id", "text")

            def __init__(self, key, topic="news"):
                self.key, self.topic = key, topic

        job = job_of(lambda: Feed(sb.Secret("a-long-key")).write(Feed("a-long-key", "copy")))
        result = JobTest(job).source(Feed("a-long-key", topic="news"), [(1, "hi")]).run()
        assert result.sink(Feed("a-long-key", "copy")) == [(1, "hi")]

    def test_dated_paths(self):
        class Daily(sb.Job):
            def build(self, args):
                return Csv(args.dates("days").paths("logs/%Y/%m/%d")).write(Tsv("out"))

        days = sb.DateRange.parse("2025-03")
        test = (
            JobTest(Daily)
            .arg("days", "2025-03")
            .source(Csv(days.paths("logs/%Y/%m/%d")), [{"n": 1}])
        )
        assert test.run().sink(Tsv("out")) == [(1,)]
        with pytest.raises(sb.PlanError, match="has not swapped"):
            test.arg("days", "2025-04").run()

    def test_typed_pipes_and_runs_inside_build(self):
        def build():
            sb.TypedPipe.of([(1, "a")]).write(Csv("first", ["n", "tag"], mode="append")).run()
            rows = Csv("first").count()
            Csv("first").map(total=lambda n: n + rows).write(Csv("second"))

        result = JobTest(job_of(build)).run()
        assert result.sink(Csv("first")) == [(1, "a")]
        assert result.sink(Csv("second")) == [(1, "a", 2)]

    def test_only_the_written_partitions_are_replaced(self):
        job = job_of(lambda: Rows([(2, "new")], ["day", "v"]).write(Csv("out"), partition_by="day"))
        test = JobTest(job).source(Csv("out"), [(1, "old"), (2, "old")], ["day", "v"])
        assert test.run().sink(Csv("out")) == [(1, "old"), (2, "new")]

    def test_a_run_that_a_real_tap_would_refuse(self):
        test = JobTest(job_of(lambda: Csv("a").write(Csv("a")))).source(Csv("a"), [{"n": 1}])
        with pytest.raises(sb.PlanError, match="would write over the job's input"):
            test.run()
        test = JobTest(job_of(lambda: Rows([1], "n").write(Csv("a", mode="error"))))
        with pytest.raises(sb.WriteError, match="exists"):
            test.source(Csv("a"), [{"n": 1}]).run()

    def test_settings_do_not_leak(self):
        before = repr(sb.configure())
        JobTest(job_of(lambda: sb.configure(preview_rows=3) and [])).run()
        assert repr(sb.configure()) == before

    @pytest.mark.parametrize("seed", range(3))
    def test_a_job_that_repeats_until_done(self, seed):
        draw = random.Random(seed).randrange
        edges = [(draw(16), draw(16)) for _ in range(11)]
        parts = [{node} for node in {node for edge in edges for node in edge}]
        for edge in edges:
            met = [part for part in parts if part.intersection(edge)]
            parts = [part for part in parts if part not in met] + [set().union(*met)]
        test = JobTest(Components).arg("edges", "in").arg("work", "w").arg("output", "out")
        result = test.source(Csv("in"), edges, ["a", "b"]).run()
        assert result.sink(Csv("out")) == sorted((n, min(part)) for part in parts for n in part)

    def test_a_chain(self):
        class Second(sb.Job):
            def build(self, args):
                return TextLine("middle").write(Tsv(args.required("output")))

        class First(sb.Job):
            def build(self, args):
                return Rows(["ab", "c"], "text").write(TextLine("middle"))

            def next(self, args, report):
                return Second() if report.written[0].rows else None

        assert JobTest(First).arg("output", "o").run().sink(Tsv("o")) == [(0, "ab"), (3, "c")]


def test_a_real_source_is_refused_even_if_it_has_been_opened(folder):
    users = Csv("sample_data/users.csv")
    opened = users.limit(1)
    with pytest.raises(sb.PlanError, match=r"users\.csv.*has not swapped"):
        JobTest(job_of(lambda: users.write(Tsv("out")))).run()
    with pytest.raises(sb.PlanError, match="made outside `build`"):
        JobTest(job_of(lambda: opened.write(Tsv("out")))).run()
    with pytest.raises(sb.PlanError, match="made outside `build`"):
        JobTest(job_of(lambda: [opened.count()])).run()
    assert users.count() == 200


def test_a_real_sink_is_refused(folder):
    real = Rows([1], "n").write(Tsv("out.tsv"))
    for build in (lambda: real, real.run):
        with pytest.raises(sb.PlanError, match="made outside `build`"):
            JobTest(job_of(build)).run()
    assert not (folder / "out.tsv").exists()


def test_each_sink_runs_once_and_only_if_asked(folder):
    def build():
        first = Rows([1], "n").write(Csv("first.csv", mode="append")).name("first")
        yield
        first.write(Csv("second.csv", mode="append"))
        yield
        first.write(Csv("spare.csv"))
        return first.write(Csv("third.csv"))

    job_of(build)().run()
    assert {file.name: file.read_text() for file in folder.glob("*.csv")} == dict.fromkeys(
        ["first.csv", "second.csv", "third.csv"], "n\n1\n"
    )


def test_a_runs_error_is_raised_at_its_yield(folder):
    def build():
        try:
            yield Rows([0], "n").map(m=lambda n: 1 / n).write(Csv("out.csv"))
        except sb.StepError as error:
            yield Rows([error.row]).write(Csv("failed.csv"))

    job_of(build)().run()
    assert Csv("failed.csv").collect() == [(0,)]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: None, "pipes with a sink"),
        (lambda: Rows([1], "n"), "pipes with a sink"),
        (lambda: [Rows([1], "n").write(sb.Null()), Rows([2], "n")], "pipes with a sink"),
        (lambda: Rows([1], "n").collect(), "pipes, not a tuple"),
    ],
)
def test_a_build_with_nothing_to_run_is_an_error(build, message):
    with pytest.raises(sb.PlanError, match=f"must give {message}"):
        job_of(build)().run()


def test_next_must_give_an_instance():
    class Forgetful(job_of(list)):
        def next(self, args, report):
            return Forgetful

    with pytest.raises(sb.PlanError, match=r"return Other\(\)"):
        Forgetful().run()
