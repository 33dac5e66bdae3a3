"""The laws that let partitions be reduced apart, and a search for values that break one."""

import random
import reprlib
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from scaldbook.algebra.alike import alike, magnitude
from scaldbook.algebra.monoid import Combiner, Reducer
from scaldbook.errors import described
from scaldbook.values.codec import to_column, to_values

Runs = Sequence[Sequence[Any]]
State = tuple[Any, ...]
"""One for each of a combiner's monoids."""

_TRIALS = 200
_LONGEST_RUN = 64


def _reduced(reducer: Reducer | None, values: Sequence[Any]) -> Any:
    """Functions get copies, since they may change their arguments."""
    assert reducer is not None
    return reducer.reduce(deepcopy(v) for v in values if v is not None or reducer.keeps_none)


@dataclass(frozen=True)
class Algebra:
    """A combiner's Python form."""

    combiner: Combiner

    def of(self, *runs: Sequence[Any]) -> State:
        values = list(chain(*runs))
        return tuple(_reduced(monoid.start, values) for monoid in self.combiner.monoids)

    def merge(self, *states: State) -> State:
        pairs = zip(self.combiner.monoids, zip(*states, strict=True), strict=True)
        return tuple(_reduced(monoid.merge, parts) for monoid, parts in pairs)

    def result(self, state: State) -> Any:
        presenter = self.combiner.presenter
        column = presenter.column(*(to_column([part]) for part in state))
        return presenter.value(*deepcopy(state)) if column is None else to_values(column)[0]


class Law(NamedTuple):
    """Two ways to a state from some runs of values, which must agree. The left is the plainer."""

    name: str
    runs: int
    left_text: str
    left: Callable[..., State]
    right_text: str
    right: Callable[..., State]


ASSOCIATIVITY = Law(
    "associativity",
    3,
    "merge(merge(a, b), c)",
    lambda m, a, b, c: m.merge(m.merge(m.of(a), m.of(b)), m.of(c)),
    "merge(a, merge(b, c))",
    lambda m, a, b, c: m.merge(m.of(a), m.merge(m.of(b), m.of(c))),
)
IDENTITY = Law(
    "identity",
    1,
    "a alone",
    lambda m, a: m.of(a),
    "a merged with partitions of no values",
    lambda m, a: m.merge(m.of(), m.of(a), m.of()),
)
PARTITIONING = Law(
    "partitioning",
    2,
    "one pass over a and b",
    lambda m, a, b: m.of(a, b),
    "merge(a, b)",
    lambda m, a, b: m.merge(m.of(a), m.of(b)),
)
COMMUTATIVITY = Law(
    "commutativity",
    2,
    "merge(a, b)",
    lambda m, a, b: m.merge(m.of(a), m.of(b)),
    "merge(b, a)",
    lambda m, a, b: m.merge(m.of(b), m.of(a)),
)


class Breach(NamedTuple):
    law: Law
    runs: Runs
    left: str  # What each side did, such as "gives 3".
    right: str

    def __str__(self) -> str:
        def shown(run: Sequence[Any]) -> str:
            return reprlib.repr(run[0]) if len(run) == 1 else f"the values {reprlib.repr(run)}"

        given = ", ".join(f"{x} = {shown(run)}" for x, run in zip("abc", self.runs, strict=False))
        law = self.law
        return f"with {given}, {law.left_text} {self.left}, but {law.right_text} {self.right}"


def breach_of(law: Law, combiner: Combiner, runs: Runs) -> Breach | None:
    """States may differ if their results do not. An error on the law's left side is raised."""
    algebra = Algebra(combiner)
    left = law.left(algebra, *runs)
    try:
        right = law.right(algebra, *runs)
    except Exception as error:
        return Breach(law, runs, "works", f"raises {described(error)}")
    scale = magnitude([algebra.of([value]) for value in chain(*runs)])
    if alike(left, right, scale):
        return None
    ours, theirs = algebra.result(left), algebra.result(right)
    if alike(ours, theirs, scale):
        return None
    return Breach(law, runs, f"gives {reprlib.repr(ours)}", f"gives {reprlib.repr(theirs)}")


def first_breach(law: Law, combiner: Combiner, values: Sequence[Any]) -> Breach | None:
    """Tries runs of one value, then longer ones. It tries the same ones each time."""
    rng = random.Random(0)
    for trial in range(_TRIALS):
        longest = 1 if trial < 0.75 * _TRIALS else 4 if trial < 0.97 * _TRIALS else _LONGEST_RUN
        runs = [rng.choices(values, k=rng.randint(1, longest)) for _ in range(law.runs)]
        if breach := breach_of(law, combiner, runs):
            return _shrunk(breach, combiner)
    return None


def _shrunk(breach: Breach, combiner: Combiner) -> Breach:
    while True:
        smaller = (breach_of(breach.law, combiner, runs) for runs in _one_fewer(breach.runs))
        if not (found := next(filter(None, smaller), None)):
            return breach
        breach = found


def _one_fewer(runs: Runs) -> Iterator[Runs]:
    for which, run in enumerate(runs):
        for place in range(len(run) if len(run) > 1 else 0):
            yield [*runs[:which], [*run[:place], *run[place + 1 :]], *runs[which + 1 :]]
