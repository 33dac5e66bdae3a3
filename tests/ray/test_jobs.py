import json

import pytest

import scaldbook as sb
from scaldbook.runners.ray.cluster import Cluster
from tests.ray.support import find, hang, output_of, signed_in, start_script, until, until_ended

pytestmark = pytest.mark.usefixtures("cluster")


def hanging(pids):
    pids.mkdir(exist_ok=True)
    return sb.Rows([1], fields=["n"]).map(m=lambda n: hang(pids))


def test_a_job_writes_its_sink_and_reports_on_it(tmp_path, scaldbook_home):
    output = tmp_path / "counts.tsv"
    words = sb.Rows(["a b", "b"], fields=["line"])
    words = words.flat_map(word=lambda line: print("saw", line) or line.split())
    job = words.group_by("word").aggregate(n=sb.Count()).sort_by("word").write(sb.Tsv(output))
    job = job.submit()
    assert (job.error, job.written) == (None, ())
    assert job.wait() is job
    assert (job.status, job.error, job.progress.fraction) == ("succeeded", None, 1)
    [written] = job.written
    assert (written.path, written.rows) == (str(output), 2)
    assert written.head.rows() == [("a", 1), ("b", 2)]
    assert job.to_pandas().to_dict("list") == {"word": ["a", "b"], "n": [1, 2]}
    assert "saw a b\n" in job.logs()
    assert repr(job) == f"<Job {job.id} succeeded: {job.label}>"
    assert not (scaldbook_home / "jobs" / job.id / "caller.pickle").exists()
    job.cancel()
    assert job.status == "succeeded"


def test_a_job_outlives_its_submitter_and_keeps_its_values_exactly():
    code = """
        import collections, os, scaldbook as sb
        Pair = collections.namedtuple("Pair", "left right")
        pipe = sb.Rows([1, 2], fields=["n"]).map(pair=lambda n: Pair(n, 2.5), odd=lambda n: {n})
        print(pipe.submit().id, flush=True)
        os._exit(0)
    """
    job = sb.attach(output_of(start_script(code)))
    assert job.id == sb.jobs()[-1].id
    table = job.to_pandas()
    assert list(map(repr, table["pair"])) == ["Pair(left=1, right=2.5)", "Pair(left=2, right=2.5)"]
    assert table["odd"].tolist() == [{1}, {2}]
    [written] = job.written
    assert (written.path, written.rows, written.head.height) == (None, 2, 2)


def test_a_typed_pipes_values_are_kept_as_they_are():
    job = sb.TypedPipe.of([(1, "a"), {2}]).submit()
    assert job.to_pandas().iloc[:, 0].tolist() == [(1, "a"), {2}]


def test_a_failed_job_raises_the_users_exception():
    job = sb.Rows([1, 0], fields=["n"]).map(m=lambda n: 1 // n).submit()
    with pytest.raises(sb.StepError) as raised:
        job.wait()
    assert raised.value.row == {"n": 0}
    assert type(raised.value.__cause__) is ZeroDivisionError
    assert (job.status, str(job.error)) == ("failed", str(raised.value))
    assert "ZeroDivisionError" in repr(job)


def test_cancelling_stops_the_tasks_and_keeps_the_old_output(tmp_path):
    pids, output = tmp_path / "pids", tmp_path / "out" / "old.tsv"
    sb.Rows([1], fields=["n"]).write(sb.Tsv(output)).run()
    old = output.read_text()
    job = hanging(pids).write(sb.Tsv(output)).submit()
    until(lambda: signed_in(pids))
    with pytest.raises(TimeoutError, match="still running"):
        job.wait(timeout=0)
    job.cancel()
    assert (job.status, job.error) == ("cancelled", None)
    until_ended(signed_in(pids))
    assert (list(output.parent.iterdir()), output.read_text()) == ([output], old)
    with pytest.raises(sb.ClusterError, match="cancelled"):
        job.wait()


def test_a_job_whose_driver_died_has_failed(tmp_path):
    job = hanging(tmp_path).submit()
    until(lambda: signed_in(tmp_path))
    [driver] = find(Cluster.current(), "runners.ray.job_driver", job.id)
    driver.kill()
    with pytest.raises(sb.ClusterError, match="driver died"):
        job.wait()
    assert job.status == "failed"
    until_ended(signed_in(tmp_path))


@pytest.mark.parametrize("job_id", ["nothing", "", "../jobs"])
def test_an_unknown_id_is_refused(job_id):
    with pytest.raises(sb.ClusterError, match="job"):
        sb.attach(job_id)


@pytest.mark.parametrize(
    ("text", "says"), [(json.dumps({"format": 1}), "in format 1"), ("{", "is damaged")]
)
def test_a_record_that_cannot_be_read_is_named_and_not_listed(monkeypatch, tmp_path, text, says):
    monkeypatch.setenv("SCALDBOOK_HOME", str(tmp_path))
    (tmp_path / "jobs" / "other").mkdir(parents=True)
    (tmp_path / "jobs" / "other" / "job.json").write_text(text)
    assert sb.jobs() == []
    with pytest.raises(sb.ClusterError, match=says):
        sb.attach("other")
