"""Starting and stopping. Each test has a home of its own, so the shared cluster is left alone."""

import contextlib
import select
import socket

import psutil
import pytest

import scaldbook as sb
from scaldbook.runners.ray.cluster import Cluster
from scaldbook.runners.ray.remote import connection
from tests.ray.support import find, hang, is_running, output_of, signed_in, start_script, until


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    # Longer than a Unix socket's path may be, and awkward for a shell.
    home = tmp_path / ("it's a long name " * 8)
    monkeypatch.setenv("SCALDBOOK_HOME", str(home))
    yield home
    sb.shutdown()


def start_hanging(pids, sink=None):
    pids.mkdir()
    job = sb.Rows([1], fields=["n"]).map(m=lambda n: hang(pids)).write(sink or sb.Null()).submit()
    until(lambda: signed_in(pids) or job.error)
    assert job.status == "running"
    return job


def watch(cluster):
    """A function that lists what is left of the cluster's processes and files."""
    [supervisor] = find(cluster, "runners.ray.supervisor")
    pids = [process.pid for process in [supervisor, *supervisor.children(recursive=True)]]
    folders = [cluster.folder, (cluster.folder / "temporary").readlink()]
    return lambda: [*filter(is_running, pids), *(f for f in folders if f.exists())]


def test_two_kernels_share_one_cluster_that_ignores_their_settings_and_stops_when_idle(
    monkeypatch, home
):
    code = """
        import os, sys, scaldbook as sb
        sb.disconnect()
        pipe = sb.Rows([1], fields=["n"]).map_to(token=lambda n: os.environ["RAY_AUTH_TOKEN_PATH"])
        job = pipe.submit()
        print(job.to_pandas()["token"][0])
        assert "ray" not in sys.modules
    """
    with socket.create_server(("127.0.0.1", 0)) as bystander:
        address = f"127.0.0.1:{bystander.getsockname()[1]}"
        monkeypatch.setenv("RAY_ADDRESS", address)
        monkeypatch.setattr(connection, "_chosen", "private")
        for name in ("RAY_API_SERVER_ADDRESS", "http_proxy", "https_proxy", "grpc_proxy"):
            monkeypatch.setenv(name, f"http://{address}")
        monkeypatch.setenv("SCALDBOOK_IDLE_SECONDS", "0.5")
        kernels = [start_script(code), start_script(code)]
        until(Cluster.current)
        cluster = Cluster.current()
        with cluster.attachment():
            assert {output_of(kernel) for kernel in kernels} == {str(cluster.folder / "token")}
            assert sb.Rows([1], fields=["n"]).collect(on="ray") == [(1,)]  # A helper that stays.
            left = watch(cluster)
        until(lambda: not left())
        assert select.select([bystander], [], [], 0)[0] == []
    assert [file.name for file in (home / "clusters").iterdir()] == ["gate"]


def test_each_kind_of_crash_is_told_and_recovered_from_and_shutdown_leaves_nothing(tmp_path):
    """One story, since a cluster is slow to start."""
    job = start_hanging(tmp_path / "first")
    left_of_crashed = watch(crashed := Cluster.current())
    find(crashed, "runners.ray.supervisor")[0].kill()
    with pytest.raises(sb.ClusterError, match="cluster stopped"):
        job.wait()

    never_run = sb.Rows([1], fields=["n"]).write(sb.Tsv(tmp_path / "never.tsv")).submit()
    assert (never_run.status, never_run.waiting_for_cluster) == ("pending", True)
    never_run.cancel()
    assert never_run.status == "cancelled"

    job = start_hanging(tmp_path / "second", sb.Tsv(tmp_path / "out/never.tsv"))
    assert left_of_crashed() == []
    left_of_stopped = watch(stopped := Cluster.current())
    # What `ray stop --force` does, but to this cluster alone.
    names = ("gcs/gcs_server ", "raylet/raylet ", "ray::", "dashboard")
    for process in {process: None for name in names for process in find(stopped, name)}:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    with pytest.raises(sb.ClusterError, match="died"):
        job.wait()
    until(lambda: not stopped.is_serving())  # The driver's death may be seen first.

    job = start_hanging(tmp_path / "third")
    until(lambda: not left_of_stopped())
    left = watch(Cluster.current())
    sb.shutdown()
    until(lambda: not left())
    assert job.status == "cancelled"
    assert not (tmp_path / "never.tsv").exists()
    assert not (tmp_path / "out").exists()


def test_a_cluster_that_cannot_start_says_why(monkeypatch):
    monkeypatch.setenv("SCALDBOOK_OBJECT_STORE_BYTES", "1")
    pipe = sb.Rows([1], fields=["n"])
    job = pipe.submit()
    with pytest.raises(sb.ClusterError, match="object store memory"):
        pipe.collect(on="ray")
    with pytest.raises(sb.ClusterError, match="object store memory"):
        job.wait()
