"""The steps that work on a row, or a batch of rows, without regard to the others."""

from dataclasses import dataclass

from scaldbook.formats.base import Condition
from scaldbook.lambdas.function import Function
from scaldbook.plan.fields import Fields, distinct, extended, require
from scaldbook.plan.origin import Origin


@dataclass(frozen=True)
class Call:
    """A function and the fields that it takes and gives."""

    function: Function
    inputs: Fields
    outputs: Fields = ()
    unpack: bool = False  # Whether it gives a tuple, with a place for each output.
    ours: bool = False  # Whether a verb made the function, rather than the user.
    helpers: tuple[Function, ...] = ()  # The user's functions that a column form calls.


@dataclass(frozen=True)
class Map:
    """Every call sees the step's input."""

    origin: Origin
    calls: tuple[Call, ...]

    def after(self, fields: Fields) -> Fields:
        require((name for call in self.calls for name in call.inputs), fields)
        return extended(fields, distinct(name for call in self.calls for name in call.outputs))


@dataclass(frozen=True)
class FlatMap:
    origin: Origin
    call: Call

    def after(self, fields: Fields) -> Fields:
        require(self.call.inputs, fields)
        return extended(fields, distinct(self.call.outputs))


@dataclass(frozen=True)
class Filter:
    """Keeps the rows on which the call's truth is `keep`."""

    origin: Origin
    call: Call
    keep: bool = True
    lenient: bool = False  # A later filter's copy, which keeps any batch that it fails on.

    def after(self, fields: Fields) -> Fields:
        require(self.call.inputs, fields)
        return fields


@dataclass(frozen=True)
class Sieve:
    """May drop the rows that a later filter would, as a reader may for a `Request`'s conditions."""

    origin: Origin
    conditions: tuple[Condition, ...]

    def after(self, fields: Fields) -> Fields:
        require((condition.field for condition in self.conditions), fields)
        return fields


@dataclass(frozen=True)
class Select:
    """Gives `sources` the `names`, and drops the other fields."""

    origin: Origin
    names: Fields
    sources: Fields

    @classmethod
    def only(cls, origin: Origin, fields: Fields) -> "Select":
        return cls(origin, fields, fields)

    def after(self, fields: Fields) -> Fields:
        require(self.sources, fields)
        return distinct(self.names)


@dataclass(frozen=True)
class Unpivot:
    origin: Origin
    sources: Fields
    name: str
    value: str

    def after(self, fields: Fields) -> Fields:
        require(distinct(self.sources), fields)
        others = (field for field in fields if field not in self.sources)
        return distinct((*others, self.name, self.value))


@dataclass(frozen=True)
class MapBatches:
    """The call takes and gives a pandas data frame."""

    origin: Origin
    call: Call

    def after(self, fields: Fields) -> Fields:
        require(self.call.inputs, fields)
        return distinct(self.call.outputs)


@dataclass(frozen=True)
class Peek:
    """A `debug` in a full run. It tallies its first rows."""

    origin: Origin

    def after(self, fields: Fields) -> Fields:
        return fields


Step = Map | FlatMap | Filter | Sieve | Select | Unpivot | MapBatches | Peek


def calls_of(step: Step) -> tuple[Call, ...]:
    if isinstance(step, Map):
        return step.calls
    return (step.call,) if isinstance(step, FlatMap | Filter | MapBatches) else ()


def changes_count(step: Step) -> bool:
    """Whether it may give more or fewer rows than it takes."""
    if isinstance(step, Map):
        return step.origin.trapped
    return not isinstance(step, Select | Peek)


def is_pinned(step: Step) -> bool:
    """Whether a trap or a counter would show that the step was moved or skipped."""
    return any(step.origin.trapped or call.function.counts for call in calls_of(step))
