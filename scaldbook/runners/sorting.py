"""Giving each lane a range of the sort keys that fits in memory."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import polars as pl

from scaldbook.engine import endings, sort
from scaldbook.plan.nodes import Sort
from scaldbook.runners.lanes import Lanes, held, total_size
from scaldbook.runners.waves import Scatter, Waves, pieces_of

_WORTH_A_SHUFFLE = 2**18
_MOST_SAMPLES = 2**15
_SAMPLES_FOR_A_LANE = range(8, 200)


def by_range(waves: Waves, node: Sort, lanes: Lanes) -> Lanes:
    """Lanes whose rows, once each lane is sorted, are in order. Ties keep theirs."""
    if len(lanes) == 1 and lanes[0].is_held and waves.fits(lanes):
        return lanes
    lanes, samples = _sampled(waves, node, lanes)
    size = total_size(lanes)
    if waves.fits(lanes) and (len(lanes) == 1 or size < _WORTH_A_SHUFFLE):
        return [held(lanes)]
    count = waves.fan_out(waves.task_count(size), len(lanes), size)
    [buckets] = waves.scatter([_ranged(node, lanes, samples, count)])
    ranges = [(bucket, waves.fits(bucket)) for bucket in buckets]
    while large := [bucket for bucket, done in ranges if not done]:
        families, parents, ranges = iter(_split(waves, node, large)), ranges, []
        for parent, done in parents:
            for bucket in [parent] if done else next(families):
                ranges.append((bucket, done or waves.fits(bucket) or waves.stalled(bucket, parent)))
    return [held(bucket) for bucket, _ in ranges if total_size(bucket)] or [held(buckets[0])]


def _split(waves: Waves, node: Sort, buckets: Sequence[Lanes]) -> list[list[Lanes]]:
    runs = list(map(waves.runs, buckets))
    samples = iter(_sampled(waves, node, [lane for lanes in runs for lane in lanes])[1])
    return waves.scatter(
        [
            _ranged(node, lanes, list(islice(samples, len(lanes))), count)
            for lanes, count in zip(runs, waves.resplit_counts(buckets), strict=True)
        ]
    )


def _sampled(waves: Waves, node: Sort, lanes: Lanes) -> tuple[Lanes, list[pl.DataFrame]]:
    """The lanes computed, and some keys of each."""
    count = min(
        _SAMPLES_FOR_A_LANE.stop, max(_SAMPLES_FOR_A_LANE.start, _MOST_SAMPLES // len(lanes))
    )
    keeps = not all(lane.is_held for lane in lanes)
    results = waves.run(lanes, [partial(endings.sample_for_sort, node, count, keeps)] * len(lanes))
    samples = [sample for finished in results for sample in finished.report.result]
    return pieces_of(*results) if keeps else lanes, samples


def _ranged(node: Sort, lanes: Lanes, samples: Sequence[pl.DataFrame], count: int) -> Scatter:
    bounds = sort.range_bounds(node, samples, [lane.size for lane in lanes], count)
    return Scatter(lanes, bounds.keys.height + 1, partial(endings.by_range, node, bounds))
