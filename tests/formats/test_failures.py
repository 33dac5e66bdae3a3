"""Real jobs that are killed, run out of disk, or fail at every point of a write."""

import json
import subprocess
import sys

import pytest

from scaldbook import Csv, Parquet, Rows, configure
from scaldbook.errors import StepError
from tests.formats.support import names_in

SINKS = {"a.csv.gz": (Csv, None), "a.parquet": (Parquet, None), "csv": (Csv, None)}
SINKS |= {"parts": (Parquet, "k")}
OLD, NEW = [(0, "old"), (9, "old")], [(n % 3, f"new {n * 7919}") for n in range(600)]

# One process imports Scaldbook, and forks for each job before Polars has started a thread.
JOBS = """
import itertools, json, os, resource, shutil, signal, sys, traceback
import pyarrow.parquet
from tests.formats import test_failures as here
from scaldbook.errors import WriteError

how, root, name = sys.argv[1:]
threads = [open(f"/proc/self/task/{task}/comm").read() for task in os.listdir("/proc/self/task")]
assert "polars-0\\n" not in threads, "An import started Polars' threads, so a fork would hang."

def in_child(work):
    if not (pid := os.fork()):
        try:
            work()
        except WriteError:
            os._exit(3)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

def killed(point):
    changes = itertools.count()
    def hook(event, _):
        if event in ("os.mkdir", "os.rename", "os.link", "os.chmod", "shutil.rmtree"):
            if next(changes) == point:
                os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(hook)

def full(point):
    resource.setrlimit(resource.RLIMIT_FSIZE, (100 * 3**point,) * 2)

codes = []
while not codes or codes[-1] not in (0, 1):
    folder = f"{root}/{len(codes)}"
    shutil.copytree(f"{root}/old", folder)
    point = len(codes) * (2 if how == "killed" else 1)
    codes.append(in_child(lambda: (globals()[how](point), here.job(folder, name, here.NEW))))
print(json.dumps(codes))
"""


def job(folder, name, rows, steps=lambda pipe: pipe):
    tap, key = SINKS[name]
    with configure(partition_bytes=8000):
        steps(Rows(rows, ["k", "text"])).write(tap(f"{folder}/{name}"), partition_by=key).run()


def held(folder, name):
    return sorted(SINKS[name][0](folder).collect())


def whole(name):
    return sorted(NEW + OLD[1:] * bool(SINKS[name][1]))


@pytest.mark.skipif(sys.platform != "linux", reason="It forks.")
@pytest.mark.parametrize(
    ("how", "name", "code"),
    [("killed", "a.csv.gz", -9), ("killed", "parts", -9), *(("full", name, 3) for name in SINKS)],
)
def test_the_output_is_old_or_new_and_the_next_run_clears_up(tmp_path, how, name, code):
    job(tmp_path / "old", name, OLD)
    command = [sys.executable, "-c", JOBS, how, tmp_path, name]
    *failed, last = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert (set(failed), last) == ({code}, 0)
    for folder in (tmp_path / str(point) for point in range(len(failed))):
        if how == "full":
            assert (held(folder, name), names_in(folder)) == (OLD, [name])
        assert held(folder, name) in (OLD, whole(name))
        job(folder, name, NEW)
        assert (held(folder, name), names_in(folder)) == (whole(name), [name])


@pytest.mark.parametrize("name", SINKS)
def test_a_task_that_fails_leaves_the_old_output(tmp_path, name):
    job(tmp_path, name, OLD)
    for _, bad in NEW[::299]:
        with pytest.raises(StepError):
            job(tmp_path, name, NEW, lambda p, bad=bad: p.filter(lambda text: 1 / (text != bad)))
        assert (held(tmp_path, name), names_in(tmp_path)) == (OLD, [name])
