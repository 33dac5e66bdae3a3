"""The driver of a job on a remote cluster, once `start` has found that it can be imported."""

import contextlib
import json
import pickle
import signal
import sys
import threading
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cramjam
import ray

from scaldbook.credentials import redacted
from scaldbook.errors import ClusterError
from scaldbook.runners.outcome import Outcome, Progress
from scaldbook.runners.ray import files, worker
from scaldbook.runners.ray.driver import Driver, drive, keeping_result, load, log
from scaldbook.runners.ray.record import Record
from scaldbook.runners.ray.remote import nodes, start
from scaldbook.runners.ray.remote.mirror import PRINTED, RECORDS, envelope_name
from scaldbook.runners.ray.remote.shipment import Envelope

_KEEP_SECONDS = 30 * 24 * 3600


def work(job: Record, driver: Driver) -> Outcome:
    if not (packed := driver.take(f"gcs://{envelope_name(job.id)}".encode())):
        raise ClusterError(
            "The job waited so long for the cluster that Ray deleted its plan. Submit it again."
        )
    envelope: Envelope = pickle.loads(cramjam.zstd.decompress(packed))
    _prune(job.folder.parent, envelope.released)
    if problems := nodes.problems(envelope.needs, envelope.caller, driver.check):
        raise ClusterError(start.refusal(problems))
    job.report(Progress())
    run = load(envelope.caller, envelope.run)
    run = keeping_result(run, job, relayed=True, collected=envelope.watched)
    on_printed = partial(_keep, job) if envelope.watched else log
    return driver.run(envelope.caller, run, job.report, on_printed, job.note_staging)


def _keep(job: Record, printed: worker.Printed) -> None:
    with files.open_private(job.folder / PRINTED) as lines:
        lines.write(json.dumps(list(map(redacted, printed))).encode() + b"\n")


def _prune(records: Path, released: Sequence[str]) -> None:
    for record in map(Record, records.iterdir()):
        with contextlib.suppress(OSError):
            is_old = record.folder.stat().st_mtime < time.time() - _KEEP_SECONDS
            if is_old or record.id in released:
                record.delete()


def main(job_id: str) -> None:
    stop = threading.Event()
    driver = Driver(None, stop.is_set)
    driver.connect()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())  # It is how Ray Jobs stops a job.
    node: Any = ray._private.worker.global_worker.node
    logs = Path(node.get_logs_dir_path())
    job = Record(files.make_private(files.make_private(logs / RECORDS) / job_id))
    sys.exit(drive(job, partial(work, job, driver)))
