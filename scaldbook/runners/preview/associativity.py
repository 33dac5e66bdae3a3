"""A warning of a user's `merge` whose result would depend on how a run is partitioned."""

import random
from collections.abc import Iterator, Sequence
from contextlib import suppress

import polars as pl

from scaldbook.algebra.laws import ASSOCIATIVITY, Breach, breach_of
from scaldbook.algebra.monoid import Combiner
from scaldbook.plan.fields import shown_names
from scaldbook.plan.nodes import Aggregate, Node
from scaldbook.runners.preview.budget import now
from scaldbook.values.codec import to_values
from scaldbook.values.equality import equality_key
from scaldbook.values.frames import columns_of, numbered

_SECONDS = 0.02
_ROWS = 2**13
_TRIALS = 24
_REPEATS = 12


def unlawful_merges(node: Node, frames: Sequence[pl.DataFrame]) -> Iterator[str]:
    if not isinstance(node, Aggregate) or not node.combinable or not node.calls_users:
        return
    frame = frames[0].head(_ROWS)
    for measure in node.measures:
        if measure.input is None or not measure.combiner.monoids[0].start.python_only:
            continue
        values = frame.get_column(measure.input)
        if breach := _breach(measure.combiner, values, _groups(node, frame, values)):
            name = shown_names([measure.name]).get(measure.name)
            which = f"the function for `{name}`" if len(node.measures) > 1 else "its function"
            yield (
                f"will give results that depend on the partitions, since {which} is not "
                f"associative: {breach}. To go through a group in order, use a fold."
            )


def _groups(node: Aggregate, frame: pl.DataFrame, values: pl.Series) -> list[list[int]]:
    """The rows of some groups that have three values or more. Only a group's values ever meet."""
    keys = numbered("k", map(equality_key, columns_of(frame, node.keys)))
    rows = pl.DataFrame(keys | {"present": values.is_not_null()}).with_row_index("row")
    groups = rows.filter("present").group_by("present", *keys, maintain_order=True).agg("row")
    return groups.filter(pl.col("row").list.len() >= 3).head(_TRIALS)["row"].to_list()


def _breach(combiner: Combiner, values: pl.Series, groups: list[list[int]]) -> Breach | None:
    rng, deadline = random.Random(0), now() + _SECONDS
    for trial in range(_TRIALS if groups else 0):
        rows = sorted(rng.sample(groups[trial % len(groups)], 3))
        runs = [[value] for value in to_values(values.gather(rows))]
        # A function may fail on values that skip part of a group, or that cannot be copied.
        with suppress(Exception):
            if breach := breach_of(ASSOCIATIVITY, combiner, runs):
                return breach if _repeats(breach, combiner) else None
        if now() > deadline:
            break
    return None


def _repeats(breach: Breach, combiner: Combiner) -> bool:
    """One that draws random numbers, as for a sample, differs from itself too."""
    deadline = now() + 5 * _SECONDS
    for _ in range(_REPEATS):
        again = breach_of(breach.law, combiner, breach.runs)
        if again is None or str(again) != str(breach):
            return False
        if now() > deadline:
            break
    return True
