"""Match objects."""

import re
from dataclasses import dataclass

import polars as pl

from scaldbook.lambdas.kernels.base import AlwaysRaisesError, Kernel, constant, unsupported
from scaldbook.lambdas.vectors.merging import choose
from scaldbook.lambdas.vectors.operands import NONE, ZERO, Bundle, Column, Ints, Operand
from scaldbook.lambdas.vectors.rows import Rows, to_mask
from scaldbook.values.cached import cached_property


@dataclass(frozen=True, eq=False)
class Matches(Operand):
    """A match or None for each row. Nothing is matched until it is asked for."""

    pattern: re.Pattern[str]
    in_rust: str
    text: pl.Series

    @property
    def kind(self) -> type:
        return re.Match

    def take(self, index: Ints) -> "Matches":
        return Matches(self.pattern, self.in_rust, Column(self.text).take(index).series)

    @cached_property
    def groups(self) -> list[pl.Series]:
        return self.text.str.extract_groups(f"({self.in_rust})").struct.unnest().get_columns()

    @cached_property
    def found(self) -> pl.Series:
        if self.pattern.groups:  # They will be wanted too, and one pass gives both.
            return self.groups[0].is_not_null()
        return self.text.str.contains(self.in_rust).fill_null(False)


def _matched(rows: Rows, matches: Operand) -> Matches:
    if not isinstance(matches, Matches):
        raise unsupported(matches)
    rows.need(Column(matches.groups[0]))
    return matches


def group(rows: Rows, matches: Operand, /, *keys: Operand) -> Operand:
    found = _matched(rows, matches)
    numbers: list[int] = []
    for operand in keys or [ZERO]:
        key: object = constant(operand, int, str)
        number = found.pattern.groupindex.get(key, -1) if isinstance(key, str) else key
        if not isinstance(number, int) or not 0 <= number <= found.pattern.groups:
            raise AlwaysRaisesError
        numbers.append(number)
    parts = tuple(Column(found.groups[number]) for number in numbers)
    return parts[0] if len(parts) == 1 else Bundle(tuple, parts)


def _or_default(values: pl.Series, default: Operand) -> Operand:
    if default is NONE:
        return Column(values)
    return choose(to_mask(values.is_not_null()), Column(values), default)


def _groups(rows: Rows, matches: Operand, /, default: Operand = NONE) -> Operand:
    found = _matched(rows, matches)
    return Bundle(tuple, tuple(_or_default(values, default) for values in found.groups[1:]))


def _groupdict(rows: Rows, matches: Operand, /, default: Operand = NONE) -> Operand:
    found = _matched(rows, matches)
    numbers = found.pattern.groupindex
    parts = tuple(_or_default(found.groups[number], default) for number in numbers.values())
    return Bundle(dict, parts, tuple(numbers))


METHODS: dict[tuple[type, str], Kernel] = {
    (re.Match, "group"): group,
    (re.Match, "groups"): _groups,
    (re.Match, "groupdict"): _groupdict,
}
