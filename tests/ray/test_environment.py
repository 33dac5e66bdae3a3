"""The guards that we build ourselves, whatever the environment that the tests run in has set."""

import os
import site
import stat
import sys
from pathlib import Path

import pytest

from scaldbook.errors import ClusterError
from scaldbook.runners.ray import cluster, environment, files
from tests.ray.support import output_of, start_script

HOSTILE = {
    "RAY_ADDRESS": "127.0.0.1:6379",
    "RAY_API_SERVER_ADDRESS": "http://127.0.0.1:8265",
    "RAY_AUTH_MODE": "disabled",
    "RAY_AUTH_TOKEN": "the user's",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
    "RAY_USAGE_STATS_ENABLED": "1",
    "RAY_RUNTIME_ENV_HOOK": "some.hook",
    "OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:4317",
    "http_proxy": "http://127.0.0.1:3128",
    "HTTPS_PROXY": "http://127.0.0.1:3128",
    "POLARS_MAX_THREADS": "8",
    "HOME": "/home/user",
}


def test_the_guards_are_set_from_a_bare_environment(tmp_path):
    environment.prepare(tmp_path)
    variables = environment.variables(tmp_path, {})
    assert variables["RAY_AUTH_MODE"] == "token"
    assert variables["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    assert variables["RAY_USAGE_STATS_ENABLED"] == "0"
    assert variables["RAY_USAGE_STATS_REPORT_URL"] == "disabled"
    assert variables["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] == "0"
    assert "provider" in Path(variables["HOME"], "ray_bootstrap_config.yaml").read_text()


def test_the_users_ray_and_proxy_settings_change_nothing(tmp_path):
    assert environment.variables(tmp_path, HOSTILE) == environment.variables(tmp_path, {})


def test_each_cluster_has_its_own_token_in_a_private_file(tmp_path):
    tokens = set()
    for folder in (files.make_private(tmp_path / name) for name in "ab"):
        environment.prepare(folder)
        variables = environment.variables(folder, {})
        file = Path(variables["RAY_AUTH_TOKEN_PATH"])
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        assert file.read_text() not in repr(variables)
        tokens.add(file.read_text())
    assert [len(token) for token in tokens] == [64, 64]


def test_python_finds_the_same_packages_under_the_private_home(tmp_path):
    variables = environment.variables(tmp_path, {"PYTHONPATH": "relative"})
    assert variables["PYTHONUSERBASE"] == site.getuserbase()
    assert str(Path("relative").absolute()) in variables["PYTHONPATH"].split(os.pathsep)


@pytest.mark.parametrize("name", ["prefix", "version"])
def test_another_python_gets_another_cluster(monkeypatch, name):
    ours = cluster._installation_key()
    monkeypatch.setattr(sys, name, "another")
    assert cluster._installation_key() != ours


@pytest.mark.parametrize("value", ["soon", "0", "-1", "nan"])
def test_a_bad_setting_is_refused_before_anything_starts(monkeypatch, tmp_path, value):
    monkeypatch.setenv("SCALDBOOK_HOME", str(tmp_path))
    monkeypatch.setenv("SCALDBOOK_IDLE_SECONDS", value)
    with pytest.raises(ClusterError, match="SCALDBOOK_IDLE_SECONDS"), cluster.Cluster.joined():
        pass
    assert [file.name for file in (tmp_path / "clusters").iterdir()] == ["gate"]


def test_importing_the_package_does_not_import_ray():
    code = "import sys, scaldbook.runners.ray; print('ray' in sys.modules)"
    assert output_of(start_script(code)) == "False"
