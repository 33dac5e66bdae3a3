"""The table of functions. Each is written once, for columns, and says which rows it fails on."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import polars as pl

from scaldbook.queries.scalars.columns import is_true

Compute = TypeVar("Compute", bound=Callable[..., pl.Series])


class RowsError(Exception):
    """Some rows have no result. `reason` completes a sentence about the piece of SQL."""

    def __init__(self, rows: pl.Series, reason: str, kind: type[Exception] = ValueError) -> None:
        self.rows, self.reason, self.kind = rows, reason, kind


class RaisedError(RowsError):
    """The query's own `error(...)`, whose reason is the whole message."""


def check(bad: pl.Series, reason: str, kind: type[Exception] = ValueError) -> None:
    """Fail the bad rows. The function is then called again, on the others."""
    if bad.any():
        raise RowsError(is_true(bad), reason, kind)


def refusal(reason: str) -> RowsError:
    """For a setting that no row can use."""
    return RowsError(pl.Series([True]), reason)


@dataclass(frozen=True)
class Parameter:
    """`convert` gives an argument in the type that the function takes, or raises."""

    convert: Callable[[pl.Series], pl.Series]
    is_setting: bool = False
    """Whether it is passed as a Python value. A column of them means a call for each value."""

    @property
    def setting(self) -> "Parameter":
        return Parameter(self.convert, is_setting=True)


ANY = Parameter(lambda column: column)


@dataclass(frozen=True)
class Kernel:
    compute: Callable[..., pl.Series]
    parameters: Sequence[Parameter]
    """The last one also stands for any that follow."""

    strict: bool = True
    """Whether a NULL argument gives NULL."""

    total: bool = False
    """Whether it fails on no value of the types that it takes."""

    broadcasts: bool = False
    """Whether it takes a constant as a column of one row."""

    costly: bool = False
    """Whether a row costs too much to compute for nothing."""

    heeds: Literal["no type", "outer type", "whole type"] = "whole type"
    """What the rows of one call must have in common."""

    def parameter(self, place: int) -> Parameter:
        return self.parameters[min(place, len(self.parameters) - 1)]

    def takes(self, count: int, **options: Any) -> bool:
        try:
            inspect.signature(self.compute).bind(*range(count), **options)
        except TypeError:
            return False
        return True


KERNELS: dict[str, Kernel] = {}
"""By name. Only a translator reaches those whose name has a colon."""


def define(names: str, *parameters: Parameter, **traits: Any) -> Callable[[Compute], Compute]:
    """Enters a function under each of the names, which spaces separate."""

    def enter(compute: Compute) -> Compute:
        KERNELS.update(dict.fromkeys(names.split(), Kernel(compute, parameters, **traits)))
        return compute

    return enter
