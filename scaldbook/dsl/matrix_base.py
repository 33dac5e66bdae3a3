"""What matrices and vectors share: arithmetic on each cell, and the ways out."""

from collections.abc import Callable
from numbers import Number
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from scaldbook.dsl import arguments
from scaldbook.dsl import matrix_chains as chains
from scaldbook.dsl import matrix_lowering as lowering
from scaldbook.dsl.arguments import Names, origin, shown
from scaldbook.dsl.base import BasePipe, relabelled, with_steps
from scaldbook.dsl.matrix_chains import Chain
from scaldbook.dsl.matrix_lowering import COL, INDEX, ROW, VALUE
from scaldbook.dsl.pipe import Pipe
from scaldbook.dsl.running import Where
from scaldbook.dsl.typed import TypedPipe
from scaldbook.errors import PlanError
from scaldbook.plan.nodes import Node
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import Call, Map, Select
from scaldbook.values.codec import to_rows

if TYPE_CHECKING:
    from scaldbook.dsl.tap import Tap

_EACH_CELL = " To change each cell that is not zero, use map_values."


class Sparse(BasePipe):
    """Numbers under labels. Any cell that it does not hold is zero."""

    _noun: str
    __array_ufunc__ = None  # So that NumPy leaves `np.float64(2) * matrix` to `__rmul__`.

    def __init__(self, node: Node, chain: Chain | None = None) -> None:
        """`chain` is the product that the node is, if a further `@` may bracket it anew."""
        super().__init__(node)
        self._chain = chain

    def _like(self, node: Node) -> Self:
        return type(self)(node)

    def map_values(self, fn: Callable[[Any], Any]) -> Self:
        """`fn` of each value that is not zero. A result of zero or None drops the cell.

        >>> vector = Rows([("a", 1), ("b", 3)], ["key", "n"]).to_vector("key", "n")
        >>> vector.map_values(lambda n: n - 1).collect()
        [('b', 2)]
        """
        call = Call(arguments.function(fn, 1), (VALUE,), (VALUE,))
        made = origin("map_values", call.function)
        return self._like(lowering.without_zeros(made, with_steps(self.node, Map(made, (call,)))))

    def binarize(self) -> Self:
        """1 in each cell that is not zero.

        >>> Rows([("a", -2.5)], ["key", "n"]).to_vector("key", "n").binarize().collect()
        [('a', 1)]
        """
        return self._like(lowering.computed(origin("binarize"), self.node, [], value=lambda: 1))

    def sum(self) -> TypedPipe[Any]:
        """The sum of all cells, as a pipe of one value.

        >>> Rows([("a", 1), ("b", 3)], ["key", "n"]).to_vector("key", "n").sum().collect()
        [4]
        """
        return TypedPipe(lowering.total(origin("sum"), self.node))

    def __add__(self, other: Self) -> Self:
        return self._like(lowering.added(self._with("+", other), self.node, other.node))

    def __radd__(self, other: int) -> Self:
        if isinstance(other, int) and other == 0:  # Where `sum(matrices)` starts.
            return self
        raise self._refusal("+", f"another {self._noun}", other, _EACH_CELL)

    def __sub__(self, other: Self) -> Self:
        made = self._with("-", other)
        negated = lowering.computed(made, other.node, [VALUE], value=lambda value: -value)
        return self._like(lowering.added(made, self.node, negated))

    def __rsub__(self, other: float) -> Self:
        raise self._refusal("-", f"another {self._noun}", other, _EACH_CELL)

    def __mul__(self, other: Self | float) -> Self:
        if isinstance(other, BasePipe):
            return self._like(lowering.multiplied(self._with("*", other), self.node, other.node))
        factor = self._number("*", other)
        return self._mapped("*", f"{self._noun} * {shown(factor)}", lambda value: value * factor)

    __rmul__ = __mul__

    def __truediv__(self, other: float) -> Self:
        if not (divisor := self._number("/", other)):
            raise PlanError(f"Cannot divide a {self._noun} by zero.")
        return self._mapped("/", f"{self._noun} / {shown(divisor)}", lambda value: value / divisor)

    def __neg__(self) -> Self:
        return self._mapped("-", f"-{self._noun}", lambda value: -value)

    def __abs__(self) -> Self:
        return self._mapped("abs", f"abs({self._noun})", lambda value: abs(value))

    def _mapped(self, verb: str, label: str, fn: Callable[[Any], Any]) -> Self:
        return self._like(lowering.mapped(Origin(verb, label), self.node, fn))

    def _with(self, operator: str, other: object) -> Origin:
        if type(other) is not type(self):
            raise self._refusal(operator, f"another {self._noun}", other, _EACH_CELL)
        return Origin(operator, f"{self._noun} {operator} {self._noun}")

    def _number(self, operator: str, other: object) -> Any:
        number = other.item() if isinstance(other, np.generic) else other
        if not isinstance(number, Number):
            raise self._refusal(operator, "a number", other)
        return number

    def _refusal(self, operator: str, wanted: str, other: object, hint: str = "") -> PlanError:
        """The hint is for a number."""
        return PlanError(
            f"`{operator}` on a {self._noun} takes {wanted}, not {type(other).__name__}."
            + hint * isinstance(other, Number)
        )

    def _product(self, other: "Sparse") -> tuple[Node, Chain]:
        """The node of `self @ other`, and its factors as they are bracketed."""
        if not isinstance(other, Sparse):
            raise self._refusal("@", "a matrix or a vector", other, " To scale it, use `*`.")
        made = Origin("@", f"{self._noun} @ {other._noun}")
        left, right = self._factor(made, COL), other._factor(made, ROW)
        chain = Chain(self._chain or left, other._chain or right)
        if self is other or not chains.is_short(chain):  # A square computes its root once.
            chain = Chain(left, right)
        if (best := chains.cheapest(chain)) == chain:
            node = lowering.product(made, left, right)
        else:
            node = chains.lowered(made, best)
        labels = tuple(field for field in node.fields if field in (ROW, COL))
        if len(labels) == 1:
            node = lowering.selected(made, node, index=labels[0], value=VALUE)
        return node if best == chain else relabelled(node, chains.spelled(best)), best

    def _factor(self, made: Origin, side: str) -> Node:
        if INDEX not in self.node.fields:
            return self.node
        return lowering.selected(made, self.node, **{side: INDEX, VALUE: VALUE})

    def to_pipe(self) -> Pipe:
        """A row for each cell that is not zero: `row`, `col`, `value`, or `index`, `value`.

        >>> Rows([("a", "b", 2)], ["x", "y", "n"]).to_matrix("x", "y", "n").to_pipe().fields
        ('row', 'col', 'value')
        """
        return Pipe(with_steps(self.node, Select.only(origin("to_pipe"), self.node.fields)))

    def collect(self, on: Where | None = None) -> list[tuple[Any, ...]]:
        """The rows of `to_pipe()`, in no set order.

        >>> Rows([("a", "b", 2)], ["x", "y", "n"]).to_matrix("x", "y", "n").collect()
        [('a', 'b', 2)]
        """
        return to_rows(self._frame_for_python(on))

    def write(self, sink: "Tap", partition_by: Names | None = None) -> Self:
        """Declare a sink for the rows of `to_pipe()`.

        >>> _ = Rows(["a", "a"], "key").to_vector("key").write(Csv("out/counts.csv")).run()
        >>> Csv("out/counts.csv").to_vector("index", "value").collect()
        [('a', 2)]
        """
        return self._like(self._written(sink, partition_by))

    def debug(self, label: str | None = None) -> Self:
        """Show the cells at this point in a `%%scald` cell.

        >>> Rows(["a"], "key").to_vector("key").debug("counts").collect()
        [('a', 1)]
        """
        return self._like(self._debugged(label))

    def name(self, label: str) -> Self:
        """Call the last step `label` in plans and errors.

        >>> Rows(["a"], "key").to_vector("key").name("counts").plan().steps[-1].label
        'counts'
        """
        return self._like(relabelled(self.node, str(label)))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


def cells_from(verb: str, pipe: Pipe, value: str | None, **labels: str) -> Node:
    """With no `value`, each row counts as 1."""
    given = [*labels.values(), *([] if value is None else [value])]
    if len(sources := arguments.names(*given)) != len(given):
        raise PlanError(f"`{verb}` takes one field for each label. Map several to a tuple first.")
    made = origin(verb, *sources)
    node = lowering.selected(made, pipe.node, **dict(zip([*labels, VALUE], sources, strict=False)))
    if value is None:
        node = lowering.computed(made, node, [], value=lambda: 1)
    return lowering.summed(made, node, tuple(labels))
