"""Operations on constants, which Python itself does, once."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from types import NoneType
from typing import Any, NamedTuple

from scaldbook.lambdas.kernels.iteration import COLLECTIONS
from scaldbook.lambdas.vectors.operands import ABSENT, Absent, Constant, Operand, SetDisplay
from scaldbook.lambdas.vectors.rows import Rows

IMMUTABLE = {
    *(NoneType, bool, int, float, str, bytes, Decimal, range, slice, tuple, frozenset),
    *(date, datetime, time, timedelta, timezone, re.Pattern, re.Match, re.RegexFlag),
}
_PLAIN = {*IMMUTABLE, *COLLECTIONS} - {defaultdict}  # Reading one may change it.


def is_plain(operand: Operand) -> bool:
    """Whether it is a constant on which builtins run none of the user's code."""
    if not isinstance(operand, Constant) or isinstance(operand, SetDisplay):
        return False
    return type(operand.value) in _PLAIN or isinstance(operand.value, Enum)


def fold(
    rows: Rows,
    function: Callable[..., Any],
    given: Sequence[Operand],
    named: Mapping[str, Operand] | None = None,
) -> Operand | None:
    """The result of a pure function, if all of its arguments are plain constants."""
    operands = [*given, *(named or {}).values()]
    if not all(map(is_plain, operands)):
        return None
    values = [operand.value for operand in operands if isinstance(operand, Constant)]
    try:
        result = rows.run.remember(_Call(function, tuple(named or ())), *values)
    except Exception:
        rows.trip()
        return ABSENT
    from_data = result is None and any(isinstance(operand, Absent) for operand in operands)
    return ABSENT if from_data else Constant(result)


class _Call(NamedTuple):
    """A function whose last arguments go by name. Equal calls share their remembered results."""

    function: Callable[..., Any]
    names: tuple[str, ...]

    def __call__(self, *values: Any) -> Any:
        split = len(values) - len(self.names)
        return self.function(*values[:split], **dict(zip(self.names, values[split:], strict=True)))
