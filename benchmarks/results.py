"""What a run measured, and its JSON form."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchmarks.engines import Engine
from benchmarks.jobs import Job


@dataclass(frozen=True)
class Timing:
    """One job on one engine. It has checked runs, or passed a limit, or failed."""

    runs: list[float] = field(default_factory=list)
    limit: float | None = None
    error: str | None = None

    @property
    def seconds(self) -> float | None:
        """The median or, if the job was stopped, the least that it could be."""
        return statistics.median(self.runs) if self.runs else self.limit


@dataclass
class Results:
    scale: float
    machine: dict[str, str] = field(default_factory=dict)
    versions: dict[str, dict[str, str]] = field(default_factory=dict)
    startup: dict[str, float] = field(default_factory=dict)
    timings: dict[str, dict[str, Timing]] = field(default_factory=dict)
    """By engine, then by job."""

    def timing(self, engine: Engine, job: Job) -> Timing | None:
        return self.timings.get(engine.name, {}).get(job.name)

    def failures(self) -> list[str]:
        return [
            f"{job} on {engine}"
            for engine, timings in self.timings.items()
            for job, timing in timings.items()
            if timing.error is not None
        ]

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        saved = json.loads(path.read_text())
        timings = {
            engine: {job: Timing(**timing) for job, timing in timings.items()}
            for engine, timings in saved.pop("timings").items()
        }
        return Results(**saved, timings=timings)
