"""An edit reruns only what follows it, nothing is stale, and the cache has a bound."""

import importlib
import sys

import pytest
from cachetools import LRUCache

import scaldbook as sb
from scaldbook import Csv, Rows
from scaldbook.runners.preview import cache, sampler
from tests.previews.support import Watched, sampled


def test_an_edit_reruns_only_what_follows_it(tmp_path, capsys):
    path = tmp_path / "n.csv"
    path.write_text("n\n1\n")

    def rows(factor):
        loud = Csv(path).map(n=lambda n: print("called") or n)
        return loud.map(n=lambda n: n * factor).preview().rows

    assert (rows(2), rows(3)) == ([(2,)], [(3,)])
    assert capsys.readouterr().out == "called\n"
    path.write_text("n\n10\n")
    assert rows(3) == [(30,)]


def test_an_edit_after_a_search_does_not_search_again(sizes, capsys):
    sizes(sample=800, chunk=8000)
    source = Watched(range(20_000), "n")
    rare = source.pipe.filter(lambda n: print(n) or n % 5000 == 77)
    rare.preview(), capsys.readouterr(), source.reads.clear()
    assert rare.map(m=lambda n: n + 1).preview().rows[0] == (77, 78)
    assert (capsys.readouterr().out, source.reads) == ("", [])


def test_a_second_filter_searches_only_what_the_first_has_not(sizes, capsys):
    sizes(sample=800, chunk=8000)
    first = Rows(range(20_000), "n").filter(lambda n: print(n) or n % 500 == 77)
    first.preview()
    assert first.filter(lambda n: n == 19_577).preview().rows == [(19_577,)]
    assert len(capsys.readouterr().out.split()) < 20_300


@pytest.mark.parametrize(
    "build",
    [
        lambda pipe: pipe.filter(lambda n: n == 12_345),
        lambda pipe: Rows([12_345], "n").join(pipe, "n"),
        lambda pipe: pipe.filter(lambda n: n >= 12_345).limit(1),
    ],
)
def test_a_search_sees_a_changed_file(tmp_path, sizes, build):
    sizes(sample=2**10, chunk=2**15)
    path = tmp_path / "n.csv"
    path.write_text("n\n" + "".join(f"{n}\n" for n in range(12_000)))
    pipe = build(Csv(path))
    assert (pipe.preview().kind, pipe.preview().rows) == ("exact", [])
    path.write_text("n\n" + "".join(f"{n}\n" for n in range(20_000)))
    assert (pipe.preview().kind, pipe.preview().rows) == ("exact", [(12_345,)])


def test_a_source_is_read_again_when_its_version_moves_on(sizes):
    sizes(sample=80, chunk=800)
    source = Watched(range(1000), "n")
    pipe = source.pipe.filter(lambda n: n == 777)
    counts = []
    for source.edition in (0, 0, 1):
        pipe.preview()
        counts.append(len(source.reads))
    assert counts == [10, 10, 20]


def test_a_changed_value_or_helper_is_not_served_stale(sizes):
    sizes(sample=80, chunk=800)
    numbers, wanted = Rows(range(1000), "n"), {5}
    for helper, more, expected in [
        (lambda n: n, 5, [5]),
        (lambda n: n, 700, [5, 700]),
        (lambda n: n + 1, 700, [4, 699]),
    ]:
        wanted.add(more)
        pipe = numbers.filter(lambda n: helper(n) in wanted)  # noqa: B023
        assert pipe.preview().rows == [(n,) for n in expected]


def test_a_class_from_a_reloaded_module_is_not_served_stale(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    numbers = Rows([1], "n")
    for step in (1, 1000):
        (tmp_path / "steppers.py").write_text(f"class Step:\n    def of(n): return n + {step}\n")
        steppers = importlib.reload(importlib.import_module("steppers"))
        pipe = numbers.map(n=lambda n: steppers.Step.of(n))  # noqa: B023
        assert pipe.preview().rows == [(1 + step,)]


def test_a_cached_note_takes_the_step_s_present_name():
    empty = Rows([1], "n").filter(lambda n: n > 1)
    empty.preview()
    assert empty.name("big ones").preview().notes[0].startswith("`big ones` leaves no rows")


def test_an_error_is_not_cached(tmp_path):
    side = tmp_path / "side.txt"
    pipe = Rows([1], "n").map(text=lambda n: side.read_text())
    with pytest.raises(sb.StepError):
        pipe.preview()
    side.write_text("here")
    assert pipe.preview().rows == [(1, "here")]


def test_the_oldest_rows_make_way(monkeypatch, capsys):
    room = LRUCache(2**20, cache._KEPT.getsizeof)
    monkeypatch.setattr(sampler._PARTS, "_room", room)
    loud = Rows([0], "n").flat_map(n=lambda n: print("called") or range(30_000))
    for step in range(10):
        sampled(Rows([step], "n").flat_map(n=lambda n: range(30_000)) if step else loud)
    sampled(loud)
    assert capsys.readouterr().out == "called\n" * 2
    assert sum(part.frame.estimated_size() for (part, _), _ in room.values()) <= 2**20
