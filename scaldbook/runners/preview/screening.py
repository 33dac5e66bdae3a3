"""A rare filter after a join: testing one side's rows first, and joining only those that pass.

The test runs on columns alone, so the user's function sees no row that the join would have dropped.
"""

from dataclasses import dataclass, replace

import polars as pl

from scaldbook.lambdas.compiler import Goal as Result
from scaldbook.lambdas.compiler import NotCompilable, evaluate
from scaldbook.lambdas.forms import ColumnForm, no_helper
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Debug, Join, Node, PerRow, Write
from scaldbook.plan.steps import Filter
from scaldbook.runners.kinds import shows_unmatched
from scaldbook.runners.preview.lookup import PLENTY, Lookups
from scaldbook.runners.preview.part import Part
from scaldbook.runners.preview.routes import LEFT, RIGHT, Own, carried
from scaldbook.runners.preview.search import Goal
from scaldbook.values.frames import columns_of


@dataclass(frozen=True)
class _Screen:
    """A filter's test, of the `fields` of a node before it."""

    test: Filter
    fields: Fields
    id: str

    def candidates(self, frame: pl.DataFrame) -> pl.Series:
        """All but the rows that the filter is sure to drop without an error."""
        call, rows = self.test.call, frame.height
        arguments, unsure = columns_of(frame, self.fields), pl.repeat(False, rows, eager=True)
        if isinstance(form := call.function.call, ColumnForm):
            if call.helpers or not form.facts.movable:
                return ~unsure
            truth, errors = form.evaluate(arguments, rows, no_helper)
            unsure = unsure.scatter([row for row, _ in errors], True)
        else:
            try:
                found = evaluate(call.function, arguments, rows, Result.TRUTH)
            except NotCompilable:
                return ~unsure
            truth, unsure = found.column, unsure if found.fallback is None else found.fallback
        return (truth.cast(pl.Boolean).fill_null(False) == self.test.keep) | unsure


def screened(lookups: Lookups, node: Node) -> Part | None:
    """The node's part, if it is a filter that few rows of one side of a large join can pass."""
    session = lookups.session
    match node:
        case PerRow(steps=(Filter() as test,)) if session.pacer.compile:
            screen = _Screen(test, test.call.inputs, session.stamps[node])
        case _:
            return None
    start, screen, path = _way_back(node.input, screen, session.own)
    others = (step.inputs[1 - side] for step, side in path if isinstance(step, Join))
    if all(session.own[other].kind == "exact" for other in others):
        return None  # Then a search joins each chunk quickly.
    if screen.candidates(session.own[start].frame).sum() >= session.budget.rows:
        return None
    with session.budget.halved():
        part = lookups.search(start, Goal(PLENTY * session.budget.rows, keys=screen))
    for step, side in reversed(path):
        if isinstance(step, Join):
            part = lookups.joined(step, side, part, thorough=False)
        else:
            part = session.step(step, [part])
    return session.step(node, [part])


def _way_back(
    node: Node, screen: _Screen, own: Own
) -> tuple[Node, _Screen, list[tuple[Node, int]]]:
    """The earliest node that has the tested values, and the nodes after it, each with its side."""
    path = list[tuple[Node, int]]()
    while True:
        if isinstance(node, Join) and (sides := _sides_that_decide(node, screen, own)):
            side = sides[0]
        elif isinstance(node, PerRow | Debug | Write) and None not in (
            names := carried(node, screen.fields)
        ):
            side, screen = 0, replace(screen, fields=tuple(map(str, names)))
        else:
            return node, screen, path
        path.append((node, side))
        node = node.inputs[side]


def _sides_that_decide(node: Join, screen: _Screen, own: Own) -> list[int]:
    """Those from which every row of the join that passes has its tested values."""

    def decides(side: int) -> bool:
        if not set(screen.fields) <= set(node.inputs[side].fields):
            return False
        may_be_absent = shows_unmatched(node, 1 - side)
        if set(screen.fields) & set(node.merged_keys):  # Equal keys may differ, as 1 and 1.0 do.
            return side == LEFT and not may_be_absent and not node.origin.is_sql
        return not (may_be_absent and screen.candidates(own[node.inputs[side]].frame.clear(1))[0])

    sides = {"cross": (), "semi": (LEFT,), "anti": (LEFT,)}.get(node.how, (LEFT, RIGHT))
    return list(filter(decides, sides))
