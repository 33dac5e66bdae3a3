"""Loops and a cache, written as the example notebooks write them."""

from functools import cache

from benchmarks.engines.scaldbook import started
from benchmarks.loops import CLUSTERS, ROUNDS
from scaldbook import Count, Csv, Parquet, Pipe, Rows, Sum, ToList

__all__ = ["countdown", "from_cache", "from_csv", "k_means", "page_rank", "started"]


def page_rank(folder: str) -> Pipe:
    links = Parquet(folder)
    degrees = links.group_by("source").size("degree")
    pages = (
        links.map_to(page=lambda source: source) + links.map_to(page=lambda target: target)
    ).unique()

    def spread(ranks: Pipe) -> Pipe:
        shares = ranks.rename(source="page").join(degrees, on="source")
        shares = shares.map(share=lambda rank, degree: rank / degree)
        received = links.join(shares, on="source").group_by("target").sum("share")
        return (
            pages.join(received.rename(page="target"), on="page", how="left")
            .map(rank=lambda share: 0.15 + 0.85 * (share or 0.0))
            .project("page", "rank")
        )

    return pages.insert(rank=1.0).iterate(spread, rounds=ROUNDS)


def distance(x: float, y: float, centre: tuple[float, float]) -> float:
    dx, dy = x - centre[0], y - centre[1]
    return dx * dx + dy * dy


def nearest(x: float, y: float, centres: list[tuple[float, float]]) -> int:
    return min(range(len(centres)), key=lambda i: distance(x, y, centres[i]))


def k_means(folder: str) -> Pipe:
    points = Parquet(folder)

    def move(centres: Pipe) -> Pipe:
        listed = centres.group_all().sort_by("x").aggregate(centres=ToList(lambda x, y: (x, y)))
        assigned = points.cross(listed).map(cluster=nearest)
        return assigned.group_by("cluster").mean("x", "y").discard("cluster")

    return points.limit(CLUSTERS).iterate(move, rounds=ROUNDS)


def _parsed(requests: str) -> Pipe:
    return Csv(requests).map(hour=lambda time: time.hour, section=lambda url: url.split("/")[1])


def _errors(logs: Pipe) -> Pipe:
    failed = logs.filter(lambda status: status >= 500)
    return failed.group_by("section", "hour").aggregate(n=Count(), bytes=Sum("bytes"))


def from_csv(requests: str) -> Pipe:
    return _errors(_parsed(requests))


@cache
def _cached(requests: str) -> Pipe:
    return _parsed(requests).cache()


def from_cache(requests: str) -> Pipe:
    """The first run, which is the warm-up, fills the cache with every field."""
    return _errors(_cached(requests))


def countdown(rounds: int) -> Pipe:
    """A join, an aggregate and a test of convergence in each round, on one row."""
    steps = Rows([("a", 1)], ["key", "step"])

    def lower(state: Pipe) -> Pipe:
        lowered = state.join(steps, on="key").map(n=lambda n, step: max(0, n - step))
        return lowered.group_by("key").sum("n")

    return Rows([("a", rounds - 1)], ["key", "n"]).iterate(lower, max_rounds=rounds)
