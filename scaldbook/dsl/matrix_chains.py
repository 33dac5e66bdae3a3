"""Choosing the order in which a chain of products is multiplied."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from scaldbook.dsl.matrix_lowering import COL, ROW, labels_of, product
from scaldbook.plan.nodes import Aggregate, Node
from scaldbook.plan.origin import Origin
from scaldbook.runners.preview import sample_plan

_MOST_FACTORS = 8
_CLEARLY = 2  # Estimates are rough, so the user's order stands unless another is this much cheaper.


@dataclass(frozen=True)
class Chain:
    """A product, bracketed. A node is a factor, with `ROW`, `COL` or both."""

    left: "Chain | Node"
    right: "Chain | Node"


def factors_of(chain: Chain | Node) -> list[Node]:
    if isinstance(chain, Node):
        return [chain]
    return factors_of(chain.left) + factors_of(chain.right)


def is_short(chain: Chain) -> bool:
    return len(factors_of(chain)) <= _MOST_FACTORS


def lowered(made: Origin, chain: Chain | Node) -> Node:
    if isinstance(chain, Node):
        return chain
    return product(made, lowered(made, chain.left), lowered(made, chain.right))


def spelled(chain: Chain) -> str:
    def side(part: Chain | Node) -> str:
        if isinstance(part, Chain):
            return f"({spelled(part)})"
        return "matrix" if len(labels_of(part)) == 2 else "vector"

    return f"{side(chain.left)} @ {side(chain.right)}"


class _Size(NamedTuple):
    rows: float
    cols: float
    cells: float
    work: float = 0  # The terms that it takes to make.

    def times(self, other: "_Size") -> "_Size":
        """As if each side's cells were spread evenly."""
        terms = self.cells * other.cells / max(self.cols, other.rows)
        room = self.rows * other.cols
        cells = -room * math.expm1(-terms / room)
        return _Size(self.rows, other.cols, cells, self.work + other.work + terms)


def cheapest(written: Chain) -> Chain:
    """The same factors, bracketed to make the fewest terms."""
    factors = factors_of(written)
    if len(factors) == 2 or not (sizes := _sampled_sizes(factors)):
        return written

    @cache
    def size(chain: Chain | Node) -> _Size:
        return (
            sizes[chain] if isinstance(chain, Node) else size(chain.left).times(size(chain.right))
        )

    @cache
    def part(start: int, end: int) -> Chain | Node:
        return factors[start] if end - start == 1 else best(start, end)

    def best(start: int, end: int) -> Chain:
        splits = (Chain(part(start, at), part(at, end)) for at in range(start + 1, end))
        return min(splits, key=lambda chain: size(chain).work)

    found = best(0, len(factors))
    return found if _CLEARLY * size(found).work < size(written).work else written


def _sampled_sizes(factors: Sequence[Node]) -> dict[Node, _Size] | None:
    """None if a sample fails. The run will say why."""
    sides = {
        (factor, side): Aggregate(factor.origin, (factor,), (side,), ())
        for factor in factors
        for side in labels_of(factor)
    }
    samples = sample_plan(list(sides.values()))
    if any(sample.error for sample in samples.values()):
        return None

    def count(node: Node | None) -> int:
        return max(1, samples[node].estimate or samples[node].rows) if node else 1

    return {
        each: _Size(count(sides.get((each, ROW))), count(sides.get((each, COL))), count(each))
        for each in factors
    }
