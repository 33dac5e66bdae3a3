"""On random plans with tiny budgets, every step's label holds, however the preview was cut."""

import os
import random
from collections import Counter

import pytest

import scaldbook as sb
from scaldbook.plan.graph import consumers
from scaldbook.plan.nodes import Debug, Limit, Sort
from scaldbook.runners.preview import cache, sample_plan
from scaldbook.values.codec import to_rows
from tests.oracle.plans import Builder, canonical

SEEDS = range(*map(int, os.environ.get("SCALDBOOK_SEEDS", "0:100").split(":")))


class Recording(Builder):
    """Keeps the sides of joins too, and gives them steps of their own for a look-up to pass."""

    def __init__(self, seed):
        super().__init__(seed)
        self.sides = []

    def source(self, kinds=None):
        twin = super().source(kinds)
        while len(twin.lists.rows) < 6 and self.random.random() < 0.8:
            twin = super().source(twin.kinds)
        for _ in range(self.random.choice([0, 0, 1, 2]) if kinds else 0):
            self.sides.append(twin)
            twin = self.with_same_fields(twin) or twin
        self.sides.append(twin)
        return twin

    def with_same_fields(self, twin):
        def joined(twin):
            longer = self._verb_join(twin)
            fits = longer and all(longer.kinds[f] == twin.kinds[f] for f in twin.lists.fields)
            return fits and longer.then("project", twin.lists.fields)

        def replaced(twin):
            (field,) = self.fields(twin, twin.kinds.values())
            return twin.then("flat_map", field, field, lambda value: [value, value])

        def grouped(twin):
            return self.grouped(twin.in_order(), sort=False).then("drop", 1, ordered=False)

        verbs = [self._verb_filter, self._verb_union, self._verb_sort, joined, replaced, grouped]
        longer = self.random.choice(verbs)(twin)
        return longer if longer and len(longer.lists.rows) <= 60 else None

    _verb_join_once_more = Builder._verb_join
    _verb_filter_again = Builder._verb_filter


def hold_to_kind(twin, sampled):
    rows = to_rows(sampled.frame)
    if sampled.kind == "exact":
        twin.check(rows)
        assert sampled.estimate == sampled.rows == len(rows)
    elif sampled.kind == "real":
        assert Counter(map(canonical, rows)) <= Counter(map(canonical, twin.lists.collect()))


def hold_to_one_story(root, sampled):
    """A step that only picks rows shows none that the step before it does not."""
    if any(len(readers) > 1 for readers in consumers([root]).values()):
        return
    for node, step in sampled.items():
        picks = isinstance(node, Limit | Sort | Debug) or node.origin.verb.startswith("filter")
        if picks:
            before, after = (
                set(map(canonical, to_rows(s.frame))) for s in (sampled[node.input], step)
            )
            assert after <= before


def preview_of(seed, sizes):
    pick, builder = random.Random(seed), Recording(seed)
    sizes(
        sample=pick.choice([1, 100, 300]),
        chunk=pick.choice([40, 150, 10**6]),
        thorough=pick.choice([0, 10**6]),
        most=pick.choice([30, 500, 10**6, 10**6]),
        rows=pick.choice([12, 10**6, 10**6]),
    )
    last = builder.plan()
    with sb.configure(preview_rows=pick.choice([1, 3, 20])):
        sampled = sample_plan([last.pipe.node])
    hold_to_one_story(last.pipe.node, sampled)
    twins = [twin for twin in (*builder.sides, *builder.built, last) if twin.pipe.node in sampled]
    return [(twin, sampled[twin.pipe.node]) for twin in twins]


def check(steps):
    for twin, sampled in steps:
        if isinstance(sampled.error, sb.PlanError):  # Keys of mixed sorts, of which it saw one.
            assert "can match nothing" in str(sampled.error)
        else:
            assert not sampled.error or sampled.error.uncertain
            hold_to_kind(twin, sampled)


@pytest.mark.parametrize("seed", SEEDS)
def test_labels_hold_with_time_to_spare(seed, sizes):
    steps = preview_of(seed, sizes)
    check(steps)
    assert not any(sampled.out_of_time for _, sampled in steps)
    if seed % 5 == 0:
        cache.clear()
        for (_, first), (_, again) in zip(steps, preview_of(seed, sizes), strict=True):
            assert canonical(to_rows(first.frame)) == canonical(to_rows(again.frame))
            assert (first.kind, first.notes) == (again.kind, again.notes)


@pytest.mark.parametrize("seed", SEEDS)
def test_labels_hold_when_time_runs_out(seed, sizes, ticking):
    ticking([0.004, 0.02, 0.1][seed % 3])
    with sb.configure(preview_seconds=0.3):
        check(preview_of(10**6 + seed, sizes))
