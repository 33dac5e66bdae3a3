"""Whatever a function does, a preview keeps to its time and its memory."""

import itertools
import sys
import threading
import types

import pytest

import scaldbook as sb
from scaldbook import Rows
from scaldbook.runners.preview import budget
from tests.previews.support import Watched, rows_of, sampled

SECONDS = 2


@pytest.fixture
def clock(monkeypatch):
    """Only `spend` moves it. It is a module, so that a step's copy of a function shares it."""
    module = types.ModuleType("preview_clock")
    module.now, module.calls = 0.0, 0

    def spend(value, seconds=0.01):
        module.now += seconds
        module.calls += 1
        return value

    module.spend = spend
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setattr(budget, "now", lambda: module.now)
    with sb.configure(preview_seconds=SECONDS):
        yield module


def spend(value, seconds=0.01):
    return __import__("preview_clock").spend(value, seconds)


@pytest.fixture(scope="module")
def numbers():
    return Rows([(n, n % 3) for n in range(10_000)], ["n", "k"])


SLOW = {
    "map": (lambda p: p.map(n=lambda n: spend(n)), "real"),
    "later": (lambda p: p.map(n=lambda n: spend(n, 0.01 * (n > 1100))), "real"),
    "chain": (lambda p: p.map(n=lambda n: spend(n)).map(n=lambda n: spend(n)), "real"),
    "trapped": (lambda p: p.map(n=lambda n: spend(n)).trap(sb.Null()), "real"),
    "generator": (lambda p: p.flat_map(n=lambda n: map(spend, itertools.count())), "real"),
    "batches": (lambda p: p.map_batches(lambda table: spend(table, 0.01 * len(table))), "real"),
    "square": (lambda p: p.map_batches(lambda table: spend(table, 1e-5 * len(table) ** 2)), "real"),
    "reduce": (
        lambda p: p.group_by("k").aggregate(n=sb.Reduce("n", lambda a, b: spend(a + b))),
        "sampled",
    ),
    "scan": (lambda p: p.group_by("k").scan("n", "sum", 0, lambda a, n: spend(a + n)), "sampled"),
    "while": (lambda p: p.group_by("k").take_while(lambda n: spend(True)), "sampled"),
    "stream": (
        lambda p: p.group_by("k").map_stream("n", "n", lambda ns: map(spend, ns)),
        "sampled",
    ),
}


@pytest.mark.parametrize(("build", "kind"), SLOW.values(), ids=SLOW)
def test_a_slow_function_stops_in_time_and_is_paid_for_once(numbers, clock, build, kind):
    pipe = build(numbers)
    found = sampled(pipe)
    assert (found.kind, found.out_of_time) == (kind, True)
    assert found.rows >= 3
    assert "ran out of time" in found.notes[0]
    assert (spent := clock.now) <= 1.1 * SECONDS
    pipe.plan(), build(numbers).preview()
    assert clock.now == spent


def test_a_slow_function_that_fits_is_exact(numbers, clock):
    assert sampled(numbers.map(n=lambda n: spend(n, 0.00018))).kind == "exact"


def test_a_slow_first_call_is_not_taken_for_the_pace(numbers, clock):
    assert sampled(numbers.map(n=lambda n: spend(n, 0 if n else 1.5))).kind == "exact"


def test_looking_further_goes_on_from_the_last_row(numbers, clock):
    pipe = numbers.map(n=lambda n: spend(n))
    first = sampled(pipe)
    with sb.configure(preview_seconds=200):
        further = sampled(pipe)
    assert first.estimate == 10_000
    assert (further.kind, further.out_of_time, further.notes) == ("exact", False, ())
    assert (rows_of(further), clock.calls) == (numbers.collect(), 10_000)
    assert sampled(pipe).kind == "exact"


def test_looking_further_goes_on_from_the_last_chunk(sizes, clock):
    sizes(sample=800, chunk=8000)
    source = Watched(range(20_000), "n")
    pipe = source.pipe.filter(lambda n: spend(n, 0.0005) == 19_999 - 1234)
    first = sampled(pipe)
    assert (first.kind, first.rows, first.out_of_time) == ("real", 0, True)
    assert "ran out of time after searching 20% of its input" in first.notes[0]
    assert clock.now <= 1.1 * SECONDS
    with sb.configure(preview_seconds=60):
        assert (pipe.preview().kind, pipe.preview().rows) == ("exact", [(18_765,)])
    assert len(source.reads) == 20
    assert clock.calls < 21_500


def test_a_join_leaves_time_for_the_joins_after_it(sizes, clock):
    sizes(sample=16_000, chunk=4000)
    pipe = Rows(range(8000), "n")
    for _ in range(2):
        pipe = pipe.join(Rows(range(8000), "m").map_to(n=lambda m: spend(m, 0.0002)), "n")
    with sb.configure(preview_rows=2):
        found = sampled(pipe)
    assert (found.kind, found.out_of_time) == ("real", True)
    assert found.rows >= 20
    assert clock.now <= 1.2 * SECONDS


def test_rows_that_were_found_past_a_join_outlast_the_deadline(sizes, clock):
    sizes(sample=800, chunk=8000)
    side = Rows(range(10_000), "m").map_to(n=lambda m: spend(m, 0.00003))
    pairs = Rows(range(10_000), "n").join(side, "n").map(rest=lambda n: n % 400)
    found = sampled(pairs.filter(lambda rest: rest == 399))
    assert (found.kind, found.out_of_time) == ("real", True)
    assert found.rows >= 8
    assert clock.now <= 1.2 * SECONDS


EXPLODING = {
    "compiled": lambda p: p.flat_map(m=lambda n: range(500)),
    "huge": lambda p: p.flat_map(m=lambda n: range(10**12)),
    "endless": lambda p: p.flat_map(m=lambda n: itertools.count()),
    "large items": lambda p: p.flat_map(m=lambda n: (str(m) * 10**4 for m in itertools.count())),
    "stream": lambda p: p.group_by("k").map_stream("n", "m", lambda ns: itertools.count()),
    "cross": lambda p: p.cross(p, suffix="2"),
    "join": lambda p: p.join(p, "k", suffix="2"),
    "outer": lambda p: p.join(p, "k", "outer", suffix="2"),
}


@pytest.mark.parametrize("build", EXPLODING.values(), ids=EXPLODING)
def test_a_step_that_multiplies_rows_stops_at_the_limit(numbers, sizes, build):
    sizes(rows=20_000, most=2**20)
    found = sampled(build(numbers))
    assert (found.kind != "exact", found.out_of_time) == (True, False)
    assert 20 <= found.rows <= 40_000
    assert found.frame.estimated_size() <= 3 * 2**20
    assert found.frame.null_count().sum_horizontal().item() == 0
    assert "more rows than a preview holds" in found.notes[0]


def interrupt_at(n):
    if n == 12_345 and not __import__("preview_clock").calls:
        spend(n)
        raise KeyboardInterrupt
    return n


@pytest.mark.parametrize("trapped", [False, True])
def test_an_interrupt_leaves_no_thread_and_no_half_result(sizes, clock, trapped):
    sizes(sample=800, chunk=8000)
    side = Rows(range(20_000), "m").map_to(n=lambda m: interrupt_at(m))
    pipe = Rows([12_345], "n").join(side.trap(sb.Null()) if trapped else side, "n")
    threads = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        pipe.preview()
    assert set(threading.enumerate()) <= threads
    assert (pipe.preview().kind, pipe.preview().rows) == ("exact", [(12_345,)])


def test_a_trap_s_share_is_of_the_rows_that_a_slow_step_got_to(numbers, clock):
    notes = numbers.map(n=lambda n: spend(n) / 0).trap(sb.Null()).preview().notes
    assert f"sends {clock.calls} of {clock.calls} rows to the trap" in notes[-2]
    assert "takes every row of the sample" in notes[-1]
