"""Records, results and side files, with no cluster."""

import os
import pickle
import time

import polars as pl
import pytest

import scaldbook as sb
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.ray import launch, pickling, result
from scaldbook.runners.ray.private import PrivateJob
from scaldbook.runners.ray.record import Record
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import execute

pytestmark = pytest.mark.filterwarnings("ignore:.*many:UserWarning")


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    monkeypatch.setenv("SCALDBOOK_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def finished(pipe):
    """A job that this process drove."""
    run = Run.of([pipe.node])
    with PrivateJob.creating(run, pickling.dumps(run)) as record:
        record.announce(run, cluster=str(record.folder / "gone"))
    kept = run if run.sinks else run.into(result.ResultSink(record, relayed=False))
    record.end("succeeded", outcome=execute(kept, LocalBackend()))
    return sb.attach(record.id)


def age(path, days):
    os.utime(path, (0, time.time() - days * 24 * 3600))


@pytest.mark.parametrize("sink", [None, "out.csv", "parts"])
@pytest.mark.parametrize("rows", [0, 1000])
def test_pages_and_batches_are_slices_of_the_result(tmp_path, monkeypatch, sink, rows):
    monkeypatch.setattr(result, "_PIECE_BYTES", 700)
    pipe = sb.Rows(list(range(1000)), "n").filter(lambda n: n < rows)
    with sb.configure(partition_bytes=2000):
        job = finished(pipe.write(sb.Csv(tmp_path / sink)) if sink else pipe)
    expected = list(range(rows))
    for start, count in [(990, 20), (0, 0), (0, 1), (85, 400), (1000, 5), (5000, 1), (3, 2)]:
        page = job.page(start, count)
        assert (page.columns, page["n"].to_list()) == (["n"], expected[start : start + count])
    assert [n for batch in job.batches() for n in batch["n"]] == expected
    assert (job.to_pandas()["n"].tolist(), job.result.rows) == (expected, rows)
    with pytest.raises(sb.PlanError, match="at least 0"):
        job.page(-1, 5)


def test_a_sink_whose_types_widen_late_gives_each_row_once(tmp_path):
    values = [str(n) for n in range(300_000)]
    values[200_001] = "many"
    job = finished(sb.Rows(values, "n").write(sb.Csv(tmp_path / "out.csv")))
    with sb.configure(partition_bytes=100_000):
        assert [str(n) for batch in job.batches() for n in batch["n"]] == values
        assert job.to_pandas()["n"].tolist() == values


def test_the_result_is_the_last_sink_and_not_a_trap(tmp_path):
    pipe = sb.Rows([1, 0, 2], "n").map(m=lambda n: 2 // n).trap(sb.JsonLine(tmp_path / "bad.jsonl"))
    job = finished(pipe)
    assert ([sink.rows for sink in job.written], job.result.rows) == ([2, 1], 2)


def test_a_result_too_large_for_this_process_is_refused_but_can_be_paged():
    job = finished(sb.Rows(list(range(100_000)), "n"))
    with sb.configure(memory_bytes=100_000):
        with pytest.raises(sb.LimitError, match="too large"):
            job.to_pandas()
        assert job.page(7, 1).rows() == [(7,)]


@pytest.mark.parametrize(("room", "says"), [(None, "head keeps"), (1000, "too large to collect")])
def test_a_relayed_result_is_refused_as_it_passes_its_limit(tmp_path, monkeypatch, room, says):
    monkeypatch.setattr(result, "_MOST_RELAYED_BYTES", 5000)
    write = result.ResultSink(Record(tmp_path), relayed=True, room=room).begin(("n",))
    few, many = (pl.DataFrame({"n": pl.int_range(n, eager=True).hash()}) for n in (2, 1000))
    [piece] = pickle.loads(pickle.dumps(write.write_part(0, [few])))
    assert (piece.rows, (tmp_path / piece.name).exists()) == (2, True)
    with pytest.raises(sb.LimitError, match=says):
        pickle.loads(pickle.dumps(write.write_part(1, [many])))


def test_old_records_and_side_files_are_pruned(tmp_path, home, monkeypatch):
    (tmp_path / "side.txt").write_text("side")
    side = sb.cached_file(tmp_path / "side.txt")
    old, recent = finished(sb.Rows([1], "n")), finished(sb.Rows([2], "n"))
    (home / "files" / "notes").mkdir()
    for path in (old.record.folder, side.path.parent, home / "files" / "notes"):
        age(path, 31)
    age(recent.record.folder, 29)
    launch._prune()
    assert [job.id for job in sb.jobs()] == [recent.id]
    assert [path.name for path in (home / "files").iterdir()] == ["notes"]
    with pytest.raises(FileNotFoundError, match="Call cached_file again"):
        os.fspath(side)
    monkeypatch.setenv("SCALDBOOK_KEEP_DAYS", "7")
    launch._prune()
    assert sb.jobs() == []


def test_a_job_that_runs_for_months_keeps_its_record_and_side_files(tmp_path, home):
    (tmp_path / "side.txt").write_text("side")
    side, run = sb.cached_file(tmp_path / "side.txt"), Run.of([sb.Rows([1], "n").node])
    for endless in (False, True):
        with Record.creating(run, b"") as record:
            record.announce(run, address="http://127.0.0.1:1", endless=endless)
        age(record.folder, 60)
    (queue := home / "clusters/key-id/jobs").mkdir(parents=True)
    (queue / "running").touch()
    for path in (queue / "running", side.path.parent):
        age(path, 60)
    launch._prune()
    assert (list((home / "jobs").iterdir()), side.path.read_text()) == ([record.folder], "side")


def test_a_typed_pipes_values_are_kept_as_they_are():
    job = finished(sb.TypedPipe.of([(1, "a"), {2}]))
    assert job.to_pandas().iloc[:, 0].tolist() == [(1, "a"), {2}]


def test_a_cached_file_is_as_it_was_when_the_step_was_built(tmp_path):
    one = sb.Rows([1], "n")

    def reading(side):
        return one.map_to(text=lambda n: side.path.read_text())

    (path := tmp_path / "stop.txt").write_text("the")
    first = reading(sb.cached_file(path))
    assert first.node.token == reading(sb.cached_file(path)).node.token
    path.write_text("and")
    second = reading(sb.cached_file(path))
    assert first.preview().rows == first.collect() == [("the",)]
    assert second.preview().rows == second.collect() == [("and",)]


def test_a_cached_folder_keeps_its_name_and_layout(tmp_path):
    (tmp_path / "model/layers").mkdir(parents=True)
    (tmp_path / "model/layers/1.txt").write_text("weights")
    model = sb.cached_file(tmp_path / "model")
    assert (model.path.name, os.listdir(model)) == ("model", ["layers"])  # noqa: PTH208
    assert (model.path / "layers/1.txt").read_text() == "weights"


def test_cached_file_refuses_what_could_not_work(tmp_path):
    with pytest.raises(sb.PlanError, match="there is no"):
        sb.cached_file(tmp_path / "missing")
    with pytest.raises(sb.PlanError, match="Scaldbook's own folder"):
        sb.cached_file(tmp_path)
    inside = sb.Rows([1], "n").map(side=lambda n: str(sb.cached_file(__file__)))
    with pytest.raises(sb.ScaldbookError, match="outside your function"):
        inside.preview()
