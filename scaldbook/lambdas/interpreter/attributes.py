"""`x.name`"""

import functools
import inspect
from dataclasses import dataclass
from enum import Enum
from types import (
    BuiltinFunctionType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

from scaldbook.lambdas.kernels import library, records
from scaldbook.lambdas.kernels.base import apply, constant
from scaldbook.lambdas.kernels.folding import is_plain
from scaldbook.lambdas.refusal import UnsupportedError
from scaldbook.lambdas.vectors.operands import Constant, Ints, Operand, python_type, type_name
from scaldbook.lambdas.vectors.rows import Rows

_MISSING = object()


@dataclass(frozen=True, eq=False)
class Method(Operand):
    """A method of a built-in type by its name, or else the user's function, with its `self`."""

    owner: Operand
    function: str | FunctionType

    @property
    def kind(self) -> type:
        return MethodType

    def take(self, index: Ints) -> "Method":
        return Method(self.owner.take(index), self.function)


def attribute(rows: Rows, owner: Operand, name: str) -> Operand:
    return apply(rows, _attribute, owner, Constant(name))


def _attribute(rows: Rows, owner: Operand, which: Operand) -> Operand:
    name, cls = constant(which, str), python_type(owner)
    if isinstance(owner, Constant) and (found := _of_constant(owner, name)) is not _MISSING:
        return Constant(found)
    if kernel := library.ATTRIBUTES.get((owner.kind, name)):
        return kernel(rows, owner)
    if (owner.kind, name) in library.METHODS or (is_plain(owner) and hasattr(cls, name)):
        rows.need(owner)
        return Method(owner, name)
    intercepted = isinstance(cls.__getattribute__, FunctionType)
    if not intercepted and (member := _of_instance(rows, owner, cls, name)):
        return member
    raise UnsupportedError(f"uses `.{name}` of {type_name(owner)}, which has no column form")


def _of_constant(owner: Constant, name: str) -> Any:
    """An attribute that is stored, or that none of the user's code computes."""
    value = owner.value
    if isinstance(value, ModuleType):
        return getattr(value, name, _MISSING)
    if isinstance(value, Enum) and name in ("name", "value"):
        return getattr(value, name)
    if isinstance(type(value).__getattribute__, FunctionType):
        return _MISSING
    stored = inspect.getattr_static(value, name, _MISSING)
    if stored is _MISSING or isinstance(stored, property | functools.cached_property):
        return _MISSING
    if isinstance(value, type):
        computed = isinstance(getattr(type(stored), "__get__", None), FunctionType)
        return _MISSING if computed and not issubclass(value, Enum) else getattr(value, name)
    if is_plain(owner) and not isinstance(value, Enum):
        return _MISSING if callable(found := getattr(value, name)) else found
    if isinstance(
        stored,
        FunctionType | BuiltinFunctionType | MemberDescriptorType | staticmethod | classmethod,
    ):
        return getattr(value, name, _MISSING)
    return getattr(value, name) if records.is_stored(type(value), name) else _MISSING


def _of_instance(rows: Rows, owner: Operand, cls: type, name: str) -> Operand | None:
    """A record's field, or a method, property or constant of the user's class."""
    fields = records.fields_of(rows, owner)
    if not fields and not isinstance(owner, Constant):
        return None
    member = inspect.getattr_static(cls, name, _MISSING)
    if name in fields and (records.is_stored(cls, name) or cls.__module__ == "datetime"):
        return fields[name]
    match member:
        case property(fget=FunctionType() as getter):
            return rows.run.call(rows, Constant(getter), owner)
        case FunctionType() if name in records.TUPLE_METHODS and member.__module__ == "collections":
            return Method(owner, name)
        case FunctionType():
            return Method(owner, member)
        case staticmethod() | classmethod():
            return Constant(getattr(cls, name))
    return (
        Constant(member)
        if fields and member is not _MISSING and records.is_stored(cls, name)
        else None
    )
