"""Named tuples and dataclasses."""

import dataclasses
import inspect
from types import MemberDescriptorType
from typing import Any

from scaldbook.lambdas.kernels.base import AlwaysRaisesError, unsupported
from scaldbook.lambdas.kernels.containers import dict_of
from scaldbook.lambdas.refusal import UnsupportedError
from scaldbook.lambdas.signatures import signature_of
from scaldbook.lambdas.vectors.columns import opened
from scaldbook.lambdas.vectors.operands import Bundle, Constant, Operand
from scaldbook.lambdas.vectors.rows import Rows
from scaldbook.values import classes


def fields_of(rows: Rows, record: Operand) -> dict[str, Operand]:
    """The fields of records; none for any other operand."""
    match opened(rows, record):
        case Bundle(cls, parts, names) if names and cls is not dict:
            return dict(zip(names, parts, strict=True))
    return {}


def is_stored(cls: type, name: str) -> bool:
    """Whether reading the field just gives what is stored, with no code in between."""
    descriptor = inspect.getattr_static(cls, name, None)
    plain = (
        isinstance(descriptor, MemberDescriptorType) or type(descriptor).__name__ == "_tuplegetter"
    )
    return plain or not hasattr(descriptor, "__get__")


def _signature(cls: Any) -> inspect.Signature:
    """The parameters of a class whose construction only stores them."""
    names = classes.record_fields(cls)
    if issubclass(cls, tuple):
        maker, plain = cls.__new__, cls.__init__ is object.__init__
    else:
        maker = cls.__init__
        plain = cls.__new__ is object.__new__ and not hasattr(cls, "__post_init__")
        plain &= cls.__dataclass_params__.frozen or cls.__setattr__ is object.__setattr__
        plain &= all(base.__module__ != "builtins" for base in cls.__mro__[:-1])
    plain &= type(cls) is type and all(is_stored(cls, name) for name in names)
    if plain and classes.is_generated(maker):
        parameters = list(signature_of(maker).parameters.values())[1:]
        if {parameter.name for parameter in parameters} == set(names):
            return inspect.Signature(parameters)
    raise UnsupportedError(f"makes a {cls.__name__}, which runs code of its own when made")


def construct(rows: Rows, cls: type, given: list[Operand], named: dict[str, Operand]) -> Operand:
    signature = rows.run.remember(_signature, cls)
    try:
        arguments = signature.bind(*given, **named).arguments
    except TypeError:
        raise UnsupportedError(f"does not fit the fields of {cls.__name__}") from None
    names = classes.record_fields(cls)
    for name in set(names) - arguments.keys():
        arguments[name] = _default(cls, signature.parameters[name])
    return Bundle(cls, tuple(arguments[name] for name in names), names)


def _default(cls: Any, parameter: inspect.Parameter) -> Operand:
    factory = getattr(
        getattr(cls, "__dataclass_fields__", {}).get(parameter.name), "default_factory", None
    )
    if not callable(factory):
        return Constant(parameter.default)
    if factory not in (list, dict, tuple, str, int, float):
        raise UnsupportedError(f"leaves `{parameter.name}` to a factory")
    return Constant(factory())


def replace(rows: Rows, record: Operand, /, **changes: Operand) -> Operand:
    """`record._replace(...)` and `dataclasses.replace(record, ...)`."""
    if not (fields := fields_of(rows, record)):
        raise unsupported(record)
    if not changes.keys() <= fields.keys():
        raise AlwaysRaisesError
    return construct(rows, record.kind, [], fields | changes)


def replace_in_dataclass(rows: Rows, record: Operand, /, **changes: Operand) -> Operand:
    if not dataclasses.is_dataclass(record.kind):
        raise unsupported(record)
    return replace(rows, record, **changes)


def as_dict(rows: Rows, record: Operand, /) -> Operand:
    if not (fields := fields_of(rows, record)):
        raise unsupported(record)
    return dict_of(fields)


TUPLE_METHODS = {"_replace": replace, "_asdict": as_dict}
