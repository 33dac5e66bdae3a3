"""Spilling, and the refusals that come before memory runs out."""

import gc
import os
import resource
import stat
import subprocess
import sys
from pathlib import Path

import polars as pl
import psutil
import pytest

import scaldbook as sb
from scaldbook import Rows
from scaldbook.engine import blocks, rows
from scaldbook.runners import memory, spill
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import stream

NUMBERS = Rows(pl.DataFrame({"n": range(200_000)}))
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="It looks in /proc.")


@pytest.fixture
def spilled(tmp_path, monkeypatch):
    """Gives the files that this process has open in the folder that it spills to."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def files():
        links = (link for link in Path("/proc/self/fd").iterdir() if link.is_symlink())
        return [link for link in links if link.readlink().is_relative_to(tmp_path)]

    with sb.configure(memory_bytes=2**20):
        yield files


@on_linux
def test_spilled_files_are_private_have_no_name_and_go_with_the_rows(spilled, tmp_path):
    frames, _ = stream(Run.collecting(NUMBERS.sort_by("n", reverse=True).node), LocalBackend())
    (file,) = spilled()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert file.stat().st_size > 2**20
    assert not list(tmp_path.iterdir())
    assert [n for frame in frames for n in frame["n"]] == list(range(199_999, -1, -1))
    del frames
    gc.collect()
    assert not spilled()


@on_linux
def test_an_interrupted_run_keeps_no_file_though_its_traceback_lives(spilled):
    seen = []

    def interrupt(progress):
        if progress.stages[-1].label.endswith("write"):
            seen.extend(spilled())
            raise KeyboardInterrupt

    run = sb.dsl.running.writing([NUMBERS.sort_by("n").write(sb.Null()).node])
    with pytest.raises(KeyboardInterrupt) as raised:
        sb.runners.scheduler.execute(run, LocalBackend(), interrupt)
    assert seen
    assert raised.tb
    assert not spilled()


def test_a_full_disk_is_named(spilled, tmp_path):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**19, before[1]))
    try:
        with pytest.raises(sb.LimitError, match=f"could not spill to {tmp_path}.*set TMPDIR"):
            NUMBERS.sort_by("n").write(sb.Null()).run()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_memory_that_is_given_back_is_used_again():
    frame = pl.DataFrame({"n": range(1000)})
    kept = spill.Shelf(blocks.size_of(frame))
    first, second = kept.put(frame), kept.put(frame)
    assert (type(first), type(second)) == (pl.DataFrame, spill.Spilled)
    assert kept.get(second).equals(frame)
    del first
    assert type(kept.put(frame)) is pl.DataFrame
    kept.discard()


def test_a_few_rows_do_not_keep_the_text_of_many_alive():
    frame = pl.select(text=pl.format("a text too long for a view {}", pl.int_range(50_000)))
    few = spill.Shelf(2**20).put(frame.gather_every(1000))
    assert few.equals(frame.gather_every(1000))
    assert few.to_arrow(compat_level=blocks.NEWEST).get_total_buffer_size() < 10_000


@pytest.mark.parametrize("on", ["local", "ray"])
def test_a_result_that_is_too_large_is_refused_before_it_is_all_made(on, cluster, tmp_path):
    def note(n):
        if n % 10_000 == 0:
            (tmp_path / str(n)).touch()
        return n

    limits = sb.configure(memory_bytes=300_000, partition_bytes=20_000)
    with limits, pytest.raises(sb.LimitError, match=r"too large to collect.*room for 100 kB"):
        NUMBERS.map(n=note).to_arrow(on=on)
    assert 0 < len(list(tmp_path.iterdir())) < 20


def test_rows_that_fit_as_columns_but_not_as_tuples_are_refused_and_can_be_looped_over():
    with sb.configure(memory_bytes=8 * 2**20):
        assert len(NUMBERS.to_arrow()) == 200_000
        with pytest.raises(sb.LimitError, match="too large to collect"):
            NUMBERS.collect()
    with sb.configure(memory_bytes=2**20):
        assert sum(n for (n,) in NUMBERS) == sum(range(200_000))


def test_a_group_that_cannot_fit_is_refused():
    groups = NUMBERS.map(key=lambda n: None if n % 2 else n).group_by("key")
    with sb.configure(memory_bytes=2**21):
        with pytest.raises(sb.LimitError, match=r"One group of `.*drop\(1\)` takes"):
            groups.drop(1).count()
        assert groups.take(1).count() == 100_001


@pytest.mark.parametrize("compile", [True, False])
def test_a_flat_map_takes_as_many_rows_as_it_can_afford(compile, monkeypatch):
    heights, flat_map = [], rows._flat_map

    def watched(*arguments):
        heights.append((batch := flat_map(*arguments)).height)
        return batch

    monkeypatch.setattr(rows, "_flat_map", watched)
    lines = Rows(["ab " * 500] * 1000, "line")
    with sb.configure(partition_bytes=2**21, compile=compile):
        words = lines.flat_map_to(word=lambda line: line.split())
        assert words.group_by("word").size().collect() == [("ab", 500_000)]
    assert max(heights) < 60_000


@pytest.mark.parametrize(
    ("memberships", "files", "limits"),
    [
        ("0::/a/b", {"a/memory.max": "500\n", "a/b/memory.max": "max\n"}, [500]),
        ("0::/", {"memory.max": "700"}, [700]),
        ("5:cpu:/x\n4:memory:/docker/id", {"memory/memory.limit_in_bytes": "900"}, [900]),
        ("0::/a", {}, []),
    ],
)
def test_a_containers_limit_is_found(tmp_path, memberships, files, limits):
    (tmp_path / "cgroup").write_text(memberships)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.cgroup_limits(tmp_path / "cgroup", tmp_path) == limits
    assert 0 < memory.machine_bytes() <= psutil.virtual_memory().total


LARGE = """
import resource, scaldbook as sb
sb.configure(memory_bytes=2**26)
ids = sb.Rows(range(1500), "at").flat_map_to(id=lambda at: range(1000 * at, 1000 * (at + 1)))
wide = ids.map(key=lambda id: id * 7919 % 3_000_017, text=lambda id: f"{id:0>240}")
assert wide.limit(100_000).sort_by("key").write(sb.Null()).run().written[0].rows == 100_000
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
assert wide.sort_by("key").write(sb.Null()).run().written[0].rows == 1_500_000
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
"""


@on_linux
def test_a_sort_of_400_mb_needs_little_more_memory_than_one_of_25(tmp_path):
    variables = os.environ | {"TMPDIR": str(tmp_path), "_RJEM_MALLOC_CONF": "muzzy_decay_ms:0"}
    kilobytes = subprocess.check_output([sys.executable, "-c", LARGE], env=variables)
    assert int(kilobytes) < 150_000
