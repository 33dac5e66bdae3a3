"""Python's operators, sent to the kernel for their operands' types."""

import operator
from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal
from types import NoneType, UnionType
from typing import Any

from scaldbook.lambdas.kernels import (
    comparisons,
    containers,
    decimals,
    formatting,
    lookups,
    numbers,
    subscripts,
    text,
    times,
    truth,
)
from scaldbook.lambdas.kernels.base import (
    REAL,
    WHOLE,
    AlwaysRaisesError,
    Kernel,
    apply,
    constant,
    unsupported,
)
from scaldbook.lambdas.kernels.folding import fold
from scaldbook.lambdas.kernels.iteration import SETS, is_sequence, is_tuple
from scaldbook.lambdas.vectors.operands import Constant, Operand
from scaldbook.lambdas.vectors.rows import Rows


def operate(rows: Rows, op: Callable[..., Any], *operands: Operand) -> Operand:
    """Apply one of the `operator` module's functions."""
    return apply(
        rows, lambda rows, *cases: fold(rows, op, cases) or KERNELS[op](rows, *cases), *operands
    )


def _binary(op: numbers.Operator) -> Kernel:
    def kernel(rows: Rows, left: Operand, right: Operand, /) -> Operand:
        kinds = {left.kind, right.kind}
        if kinds.issubset(REAL):
            if float in kinds and op not in numbers.OPERATORS:
                raise AlwaysRaisesError
            return numbers.arithmetic(rows, op, left, right)
        if kinds <= {*WHOLE, Decimal} and op in decimals.OPERATORS:
            return decimals.arithmetic(rows, op, left, right)
        if op is operator.mod and left.kind is str:
            return formatting.percent(rows, left, right)
        if kinds & {*times.KINDS}:
            return times.arithmetic(rows, op, left, right)
        return _on_collections(rows, op, left, right)

    return kernel


def _on_collections(rows: Rows, op: numbers.Operator, left: Operand, right: Operand) -> Operand:
    kinds = {left.kind, right.kind}
    if op is operator.add and kinds == {str}:
        return text.concatenate(rows, [left, right])
    if op is operator.add and (kinds == {list} or all(map(is_tuple, kinds))):
        return containers.joined(rows, list if list in kinds else tuple, [left, right])
    if op is operator.mul and kinds & {*WHOLE}:
        sequence, count = (right, left) if left.kind in WHOLE else (left, right)
        if sequence.kind is str:
            return text.repeat(rows, sequence, count)
        if is_sequence(sequence.kind):
            return containers.repeated(rows, sequence, count)
    if (
        op in (operator.and_, operator.or_, operator.sub)
        and left.kind is set
        and right.kind in SETS
    ):
        return containers.set_operation(rows, op, left, right)
    if op is operator.or_ and kinds <= {type, UnionType, NoneType}:  # As in `isinstance`.
        return Constant(op(constant(left, type, UnionType), constant(right, object)))
    if op is operator.or_ and kinds == {dict}:
        return containers.dict_of(
            containers.fields_of(rows, left) | containers.fields_of(rows, right)
        )
    raise unsupported(left, right)


def _unary(op: Callable[[Any], Any]) -> Kernel:
    def kernel(rows: Rows, operand: Operand, /) -> Operand:
        if op is operator.invert and operand.kind is float:
            raise AlwaysRaisesError
        if operand.kind is Decimal and op is not operator.invert:
            return decimals.unary(rows, op, operand)
        if operand.kind is timedelta and op is not operator.invert:
            return times.from_ticks(rows, timedelta, op(times.ticks(rows, operand)))
        return numbers.unary(rows, op, operand)

    return kernel


def _comparison(op: numbers.Operator) -> Kernel:
    return lambda rows, left, right, /: comparisons.compare(rows, op, left, right)


_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)

KERNELS: dict[Any, Kernel] = {
    **{op: _binary(op) for op in numbers.WHOLE_OPERATORS},
    **{op: _unary(op) for op in (operator.neg, operator.pos, operator.invert, operator.abs, abs)},
    **{op: _comparison(op) for op in _COMPARISONS},
    operator.contains: lookups.contains,
    operator.getitem: subscripts.item,
    operator.not_: truth.negation,
    operator.truth: truth.truth,
}
