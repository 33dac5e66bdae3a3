"""The arguments of a join, checked and lowered."""

from dataclasses import dataclass
from typing import Literal, get_args

from scaldbook.dsl.arguments import Names, origin, some_names
from scaldbook.dsl.base import with_steps
from scaldbook.errors import PlanError
from scaldbook.plan import nodes
from scaldbook.plan.fields import Fields, distinct
from scaldbook.plan.nodes import Join, Node, Side
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import Select

How = Literal["inner", "left", "right", "outer", "semi", "anti"]

_SMALLER: dict[str, Side] = {
    "join_with_smaller": "right",
    "join_with_larger": "left",
    "join_with_tiny": "right",
    "hash_join": "right",
}
_TINY = ("join_with_tiny", "hash_join")


@dataclass(frozen=True)
class Spec:
    on: Names | None = None
    how: How = "inner"
    left_on: Names | None = None
    right_on: Names | None = None
    suffix: str | None = None

    def join(self, verb: str, left: Node, right: Node) -> Join:
        if self.how not in get_args(How):
            raise PlanError(f"`how` must be one of {', '.join(get_args(How))}, not {self.how!r}.")
        made = origin(verb, **vars(self) | {"how": None if self.how == "inner" else self.how})
        match self.on, self.left_on, self.right_on:
            case on, None, None if on is not None:
                keys = distinct(some_names(verb, on))
                return join(made, left, right, self.how, keys, keys, self.suffix, merged=keys)
            case None, left_on, right_on if left_on is not None and right_on is not None:
                left_keys, right_keys = some_names(verb, left_on), some_names(verb, right_on)
                if len(left_keys) != len(right_keys):
                    raise PlanError("`left_on` and `right_on` must name as many fields.")
                return join(made, left, right, self.how, left_keys, right_keys, self.suffix)
        common = [field for field in left.fields if field in right.fields]
        hint = f" Both sides have {', '.join(map(repr, common))}." if common else ""
        raise PlanError(f"Name the keys with `on`, or with both `left_on` and `right_on`.{hint}")


def join(
    made: Origin,
    left: Node,
    right: Node,
    how: nodes.How,
    left_on: Fields,
    right_on: Fields,
    suffix: str | None = None,
    merged: Fields = (),
) -> Join:
    """With a `suffix`, the right fields that the left has too get it, but for the `merged` keys."""
    clashes = set(left.fields).intersection(right.fields).difference(merged)
    if suffix and clashes and how not in ("semi", "anti"):
        renamed = {field: field + suffix if field in clashes else field for field in right.fields}
        right = with_steps(right, Select(made, tuple(renamed.values()), right.fields))
        right_on = tuple(renamed.get(key, key) for key in right_on)
    hints = _SMALLER.get(made.verb), made.verb in _TINY
    return Join(made, (left, right), how, left_on, right_on, *hints)
