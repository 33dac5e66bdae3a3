"""What every kernel builds on."""

from collections.abc import Callable
from itertools import repeat
from types import NoneType
from typing import Any, TypeVar

import numpy as np
import polars as pl

from scaldbook.lambdas.refusal import UnsupportedError
from scaldbook.lambdas.vectors.columns import blanked, read, write
from scaldbook.lambdas.vectors.merging import merge
from scaldbook.lambdas.vectors.operands import (
    ABSENT,
    SCALARS,
    Absent,
    Column,
    Computed,
    Constant,
    Ints,
    Mask,
    Mixed,
    Operand,
    type_name,
    within,
)
from scaldbook.lambdas.vectors.rows import Rows
from scaldbook.values.codec import to_column, to_values

T = TypeVar("T")
Kernel = Callable[..., Operand]

WHOLE = (bool, int)
REAL = (bool, int, float)
_KINDS: dict[Any, type] = {np.dtype(kind): kind for kind in REAL}


class AlwaysRaisesError(Exception):
    """Python raises on every row that gets here."""


def unsupported(*operands: Operand) -> UnsupportedError:
    return UnsupportedError(f"has no column form for {' and '.join(map(type_name, operands))}")


def apply(rows: Rows, kernel: Kernel, /, *operands: Operand, **options: Operand) -> Operand:
    """Run a kernel on each case of its mixed operands. What it cannot do with None, trips."""
    rows.run.step()
    for place, operand in enumerate(operands):
        if isinstance(operand, Mixed):
            before, after = operands[:place], operands[place + 1 :]
            return merge(
                [
                    (mask, apply(rows.where(mask), kernel, *before, case, *after, **options))
                    for mask, case in operand.cases
                ]
            )
    try:
        return kernel(rows, *operands, **options)
    except AlwaysRaisesError:
        pass
    except UnsupportedError:
        inner = (part for each in (*operands, *options.values()) for part in within(each))
        if not any(isinstance(part, Absent) for part in inner):
            raise
    rows.trip()
    return ABSENT


def constant(operand: Operand, *kinds: type[T]) -> T:
    """The value of an argument that must be the same on every row."""
    if not isinstance(operand, Constant):
        raise UnsupportedError("needs an argument to be the same on every row")
    if not isinstance(operand.value, kinds):
        raise unsupported(operand)
    return operand.value


def is_none(operand: Operand) -> bool:
    return operand.kind is NoneType


def series(rows: Rows, operand: Operand, *kinds: type, length: int | None = None) -> pl.Series:
    """The values of an operand of one of these kinds. Rows with None trip.

    A constant is repeated for each row, or to `length`.
    """
    if operand.kind not in kinds or not isinstance(operand, Column | Constant):
        raise unsupported(operand)
    rows.need(operand)
    column = write(operand, rows.count if length is None else length)
    if isinstance(column.dtype, pl.Struct):
        raise UnsupportedError(f"uses a constant {type_name(operand)} that no column can hold")
    return column


def array(rows: Rows, operand: Operand, *kinds: type) -> Any:
    """Numbers as a NumPy array, or a constant as a NumPy scalar. Bools count as ints."""
    if isinstance(operand, Constant) and operand.kind is float and float in kinds:
        return np.float64(operand.value)
    if isinstance(operand, Column) and operand.kind in kinds and operand.kind in REAL:
        rows.need(operand)
        numbers = operand.array
    else:
        numbers = Column(series(rows, operand, *kinds, length=1)).array
    numbers = numbers.astype(np.int64) if operand.kind is bool else numbers
    return numbers[0] if isinstance(operand, Constant) else numbers


def ints(rows: Rows, operand: Operand) -> Ints:
    """One int for each row, where Python accepts nothing else."""
    return np.broadcast_to(index(rows, operand), rows.count)


def index(rows: Rows, operand: Operand) -> Any:
    """As `ints`, but a constant stays a scalar."""
    whole = apply(rows, _only_ints, operand) if isinstance(operand, Mixed) else operand
    return array(rows, whole, *WHOLE)


def _only_ints(rows: Rows, operand: Operand) -> Operand:
    if operand.kind not in WHOLE:
        raise AlwaysRaisesError
    return column(rows, array(rows, operand, *WHOLE))


def column(rows: Rows, values: Any) -> Column:
    """An operand from a NumPy array or scalar."""
    values = values if np.ndim(values) else np.full(rows.count, values)
    if not isinstance(values, np.ndarray) or not (kind := _KINDS.get(values.dtype)):
        return Column(pl.Series(values))
    return Computed(values.copy() if kind is bool else values, kind)  # Masks are changed in place.


def mask_of(rows: Rows, flags: Operand) -> Mask:
    """An operand of bools as a mask."""
    if isinstance(flags, Constant):
        return np.full(rows.count, bool(flags.value))
    assert isinstance(flags, Column)
    mask: Mask = flags.array.copy()
    return mask


def each(
    rows: Rows, routine: Callable[..., Any], result: type | pl.DataType, *operands: Operand
) -> Operand:
    """Map one of CPython's own pure routines over the rows, where no kernel has its meaning.

    A row on which it raises, trips. `result` is the type of what it returns.
    """
    dtype = SCALARS[result] if isinstance(result, type) else result
    live = rows.live()
    wanted = np.arange(rows.count) if live is None else np.flatnonzero(live)
    arguments = [_python_values(operand, rows.count, live, len(wanted)) for operand in operands]
    try:
        results = list(map(routine, *arguments))
    except Exception:
        results = list(map(_or_none, repeat(routine), *arguments))
    made = to_column(results)
    if made.dtype != dtype:  # Some result has no place in the usual type, or none shows it.
        made = pl.Series([r if _fits(r, dtype) else None for r in results], dtype=dtype)
    if live is not None:
        made = blanked(Column(made).take(live.cumsum() - 1).series, live)
    rows.need(Column(made))
    return read(rows, made)


def _python_values(operand: Operand, count: int, live: Mask | None, wanted: int) -> list[Any]:
    if isinstance(operand, Constant):
        return [operand.value] * wanted
    if any(isinstance(part, Column) and part.kind is object for part in within(operand)):
        raise unsupported(operand)
    values = write(operand, count)
    return to_values(values if live is None else values.filter(pl.Series(live)))


def _or_none(routine: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return routine(*arguments)
    except Exception:
        return None


def _fits(value: Any, dtype: pl.DataType) -> bool:
    return (value == [] and isinstance(dtype, pl.List)) or to_column([value]).dtype == dtype


def mapped(routine: Callable[..., Any], result: type | pl.DataType, *kinds: type) -> Kernel:
    """The kernel that is `each` of a routine, for arguments of these kinds."""

    def kernel(rows: Rows, /, *operands: Operand) -> Operand:
        if not operands or any(operand.kind not in kinds for operand in operands):
            raise unsupported(*operands)
        return each(rows, routine, result, *operands)

    return kernel
