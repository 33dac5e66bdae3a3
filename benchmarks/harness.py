"""Measuring: one engine at a time, and no figure without a checked result."""

import platform
import re
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
import psutil

from benchmarks.check import MismatchError, check
from benchmarks.engines import CORES, POLARS, Engine
from benchmarks.inputs import prepare
from benchmarks.jobs import CORE, Job
from benchmarks.process import EngineError, Process
from benchmarks.results import Results, Timing

FIRST_JOB, FIRST_SCALE = CORE[0], 0.0001
"""An engine has started once it has finished this."""

START_SECONDS = 300
WRONG = "Its result is not the reference's."


@dataclass
class Harness:
    data: Path
    results: Results
    repeats: int
    limit: float
    _references: dict[Job, pl.DataFrame] = field(default_factory=dict)

    def measure(self, engine: Engine, jobs: Sequence[Job]) -> None:
        """Adds to the results. After a failure or a time-out, the engine starts afresh."""
        pending = [job for job in jobs if job in engine.jobs]
        for job in pending:
            if job not in self._references:
                self._references[job] = self.reference(job)
        while pending:
            try:
                with self._started(engine) as process:
                    while pending:
                        self._record(engine, pending[0], self._timing(engine, process, pending[0]))
                        pending.pop(0)
            except TimeoutError:
                self._record(engine, pending.pop(0), Timing(limit=self.limit))
            except EngineError as error:
                self._record(engine, pending.pop(0), Timing(error=str(error)))

    def inputs(self, job: Job) -> list[str]:
        return prepare(job, self.data, self.results.scale)

    def reference(self, job: Job) -> pl.DataFrame:
        frame: pl.DataFrame = POLARS.build(job, self.inputs(job)).collect()
        return frame

    def check(self, job: Job, result: pl.DataFrame, reference: pl.DataFrame) -> None:
        check(job, result, reference)

    @contextmanager
    def _started(self, engine: Engine) -> Iterator[Process]:
        folders = prepare(FIRST_JOB, self.data, FIRST_SCALE)
        start = time.perf_counter()
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
            closing(Process(engine, Path(home))) as process,
        ):
            try:
                self.results.versions[engine.name] = process.start(START_SECONDS)
                process.run(FIRST_JOB, folders, START_SECONDS)
            except TimeoutError as error:
                raise EngineError(f"It did not start. {error}") from None
            self.results.startup.setdefault(engine.name, time.perf_counter() - start)
            yield process

    def _timing(self, engine: Engine, process: Process, job: Job) -> Timing:
        warm_ups, repeats = (0, 1) if job in engine.once else (1, self.repeats)
        folders, limit = self.inputs(job), self.limit if engine.is_peer else None
        runs = [process.run(job, folders, limit) for _ in range(warm_ups + repeats)]
        _, files = runs[-1]
        try:
            self.check(job, pl.read_parquet(files), self._references[job])
        except (MismatchError, pl.exceptions.PolarsError) as error:
            return Timing(error=f"{WRONG} {error}")
        return Timing([seconds for seconds, _ in runs[warm_ups:]])

    def _record(self, engine: Engine, job: Job, timing: Timing) -> None:
        self.results.timings.setdefault(engine.name, {})[job.name] = timing
        if timing.error is not None:
            news = f"FAILED\n{timing.error}"
        else:
            news = " ".join(f"{run:.2f}" for run in timing.runs) or f"stopped at {self.limit:g} s"
        print(f"{engine.title}, {job.name}: {news}", file=sys.stderr)


def machine() -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text() if cpuinfo.exists() else "")
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": f"{CORES} cores",
        "memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "system": f"{platform.system()} {platform.machine()}",
        "python": f"Python {platform.python_version()}",
    }
