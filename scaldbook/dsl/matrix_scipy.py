"""Cells to and from SciPy's sparse arrays."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from scaldbook.dsl.arguments import shown
from scaldbook.dsl.matrix_lowering import VALUE, summed
from scaldbook.dsl.tap import read_node
from scaldbook.errors import Place, PlanError
from scaldbook.formats.rows import from_rows
from scaldbook.plan.nodes import Node
from scaldbook.values import dtypes
from scaldbook.values.codec import to_column, to_values
from scaldbook.values.labels import distinct_labels, positions, sorted_labels
from scaldbook.values.scalars import python_scalar

Labels = Iterable[Any] | None


def sparse_module() -> Any:
    try:
        from scipy import sparse
    except ImportError as error:
        raise PlanError('This needs SciPy. Install it: pip install "scaldbook[scipy]".') from error
    return sparse


def cells_of(array: Any, sides: Mapping[str, Labels]) -> Node:
    """`sides` has each label field, with its labels by position."""
    sparse = sparse_module()
    if not (sparse.issparse(array) or isinstance(array, np.ndarray)):
        raise PlanError(f"Expected a SciPy or NumPy array, but got a {type(array).__name__}.")
    if array.ndim != len(sides) or array.dtype.kind not in "biuf":
        raise PlanError(
            f"Expected a {len(sides)}-D array of real numbers, "
            f"but got a {array.ndim}-D array of {array.dtype}."
        )
    if isinstance(array, np.ndarray):  # A masked cell is missing, and SciPy has no 16-bit floats.
        array = np.ma.filled(array, 0).astype(
            "f4" if array.dtype == "f2" else array.dtype, copy=False
        )
    coo = sparse.coo_array(array)
    columns = {}
    for (field, given), places, length in zip(sides.items(), coo.coords, coo.shape, strict=True):
        if given is None:
            columns[field] = pl.Series(places.astype(np.int64))
        elif isinstance(given, set | frozenset):
            raise PlanError(f"The {field} labels go by position, so give a list, not a set.")
        elif len(labels := _checked(field, given)) == length:
            columns[field] = labels.gather(places)
        else:
            raise PlanError(f"The array needs {length:,} {field} labels, not {len(labels):,}.")
    columns[VALUE] = pl.Series(coo.data.copy())  # Polars would share the user's memory.
    source = from_rows(pl.DataFrame(columns), None)
    size = " by ".join(f"{length:,}" for length in coo.shape)
    source.label = f"from_scipy({size})"
    read = read_node(source, "from_scipy", Place.of_caller())
    return summed(read.origin, read, tuple(sides))


def array_of(cells: pl.DataFrame, sides: Mapping[str, Labels]) -> tuple[Any, list[list[Any]]]:
    """A COO array, and each side's labels by position."""
    axes, coords = [], []
    for field, given in sides.items():
        labels = sorted_labels(cells[field]) if given is None else _checked(field, given)
        places = positions(cells[field], labels)
        if places.has_nulls():
            [stray] = to_values(cells[field].filter(places.is_null()).head(1))
            raise PlanError(f"A cell has the {field} label {shown(stray)}, which was not listed.")
        axes.append(to_values(labels))
        coords.append(places.to_numpy())
    shape = tuple(map(len, axes))
    return sparse_module().coo_array((_numbers(cells[VALUE]), tuple(coords)), shape=shape), axes


def _checked(field: str, given: Iterable[Any]) -> pl.Series:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise PlanError(f"Expected a list of {field} labels, but got {shown(given)}.")
    labels = to_column(list(map(python_scalar, given)))
    if len(distinct_labels(labels)) < len(labels):
        raise PlanError(f"The {field} labels must all differ.")
    return labels


def _numbers(values: pl.Series) -> Any:
    values = dtypes.widened(values)
    if values.dtype in (pl.Int64, pl.Float64, pl.Boolean):
        return values.to_numpy(writable=True)
    numbers = to_values(values)
    for number in numbers:
        if not (isinstance(number, float) or (isinstance(number, int) and abs(number) < 2**63)):
            raise PlanError(
                f"SciPy cannot hold {shown(number)} exactly. Call map_values(float) first."
            )
    return np.array(numbers)
