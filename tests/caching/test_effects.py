"""A run reports and writes the same, whether or not the steps before a cache were skipped."""

import random
import warnings

import pytest

import scaldbook as sb


@pytest.fixture(params=["cache", "snapshot"])
def keep(request, tmp_path):
    paths = (tmp_path / f"kept-{n}" for n in range(100))
    return lambda pipe: pipe.cache() if request.param == "cache" else pipe.snapshot(next(paths))


def noted(n):
    sb.counter("seen").add()
    return n


def parsed(calls):
    return sb.Rows(["1", "x", "3", "4"], "text").map("text", "n", lambda t: int(calls(t)))


def told(report):
    progress = report.progress
    debugged = [(each.label, each.rows) for each in report.debugged]
    return dict(progress.counters), progress.trapped, debugged, [w.rows for w in report.written]


@pytest.mark.usefixtures("partitioning")
def test_traps_counters_and_debugs_tell_the_same_again(keep, calls, tmp_path):
    bad = sb.JsonLine(tmp_path / "bad.jsonl")
    pipe = keep(parsed(calls).map(n=noted).debug("parsed").trap(bad))
    for _ in range(2):
        with pytest.warns(UserWarning, match="trap took 1 of the rows, most often for ValueError"):
            assert pipe.count() == 3
    report = pipe.write(sb.Null()).run()
    assert calls.take() == 4
    assert bad.project("row").collect() == [('{"text": "x"}',)]
    assert report.counters == {"seen": 3}
    assert [(each.label, each.rows, len(each.head)) for each in report.debugged] == [
        ("parsed", 3, 3)
    ]
    assert "without the 1 that a trap took" in pipe.preview().notes[0]


def test_rows_that_a_later_trap_took_fail_a_run_without_it(keep, calls):
    pipe = keep(parsed(calls))
    assert pipe.trap(sb.Null()).write(sb.Null()).run().written[0].rows == 3
    for attempt in (pipe.collect, pipe.preview):
        with pytest.raises(sb.StepError, match="invalid literal"):
            attempt()


def test_a_trap_s_limit_holds_for_kept_rows(keep, calls):
    pipe = keep(parsed(calls))
    pipe.trap(sb.Null()).write(sb.Null()).run()
    for _ in range(2):
        with pytest.raises(sb.StepError, match="invalid literal") as raised:
            pipe.trap(sb.Null(), max_fraction=0.1).write(sb.Null()).run()
        assert sum("25% of the rows" in note for note in raised.value.__notes__) == 1


def test_a_sink_before_it_is_still_written(keep, tmp_path):
    out = sb.Csv(tmp_path / "out.csv")
    pipe = keep(sb.Rows([1, 2], "n").write(out).filter(lambda n: n > 1))
    assert (pipe.collect(), (tmp_path / "out.csv").exists()) == ([(2,)], False)
    pipe.write(sb.Null()).run()
    assert out.collect() == [(1,), (2,)]


@pytest.mark.parametrize("seed", range(8))
def test_random_graphs_of_caches(seed, keep, tmp_path):
    """Each pipe is built twice, with caches and without, and several runs share them."""
    rng = random.Random(seed)

    def counting(name):
        return lambda n: sb.counter(name).add() or n + 1

    pool = [(sb.Rows(range(12), "n"),) * 2]
    for number in range(9):
        (plain, kept), others, divisor = rng.choice(pool[-3:]), rng.choice(pool), rng.randrange(12)
        trap = sb.JsonLine(tmp_path / f"trap-{number}.jsonl")
        match rng.randrange(6):
            case 0:
                pair = [pipe.map(n=counting(f"c{number % 2}")) for pipe in (plain, kept)]
            case 1:
                failing = lambda n, d=divisor: n + 0 // (n - d)
                pair = [pipe.map(n=failing).trap(trap) for pipe in (plain, kept)]
            case 2:
                pair = [plain + others[0], kept + others[1]]
            case 3:
                pair = [pipe.unique("n").debug(f"d{number}") for pipe in (plain, kept)]
            case _:
                pair = [plain, keep(kept)]
        pool.append(pair)

    def outcome(pipes):
        try:
            return results(pipes)
        except sb.StepError as error:  # A trap took every row.
            return error.step, error.__notes__

    def results(pipes):
        with warnings.catch_warnings(action="ignore"):
            rows = sorted(pipes[0].collect())
        for file in tmp_path.glob("trap-*"):
            file.unlink()
        report = sb.run(*(pipe.write(sb.Null()) for pipe in pipes))
        trapped = {f.name: sorted(f.read_text().splitlines()) for f in tmp_path.glob("trap-*")}
        return rows, told(report), trapped

    for _ in range(4):
        plain, kept = zip(*rng.sample(pool[3:], 2), strict=True)
        assert outcome(kept) == outcome(plain)
