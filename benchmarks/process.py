"""Starting, driving and stopping an engine's process."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

import psutil

from benchmarks.engines import Engine
from benchmarks.jobs import Job

HERE = Path(__file__).parent
PEERS = HERE / "peers"
PEERS_PYTHON = PEERS / ".venv/bin/python"
STOP_SECONDS = 20

# Ray, Daft and Spark contact outside addresses when they start, unless told not to.
OPT_OUTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Binds loopback only.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "DO_NOT_TRACK": "1",
    "DAFT_ANALYTICS_ENABLED": "0",
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_LOCAL_HOSTNAME": "localhost",
    "AWS_EC2_METADATA_DISABLED": "true",
}


class EngineError(Exception):
    """The engine's process ended. The message is the end of what it printed."""


class Process:
    """An engine that keeps all its files in `home`, an empty folder."""

    def __init__(self, engine: Engine, home: Path) -> None:
        self._log, self._output, self._busy = home / "log", home / "output", False
        self._engine = engine
        self._connection, theirs = Pipe()
        python = PEERS_PYTHON if engine.isolated else sys.executable
        with theirs, self._log.open("wb") as log:
            self._process = psutil.Popen(
                [python, "-m", "benchmarks.worker", str(theirs.fileno())],
                cwd=home,
                env=_environment(home),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def start(self, limit: float | None) -> dict[str, str]:
        """Gives the versions of the engine's packages."""
        return self._ask(self._engine, limit)

    def run(self, job: Job, folders: list[str], limit: float | None) -> tuple[float, list[Path]]:
        """Gives the seconds, and the result's files, which last until the next run."""
        shutil.rmtree(self._output, ignore_errors=True)
        return self._ask((job, folders, self._output), limit)

    def _ask(self, request: object, limit: float | None) -> Any:
        self._busy = True
        try:
            self._connection.send(request)
            if not self._connection.poll(limit):
                raise TimeoutError(f"No answer in {limit:g} s.")
            answer = self._connection.recv()
        except (EOFError, ConnectionError):
            with suppress(psutil.TimeoutExpired):
                self._process.wait(STOP_SECONDS)
            raise EngineError(self._log.read_text(errors="replace")[-4000:]) from None
        self._busy = False
        return answer

    def close(self) -> None:
        """Lets the engine stop itself, then kills what is left, lest it slow the next one."""
        family = [self._process]
        with suppress(psutil.Error, ConnectionError):
            family += self._process.children(recursive=True)
            if self._busy:
                self._process.send_signal(signal.SIGINT)
            else:
                self._connection.send(None)
            self._process.wait(STOP_SECONDS)
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(family, timeout=2)
        self._connection.close()


def _environment(home: Path) -> dict[str, str]:
    # Without this file in its HOME, Ray asks the metadata addresses which cloud it is on.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    folders = dict.fromkeys(["HOME", "SCALDBOOK_HOME", "RAY_TMPDIR", "SPARK_LOCAL_DIRS"], str(home))
    others = {"PYTHONPATH": str(HERE.parent), "DAFT_PROGRESS_BAR": "0"}
    return os.environ | OPT_OUTS | folders | others
