"""Operations on constants, which Python itself does, once."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from types import NoneType
from typing import Any

from scaldbook.lambdas.kernels.iteration import COLLECTIONS
from scaldbook.lambdas.vectors.operands import ABSENT, Absent, Constant, Operand, SetDisplay
from scaldbook.lambdas.vectors.rows import Rows

IMMUTABLE = {
    *(NoneType, bool, int, float, str, bytes, Decimal, range, slice, tuple, frozenset),
    type(date.min.isocalendar()),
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
        result = rows.run.remember(_call, function, ",".join(named or ()), *values)
    except Exception:
        rows.trip()
        return ABSENT
    from_data = result is None and any(isinstance(operand, Absent) for operand in operands)
    return ABSENT if from_data else Constant(result)


def _call(function: Callable[..., Any], keywords: str, *values: Any) -> Any:
    """The last values go by the names in `keywords`."""
    names = keywords.split(",") if keywords else []
    split = len(values) - len(names)
    return function(*values[:split], **dict(zip(names, values[split:], strict=True)))
