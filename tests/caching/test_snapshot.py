"""`snapshot`: on disk, from one process to the next."""

import importlib
import json
import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import make_dataclass

import pytest

import scaldbook as sb
from scaldbook.runners.keeping.pickles import with_sorted_sets
from scaldbook.runners.ray.remote import modules
from tests.caching.support import ODD_VALUES, numbers_in
from tests.ray.support import write_files

SCRIPT = """
from dataclasses import dataclass
import scaldbook as sb
from rates import Rate

@dataclass(frozen=True)
class Sale:
    n: int
    def doubled(self):
        return 2 * self.n

NAMES = {str(n) for n in range(2500)}

def sale(n, kinds=frozenset("abc")):
    print("computed" if str(n) in NAMES else kinds)
    return Sale(Rate().of(n))

sales = sb.Csv("in.csv").join(sb.Rows([(1, Sale(0)), (2, Sale(0))], ["n", "base"]), "n")
sales = sales.map(sale=sale).map(odd=lambda sale: {sale}).group_by("sale").aggregate(
    odd=sb.First("odd"), mean=sb.Mean("n"), most=sb.Largest("n", 1), about=sb.ApproxDistinct("n")
).snapshot("kept")
rows = sales.join(sb.Rows([Sale(10)], "sale"), "sale").map(twice=lambda sale: sale.doubled())
print([(row[0] == Sale(10), row[1] == {Sale(10)}, row[-1]) for row in rows.collect()])
"""


def test_another_process_uses_it_until_the_input_or_a_module_changes(tmp_path):
    def run(hash_seed):
        command, env = [sys.executable, "-B", "job.py"], os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).splitlines()

    def set_rate(rate):
        code = f"class Rate:\n    def of(self, n):\n        return {rate} * n\n"
        (tmp_path / "rates.py").write_text(code)
        os.utime(tmp_path / "rates.py", (0, 0))

    (tmp_path / "job.py").write_text(SCRIPT)
    numbers_in(tmp_path / "in.csv", [1])
    set_rate(10)
    assert run("1") == ["computed", "[(True, True, 20)]"]
    assert run("2") == ["[(True, True, 20)]"]
    set_rate(5)
    assert run("3") == ["computed", "[]"]


@pytest.mark.parametrize("through", ["stemmer", "stemming"], ids=["direct", "by a module"])
def test_an_upgrade_of_a_library_makes_it_stale(tmp_path, monkeypatch, calls, through):
    site = tmp_path / "site-packages"
    write_files(site, {"stemmer.py": "class Stem(str): ..."})
    write_files(tmp_path, {"stemming.py": "import stemmer\nclass Stem(str): ..."})
    os.utime(tmp_path / "stemming.py", (0, 0))
    for path in (site, tmp_path):
        monkeypatch.syspath_prepend(path)
    for name in ("stemmer", "stemming"):
        monkeypatch.setitem(sys.modules, name, None)
        del sys.modules[name]
    monkeypatch.setattr(modules, "_owners", lambda: {"stemmer": ["stemmer"]})
    stem = importlib.import_module(through).Stem

    def computed_with(version, installed_at=(0, 0)):
        for old in site.glob("*.dist-info"):
            shutil.rmtree(old)
        about = site / f"stemmer-{version}.dist-info"
        write_files(about, {"METADATA": f"Name: stemmer\nVersion: {version}"})
        os.utime(about, installed_at)
        importlib.invalidate_caches()
        pipe = sb.Rows(["a"], "word").map(size=lambda word: len(stem(calls(word))))
        assert pipe.snapshot(tmp_path / "kept").collect() == [("a", 1)]
        return calls.take()

    assert [computed_with(version) for version in ("1.0", "1.0", "2.0", "2.0")] == [1, 0, 1, 0]
    # After an upgrade under a running process, which still has the old code, none other trusts it.
    assert [computed_with("3.0", installed_at=None), computed_with("3.0")] == [1, 1]


@pytest.mark.usefixtures("partitioning")
def test_values_come_back_as_they_were(tmp_path, calls):
    pipe = sb.TypedPipe.of(range(len(ODD_VALUES))).map(lambda n: ODD_VALUES[calls(n)])
    for _ in range(2):
        assert repr(pipe.snapshot(tmp_path / "kept").collect()) == repr(ODD_VALUES)
    assert calls.take() == len(ODD_VALUES)


@pytest.mark.parametrize("value", ODD_VALUES, ids=ascii)
def test_a_column_of_each_type(tmp_path, value):
    pipe = sb.Rows([(value, 1), (None, 2)], ["*", ""]).snapshot(tmp_path / "kept")
    assert repr(pipe.collect()) == repr(pipe.preview().rows) == repr([(value, 1), (None, 2)])


def test_only_the_order_of_a_set_is_no_part_of_a_stamp():
    def said(value):
        return with_sorted_sets(pickle.dumps(value, 5))

    colliding, shared = [n * 2**16 for n in range(1500)], {"a"}
    backwards = colliding[::-1]
    assert list(set(colliding)) != list(set(backwards))
    assert said([set(colliding), frozenset([0, 8])]) == said([set(backwards), frozenset([8, 0])])
    others = [
        *({"a"}, {b"a"}, frozenset("a"), {"a", "b"}, {1}, {1.0}, {True}, {(1, 2)}, {(2, 1)}),
        *([{"a"}, {"b"}], [{"b"}, {"a"}], [{"a", "b"}], [{"a"}, "b"], [{"a"}, 1, 2], [{"a"}, 2, 1]),
        *([{"a"}, {"a"}], [shared, shared], [{"a", "b"}, "a"], [{"a", "b"}, "b"]),
    ]
    assert len(set(map(said, others))) == len(others)


def test_a_stale_one_is_replaced(tmp_path, calls):
    def total(factor, extra):
        pipe = (sb.Csv(tmp_path / "in.csv") + sb.Rows([extra], "n")).map(n=lambda n: factor * n)
        pipe = pipe.map("n", "n", calls).snapshot(tmp_path / "kept").group_all().sum("n")
        return pipe.collect()[0][0], calls.take()

    numbers_in(tmp_path / "in.csv", [1])
    assert [total(1, 0), total(1, 0), total(2, 0), total(2, 5)] == [(1, 2), (1, 0), (2, 2), (12, 2)]
    numbers_in(tmp_path / "in.csv", [10])
    assert total(2, 5) == (30, 2)
    assert len(list((tmp_path / "kept").glob("*.snapshot"))) == 1


def test_a_preview_writes_nothing_and_reads_what_a_run_wrote(tmp_path):
    pipe = sb.Rows([1, 2], "n").snapshot(tmp_path / "deep/kept")
    assert (pipe.preview().rows, "holds" in str(pipe.plan())) == ([(1,), (2,)], False)
    assert not list(tmp_path.iterdir())
    pipe.count()
    assert "2 rows (18 B) on disk" in pipe.preview().notes[0]


@pytest.mark.parametrize("what", ["file", "folder", "sink", "added"])
def test_it_replaces_nothing_but_a_snapshot(tmp_path, calls, what):
    path = tmp_path / "kept"
    if what == "sink":
        sb.Rows([1], "n").write(sb.Parquet(path)).run()
    elif what == "file":
        path.write_text("mine")
    else:
        sb.Rows([0], "n").snapshot(path).count() if what == "added" else path.mkdir()
        (path / "notes.txt").write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(sb.WriteError, match="a folder of its own"):
        sb.Rows([1], "n").map("n", "n", calls).snapshot(path).count()
    assert sorted(tmp_path.rglob("*")) == before


def test_it_may_not_overlap_a_source_a_sink_or_another(tmp_path):
    numbers_in(tmp_path / "in.csv", [1])
    with pytest.raises(sb.PlanError, match="would write over the job's input"):
        sb.Csv(tmp_path).snapshot(tmp_path / "kept")
    pipe = sb.Rows([1], "n").snapshot(tmp_path / "kept")
    with pytest.raises(sb.PlanError, match="would write over another sink"):
        pipe.write(sb.Parquet(tmp_path / "kept")).run()
    with pytest.raises(sb.PlanError, match="would write over another sink"):
        pipe.limit(0).snapshot(tmp_path / "kept").count()
    with pytest.raises(sb.PlanError, match="one folder"):
        pipe.snapshot(tmp_path / "*")


def test_the_same_one_twice_in_a_plan(tmp_path):
    rows = sb.Rows([1], "n")
    assert (rows.snapshot(tmp_path / "kept") + rows.snapshot(tmp_path / "kept")).count() == 2


def test_a_failed_run_leaves_the_old_one(tmp_path):
    sb.Rows([1], "n").snapshot(tmp_path / "kept").count()
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(sb.StepError):
        sb.Rows([0], "n").map(n=lambda n: 1 / n).snapshot(tmp_path / "kept").count()
    assert sorted(tmp_path.rglob("*")) == before


def test_damage_never_gives_other_rows(tmp_path, calls):
    folder = tmp_path / "kept"
    pipe = sb.Rows([1234567], "n").map("n", "n", calls).snapshot(folder)

    def edit(pattern, change):
        (file,) = folder.glob(pattern)
        file.write_bytes(change(file.read_bytes()))

    for harm in (
        lambda: None,
        lambda: edit("*.snapshot", lambda data: data.replace(b"snapshot 1", b"snapshot 2")),
        lambda: edit("*.snapshot", lambda data: data[:-5]),
        lambda: next(folder.glob("*.rows")).unlink(),
    ):
        harm()
        assert (pipe.collect(), calls.take()) == ([(1234567,)], 1)
    assert json.loads((folder / "_SUCCESS").read_text())["scaldbook"] == 1
    edit("*.rows", lambda data: data.replace(b"\x87\xd6\x12", b"\x88\xd6\x12"))
    with pytest.raises(sb.ReadError, match="damaged"):
        pipe.collect()
    edit("*.rows", lambda data: b"")
    with pytest.raises(sb.ReadError, match="damaged"):
        pipe.collect()


def test_two_classes_that_swap_places(tmp_path):
    one, other = (make_dataclass("Twin", ["n"]) for _ in range(2))

    def pairs(first, second):
        return rows.map(lambda n: (first(n), second(n))).snapshot(tmp_path / "kept").collect()

    rows = sb.TypedPipe.of([1])
    assert pairs(one, other) == [(one(1), other(1))]
    assert pairs(other, one) == [(other(1), one(1))]


def test_a_job_under_test_touches_no_disk(tmp_path):
    class Keeping(sb.Job):
        def build(self, args):
            return sb.TextLine("in").snapshot(tmp_path / "kept").project("line").write(sb.Tsv("o"))

    result = sb.JobTest(Keeping).source(sb.TextLine("in"), ["a"]).run()
    assert (result.sink(sb.Tsv("o")), list(tmp_path.iterdir())) == ([("a",)], [])
