"""What matrices and vectors share: arithmetic on each cell, and the ways out."""

from collections.abc import Callable
from numbers import Number
from typing import TYPE_CHECKING, Any, Self

from scaldbook.dsl import arguments
from scaldbook.dsl import matrix_lowering as lowering
from scaldbook.dsl.arguments import Names, origin, shown
from scaldbook.dsl.base import BasePipe, relabelled, with_steps
from scaldbook.dsl.matrix_lowering import VALUE, unboxed
from scaldbook.dsl.pipe import Pipe
from scaldbook.dsl.running import Where
from scaldbook.dsl.typed import TypedPipe, only_value
from scaldbook.errors import PlanError
from scaldbook.plan.nodes import Node
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import Call, Map, Select
from scaldbook.values.codec import to_rows
from scaldbook.values.scalars import python_scalar

if TYPE_CHECKING:
    from scaldbook.dsl.tap import Tap

_EACH_CELL = " To change each cell that is not zero, use map_values."


class Sparse(BasePipe):
    """Numbers under labels. Any cell that it does not hold is zero."""

    _noun: str
    __array_ufunc__ = None  # So that NumPy leaves `np.float64(2) * matrix` to `__rmul__`.

    def __init__(self, node: Node) -> None:
        if not isinstance(node, Node):
            raise PlanError(
                f"Make a {self._noun} from a pipe with to_{self._noun}, "
                f"or from an array with {type(self).__name__}.from_scipy."
            )
        super().__init__(node)

    def _like(self, node: Node) -> Self:
        return type(self)(node)

    def map_values(self, fn: Callable[[Any], Any]) -> Self:
        """`fn` of each value that is not zero. A result of zero or None drops the cell.

        >>> vector = Rows([("a", 1), ("b", 3)], ["key", "n"]).to_vector("key", "n")
        >>> vector.map_values(lambda n: n - 1).collect()
        [('b', 2)]
        """
        made = origin("map_values", arguments.function(fn, 1))
        call = Call(arguments.function(lambda value: unboxed(fn(value))), (VALUE,), (VALUE,))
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

    def __mul__(self, other: Self | float | TypedPipe[Any]) -> Self:
        if isinstance(other, TypedPipe):
            return self._scaled("*", other, lambda value, factor: value * factor)
        if isinstance(other, BasePipe):
            return self._like(lowering.multiplied(self._with("*", other), self.node, other.node))
        factor = self._number("*", other)
        return self._mapped("*", f"{self._noun} * {shown(factor)}", lambda value: value * factor)

    __rmul__ = __mul__

    def __truediv__(self, other: float | TypedPipe[Any]) -> Self:
        if isinstance(other, TypedPipe):
            return self._scaled("/", other, lambda value, divisor: value / divisor)
        if not (divisor := self._number("/", other)):
            raise PlanError(f"Cannot divide a {self._noun} by zero.")
        return self._mapped("/", f"{self._noun} / {shown(divisor)}", lambda value: value / divisor)

    def __neg__(self) -> Self:
        return self._mapped("-", f"-{self._noun}", lambda value: -value)

    def __abs__(self) -> Self:
        return self._mapped("abs", f"abs({self._noun})", lambda value: abs(value))

    def _mapped(self, verb: str, label: str, fn: Callable[[Any], Any]) -> Self:
        return self._like(lowering.mapped(Origin(verb, label), self.node, fn))

    def _scaled(self, operator: str, one: TypedPipe[Any], fn: Callable[[Any, Any], Any]) -> Self:
        made = Origin(operator, f"{self._noun} {operator} number")
        return self._like(lowering.scaled(made, self.node, only_value(made, one.node), fn))

    def _with(self, operator: str, other: object) -> Origin:
        if type(other) is not type(self):
            raise self._refusal(operator, f"another {self._noun}", other, _EACH_CELL)
        return Origin(operator, f"{self._noun} {operator} {self._noun}")

    def _number(self, operator: str, other: object) -> Any:
        number = python_scalar(other)
        if not isinstance(number, Number):
            raise self._refusal(operator, "a number", other)
        return number

    def _refusal(self, operator: str, wanted: str, other: object, hint: str = "") -> PlanError:
        """The hint is for a number."""
        return PlanError(
            f"`{operator}` on a {self._noun} takes {wanted}, not {type(other).__name__}."
            + hint * isinstance(other, Number)
        )

    def _check_factor(self, other: object) -> None:
        if not isinstance(other, Sparse):
            raise self._refusal("@", "a matrix or a vector", other, " To scale it, use `*`.")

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
    else:
        node = lowering.computed(made, node, [VALUE], value=unboxed)
    return lowering.summed(made, node, tuple(labels))
