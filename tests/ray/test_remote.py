"""Jobs on an existing cluster that has a token and none of the user's files."""

import importlib
import json
import os
import sys
import urllib.request
from collections import Counter
from pathlib import Path

import psutil
import pytest

import scaldbook as sb
from scaldbook.cli import main
from scaldbook.runners.ray import destination, launch
from scaldbook.runners.ray.remote import connection, inputs, mirror, shipment
from scaldbook.runners.ray.remote.endpoint import UnreachableError
from scaldbook.runners.run import Run
from tests.ray import existing
from tests.ray.support import (
    PATIENCE,
    hang,
    holders_of,
    output_of,
    signed_in,
    start_script,
    until,
    write_files,
)

CHECKOUT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(
    not existing.is_possible() and not os.environ.get("CI"), reason="It needs Linux namespaces."
)


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    cluster = existing.ExistingCluster(tmp_path_factory.getbasetemp())
    yield cluster
    cluster.remove()


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    """A kernel that has yet to connect."""
    monkeypatch.setenv("SCALDBOOK_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(connection, "_chosen", "ambient")
    monkeypatch.setattr(connection, "_connected", {})
    monkeypatch.setattr(connection, "_found", {})
    monkeypatch.setattr(mirror, "_PATIENCE_SECONDS", PATIENCE)  # A busy head is slow to answer.
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


def start_hanging(remote, name):
    """A running job, and the folder whose one file it is about to replace."""
    pids, output = remote.root / "nfs" / f"{name}-pids", remote.root / "nfs" / name / "old.tsv"
    pids.mkdir()
    sb.Rows([1], "n").write(sb.Tsv(output)).run(on="local")
    job = sb.Rows([2], "n").map(m=lambda n: hang(pids)).write(sb.Tsv(output)).submit()
    until(lambda: signed_in(pids) or job.error)
    until(lambda: job.status != "pending")
    assert (job.status, job.error) == ("running", None)
    assert len(list(output.parent.iterdir())) > 1
    return job, output.parent


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def test_connecting_needs_the_token_and_never_shows_it(remote, monkeypatch):
    with pytest.raises(sb.ClusterError, match="needs a token"):
        sb.connect(remote.address)
    with pytest.raises(sb.ClusterError, match="refused the token"):
        sb.connect(remote.address, token="not-the-token")
    assert "private" in destination()
    monkeypatch.setenv("RAY_AUTH_TOKEN", remote.token)
    with sb.connect(remote.address.removeprefix("http://")) as connected:
        assert destination() == f"the Ray cluster at {remote.address}"
        assert remote.token not in repr(connected)
    assert "private" in destination()


def test_a_job_takes_just_what_it_needs_and_is_found_after_a_restart(
    remote, tmp_path, home, monkeypatch
):
    write_files(
        tmp_path,
        {
            "shop/prices.py": """
            from dataclasses import dataclass
            from . import taxes

            @dataclass(frozen=True)
            class Price:
                cents: int
                def gross(self):
                    return self.cents * taxes.RATE
        """,
            "shop/taxes.py": "RATE = 2",
            "shop/unused.py": "",
            "late.py": "CURRENCY = 'EUR'",
            "private.py": "KEY = 'not for the cluster'",
            "sales.csv": "item,cents\ntea,3\njam,4\ntea,5\n",
            "names.json": '{"tea": "Tea", "jam": "Jam"}',
        },
    )
    code = """
        import json, os, pathlib, sys, scaldbook as sb, private
        from shop.prices import Price
        sb.connect(sys.argv[1], os.environ["TOKEN"], env=["NAMED"])
        names, key = sb.cached_file("names.json"), sb.Secret(os.environ["KEY"])
        sold = sb.counter("sold")

        def describe(item, cents):
            import late
            sold.add()
            print("selling", item, "with", key.reveal())
            with open(names) as file:
                return f"{json.load(file)[item]} {Price(cents).gross()} {late.CURRENCY}"

        def look(item):
            files = [str(path) for path in pathlib.Path().rglob("*.*") if path.suffix != ".pyc"]
            seen = [os.environ.get(name) for name in ("NAMED", "UNNAMED", "CLUSTERS_OWN")]
            return json.dumps([sorted(files), seen, key.reveal()[::-1], sb.__file__])

        sales = sb.Csv("sales.csv", path_field="file").debug("sales")
        print(sales.map(text=describe, seen=look).submit().id, flush=True)
        assert "ray" not in sys.modules
        os._exit(0)
    """
    variables = {"TOKEN": remote.token, "KEY": "open-sesame-1234", "NAMED": "named-value-5678"}
    script = start_script(code, remote.address, env=os.environ | variables | {"UNNAMED": "mine"})
    job_id = output_of(script)
    (tmp_path / "sales.csv").unlink()

    monkeypatch.setenv("RAY_AUTH_TOKEN", remote.token)  # It may be another cluster's.
    [listed] = sb.jobs()
    assert (listed.id, listed.address) == (job_id, remote.address)
    assert "unknown (The Ray cluster at" in repr(listed)
    assert listed.skeleton[-1].verb == "map"
    sb.connect(remote.address)

    job = sb.attach(job_id).wait()
    table = job.to_pandas()
    assert table["text"].tolist() == ["Tea 6 EUR", "Jam 8 EUR", "Tea 10 EUR"]
    assert set(table["file"]) == {str(tmp_path / "sales.csv")}
    files, seen, reversed_key, package = json.loads(table["seen"][0])
    theirs = [name for name in files if not name.startswith("_scaldbook")]
    assert theirs == ["late.py", "shop/prices.py", "shop/taxes.py"]
    assert (seen, reversed_key[::-1]) == (["named-value-5678", None, "kept"], variables["KEY"])
    assert package.startswith(str(remote.root / "ray"))
    assert (job.counters, job.progress.fraction, job.result.rows) == ({"sold": 3}, 1, 3)
    assert job.progress.rows[job.skeleton[-1].token] == 3
    assert "debug" in str(job.plan())
    assert job.debugged[0].head["item"].to_list() == ["tea", "jam", "tea"]
    assert "selling jam with ***\n" in job.logs()
    assert job.dashboard_url == f"{remote.address}/#/jobs/{job_id}"
    assert 0 < job.seconds < 300

    assert not job.record.endpoint.has_package(mirror.envelope_name(job_id))
    headers = {"Authorization": f"Bearer {remote.token}"}
    for path in ("api/jobs/", "api/v0/tasks?detail=1", "api/v0/runtime_envs?detail=1"):
        request = urllib.request.Request(f"{remote.address}/{path}", headers=headers)
        with urllib.request.urlopen(request) as response:
            (home / "shown.json").write_bytes(response.read())
        assert holders_of(variables["KEY"], home) == []
        assert variables["NAMED"] not in (home / "shown.json").read_text()
    assert holders_of(variables["KEY"], remote.root) == holders_of(remote.token, home) == []
    record = [job.record.folder, *job.record.folder.rglob("*")]
    assert [path for path in record if path.stat().st_mode & 0o077] == []
    assert holders_of("selling jam", remote.root) != []
    with remote.outage():
        assert sb.attach(job_id).page(1, 1)["text"].to_list() == ["Jam 8 EUR"]


def test_after_connect_collect_runs_there_and_leaves_no_record(remote, tmp_path, capsys):
    numbers = [str(n) for n in range(150_000)]
    numbers[100_001] = "many"  # Past what the types are guessed from.
    (tmp_path / "n.csv").write_text("n,k\n" + "".join(f"{n},{len(n)}\n" for n in numbers))
    counts = sb.Csv("n.csv").map(last=lambda n: str(n)[-1]).group_by("last").size()
    counts = counts.map(own=lambda last: print(last) or os.environ.get("CLUSTERS_OWN"))
    expected = Counter(n[-1] for n in numbers)
    sb.connect(remote.address, remote.token)
    with pytest.warns(UserWarning, match="many"):
        assert sorted(counts.collect()) == sorted((*each, "kept") for each in expected.items())
    assert sorted(capsys.readouterr().out.split()) == sorted(expected)
    assert sb.jobs() == []
    sb.disconnect()
    assert sb.Rows([1], "n").map_to(pid=lambda n: os.getpid()).collect() == [(os.getpid(),)]


def test_a_result_too_large_to_collect_can_be_streamed(remote, monkeypatch):
    monkeypatch.setattr(mirror, "_EAGER_BYTES", 2**10)
    sb.connect(remote.address, remote.token)
    rows = sb.Rows(["RAY_task_oom_retries"], "name").map(times=lambda name: int(os.environ[name]))
    rows = rows.flat_map(n=lambda times: range(200_000)).project("n", "times")
    with sb.configure(memory_bytes=2**20):
        frames, _ = launch.stream(Run.collecting(rows.node))
        assert [row for frame in frames for row in frame.rows()] == [(n, 3) for n in range(200_000)]
    del frames
    assert sb.jobs() == []


def test_ray_address_takes_jobs_and_a_large_result_comes_a_page_at_a_time(remote, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", remote.address)
    monkeypatch.setenv("RAY_AUTH_TOKEN", remote.token)
    monkeypatch.setattr(mirror, "_EAGER_BYTES", 2**20)
    rows = sb.Rows([0], "start").flat_map_to(n=lambda start: range(3_000_000))
    job = rows.submit().wait()
    pieces = job.record.folder / "result"
    assert list(pieces.glob("*.zst")) == []
    assert job.page(2_999_998, 5)["n"].to_list() == [2_999_998, 2_999_999]
    assert len(list(pieces.glob("*.zst"))) == 1
    with remote.outage(), pytest.raises(sb.ClusterError, match="left its rows on the cluster"):
        job.page(0, 1)
    assert sum(batch["n"].sum() for batch in job.batches()) == sum(range(3_000_000))

    on_the_head = remote.root / "head-ray/session_latest"
    on_the_head = on_the_head.with_name(on_the_head.readlink().name) / "logs/scaldbook" / job.id
    assert on_the_head.exists()
    job.delete()
    failing = sb.Rows([("a", 1), ("b", 0)], ["id", "n"]).map_to(m=lambda n: 1 // n).submit()
    with pytest.raises(sb.StepError) as raised:
        failing.wait()
    assert raised.value.row == {"id": "b", "n": 0}
    assert type(raised.value.__cause__) is ZeroDivisionError
    assert not on_the_head.exists()


def test_disks_that_every_node_mounts_take_inputs_sinks_and_a_loops_snapshot(remote, monkeypatch):
    nfs, between = remote.root / "nfs" / "in-place", remote.root / "between"
    write_files(nfs, {"in.csv": "n\n1\n0\n2\n"})
    monkeypatch.setattr(inputs, "MOST_BYTES", 0)
    sb.connect(remote.address, remote.token, shared=between)
    halves = sb.Csv(nfs / "in.csv").map(m=lambda n: 2 // n).trap(sb.JsonLine(nfs / "bad.jsonl"))
    halved = sb.Rows([40], "n").cache().iterate(lambda state: state.map(n=lambda n: n // 2 or 1))
    kept = halved.snapshot(nfs.with_name("kept"))
    halves = halves.write(sb.Parquet(between / "out")).write(sb.Tsv(nfs / "new/out.tsv"))
    with pytest.warns(UserWarning, match=r"cache\(\) read no kept rows"):
        report = sb.run(halves, kept.write(sb.Null()))
    assert sorted(sink.rows for sink in report.written) == [1, 1, 2, 2]
    assert (kept.preview().rows, "on disk" in kept.preview().notes[0]) == ([(1,)], True)
    assert (nfs / "new/out.tsv").read_text() == "n\tm\n1\t2\n2\t1\n"
    assert sorted(path.name for path in nfs.iterdir()) == ["bad.jsonl", "in.csv", "new"]
    assert list(between.iterdir()) == []


def test_the_check_names_every_problem_before_anything_runs(remote, tmp_path, monkeypatch):
    write_files(tmp_path, {"site-packages/stemmer.py": "def stem(word): return word[:3]"})
    write_files(tmp_path, {"big.csv": "word\nrunning\n"})
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    monkeypatch.setattr(inputs, "MOST_BYTES", 0)
    stemmer, ran = importlib.import_module("stemmer"), remote.root / "nfs/ran"
    sb.connect(remote.address, remote.token, shared=[remote.root / "own", "/no/such/mount"])
    pipe = sb.Csv("big.csv").map(stem=lambda word: ran.touch() or stemmer.stem(word))
    for path in ("out/stems", remote.root / "own/stems", "/no/such/mount/stems"):
        pipe = pipe.write(sb.Tsv(path))
    job = pipe.submit()
    with pytest.raises(sb.ClusterError) as raised:
        job.wait()
    heading, *problems = str(raised.value).split("\n- ")
    assert heading == "The job cannot run on this cluster:"
    expected = [
        f"{tmp_path}/big.csv cannot be read",
        "needs `stemmer`: ModuleNotFoundError",
        'Tsv("out/stems") is on your machine\'s disk',
        "shared folder /no/such/mount, which is not there",
        f'On 1 of 2 nodes ({existing.WORKER}): Tsv("{remote.root}/own/stems")',
    ]
    assert [part in problem for part, problem in zip(expected, problems, strict=True)] == [True] * 5
    assert not ran.exists()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["big.csv", "home", "site-packages"]


def test_the_manuals_example_runs(remote, tmp_path, monkeypatch, capsys):
    (tmp_path / "sample_data").symlink_to(CHECKOUT / "sample_data")
    monkeypatch.setenv("RAY_AUTH_TOKEN", remote.token)
    example = (CHECKOUT / "docs/clusters.md").read_text().split("```py\n")[1].partition("```")[0]
    exec(example.replace("http://127.0.0.1:8265", remote.address), {})
    words = Counter((CHECKOUT / "sample_data/alice.txt").read_text().lower().split())
    assert capsys.readouterr().out.split()[2:5] == ["0", *map(str, words.most_common(1)[0])]


def test_the_run_command_takes_an_address(remote, monkeypatch, capsys):
    monkeypatch.setenv("RAY_AUTH_TOKEN", remote.token)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("in.txt").write_text("b a b\n")
    script, output = CHECKOUT / "examples/word_count.py", remote.root / "nfs/n.tsv"
    words = ["run", str(script), "--input", "in.txt", "--output", str(output)]
    main([*words, "--address", remote.address])
    assert output.read_text() == "word\tn\nb\t2\na\t1\n"
    assert [job.address for job in sb.jobs()] == [remote.address]
    assert remote.token not in "".join(capsys.readouterr())


def test_another_python_is_named(remote, monkeypatch):
    monkeypatch.setattr(shipment, "PYTHON", "3.99")
    sb.connect(remote.address, remote.token)
    with pytest.raises(sb.ClusterError, match=r"It runs Python 3\.\d+ .* made with Python 3\.99"):
        sb.Rows([1], "n").collect()


def test_a_job_rides_out_an_outage_and_cancelling_keeps_the_old_output(remote, monkeypatch):
    sb.connect(remote.address, remote.token)
    job, folder = start_hanging(remote, "cancelled")
    with monkeypatch.context() as patch, remote.outage():
        patch.setattr(mirror, "_PATIENCE_SECONDS", 0)
        with pytest.raises(sb.ClusterError, match="cannot be reached"):
            job.wait()
    until(lambda: job.status == "running")
    with monkeypatch.context() as patch:  # One request is lost after a long time with none.
        endpoint, lost = job.record.endpoint, [UnreachableError("Lost.")]
        ask = type(endpoint).job

        def flaky(self, job_id):
            if lost:
                raise lost.pop()
            return ask(self, job_id)

        patch.setattr(type(endpoint), "job", flaky)
        endpoint.answered_at = endpoint.failed_at = float("-inf")
        assert sb.attach(job.id).status == "running"
        assert not lost
    job.cancel()
    assert (job.status, job.error) == ("cancelled", None)
    assert contents(folder) == {"old.tsv": "n\n1\n"}


def test_a_killed_drivers_job_has_failed_and_its_staging_is_removed(remote):
    sb.connect(remote.address, remote.token)
    job, folder = start_hanging(remote, "killed")
    for process in psutil.Process(remote.process.pid).children(recursive=True):
        if process.as_dict(["cmdline"])["cmdline"] == ["python", "_scaldbook/start.py", job.id]:
            process.kill()
    with pytest.raises(sb.ClusterError, match="driver died"):
        job.wait()
    assert contents(folder) == {"old.tsv": "n\n1\n"}


def test_a_job_whose_cluster_died_has_failed(remote, monkeypatch):
    """It comes last, as it ends the cluster."""
    monkeypatch.setattr(mirror, "_PATIENCE_SECONDS", 0)
    sb.connect(remote.address, remote.token)
    job = sb.Rows([1], "n").map(m=lambda n: hang(".")).submit()
    remote.stop()
    assert sb.attach(job.id).status == "failed"
    assert "cannot be reached" in repr(sb.jobs()[-1])
