"""Finding the rows of a node that have certain keys, as near to its sources as is sound."""

import math
from dataclasses import dataclass, field
from functools import partial

from scaldbook.errors import StepError
from scaldbook.plan.nodes import Aggregate, Groups, Join, Node, Union
from scaldbook.plan.tokens import digest
from scaldbook.runners.kinds import shows_unmatched
from scaldbook.runners.preview import budget
from scaldbook.runners.preview.keys import Keys
from scaldbook.runners.preview.matching import paired
from scaldbook.runners.preview.part import Part
from scaldbook.runners.preview.routes import LEFT, carried, driving_side, join_keys
from scaldbook.runners.preview.search import Goal, Search
from scaldbook.runners.preview.session import Session
from scaldbook.values.frames import columns_of

PLENTY = 10  # Times the rows to show, since later steps drop some.
_DEEPEST = 40
_MOST_OVERTIME = 8  # Look-ups that may start late. A plan of many diamonds would never end.


def keys_of(node: Join, side: int, rows: Part) -> Keys:
    """What to look for in the other side, to match these rows of one."""
    columns = columns_of(rows.frame, join_keys(node, side))
    its_id = digest(rows.id, rows.height, join_keys(node, side))
    return Keys(node.origin, join_keys(node, 1 - side), tuple(columns), its_id)


@dataclass
class Lookups:
    """Each answer is `exact` if it has all the rows with the keys.

    A `thorough` look-up is worth little unless it is, so it goes on for as long as it may.
    """

    session: Session
    late: list[Part] = field(default_factory=list)
    """The answers of the searches that ran out of time."""

    _overtime: int = 0

    def other_side(
        self, node: Join, side: int, rows: Part, thorough: bool = True, depth: int = 0
    ) -> Part:
        """The rows that match these of one side."""
        other = node.inputs[1 - side]
        if node.how == "cross" or rows.error:
            return self.session.own[other]
        return self.find(
            other, keys_of(node, side, rows), thorough or shows_unmatched(node, side), depth
        )

    def joined(self, node: Join, side: int, rows: Part, thorough: bool, depth: int = 0) -> Part:
        """The join of these rows of one side."""
        other = self.other_side(node, side, rows, thorough, depth)
        return paired(self.session, node, [rows, other] if side == LEFT else [other, rows])

    def search(self, node: Node, goal: Goal, depth: int = 0) -> Part:
        search = Search(self.session, node, goal, partial(self.other_side, depth=depth))
        part = search.run()
        if search.ran_out_of_time:
            self.late.append(part)
        return part

    def find(self, node: Node, keys: Keys, thorough: bool, depth: int = 0) -> Part:
        own, passed = self.session.own, list[tuple[Node, Keys | None]]()
        if keys.match_nothing:
            return Part(own[node].frame.clear(), "exact", reads=own[node].reads)
        while own[node].kind != "exact" and (before := keys.among(carried(node, keys.fields))):
            thorough = thorough or (
                isinstance(node, Aggregate | Groups) and own[node].kind != "real"
            )
            passed.append((node, keys if len(before.fields) < len(keys.fields) else None))
            node, keys = node.input, before
        part = _with(keys, self._find_at(node, keys, thorough, depth + 1))
        for node, unmet in reversed(passed):
            part = self.session.step(node, [part])
            part = _with(unmet, part) if unmet else part
        return part

    def _find_at(self, node: Node, keys: Keys, thorough: bool, depth: int) -> Part:
        own = self.session.own[node]
        self._overtime += budget.now() > self.session.budget.for_search()
        if own.kind != "exact" and self._overtime > _MOST_OVERTIME:
            return own.but(beyond=False, cut_short=True, out_of_time=True)
        if own.kind == "exact" or depth > _DEEPEST:
            return own.but(beyond=False)
        if isinstance(node, Union):
            if node.meeting and any(self._is_converted(x, own, keys) for x in node.inputs):
                return own.but(beyond=False)
            parts = {
                each: self.find(each, keys, thorough, depth) for each in dict.fromkeys(node.inputs)
            }
            return self.session.step(node, [parts[each] for each in node.inputs])
        if isinstance(node, Join):
            return self._find_in_join(node, keys, thorough, depth)
        rows, limit = PLENTY * self.session.budget.rows, budget.THOROUGH_BYTES
        return self.search(node, Goal(rows, math.inf if thorough else limit, keys), depth)

    def _is_converted(self, source: Node, union: Part, keys: Keys) -> bool:
        """Whether the union gives this input's keys another type, in which more are equal."""
        before, after = (
            columns_of(x.frame, keys.fields) for x in (self.session.own[source], union)
        )
        pairs = zip(before, after, strict=True)
        return not keys.join.is_sql and any(a.dtype != b.dtype for a, b in pairs)

    def _find_in_join(self, node: Join, keys: Keys, thorough: bool, depth: int) -> Part:
        first = driving_side(node, self.session.own)
        for side in (first, 1 - first):
            if its := keys.among(
                [name if _decides(node, side, name) else None for name in keys.fields]
            ):
                rows = self.find(node.inputs[side], its, thorough, depth)
                return self.joined(node, side, rows, thorough, depth)
        sides = [self.find(each, keys, thorough=True, depth=depth) for each in node.inputs]
        return paired(self.session, node, sides)


def _decides(node: Join, side: int, name: str) -> bool:
    """Whether each row of the join that has a value in this field comes from a row of that side."""
    if name in node.merged_keys:
        return not shows_unmatched(node, 1 - side)
    return name in node.inputs[side].fields and (side == LEFT or node.how not in ("semi", "anti"))


def _with(keys: Keys, part: Part) -> Part:
    try:
        return part.but(frame=part.frame.filter(keys.mask(part.frame)), id=digest(part.id, keys.id))
    except StepError as error:
        return Part.failed(tuple(part.frame.columns), error)
