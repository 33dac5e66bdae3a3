"""Bringing the rows of each key together, in lanes that fit in memory."""

from scaldbook.engine import endings
from scaldbook.engine.context import Operation
from scaldbook.errors import LimitError, shown_size
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Aggregate, Groups
from scaldbook.runners.lanes import Lanes, held, total_size
from scaldbook.runners.waves import Scatter, Waves, pieces_of

_MANY_LANES = 256
_MANY_WAVES = 16
_COPIES_OF_A_GROUP = 3


def by_key(waves: Waves, node: Aggregate | Groups, lanes: Lanes, shrink: Operation | None) -> Lanes:
    """Lanes that each have all the rows of their keys, in order.

    `shrink` takes consecutive rows, and gives fewer that lead to the same result.
    """
    if len(lanes) == 1 and waves.fits(lanes := waves.computed(lanes)):
        return [held(lanes)]
    lanes, size = _estimated(waves, lanes)
    count = waves.fan_out(waves.table_count(size), len(lanes), size)
    [buckets] = waves.scatter([hashed(lanes, node.keys, count, 0)])
    done, depth = list(filter(waves.fits, buckets)), 0
    large = [bucket for bucket in buckets if not waves.fits(bucket)]
    while large:
        depth += 1
        scatters = [
            hashed(shrunk(waves, bucket, shrink), node.keys, count, depth)
            for bucket, count in zip(large, waves.resplit_counts(large), strict=True)
        ]
        families, large = zip(large, waves.scatter(scatters), strict=True), []
        for parent, buckets in families:
            for bucket in buckets:
                if waves.fits(bucket):
                    done.append(bucket)
                elif waves.stalled(bucket, parent):
                    done.append(_one_group(waves, node, bucket))
                else:
                    large.append(bucket)
    count = waves.table_count(sum(map(total_size, done)))
    return [held(run) for run in waves.packed(list(map(held, done)), done, count)]


def hashed(lanes: Lanes, keys: Fields, count: int, depth: int, deals_none: bool = False) -> Scatter:
    count = count if keys else 1
    return Scatter(lanes, count, lambda _: endings.by_hash(keys, count, depth, deals_none))


def shrunk(waves: Waves, pieces: Lanes, shrink: Operation | None) -> Lanes:
    return [lane.then(shrink) if shrink else lane for lane in waves.runs(pieces)]


def _estimated(waves: Waves, lanes: Lanes) -> tuple[Lanes, int]:
    """The lanes, and the bytes that they will give. Of very many, a few run first to tell."""
    slots = waves.stages.backend.slots
    if len(lanes) < max(_MANY_LANES, _MANY_WAVES * slots) or all(x.is_held for x in lanes):
        return lanes, total_size(lanes)
    places = range(0, len(lanes), len(lanes) // slots)
    tried = [lanes[place] for place in places]
    results = waves.stages.run(tried, [endings.keep] * len(tried), waves.most_bytes)
    kept = dict(zip(places, map(pieces_of, results), strict=True))
    size = sum(map(total_size, kept.values())) * len(lanes) // len(tried)
    return [each for place, lane in enumerate(lanes) for each in kept.get(place, [lane])], size


def _one_group(waves: Waves, node: Aggregate | Groups, pieces: Lanes) -> Lanes:
    size, most = total_size(pieces), waves.stages.backend.node_bytes // _COPIES_OF_A_GROUP
    if size > most:
        raise LimitError(
            f"One group of `{node.origin.label}` takes {shown_size(size)}, and must be in memory "
            f"at once, where there is room for {shown_size(most)}. Filter that key out (it is "
            "often None), group by more fields, or use an aggregator that keeps less, such as Sum "
            f"or Reduce.\n  at {node.origin.place}"
        )
    return pieces
