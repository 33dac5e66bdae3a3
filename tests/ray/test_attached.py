import importlib
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest

import scaldbook as sb
from tests.ray.support import hang, is_running, signed_in, start_script, until, until_ended

pytestmark = pytest.mark.usefixtures("cluster")


@dataclass(frozen=True)
class Point:
    x: int


def on_a_worker(function):
    [(value,)] = sb.Rows([0], fields=["n"]).map_to(value=lambda n: function()).collect(on="ray")
    return value


def helpers(pid=None):
    children = psutil.Process(pid).children()
    return [c for c in children if is_running(c.pid) and "attached_driver" in " ".join(c.cmdline())]


def test_classes_from_modules_and_from_functions_come_back():
    @dataclass(frozen=True)
    class Local:
        y: int

    assert on_a_worker(lambda: (Point(1), Local(2))) == (Point(1), Local(2))


def test_large_frames_and_arrays_arrive_whole_and_arrays_stay_writable():
    frame = pl.select(
        n=pl.int_range(100_000), text=pl.format("row number {}", pl.int_range(100_000))
    )
    assert sb.Rows(frame).to_polars(on="ray").equals(frame)
    array = np.arange(100_000)
    assert on_a_worker(lambda: (int(array[-1]), array.flags.writeable)) == (99_999, True)


def test_one_driver_serves_run_after_run_and_this_process_is_untouched():
    before = dict(os.environ), signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT)
    assert on_a_worker(os.getpid) != os.getpid()
    first = helpers()
    with pytest.raises(sb.StepError) as raised:
        on_a_worker(lambda: 1 // 0)
    assert type(raised.value.__cause__) is ZeroDivisionError
    assert on_a_worker(lambda: 2) == 2
    assert helpers() == first != []
    assert before == (os.environ, signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT))


def test_workers_see_the_callers_home_folder_and_variables(monkeypatch, tmp_path):
    def look():
        return str(Path.home()), str(Path.cwd()), os.environ.get("FLAVOUR")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLAVOUR", "lemon")
    assert on_a_worker(look) == look()
    monkeypatch.undo()
    assert on_a_worker(look) == look()


def test_an_edit_to_a_local_module_reaches_the_next_run(monkeypatch, tmp_path):
    def read():
        return importlib.import_module("outer").VALUE

    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "outer.py").write_text("from namespace import inner; VALUE = inner.VALUE")
    (tmp_path / "namespace").mkdir()
    for value in (1, 22, 333):
        (tmp_path / "namespace" / "inner.py").write_text(f"VALUE = {value}")
        assert [on_a_worker(read) for _ in range(3)] == [value] * 3


def test_what_a_function_prints_arrives_even_if_it_raises(capsys):
    on_a_worker(lambda: print("to out") or print("to err", file=sys.stderr))
    assert capsys.readouterr() == ("to out\n", "to err\n")
    with pytest.raises(sb.StepError):
        on_a_worker(lambda: print("last words") or 1 // 0)
    assert "last words" in capsys.readouterr().out


def test_endless_printing_is_cut_short(capsys):
    on_a_worker(lambda: print("x" * (2**20 + 4)))
    assert capsys.readouterr().out == "x" * 2**20 + "\n[This task printed 5 more bytes.]\n"


def test_ctrl_c_stops_the_tasks_and_keeps_the_old_output(tmp_path):
    pids, output = tmp_path / "pids", tmp_path / "out" / "old.tsv"
    pids.mkdir()
    sb.Rows([1], fields=["n"]).write(sb.Tsv(output)).run()
    old = output.read_text()

    def interrupt():
        until(lambda: signed_in(pids))
        os.kill(os.getpid(), signal.SIGINT)

    pipe = sb.Rows([1], fields=["n"]).map(m=lambda n: hang(pids)).write(sb.Tsv(output))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with ThreadPoolExecutor() as pool:
        pool.submit(interrupt)
        with pytest.raises(KeyboardInterrupt):
            pipe.run(on="ray")
    signal.signal(signal.SIGINT, handler)
    until_ended(signed_in(pids))
    assert (list(output.parent.iterdir()), output.read_text()) == ([output], old)
    assert on_a_worker(lambda: 3) == 3


def test_a_helper_that_died_between_runs_is_replaced():
    on_a_worker(int)
    for helper in helpers():
        helper.kill()
    assert on_a_worker(lambda: 4) == 4


def test_a_helper_that_is_killed_leaves_no_staging(tmp_path):
    (pids := tmp_path / "pids").mkdir()
    pipe = sb.Rows([1], fields=["n"]).map(m=lambda n: hang(pids))
    with ThreadPoolExecutor() as pool:
        run = pool.submit(pipe.write(sb.Tsv(tmp_path / "never.tsv")).run, on="ray")
        until(lambda: signed_in(pids))
        assert list(tmp_path.iterdir()) != [pids]
        for helper in helpers():
            helper.kill()
        with pytest.raises(sb.ClusterError, match="driver died"):
            run.result()
    assert list(tmp_path.iterdir()) == [pids]


def test_secrets_and_cached_files_reach_the_workers(tmp_path):
    (tmp_path / "side.txt").write_text("then")
    side, key = sb.cached_file(tmp_path / "side.txt"), sb.Secret("attached-secret")
    (tmp_path / "side.txt").write_text("now")
    assert on_a_worker(lambda: (side.path.read_text(), key.reveal())) == ("then", "attached-secret")


def test_the_helper_and_its_tasks_end_with_their_parent(tmp_path):
    code = """
        import sys, scaldbook as sb
        from tests.ray.support import hang
        folder = sys.argv[1]
        sb.Rows([1], fields=["n"]).map(m=lambda n: hang(folder)).collect(on="ray")
    """
    with start_script(code, tmp_path) as parent:
        until(lambda: signed_in(tmp_path))
        [helper] = helpers(parent.pid)
        parent.kill()
    until_ended([helper.pid, *signed_in(tmp_path)])
