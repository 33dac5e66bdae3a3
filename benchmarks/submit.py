"""From the click to the finished result of a tiny job, against an empty Ray job.

    python -m benchmarks.submit [--rounds N]

Both go to the same private cluster, which is up. The empty job imports Polars and runs one task.
"""

import argparse
import os
import shlex
import statistics
import sys
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import scaldbook as sb
from benchmarks.tables import table
from scaldbook.credentials import Secret
from scaldbook.runners.ray import files
from scaldbook.runners.ray.cluster import Cluster
from scaldbook.runners.ray.remote.endpoint import Endpoint

TARGET = 1.3

_EMPTY = "import polars, ray; ray.init(); assert ray.get(ray.remote(lambda: 1).remote()) == 1"
_LINES = ["the quick brown fox", "jumps over the lazy dog"] * 50


def empty_job(endpoint: Endpoint) -> None:
    job_id = uuid.uuid4().hex
    entrypoint = shlex.join([sys.executable, "-c", _EMPTY])
    endpoint.submit({"submission_id": job_id, "entrypoint": entrypoint})
    files.wait_until(lambda: endpoint.job(job_id)["status"] not in ("PENDING", "RUNNING"))
    if (ended := endpoint.job(job_id))["status"] != "SUCCEEDED":
        raise SystemExit(f"The empty job failed: {ended['message']}")


def word_count(folder: Path, clicks: list[float]) -> Callable[[], None]:
    """The job, as what its button does and what its panel then shows."""
    (folder / "in.txt").write_text("\n".join(_LINES))
    words = sb.TextLine(folder / "in.txt").flat_map(word=lambda line: line.split())
    counts = words.group_by("word").aggregate(n=sb.Count()).write(sb.Tsv(folder / "counts.tsv"))

    def click() -> None:
        started = time.perf_counter()
        job = counts.submit()
        clicks.append(time.perf_counter() - started)
        if dict(job.page(0, 100).rows()) != Counter(" ".join(_LINES).split()):
            raise SystemExit("The word count is wrong.")

    return click


def timed(work: Callable[[], None], endpoint: Endpoint) -> float:
    """The job before it has left, so it takes none of the machine."""
    for job in sb.jobs():
        files.wait_until(lambda id=job.id: endpoint.job(id)["status"] == "SUCCEEDED", 60)
    time.sleep(1)  # Its workers exit after that.
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def measure(rounds: int, folder: Path) -> str:
    clicks: list[float] = []
    ours = word_count(folder, clicks)
    ours()
    cluster = Cluster.current()
    endpoint = Endpoint(cluster.jobs_url, Secret(cluster.token_file.read_text()))
    empty_job(endpoint)
    pairs = [
        (timed(lambda: empty_job(endpoint), endpoint), timed(ours, endpoint)) for _ in range(rounds)
    ]
    empty, tiny = map(statistics.median, zip(*pairs, strict=True))
    timings = {
        "an empty Ray job": empty,
        "a word count, from the click to its rows": tiny,
        "of which `submit()` takes": statistics.median(clicks[1:]),
    }
    rows = [[name, f"{took:.3f}", f"{took / empty:.2f}x"] for name, took in timings.items()]
    times = table([f"median of {rounds}", "seconds", "against the empty job"], rows, figures=True)
    verdict = "met" if tiny <= TARGET * empty else "missed"
    return f"{times}\n\nThe target of {TARGET}x is {verdict}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=7, help="how many times to run each job")
    rounds = parser.parse_args().rounds
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SCALDBOOK_HOME"] = str(Path(folder, "home"))
        sb.disconnect()
        try:
            print(measure(rounds, Path(folder)))
        finally:
            sb.shutdown()


if __name__ == "__main__":
    main()
