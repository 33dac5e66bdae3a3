"""Sending a job to a remote cluster, as three packages.

Scaldbook's code   a zip that every node unpacks, named by its content so that it goes once
the job's folder   another such zip: the user's modules, the side files and `start`
the envelope       the plan, its small inputs and its secrets. It stays in the memory of Ray's
                   head, which serves it to nobody but a driver, and the driver deletes it.
"""

import contextlib
import functools
import hashlib
import io
import json
import pickle
import sys
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import cramjam
from packaging.requirements import Requirement

from scaldbook import credentials
from scaldbook.errors import ClusterError
from scaldbook.runners.ray import cached, environment, pickling
from scaldbook.runners.ray.caller import Caller
from scaldbook.runners.ray.remote import disks, inputs, mirror, modules, start
from scaldbook.runners.ray.remote.connection import Connection
from scaldbook.runners.ray.remote.endpoint import MOST_UPLOAD_BYTES, Endpoint
from scaldbook.runners.ray.remote.needs import Import, Need, Requirements
from scaldbook.runners.ray.remote.uses import Uses
from scaldbook.runners.run import Run
from scaldbook.runners.streams.job import StreamRun

NOT_FOR_NODES = {"anywidget", "ipython", "matplotlib", "nbformat", "pygraphviz", "ray"}
"""Our requirements that only the user's process has. Any Ray that the cluster runs will do."""

PYTHON = ".".join(map(str, sys.version_info[:2]))

_START = "_scaldbook/start.py"
_VARIABLES = {
    **environment.ONE_THREAD,
    **environment.TASK_TUNING,
    "RAY_JOB_STOP_WAIT_TIME_S": "600",  # Ray would kill a driver 3 s into a commit.
}


@dataclass(frozen=True)
class Envelope:
    run: bytes
    caller: Caller
    needs: list[Need]
    watched: bool
    released: list[str]
    """Earlier jobs whose records on the cluster may go."""


def submit(run: Run, connection: Connection, *, watched: bool = False) -> mirror.RemoteJob:
    """What a `watched` job's tasks print is kept for the caller, and not logged."""
    endpoint, uses = connection.endpoint, Uses(run)
    shipped, readable = disks.sort_inputs(run, connection.shared)
    own_files = modules.users_files([*uses.required, *uses.possible], connection.modules)
    original = pickling.dumps(run)
    pickled = pickling.dumps(inputs.carrying(run, shipped)) if shipped else original
    caller = Caller(dict(connection.env), credentials.named_in(pickled))
    needs: list[Need] = [Requirements(_requirements()), *readable, *disks.stores(run, shipped)]
    for name, step in uses.required.items():
        needs.append(Import(name, step, list(modules.libraries([name]))))
    released = list(mirror.released(endpoint.address).glob("*"))
    folder = _job_folder(own_files, uses.files)

    with mirror.RemoteJob.creating(run, original) as job:
        writable = disks.outputs(run, connection.shared, job.id)
        marked = [output for output in writable if not output.shared]
        job.announce(
            run,
            address=endpoint.address,
            ambient_token=endpoint.is_ambient,
            watched=watched,
            endless=isinstance(run, StreamRun),
            markers=[str(output.folder() / output.marker) for output in marked],
        )
        for output in marked:
            disks.mark(output)
        envelope = Envelope(pickled, caller, needs + writable, watched, [r.name for r in released])
        packed = bytes(cramjam.zstd.compress(pickle.dumps(envelope), level=1))
        _refuse_if_large(len(packed), "The job's plan, with its Rows and the values that it uses,")
        _send(job, connection, folder, packed)
    for note in released:
        note.unlink(missing_ok=True)
    return job


def _send(job: mirror.RemoteJob, connection: Connection, folder: bytes, envelope: bytes) -> None:
    endpoint, theirs = connection.endpoint, connection.runtime_env
    request = {
        "submission_id": job.id,
        "entrypoint": f"exec python {_START} {job.id}",
        "metadata": {"scaldbook": credentials.redacted(job.about()["label"])[:500]},
        "runtime_env": {
            **theirs,
            "py_modules": [_upload(endpoint, _own_code())],
            "working_dir": _upload(endpoint, folder),
            "env_vars": _VARIABLES | theirs.get("env_vars", {}),
        },
    }
    endpoint.has_package(mirror.envelope_name(job.id))  # So that it expires if nothing takes it.
    try:
        endpoint.put_package(mirror.envelope_name(job.id), envelope)
        endpoint.submit(request)
    except BaseException:  # Ray may have the job, which must not run with no record here.
        with contextlib.suppress(ClusterError):
            job.take_back_envelope()
            job.ask_to_cancel()
        raise


def _job_folder(own_files: Mapping[str, Path], side_files: set[cached.CachedFile]) -> bytes:
    held = {**own_files, _START: Path(start.__file__)}
    for side_file in side_files:
        copy = side_file.path.parent
        for file in filter(Path.is_file, copy.rglob("*")):
            held[f"{cached.SHIPPED}/{side_file.digest}/{file.relative_to(copy)}"] = file
    size = sum(file.stat().st_size for file in held.values())
    _refuse_if_large(size, "The job's modules and cached files")
    needs = json.dumps({"python": PYTHON, "requirements": _requirements()})
    return _zipped(held, {"_scaldbook/needs.json": needs})


@functools.cache
def _own_code() -> bytes:
    found = modules.files_below(Path(environment.PACKAGE_ROOT, "scaldbook"), "scaldbook")
    return _zipped({name: file for name, file in found if name.endswith(".py")}, {})


def _zipped(held: Mapping[str, Path], texts: Mapping[str, str]) -> bytes:
    """The same bytes for the same content."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in sorted([*held, *texts]):
            data = held[name].read_bytes() if name in held else texts[name]
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return stream.getvalue()


def _upload(endpoint: Endpoint, archive: bytes) -> str:
    name = f"scaldbook-{hashlib.sha256(archive).hexdigest()[:32]}.zip"
    if not endpoint.has_package(name):
        endpoint.put_package(name, archive)
    return f"gcs://{name}"


def _refuse_if_large(size: int, what: str) -> None:
    if size > MOST_UPLOAD_BYTES:
        raise ClusterError(
            f"{what} would take {size / 2**20:,.0f} MiB, and Ray Jobs accepts 100 MiB. "
            "Put large data at a URL such as s3://, or on a disk that every node mounts."
        )


@functools.cache
def _requirements() -> dict[str, str]:
    """What the nodes must have, each with the version that this process has."""
    everything = map(Requirement, metadata.requires("scaldbook") or ())
    return {
        str(each): f"{each.name}=={metadata.version(each.name)}"
        for each in everything
        if not each.marker and each.name not in NOT_FOR_NODES
    }
