"""The nodes of a plan. Every verb lowers to these."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from scaldbook.algebra.monoid import Combiner
from scaldbook.errors import PlanError
from scaldbook.formats.base import Request, Sink, Source
from scaldbook.plan.actions import Action, Annotate, MapStream, Scan, Sessions, While
from scaldbook.plan.analytics import Framed, inputs_of
from scaldbook.plan.fields import Fields, distinct, extended, require, usable
from scaldbook.plan.meeting import Meeting
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import Step
from scaldbook.plan.tokens import content_of, digest

How = Literal["inner", "left", "right", "outer", "semi", "anti", "cross"]
Side = Literal["left", "right"]


@dataclass(frozen=True, eq=False, repr=False)  # By identity: nothing walks the shared inputs.
class Node:
    origin: Origin
    inputs: tuple["Node", ...]
    fields: Fields = field(init=False)
    token: str = field(init=False)
    """Equal for two nodes only if they do the same to the same sources."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "fields", usable(self._checked_fields()))
        object.__setattr__(self, "token", digest(*content_of(self)))

    def _checked_fields(self) -> Fields:
        return self.input.fields

    @property
    def input(self) -> "Node":
        (only,) = self.inputs
        return only

    def over(self, *inputs: "Node") -> Self:
        """The same work on other inputs."""
        return self if inputs == self.inputs else replace(self, inputs=inputs)

    def made_by(self, origin: Origin, *inputs: "Node") -> Self:
        """The same work on these inputs, from another origin."""
        return replace(self, origin=origin, inputs=inputs)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.origin.label}>"


@dataclass(frozen=True)
class Order:
    fields: Fields = ()
    reverse: tuple[bool, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.fields)


@dataclass(frozen=True, eq=False, repr=False)
class Read(Node):
    source: Source
    request: Request

    def _checked_fields(self) -> Fields:
        return self.request.fields


@dataclass(frozen=True, eq=False, repr=False)
class PerRow(Node):
    """Steps that run in one pass. Each keeps its own origin."""

    steps: tuple[Step, ...]

    def _checked_fields(self) -> Fields:
        fields = self.input.fields
        for step in self.steps:
            fields = step.after(fields)
        return fields

    def made_by(self, origin: Origin, *inputs: Node) -> Self:
        steps = tuple(replace(step, origin=origin) for step in self.steps)
        return replace(self, origin=origin, inputs=inputs, steps=steps)


@dataclass(frozen=True, eq=False, repr=False)
class Union(Node):
    """The inputs one after another, matched by field name."""

    meeting: Meeting | None = None

    def _checked_fields(self) -> Fields:
        first = self.inputs[0].fields
        for other in self.inputs[1:]:
            if odd := set(first) ^ set(other.fields):
                raise PlanError(
                    "A union needs the same fields in every pipe, but only some have "
                    f"{', '.join(map(repr, sorted(odd)))}. Use project, rename or insert first."
                )
        return first


@dataclass(frozen=True)
class Measure:
    """One output of an aggregate. One that only counts rows has no input."""

    name: str
    input: str | None
    combiner: Combiner


def _calls_users(part: Measure | Framed) -> bool:
    return any(monoid.start.python_only for monoid in part.combiner.monoids)


@dataclass(frozen=True, eq=False, repr=False)
class Aggregate(Node):
    keys: Fields
    measures: tuple[Measure, ...]
    order: Order = field(default_factory=Order)

    @property
    def reads(self) -> Fields:
        inputs = (measure.input for measure in self.measures if measure.input is not None)
        return extended(self.keys, (*self.order.fields, *inputs))

    @property
    def combinable(self) -> bool:
        """Whether partitions can be reduced before the shuffle. A trap takes whole groups."""
        if self.order or (self.origin.trapped and self.calls_users):
            return False
        return all(measure.combiner.combinable for measure in self.measures)

    @property
    def calls_users(self) -> bool:
        """Whether a function of the user's merges the values."""
        return any(map(_calls_users, self.measures))

    def _checked_fields(self) -> Fields:
        require(self.reads, self.input.fields)
        return distinct((*self.keys, *(measure.name for measure in self.measures)))


@dataclass(frozen=True, eq=False, repr=False)
class Groups(Node):
    """Applies an action to each group's rows, sorted by `order`."""

    keys: Fields
    order: Order
    action: Action

    @property
    def reads(self) -> Fields:
        match self.action:
            case While(call) | Scan(call) | MapStream(call):
                inputs = call.inputs
            case Annotate(outputs):
                inputs = tuple(name for each in outputs for name in inputs_of(each))
            case _:
                inputs = self.made
        return extended(self.keys, (*self.order.fields, *inputs))

    @property
    def made(self) -> Fields:
        """The fields that the action computes. One may take the place of a key."""
        match self.action:
            case Scan(call) | MapStream(call):
                return call.outputs
            case Annotate(outputs):
                return tuple(each.name for each in outputs)
            case Sessions(bounds):
                return bounds
        return ()

    @property
    def calls_users(self) -> bool:
        if isinstance(self.action, Annotate):
            return any(_calls_users(x) for x in self.action.outputs if isinstance(x, Framed))
        return isinstance(self.action, While | Scan | MapStream)

    def _checked_fields(self) -> Fields:
        require(self.reads, self.input.fields)
        if isinstance(self.action, MapStream):
            return distinct((*self.keys, *self.made))
        return extended(self.input.fields, self.made)


@dataclass(frozen=True, eq=False, repr=False)
class Join(Node):
    """A key with one name on both sides appears once."""

    how: How
    left_on: Fields
    right_on: Fields
    smaller: Side | None = None  # The side that the user expects to be smaller.
    tiny: bool = False  # Whether that side should be copied to every task, whatever its size.

    @property
    def broadcastable(self) -> tuple[Side, ...]:
        """The sides whose unmatched rows it drops, so that each task may have all of one."""
        if self.how in ("inner", "cross"):
            return "right", "left"
        return () if self.how == "outer" else ("left",) if self.how == "right" else ("right",)

    @property
    def merged_keys(self) -> Fields:
        return tuple(a for a, b in zip(self.left_on, self.right_on, strict=True) if a == b)

    def _checked_fields(self) -> Fields:
        left, right = (side.fields for side in self.inputs)
        require(self.left_on, left, " That is on the left of the join.")
        require(self.right_on, right, " That is on the right of the join.")
        if self.how in ("semi", "anti"):
            return left
        added = (name for name in right if name not in self.merged_keys)
        return distinct((*left, *added), ' Pass suffix="_right", or rename or discard one.')


@dataclass(frozen=True, eq=False, repr=False)
class Sort(Node):
    order: Order
    limit: int | None = None

    def _checked_fields(self) -> Fields:
        require(self.order.fields, self.input.fields)
        return self.input.fields


@dataclass(frozen=True, eq=False, repr=False)
class Limit(Node):
    n: int


@dataclass(frozen=True, eq=False, repr=False)
class Sample(Node):
    """Picks rows by their position in the whole pipe or, where order is open, by their values."""

    fraction: float
    seed: int
    by_value: bool
    earlier: int  # The samples that its rows have passed, whose draws it must not repeat.

    def in_rounds(self, rounds: tuple[int, ...]) -> Self:
        """With draws of its own for this round of each loop around it."""
        return replace(self, seed=int(digest(self.seed, rounds)[:16], 16)) if rounds else self


@dataclass(frozen=True, eq=False, repr=False)
class Debug(Node):
    label: str | None

    @property
    def title(self) -> str:
        return self.label or f"Debug, line {self.origin.place.line}"


@dataclass(frozen=True, eq=False, repr=False)
class Write(Node):
    """Passes its rows on."""

    sink: Sink


TRAP_FIELDS = ("step", "error", "row")


@dataclass(frozen=True, eq=False, repr=False)
class Trap(Write):
    """Passes its rows on. Its sink takes those that raise before it, back to the last trap."""

    max_fraction: float | None
