"""The speed targets. A ratio is the fastest peer's seconds over Scaldbook's, so more is better."""

from dataclasses import dataclass
from statistics import geometric_mean

from benchmarks.engines import (
    DAFT,
    LOCAL,
    POLARS,
    POLARS_MEMORY,
    RAY,
    RAY_DATA,
    RDD,
    SPARK,
    Engine,
)
from benchmarks.jobs import CORE, DIRTY, UNCOMPILED, WIDE, Job
from benchmarks.results import Results, Timing


@dataclass(frozen=True)
class Target:
    scope: str
    goal: str
    ours: Engine
    peers: tuple[Engine, ...]
    jobs: tuple[Job, ...]
    mean: float = 0
    """What the geometric mean of the ratios must reach."""
    each: float = 0
    """What every ratio must pass."""


TARGETS = (
    Target(
        "on Ray, core jobs, clean and dirty",
        "2.5x, and ahead on each",
        RAY,
        (DAFT, SPARK),
        CORE + DIRTY,
        mean=2.5,
        each=1,
    ),
    Target("on Ray, wide jobs", "2x, and ahead on each", RAY, (DAFT, SPARK), WIDE, mean=2, each=1),
    Target("on Ray, core jobs", "30x", RAY, (RDD, RAY_DATA), CORE, mean=30),
    Target("on Ray, a function that cannot compile", "2x", RAY, (RDD,), (UNCOMPILED,), mean=2),
    Target(
        "in process, core jobs, clean and dirty",
        "within 1.5x (0.67x) on each",
        LOCAL,
        (POLARS, POLARS_MEMORY),
        CORE + DIRTY,
        each=1 / 1.5,
    ),
)


@dataclass(frozen=True)
class Score:
    target: Target
    ratios: dict[str, float]
    """For each job that Scaldbook and a peer have figures for."""
    complete: bool
    """Whether every engine of the target has a figure for every job."""
    lower_bound: bool
    """Whether a time limit stands in for the fastest peer's seconds in any job."""

    @property
    def mean(self) -> float:
        return geometric_mean(self.ratios.values())

    @property
    def worst(self) -> str:
        return min(self.ratios, key=self.ratios.__getitem__)

    @property
    def verdict(self) -> str:
        if not self.complete:
            return "incomplete"
        if self.mean >= self.target.mean and self.ratios[self.worst] > self.target.each:
            return "met"
        return "not shown" if self.lower_bound else "missed"


def score(target: Target, results: Results) -> Score:
    ratios, complete, lower_bound = {}, True, False
    for job in target.jobs:
        ours = _figures(results, (target.ours,), job)
        theirs = _figures(results, target.peers, job)
        complete &= len(ours + theirs) == 1 + len(target.peers)
        if ours and theirs:
            seconds, stopped = min(theirs)
            ratios[job.name] = seconds / ours[0][0]
            lower_bound |= stopped
    return Score(target, ratios, complete, lower_bound)


def _figures(results: Results, engines: tuple[Engine, ...], job: Job) -> list[tuple[float, bool]]:
    """The seconds of each engine that has any, and whether it was stopped."""
    timings = (results.timing(engine, job) or Timing() for engine in engines)
    return [(timing.seconds, not timing.runs) for timing in timings if timing.seconds]
