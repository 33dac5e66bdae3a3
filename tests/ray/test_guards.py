"""The guards, seen on a running cluster."""

import contextlib
import ipaddress
import json
import stat
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest

import scaldbook as sb
from scaldbook.runners.ray.cluster import Cluster
from tests.ray.support import holders_of

RAYS_FIXED_PORTS = {6379, 8265, 10001, 44217, 44227, 52365}


@pytest.fixture(scope="module")
def running(cluster):
    """The cluster, with a finished job and an attached driver."""
    pipe = sb.Rows([1], fields=["n"]).map(m=lambda n: n + 1)
    pipe.submit().wait()
    pipe.collect(on="ray")
    return Cluster.current()


def from_each(cluster, ask):
    answers = []
    for process in cluster.processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            answers += ask(process)
    return answers


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_every_socket_is_on_loopback_and_no_port_is_fixed(running):
    sockets = from_each(running, lambda process: process.net_connections("inet"))
    ports = {each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN}
    assert int(running.address.split(":")[-1]) in ports
    assert [each for each in sockets if not is_loopback(each.laddr.ip)] == []
    assert ports.isdisjoint(RAYS_FIXED_PORTS)


def test_there_is_no_ray_client_server(running):
    words = " ".join(from_each(running, psutil.Process.cmdline))
    assert "gcs_server" in words
    assert "ray.util.client.server" not in words


def test_the_jobs_service_needs_the_token(running):
    url = urlsplit(json.loads((running.folder / "head.json").read_text())["jobs_url"])

    def list_jobs(**headers):
        with contextlib.closing(HTTPConnection(url.hostname, url.port)) as connection:
            connection.request("GET", "/api/jobs/", headers=headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    assert list_jobs()[0] == 401
    status, listed = list_jobs(Authorization=f"Bearer {(running.folder / 'token').read_text()}")
    assert status == 200
    assert sb.jobs()[-1].id in listed


def test_the_token_is_in_no_command_line_log_or_record(running, scaldbook_home):
    token = (running.folder / "token").read_text()
    assert token not in " ".join(from_each(running, psutil.Process.cmdline))
    logs = running.folder / "temporary/ray/session_latest/logs"
    assert list(logs.iterdir())
    assert holders_of(token, scaldbook_home, logs) == [running.token_file]


def test_only_the_owner_can_read_records(running, scaldbook_home):
    paths = [*(scaldbook_home / "jobs").rglob("*"), running.folder, running.folder / "temporary"]
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
