"""How the private cluster's processes are started, whatever the user's own environment holds."""

import math
import os
import re
import secrets
import site
import sys
from collections.abc import Mapping
from pathlib import Path

from scaldbook.errors import ClusterError
from scaldbook.runners.ray import files

PACKAGE_ROOT = str(Path(__file__).parents[3])

TOKEN_PATH = "RAY_AUTH_TOKEN_PATH"
"""Every process of a cluster has this variable, and no two clusters have the same value."""

# What Python needs in order to start as it did for the user. Proxies, exporters and the user's own
# Ray settings stay out; functions get the user's variables back from `caller.Caller`.
_INHERITED = re.compile(
    r"PATH|LANG|TZ|USER|LOGNAME|TMPDIR|VIRTUAL_ENV|(LC|LD|DYLD|CONDA|SCALDBOOK)_\w+"
    r"|PYTHON(HOME|UTF8|NOUSERSITE|DONTWRITEBYTECODE|PYCACHEPREFIX)"
)

_GUARDS = {
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, this binds loopback only.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",  # Or Ray reports that statistics are off.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Or, under `uv run`, Ray copies the working folder.
    "DASHBOARD_METRIC_PORT": "0",  # The one fixed port that has no parameter.
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "no_proxy": "*",  # macOS has proxies that no variable names.
}

TASK_TUNING = {
    "RAY_IGNORE_UNHANDLED_ERRORS": "1",  # When one task fails, nobody reads the others' errors.
    "RAY_task_oom_retries": "3",  # Ray's default is for ever.
    # Page faults are a fifth of a typical task. Polars keeps freed memory for the next task.
    "_RJEM_MALLOC_CONF": "dirty_decay_ms:5000",
}
"""What suits a job's processes on any cluster."""

_TUNING = TASK_TUNING | {
    "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": str(4 * 2**30),
    "RAY_raylet_start_wait_time_s": "120",  # A busy machine may need more than Ray's 30.
    "RAY_worker_niceness": "0",  # The share of the machine that a run in the user's process has.
    "SPT_NOENV": "1",  # A worker's new title must not overwrite `TOKEN_PATH`.
    # Huge pages, where there are any, spare Polars more page faults.
    "POLARS_THP": str(int(Path("/sys/kernel/mm/transparent_hugepage").exists())),
}

ONE_THREAD = dict.fromkeys(
    [
        "POLARS_MAX_THREADS",
        "OMP_NUM_THREADS",  # Arrow reads it too.
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
    ],
    "1",
)
"""There is a worker for each core. Libraries read these when they are imported."""


def prepare(folder: Path) -> None:
    """Write the files that `variables` refers to."""
    files.write(folder / "token", secrets.token_hex(32).encode())
    # Without this file in its HOME, a head asks the metadata addresses which cloud it is on.
    files.write(folder / "ray_bootstrap_config.yaml", b"provider: {type: local}\n")


def variables(folder: Path, users: Mapping[str, str]) -> dict[str, str]:
    """The environment of the cluster in `folder`, given the user's."""
    inherited = {name: value for name, value in users.items() if _INHERITED.fullmatch(name)}
    # Naming a standard folder here would put it ahead of the standard library.
    standard = PACKAGE_ROOT in (*site.getsitepackages(), site.getusersitepackages())
    search = [] if standard else [PACKAGE_ROOT]
    search += [
        str(Path(entry).absolute())
        for entry in users.get("PYTHONPATH", "").split(os.pathsep)
        if entry
    ]
    own = {
        "HOME": str(folder),
        TOKEN_PATH: str(folder / "token"),
        "PYTHONPATH": os.pathsep.join(search),
        "PYTHONUSERBASE": site.getuserbase(),  # It would follow HOME.
    }
    return inherited | _GUARDS | _TUNING | ONE_THREAD | own


def command(module: str, *arguments: object) -> list[str]:
    """The command line that runs one of this package's programs."""
    return [sys.executable, "-P", "-u", "-m", f"{__package__}.{module}", *map(str, arguments)]


def idle_seconds() -> float:
    """How long an attached driver, and then the cluster, waits for more work."""
    return _number("SCALDBOOK_IDLE_SECONDS") or 300


def object_store_bytes() -> int | None:
    """None leaves it to Ray: 30% of the free memory, up to the limit above."""
    return int(_number("SCALDBOOK_OBJECT_STORE_BYTES")) or None


def wait_seconds() -> float:
    """How long a run waits for a CPU, which an autoscaler may be about to bring."""
    return _number("SCALDBOOK_WAIT_SECONDS") or 600


def cpus() -> int | None:
    """None leaves it to Ray, which follows a container's quota."""
    return math.ceil(_number("SCALDBOOK_CPUS")) or None


def keep_days() -> float:
    """How long a job's record stays after it has ended."""
    return _number("SCALDBOOK_KEEP_DAYS") or 30


def _number(name: str) -> float:
    text = os.environ.get(name)
    if not text:
        return 0
    try:
        if 0 < (number := float(text)) < float("inf"):
            return number
    except ValueError:
        pass
    raise ClusterError(f"{name} must be a number above 0, not {text!r}.")
