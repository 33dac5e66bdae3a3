import json
import os
import subprocess

import pytest

import scaldbook as sb
from scaldbook.runners.ray import environment
from scaldbook.runners.ray.cluster import Cluster
from tests.ray.support import (
    find,
    hang,
    holders_of,
    output_of,
    sign_in,
    signed_in,
    start_script,
    until,
    until_ended,
)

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
    assert job.wait() is job
    assert (job.status, job.error, job.progress.fraction) == ("succeeded", None, 1)
    [written] = job.written
    assert (written.path, written.rows) == (str(output), 2)
    assert written.head.rows() == [("a", 1), ("b", 2)]
    assert job.to_pandas().to_dict("list") == {"word": ["a", "b"], "n": [1, 2]}
    assert "saw a b\n" in job.logs()
    assert repr(job) == f"<Job {job.id} succeeded: {job.label}>"
    assert job.page(1, 5).rows() == [("b", 2)]
    assert job.dashboard_url == f"{Cluster.current().jobs_url}/#/jobs/{job.id}"
    assert job.dashboard_token_file.read_text() not in job.dashboard_url
    assert job.seconds == job.seconds > 0
    assert abs(job.submitted.timestamp() - (scaldbook_home / "jobs" / job.id).stat().st_ctime) < 300
    job.cancel()
    assert job.status == "succeeded"


def test_a_job_outlives_its_submitter_and_keeps_its_values_exactly():
    code = """
        import collections, os, scaldbook as sb
        Pair = collections.namedtuple("Pair", "left right")
        pipe = sb.Rows([1, 2], fields=["n"]).map(pair=lambda n: Pair(n, 2.5), odd=lambda n: {n})
        seen = sb.counter("seen")
        pipe = pipe.debug("pairs").filter(lambda n: seen.add() or print("at", n) or True)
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
    assert (job.counters, job.progress.fraction) == ({"seen": 2}, 1)
    assert [(each.label, each.rows) for each in job.debugged] == [("pairs", 2)]
    assert [step.verb for step in job.skeleton][1:] == ["map", "debug", "filter"]
    assert "filter(" in str(job.plan())
    assert job.logs(tail=5) == "at 2\n"


def test_no_file_ever_holds_a_secret_or_the_environment(tmp_path, scaldbook_home, monkeypatch):
    monkeypatch.setenv("FLAVOUR", "lemon-and-thyme-" * 5000)  # More than a pipe holds.
    key, pids, go = sb.Secret("hunter2-hunter2"), tmp_path / "pids", tmp_path / "go"
    pids.mkdir()

    def log_in(n):
        sign_in(pids)
        until(go.exists)
        print("trying", key.reveal())
        raise PermissionError(f"{key.reveal()} was refused, {len(os.environ['FLAVOUR'])}")

    def holders():
        folders = scaldbook_home, Cluster.current().folder / "temporary/ray"
        texts = key.reveal(), "lemon-and-thyme-", b"lemon-and-thyme-".hex()
        return [file for text in texts for file in holders_of(text, *folders)]

    job = sb.Rows([1], fields=["n"]).map(m=log_in).submit()
    assert holders() == []
    until(lambda: signed_in(pids) or job.error)
    assert holders() == []
    go.touch()
    with pytest.raises(sb.StepError, match=r"\*\*\* was refused, 80000"):
        job.wait()
    assert "trying ***" in job.logs()
    assert holders() == []


def test_the_head_forgets_the_environment_of_a_job_that_never_ran():
    sb.Rows([1], fields=["n"]).collect(on="ray")
    cluster = Cluster.current()
    code = """
        import sys, ray._raylet
        head = ray._raylet.GcsClient(address=sys.argv[1])
        for _ in sys.stdin:
            print(len(head.internal_kv_keys(b"scaldbook-caller-")), flush=True)
    """
    variables = environment.variables(cluster.folder, os.environ)
    with start_script(code, cluster.address, env=variables, stdin=subprocess.PIPE) as reader:

        def callers():
            print(file=reader.stdin, flush=True)
            return int(reader.stdout.readline())

        until(lambda: callers() == 0)
        job = sb.Rows([1], fields=["n"]).submit()
        until(lambda: callers() or job.status != "pending")
        job.cancel()
        until(lambda: callers() == 0)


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
    assert (job.error, job.written) == (None, ())
    with pytest.raises(TimeoutError, match="still running"):
        job.wait(timeout=0)
    job.cancel()
    assert (job.status, job.error) == ("cancelled", None)
    until_ended(signed_in(pids))
    assert (list(output.parent.iterdir()), output.read_text()) == ([output], old)
    with pytest.raises(sb.ClusterError, match="cancelled"):
        job.wait()


def test_a_job_whose_driver_died_has_failed_and_its_staging_goes_unasked(tmp_path):
    pids = tmp_path / "pids"
    job = hanging(pids).write(sb.Tsv(tmp_path / "never.tsv")).submit()
    until(lambda: signed_in(pids))
    with pytest.raises(sb.ClusterError, match="Cancel it first"):
        job.delete()
    assert list(tmp_path.iterdir()) != [pids]
    [driver] = find(Cluster.current(), "runners.ray.early", job.id)
    driver.kill()
    until(lambda: list(tmp_path.iterdir()) == [pids])
    with pytest.raises(sb.ClusterError, match="driver died"):
        job.wait()
    assert job.status == "failed"
    until_ended(signed_in(pids))
    job.delete()
    assert job.id not in [each.id for each in sb.jobs()]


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
