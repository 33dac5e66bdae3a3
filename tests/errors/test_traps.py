"""Rows out plus rows trapped are the rows in."""

import json
import random
from dataclasses import dataclass

import pytest

import scaldbook as sb
from scaldbook import Csv, JsonLine, Null, Rows, TypedPipe


def caught(path):
    return [(step, error, json.loads(row)) for step, error, row in JsonLine(path).collect()]


def looping(n):
    while True:
        return 12 // n


def halves(text):
    return [tuple(part.split(":")) for part in text.split()]


def stopping(n):
    return next(iter([n] if n % 4 else []))


STEPS = [
    ("map", "n", "q", lambda n: 12 // n),
    ("map", "n", "q", looping),
    ("map", "n", "unused", lambda n: 1 / (n - 2)),
    ("map", "n", "n", stopping),
    ("map", "text", "size", lambda text: int(text)),
    ("map", "text", ["a", "b"], lambda text: text.split(":")),
    ("map", "n", ["a", "b"], lambda n: (6 // n, n) if n != 3 else None),
    ("flat_map", "n", ["a", "b"], lambda n: [(6 // n, n), (n, n)]),
    ("flat_map", "text", "word", lambda text: text.split()),
    ("flat_map", "text", ["a", "b"], halves),
    ("flat_map", "n", "i", lambda n: [n, 6 // (n - 1)]),
    ("filter", "n", None, lambda n: n > 0),
    ("filter", "text", None, lambda text: text[1] != "2"),
    ("filter_not", "n", None, lambda n: 3 % n),
]


def in_python(verb, field, outputs, fn, row):
    result = fn(row[field])
    if outputs is None:
        return [row] if bool(result) == (verb == "filter") else []
    items = list(result) if verb == "flat_map" else [result]
    if isinstance(outputs, str):
        return [row | {outputs: item} for item in items]
    return [row | dict(zip(outputs, item or (), strict=True)) for item in items]


def check_a_random_chain(seed, on, folder):
    pick = random.Random(seed)
    texts = ["12", "7", "a:b", "a:b c:d", "1:2 x", "", None, "é:1"]
    rows = [
        {"n": pick.choice([0, 1, 2, 3, 4, 5, None]), "text": pick.choice(texts)} for _ in range(60)
    ]
    pipe, failed, emptied = Rows(rows), [], False
    for verb, field, outputs, fn in pick.choices(STEPS, k=pick.randint(1, 3)):
        pipe = getattr(pipe, verb)(field, *([outputs] if outputs else []), fn)
        kept, before = [], len(failed)
        for row in rows:
            try:
                kept += in_python(verb, field, outputs, fn, row)
            except Exception as error:
                failed.append(json.dumps([type(error).__name__, row], sort_keys=True))
        emptied |= 0 < len(rows) == len(failed) - before
        rows = kept
    job = pipe.project("n").trap(JsonLine(folder / "bad.jsonl")).write(sb.Parquet(folder / "out"))
    with sb.configure(compile=seed % 4 > 0):
        if emptied:
            with pytest.raises(sb.StepError) as raised:
                job.run(on)
            assert "took every row" in raised.value.__notes__[-1]
            return
        report = job.run(on)
    assert sb.Parquet(folder / "out").collect() == [(row["n"],) for row in rows]
    assert [trap.rows for trap in report.progress.trapped] == [len(failed)]
    found = caught(folder / "bad.jsonl") if failed else []
    found = [json.dumps([error.split(":")[0], row], sort_keys=True) for _, error, row in found]
    assert sorted(found) == sorted(failed)


def test_random_chains_trap_the_rows_on_which_python_raises(on, tmp_path):
    for seed in range(8 if on == "ray" else 30):
        check_a_random_chain(seed, on, tmp_path)


def test_a_trapped_row_has_its_step_its_error_and_all_its_input(on, tmp_path):
    rows = Rows([("a", 4, {1}), ("b\ud800", 0, b"x")], ["id", "n", "odd"])
    pipe = rows.map(inverse=lambda n: 1 / n, twice=lambda n: 2 * n).name("invert")
    report = pipe.trap(JsonLine(tmp_path / "bad.jsonl")).project("twice").write(Null()).run(on)
    assert [sink.rows for sink in report.written] == [1, 1]
    assert caught(tmp_path / "bad.jsonl") == [
        ("invert", "ZeroDivisionError: division by zero", {"id": "b\ud800", "n": 0, "odd": "b'x'"})
    ]


def test_each_trap_reaches_back_to_the_one_before(on, tmp_path):
    first, second = tmp_path / "first.jsonl", tmp_path / "second.jsonl"
    numbers = Rows(["1", "x", "0"], "text").map(n=lambda text: int(text)).trap(JsonLine(first))
    inverses = numbers.map_to(q=lambda n: 1 / n)
    inverses.trap(JsonLine(second)).run(on)
    assert [row for *_, row in caught(first)] == [{"text": "x"}]
    assert [row for *_, row in caught(second)] == [{"text": "0", "n": 0}]
    with pytest.raises(sb.StepError, match="ZeroDivisionError"):
        inverses.write(Null()).run(on)


def test_a_trap_covers_both_sides_of_a_join_and_an_earlier_sink(on, tmp_path):
    left = Rows(["1", "2", "x"], "a").map(id=lambda a: int(a)).write(Csv(tmp_path / "left.csv"))
    right = Rows(["y", "2"], "b").map(id=lambda b: int(b))
    joined = left.join(right, "id").group_by("id").size().trap(JsonLine(tmp_path / "bad.jsonl"))
    assert [sink.rows for sink in joined.write(Null()).run(on).written] == [2, 1, 2]
    assert sorted(str(row) for *_, row in caught(tmp_path / "bad.jsonl")) == [
        "{'a': 'x'}",
        "{'b': 'y'}",
    ]


def test_a_branch_with_no_trap_still_fails():
    numbers = Rows(["1", "x"], "text").map(n=lambda text: int(text))
    with pytest.raises(sb.StepError, match="invalid literal"):
        sb.run(numbers.trap(Null()), numbers.write(Null()))


def test_rows_are_trapped_once_though_a_sample_counts_them_first(on):
    pipe = Rows([str(n) if n % 10 else "x" for n in range(300)], "t").map(n=lambda t: int(t))
    report = pipe.trap(Null()).sample(0.5).write(Null()).run(on)
    assert report.progress.trapped[0].rows == report.written[1].rows == 30


def test_no_rewrite_moves_a_step_out_of_a_trap():
    trapped = Rows(["x", "1", "2"], "text").map(n=lambda text: int(text))
    with pytest.warns(UserWarning, match="A trap took 1 of the rows, most often for ValueError"):
        assert trapped.limit(1).trap(Null()).collect() == [("1", 1)]
    with pytest.warns(UserWarning, match="A trap took 1 of"):
        assert trapped.trap(Null()).filter(lambda text: text != "x").count() == 2


def test_collecting_writes_no_trap(tmp_path):
    pipe = Rows([1, 0], "n").map_to(q=lambda n: 1 // n).trap(JsonLine(tmp_path / "bad.jsonl"))
    with pytest.warns(UserWarning, match=r"Only run\(\) and submit\(\) write them"):
        assert pipe.collect() == [(1,)]
    assert not list(tmp_path.iterdir())


def test_a_clean_run_empties_the_trap(tmp_path):
    for values, bad in ([1, 0], 1), ([1], 0):
        Rows(values, "n").map(q=lambda n: 1 // n).trap(Csv(tmp_path / "bad.csv")).run()
        assert Csv(tmp_path / "bad.csv").fields == ("step", "error", "row")
        assert Csv(tmp_path / "bad.csv").count() == bad


@pytest.mark.parametrize(("limit", "fails"), [(0.3, False), (0.29, True), (0, True)])
def test_past_its_limit_the_job_fails_and_writes_nothing(limit, fails, on, tmp_path):
    twice = Rows(range(100), "n").map(a=lambda n: 1 / (n % 10)).map(b=lambda n: 1 / (n % 5 - 1))
    job = twice.trap(Csv(tmp_path / "bad.csv"), limit).write(Csv(tmp_path / "out.csv"))
    if fails:
        with pytest.raises(sb.StepError, match="ZeroDivisionError") as raised:
            job.run(on)
        assert f"took 30% of the rows (30), past max_fraction={limit}" in raised.value.__notes__[-1]
        assert not list(tmp_path.iterdir())
    else:
        assert [sink.rows for sink in job.run(on).written] == [70, 30]


def test_the_limit_weighs_branches_and_ignores_what_a_step_multiplies():
    clean = Rows(range(1, 81), "n").map(q=lambda n: 1 / n)
    words = Rows(range(20), "n").flat_map(q=lambda n: [1] * 50).map(q=lambda n: 1 / (n % 2))
    (clean + words).trap(Null(), max_fraction=0.1).run()
    with pytest.raises(sb.StepError):
        (clean + words).trap(Null(), max_fraction=0.09).run()


def test_a_full_trap_stops_the_job_before_its_later_stages():
    pipe = Rows(range(300), "n").map(q=lambda n: 1 / (n % 2)).trap(Null(), max_fraction=0.1)
    later = pipe.group_by("n").size().map(size=lambda size: size + "")
    with sb.configure(partition_bytes=256), pytest.raises(sb.StepError, match="ZeroDivision"):
        later.write(Null()).run()


def test_map_batches_loses_only_the_rows_that_fail_alone(on, tmp_path):
    pipe = Rows(["1", "x", "3", "y"], "t").map_batches(lambda table: table.astype(int))
    assert pipe.trap(JsonLine(tmp_path / "bad.jsonl")).write(Null()).run(on).written[0].rows == 2
    assert [row for *_, row in caught(tmp_path / "bad.jsonl")] == [{"t": "x"}, {"t": "y"}]


@pytest.mark.parametrize(
    "verb",
    [
        lambda group: group.aggregate(q=sb.Fold("n", 12, lambda q, n: q // n)),
        lambda group: group.aggregate(q=sb.Reduce("n", lambda a, b: a // b), rows=sb.Count()),
        lambda group: group.scan("n", "q", 12, lambda q, n: q // n),
        lambda group: group.take_while(lambda n: 12 // n),
        lambda group: group.map_stream("n", "q", lambda ns: (12 // n for n in ns)),
    ],
)
def test_a_function_of_groups_loses_the_whole_group(verb, on, tmp_path):
    rows = [(key, 0 if (key, at) == (7, 1) else 2, at) for at in range(3) for key in range(20)]
    pipe = verb(Rows(rows, ["key", "n", "at"]).group_by("key")).project("key")
    pipe.trap(JsonLine(tmp_path / "bad.jsonl")).write(Csv(tmp_path / "out.csv")).run(on)
    assert set(Csv(tmp_path / "out.csv").collect()) == {(key,) for key in range(20) if key != 7}
    assert [tuple(row.values()) for *_, row in caught(tmp_path / "bad.jsonl")] == rows[7::20]


@dataclass
class Reading:
    text: str


def test_a_typed_pipe_traps_its_values(on, tmp_path):
    numbers = TypedPipe.of([Reading("1"), Reading("x")]).map(lambda reading: int(reading.text))
    numbers.trap(JsonLine(tmp_path / "bad.jsonl")).run(on)
    assert [row for *_, row in caught(tmp_path / "bad.jsonl")] == [{"value": {"text": "x"}}]


def test_a_readers_bad_records_are_trapped_once_for_two_branches(on, tmp_path):
    lines = [f"{n},a" if n % 100 != 50 else f"{n},a,extra" for n in range(300)]
    (tmp_path / "in.csv").write_text("\n".join(["n,tag", *lines]))
    rows = Csv(tmp_path / "in.csv").trap(JsonLine(tmp_path / "bad.jsonl"))
    report = sb.run(rows.project("n").write(Null()), rows.unique("tag").write(Null()), on=on)
    assert [sink.rows for sink in report.written] == [297, 1, 3]
    assert [(row["line"], row["text"]) for *_, row in caught(tmp_path / "bad.jsonl")] == [
        (n + 2, f"{n},a,extra") for n in (50, 150, 250)
    ]


@pytest.mark.usefixtures("cluster")
def test_a_job_with_only_a_trap_keeps_its_result(tmp_path):
    pipe = Rows([2, 0], "n").map(q=lambda n: 4 // n).trap(JsonLine(tmp_path / "bad.jsonl"))
    job = pipe.submit().wait()
    assert job.to_pandas().values.tolist() == [[2, 2]]
    assert job.progress.trapped[0].rows == len(caught(tmp_path / "bad.jsonl")) == 1


def test_a_trap_may_not_share_a_path_with_a_sink(tmp_path):
    with pytest.raises(sb.PlanError, match="another sink"):
        Rows([1], "n").trap(Csv(tmp_path / "a.csv")).write(Csv(tmp_path / "a.csv")).run()


def test_a_join_whose_small_side_is_all_trapped_fails():
    prices = Rows([(1, "$3"), (2, "$4")], ["n", "price"]).map(price=lambda price: int(price))
    with pytest.raises(sb.StepError) as raised:
        Rows(range(1000), "n").join(prices, "n").trap(Null(), max_fraction=0.01).run()
    assert "took every row" in raised.value.__notes__[-1]


def test_a_trap_writes_no_secret_and_masks_nothing_else(on, tmp_path):
    key = sb.Secret('correct"horse-battery')
    rows = Rows([(0, "password=data"), (1, "")], ["n", "text"])
    rows = rows.map(sent=lambda n: {"keys": [key.reveal()]})
    rows = rows.flat_map(x=lambda n: [n] if n else "x" * 30 + key.reveal())
    rows.trap(JsonLine(tmp_path / "bad.jsonl")).run(on)
    ((_, error, row),) = caught(tmp_path / "bad.jsonl")
    assert "correct" not in error
    assert row == {"n": 0, "text": "password=data", "sent": {"keys": ["***"]}}


def test_an_exception_that_cannot_be_printed_is_trapped():
    class MuteError(Exception):
        def __str__(self):
            return self.missing

    def fails(n):
        if n:
            raise MuteError

    (trap,) = Rows([0, 1], "n").map(x=fails).trap(Null()).run().trapped
    assert (trap.rows, trap.commonest) == (1, "MuteError: (its __str__ raised)")


def test_a_report_tells_a_trap_from_a_sink_with_its_label():
    report = Rows([0, 1, 2], "n").map(q=lambda n: 1 / n).trap(Null()).write(Null()).run()
    assert [line for line in str(report).splitlines() if line.startswith("Trapped")] == [
        "Trapped in Null(): 1 row"
    ]


@pytest.mark.parametrize("text", ["ab", b"ab"])
def test_text_for_a_list_is_trapped_with_the_text(text):
    rows = Rows([0, 1], "n").flat_map(x=lambda n: [n] if n else text)
    assert f"but got the text {text!r}," in rows.trap(Null()).run().trapped[0].commonest
