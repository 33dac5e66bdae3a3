"""Sparse matrices."""

from typing import Any, overload

from scaldbook.display.matrix import matrix_nodes
from scaldbook.dsl import arguments, matrix_scipy
from scaldbook.dsl import matrix_lowering as lowering
from scaldbook.dsl.arguments import origin
from scaldbook.dsl.matrix_base import Sparse
from scaldbook.dsl.matrix_lowering import COL, INDEX, ROW, VALUE
from scaldbook.dsl.matrix_scipy import Labels
from scaldbook.dsl.running import Where
from scaldbook.dsl.typed import TypedPipe
from scaldbook.dsl.vector import Vector
from scaldbook.plan.nodes import Node
from scaldbook.plan.origin import Origin
from scaldbook.plan.products import PRODUCT
from scaldbook.values.equality import is_nan
from scaldbook.values.scalars import python_scalar

_MOST_FACTORS = 8  # Repeated squares would double them without end.


class Matrix(Sparse):
    """Numbers under row and column labels of any type. It has `@`, `+`, `-`, `*` and `/`.

    >>> links = Rows([("a", "b"), ("b", "c")], ["source", "target"]).to_matrix("source", "target")
    >>> print((links + 3 * links @ links).preview())  # doctest: +ELLIPSIS
    Preview [exact] 3 cells from the whole input (... B)
       b  c
    ───────
    a  1  3
    b  ·  1
    2 rows and 2 columns
    """

    _noun = "matrix"

    def __init__(self, node: Node, factors: tuple[Node, ...] = ()) -> None:
        """A product knows its `factors`, so that a vector can meet them one at a time."""
        super().__init__(node)
        matrix_nodes.add(node)
        self._factors = factors if 0 < len(factors) <= _MOST_FACTORS else (node,)

    @overload
    def __matmul__(self, other: "Matrix") -> "Matrix": ...
    @overload
    def __matmul__(self, other: Vector) -> Vector: ...
    def __matmul__(self, other: Sparse) -> "Matrix | Vector":
        self._check_factor(other)
        if isinstance(other, Matrix):
            node = lowering.product(Origin("@", PRODUCT), self.node, other.node)
            return Matrix(node, self._factors + other._factors)
        more = len(self._factors) - 1
        made = Origin("@", "matrix @ (" * more + "matrix @ vector" + ")" * more)
        return Vector(lowering.times_vector(made, self._factors, other.node))

    def __rmatmul__(self, other: Vector) -> Vector:
        self._check_factor(other)
        more = len(self._factors) - 1
        made = Origin("@", "(" * more + "vector @ matrix" + ") @ matrix" * more)
        return Vector(lowering.vector_times(made, other.node, self._factors))

    @property
    def T(self) -> "Matrix":  # noqa: N802
        """The transpose.

        >>> Rows([("a", "b")], ["x", "y"]).to_matrix("x", "y").T.collect()
        [('b', 'a', 1)]
        """
        return Matrix(lowering.transposed(Origin("T", "T"), self.node))

    def row_sums(self) -> Vector:
        """The sum of each row.

        >>> Rows([("a", 1), ("a", 2)], ["x", "y"]).to_matrix("x", "y").row_sums().collect()
        [('a', 2)]
        """
        return self._sums(origin("row_sums"), ROW)

    def col_sums(self) -> Vector:
        """The sum of each column.

        >>> Rows([("a", 1), ("b", 1)], ["x", "y"]).to_matrix("x", "y").col_sums().collect()
        [(1, 2)]
        """
        return self._sums(origin("col_sums"), COL)

    def _sums(self, made: Origin, side: str) -> Vector:
        return _vector(made, lowering.summed(made, self.node, (side,)), side)

    def normalize_rows(self, norm: float = 1) -> "Matrix":
        """Divide each row by its norm, which is 1, 2 or `math.inf`.

        >>> matrix = Rows([("a", 1, -3), ("a", 2, 4)], ["x", "y", "n"]).to_matrix("x", "y", "n")
        >>> sorted(matrix.normalize_rows(2).collect())
        [('a', 1, -0.6), ('a', 2, 0.8)]
        """
        made = origin("normalize_rows", norm=norm)
        return Matrix(lowering.normalized(made, self.node, (ROW,), norm))

    def normalize_cols(self, norm: float = 1) -> "Matrix":
        """Divide each column by its norm, which is 1, 2 or `math.inf`.

        >>> matrix = Rows([("a", 1), ("b", 1)], ["x", "y"]).to_matrix("x", "y")
        >>> sorted(matrix.normalize_cols().collect())
        [('a', 1, 0.5), ('b', 1, 0.5)]
        """
        made = origin("normalize_cols", norm=norm)
        return Matrix(lowering.normalized(made, self.node, (COL,), norm))

    def top_per_row(self, k: int) -> "Matrix":
        """The `k` largest of each row's values that are not zero. Ties go to the first label.

        >>> matrix = Rows([("a", 1, 3), ("a", 2, 4)], ["x", "y", "n"]).to_matrix("x", "y", "n")
        >>> matrix.top_per_row(1).collect()
        [('a', 2, 4)]
        """
        made, k = origin("top_per_row", k), arguments.count("top_per_row", k)
        return Matrix(lowering.largest(made, self.node, (ROW,), k))

    def cosine_similarity(self, other: "Matrix | None" = None) -> "Matrix":
        """The cosine of the angle between each row and each row of `other`, or else of this one.

        >>> matrix = Rows([("a", 1, 3), ("a", 2, 4), ("b", 1, 9)], ["x", "y", "n"])
        >>> sorted(matrix.to_matrix("x", "y", "n").cosine_similarity().row("b").collect())
        [('a', 0.6), ('b', 1.0)]
        """
        if other is not None and not isinstance(other, Matrix):
            raise self._refusal("cosine_similarity", "another matrix", other)
        theirs = self.node if other is None else other.node
        return Matrix(lowering.cosines(origin("cosine_similarity"), self.node, theirs))

    def row(self, label: object) -> Vector:
        """One row, indexed by column.

        >>> Rows([("a", 1), ("b", 2)], ["x", "y"]).to_matrix("x", "y").row("b").collect()
        [(2, 1)]
        """
        return self._line(ROW, label, COL)

    def col(self, label: object) -> Vector:
        """One column, indexed by row.

        >>> Rows([("a", 1), ("b", 2)], ["x", "y"]).to_matrix("x", "y").col(2).collect()
        [('b', 1)]
        """
        return self._line(COL, label, ROW)

    def _line(self, side: str, label: object, along: str) -> Vector:
        wanted = python_scalar(label)
        made = origin(side, wanted)
        test = (lambda each: each != each) if is_nan(wanted) else (lambda each: each == wanted)
        return _vector(made, lowering.kept(made, self.node, test, side), along)

    def diagonal(self) -> Vector:
        """The cells whose two labels are equal.

        >>> Rows([("a", "a"), ("a", "b")], ["x", "y"]).to_matrix("x", "y").diagonal().collect()
        [('a', 1)]
        """
        made = origin("diagonal")
        return _vector(made, self._diagonal(made), ROW)

    def without_diagonal(self) -> "Matrix":
        """The cells whose two labels differ.

        >>> matrix = Rows([("a", "a"), ("a", "b")], ["x", "y"]).to_matrix("x", "y")
        >>> matrix.without_diagonal().collect()
        [('a', 'b', 1)]
        """
        return Matrix(self._diagonal(origin("without_diagonal"), on_it=False))

    def trace(self) -> TypedPipe[Any]:
        """The sum of the diagonal, as a pipe of one value.

        >>> Rows([("a", "a"), ("b", "b")], ["x", "y"]).to_matrix("x", "y").trace().collect()
        [2]
        """
        made = origin("trace")
        return TypedPipe(lowering.total(made, self._diagonal(made)))

    def _diagonal(self, made: Origin, on_it: bool = True) -> Node:
        """As a label, NaN equals NaN."""
        test = lambda row, col: (row == col or (row != row and col != col)) == on_it
        return lowering.kept(made, self.node, test, ROW, COL)

    @staticmethod
    def from_scipy(array: Any, rows: Labels = None, cols: Labels = None) -> "Matrix":
        """The cells of a 2-D SciPy or NumPy array, under these labels or else their positions.

        >>> from scipy.sparse import csr_array
        >>> Matrix.from_scipy(csr_array([[0, 5], [0, 0]]), rows=["a", "b"]).collect()
        [('a', 1, 5)]
        """
        return Matrix(matrix_scipy.cells_of(array, {ROW: rows, COL: cols}))

    def to_scipy(
        self, rows: Labels = None, cols: Labels = None, on: Where | None = None
    ) -> tuple[Any, list[Any], list[Any]]:
        """A `csr_array`, and its row and column labels by position: those given, or else sorted.

        >>> matrix = Rows([("b", 0), ("a", 2)], ["x", "y"]).to_matrix("x", "y")
        >>> array, rows, cols = matrix.to_scipy(cols=range(3))
        >>> array.toarray().tolist(), rows
        ([[0, 0, 1], [1, 0, 0]], ['a', 'b'])
        """
        matrix_scipy.sparse_module()  # Before the run.
        array, labels = matrix_scipy.array_of(self._frame(on), {ROW: rows, COL: cols})
        return array.tocsr(), labels[0], labels[1]


def _vector(made: Origin, cells: Node, side: str) -> Vector:
    return Vector(lowering.selected(made, cells, **{INDEX: side, VALUE: VALUE}))
