"""Sparse vectors."""

from typing import TYPE_CHECKING, Any

from scaldbook.dsl import arguments, matrix_scipy
from scaldbook.dsl import matrix_lowering as lowering
from scaldbook.dsl.arguments import origin
from scaldbook.dsl.matrix_base import Sparse
from scaldbook.dsl.matrix_lowering import INDEX, VALUE
from scaldbook.dsl.matrix_scipy import Labels
from scaldbook.dsl.running import Where
from scaldbook.dsl.typed import TypedPipe
from scaldbook.plan.origin import Origin

if TYPE_CHECKING:
    from scaldbook.dsl.matrix import Matrix


class Vector(Sparse):
    """Numbers under labels of any type, with a matrix's arithmetic. `v @ w` is a pipe of one value.

    >>> counts = Rows("a b a".split(), "word").to_vector("word")
    >>> sorted((2 * counts).collect()), (counts @ counts).collect()
    ([('a', 4), ('b', 2)], [5])
    """

    _noun = "vector"

    def __matmul__(self, other: "Vector") -> TypedPipe[Any]:
        self._check_factor(other)
        if not isinstance(other, Vector):
            return NotImplemented  # The matrix takes over.
        return TypedPipe(lowering.dot(Origin("@", "vector @ vector"), self.node, other.node))

    def normalize(self, norm: float = 1) -> "Vector":
        """Divide by the norm, which is 1, 2 or `math.inf`.

        >>> sorted(Rows("a b a a".split(), "word").to_vector("word").normalize().collect())
        [('a', 0.75), ('b', 0.25)]
        """
        return Vector(lowering.normalized(origin("normalize", norm=norm), self.node, (), norm))

    def top(self, k: int) -> "Vector":
        """The `k` largest values that are not zero. Ties go to the first label.

        >>> Rows("a b a".split(), "word").to_vector("word").top(1).collect()
        [('a', 2)]
        """
        return Vector(lowering.largest(origin("top", k), self.node, (), arguments.count("top", k)))

    def outer(self, other: "Vector") -> "Matrix":
        """The matrix of each of these values times each of `other`.

        >>> Rows(["a"], "key").to_vector("key").outer(Rows([7, 7], "n").to_vector("n")).collect()
        [('a', 7, 2)]
        """
        from scaldbook.dsl.matrix import Matrix

        if not isinstance(other, Vector):
            raise self._refusal("outer", "another vector", other)
        return Matrix(lowering.outer(origin("outer"), self.node, other.node))

    def to_diagonal(self) -> "Matrix":
        """The matrix with this diagonal. `matrix @ v.to_diagonal()` scales each column.

        >>> Rows(["a", "a"], "key").to_vector("key").to_diagonal().collect()
        [('a', 'a', 2)]
        """
        from scaldbook.dsl.matrix import Matrix

        made = origin("to_diagonal")
        return Matrix(lowering.selected(made, self.node, row=INDEX, col=INDEX, value=VALUE))

    @staticmethod
    def from_scipy(array: Any, index: Labels = None) -> "Vector":
        """The cells of a 1-D SciPy or NumPy array, under these labels or else their positions.

        >>> import numpy as np
        >>> Vector.from_scipy(np.array([0, 5]), ["a", "b"]).collect()
        [('b', 5)]
        """
        return Vector(matrix_scipy.cells_of(array, {INDEX: index}))

    def to_scipy(self, index: Labels = None, on: Where | None = None) -> tuple[Any, list[Any]]:
        """A 1-D `coo_array`, and its labels by position: those given, or else sorted.

        >>> array, index = Rows("b a b".split(), "word").to_vector("word").to_scipy()
        >>> array.toarray().tolist(), index
        ([1, 2], ['a', 'b'])
        """
        matrix_scipy.sparse_module()  # Before the run.
        array, [labels] = matrix_scipy.array_of(self._frame(on), {INDEX: index})
        return array, labels
