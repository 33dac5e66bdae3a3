"""Calls: to kernels, to records' classes, and to functions that are inlined."""

import ast
import functools
import inspect
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, combinations, pairwise
from types import BuiltinMethodType, FunctionType, MethodDescriptorType, MethodType
from typing import Any

import numpy as np

from scaldbook.lambdas.code import Code, is_standard, is_users
from scaldbook.lambdas.interpreter.attributes import Method, attribute
from scaldbook.lambdas.interpreter.scopes import Captured, Names, Taken, Variables
from scaldbook.lambdas.kernels import library, records
from scaldbook.lambdas.kernels.base import Kernel, apply
from scaldbook.lambdas.kernels.containers import dict_of
from scaldbook.lambdas.kernels.folding import IMMUTABLE, fold
from scaldbook.lambdas.kernels.operators import operate
from scaldbook.lambdas.refusal import NotCompilable, UnsupportedError
from scaldbook.lambdas.source import Definition, Source
from scaldbook.lambdas.vectors.merging import merge
from scaldbook.lambdas.vectors.operands import (
    ABSENT,
    Absent,
    Bundle,
    Constant,
    Ints,
    Mixed,
    Operand,
    python_type,
    type_name,
    within,
)
from scaldbook.lambdas.vectors.rows import Rows
from scaldbook.values import classes

_GIVE_ITERATORS = (iter, zip, map, filter, enumerate, reversed, chain, pairwise, combinations)
_PLACEHOLDER = getattr(functools, "Placeholder", object())  # From Python 3.14 on.


@dataclass(frozen=True, eq=False)
class Closure(Operand):
    """A function whose source is at hand."""

    tree: Definition
    source: Source
    defaults: Variables
    outer: Names

    @staticmethod
    def of(function: FunctionType) -> "Closure":
        code = function.__code__
        if (source := Code.of(code).source) is None:
            raise UnsupportedError(
                f"needs the source of `{function.__name__}`, which is missing or has changed"
            )
        names = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(names, reversed(function.__defaults__ or ()), strict=False))
        defaults |= function.__kwdefaults__ or {}
        constants: Variables = {name: Constant(value) for name, value in defaults.items()}
        return Closure(source.tree, source, constants, Captured(function))

    @property
    def kind(self) -> type:
        return FunctionType

    def take(self, index: Ints) -> "Closure":
        defaults = {name: value.take(index) for name, value in self.defaults.items()}
        return replace(
            self, defaults=defaults, outer=Taken(self.outer, lambda value: value.take(index))
        )

    def bind(self, given: list[Operand], named: Variables) -> Variables:
        """The value of each parameter."""
        parameters = self.tree.args
        others = parameters.posonlyargs, parameters.vararg, parameters.kwonlyargs, parameters.kwarg
        if len(given) == len(parameters.args) and not named and not any(others):
            return {each.arg: value for each, value in zip(parameters.args, given, strict=True)}
        try:
            arguments = _signature(parameters, frozenset(self.defaults)).bind(*given, **named)
        except TypeError as error:
            raise UnsupportedError(f"does not fit the function's parameters ({error})") from None
        variables = self.defaults | arguments.arguments
        if parameters.vararg:
            name = parameters.vararg.arg
            variables[name] = Bundle(tuple, arguments.arguments.get(name, ()))
        if parameters.kwarg:
            name = parameters.kwarg.arg
            variables[name] = dict_of(arguments.arguments.get(name, {}))
        return variables


@functools.lru_cache(maxsize=1024)
def _signature(parameters: ast.arguments, optional: frozenset[str]) -> inspect.Signature:
    make = inspect.Parameter
    groups = {
        make.POSITIONAL_ONLY: parameters.posonlyargs,
        make.POSITIONAL_OR_KEYWORD: parameters.args,
        make.VAR_POSITIONAL: [parameters.vararg] if parameters.vararg else [],
        make.KEYWORD_ONLY: parameters.kwonlyargs,
        make.VAR_KEYWORD: [parameters.kwarg] if parameters.kwarg else [],
    }
    return inspect.Signature(
        [
            make(each.arg, kind, default=None if each.arg in optional else make.empty)
            for kind, group in groups.items()
            for each in group
        ]
    )


Inline = Callable[[Rows, Closure, Variables], Operand]


@dataclass(frozen=True)
class Caller:
    """`inline` runs a closure's body on the values of its parameters."""

    inline: Inline

    def __call__(
        self, rows: Rows, function: Operand, /, *given: Operand, **named: Operand
    ) -> Operand:
        match function:
            case Mixed(cases):
                return merge([(m, self(rows.where(m), case, *given, **named)) for m, case in cases])
            case Absent():
                rows.trip()
                return ABSENT
            case Closure():
                return self.inline(rows, function, function.bind(list(given), named))
            case Method(owner, FunctionType() as method):
                return self(rows, Constant(method), owner, *given, **named)
            case Method(owner, str(name)):
                return _call_method(rows, owner, name, given, named)
            case Constant(value):
                return self._call_object(rows, value, given, named)
        raise UnsupportedError(f"calls a value of type {type_name(function)}")

    def _call_object(
        self, rows: Rows, function: Any, given: tuple[Operand, ...], named: Variables
    ) -> Operand:
        is_routine = isinstance(function, type | FunctionType | BuiltinMethodType | np.ufunc)
        if is_routine and (result := _call_library(rows, function, given, named)):
            return result
        match function:
            case FunctionType() if not is_standard(function.__code__.co_filename):
                try:
                    return self(rows, rows.run.remember(Closure.of, function), *given, **named)
                except NotCompilable:  # Point at the call, rather than into a library.
                    if is_users(function.__code__.co_filename) or not rows.run.stack:
                        raise
            case functools.partial() if type(function) is functools.partial:
                fixed = {name: Constant(value) for name, value in function.keywords.items()}
                given = _filled_in(function.args, given)
                return self(rows, Constant(function.func), *given, **fixed | named)
            case MethodType():
                return self(
                    rows, Constant(function.__func__), Constant(function.__self__), *given, **named
                )
            case BuiltinMethodType() if (
                type(function.__self__),
                function.__name__,
            ) in library.METHODS:
                return _call_method(
                    rows, Constant(function.__self__), function.__name__, given, named
                )
            case MethodDescriptorType() if given:  # Such as `str.lower`.
                return apply(
                    rows, functools.partial(_call_unbound, function, given[1:], named), given[0]
                )
            case operator.itemgetter() | operator.attrgetter() if len(given) == 1 and not named:
                parts = tuple(
                    _get(rows, function, given[0], key) for key in function.__reduce__()[1]
                )
                return parts[0] if len(parts) == 1 else Bundle(tuple, parts)
            case operator.methodcaller() if len(given) == 1 and function.__reduce__()[1]:
                name, *arguments = tuple(function.__reduce__()[1])
                return self(
                    rows, attribute(rows, given[0], name), *map(Constant, arguments), **named
                )
            case type() if classes.record_fields(function):
                return records.construct(rows, function, list(given), named)
        call = inspect.getattr_static(type(function), "__call__", None)
        if isinstance(call, FunctionType) and is_users(call.__code__.co_filename):
            return self(rows, Constant(call), Constant(function), *given, **named)
        raise UnsupportedError("calls a function that has no column form")


def _filled_in(fixed: tuple[Any, ...], given: tuple[Operand, ...]) -> tuple[Operand, ...]:
    """The arguments of a `partial`, and then those of its call."""
    if sum(each is _PLACEHOLDER for each in fixed) > len(given):
        raise UnsupportedError("leaves a placeholder with no argument")
    rest = iter(given)
    return *(next(rest) if each is _PLACEHOLDER else Constant(each) for each in fixed), *rest


def _get(rows: Rows, getter: object, owner: Operand, key: Any) -> Operand:
    if isinstance(getter, operator.itemgetter):
        return operate(rows, operator.getitem, owner, Constant(key))
    return functools.reduce(functools.partial(attribute, rows), key.split("."), owner)


def _call_library(
    rows: Rows, function: Any, given: tuple[Operand, ...], named: Variables
) -> Operand | None:
    kernel = library.kernel_of(function)
    if kernel is None:
        return fold(rows, function, given, named) if function in library.ONLY_ON_CONSTANTS else None
    return _run(rows, kernel, None if function in _GIVE_ITERATORS else function, given, named)


def _call_unbound(
    method: Any, given: tuple[Operand, ...], named: Variables, rows: Rows, owner: Operand
) -> Operand:
    if python_type(owner) is not method.__objclass__:
        raise UnsupportedError(f"applies `{method.__qualname__}` to {type_name(owner)}")
    return _call_method(rows, owner, method.__name__, given, named)


def _call_method(
    rows: Rows, owner: Operand, name: str, given: tuple[Operand, ...], named: Variables
) -> Operand:
    cls = python_type(owner)
    kernel = library.METHODS.get((owner.kind, name)) or records.TUPLE_METHODS.get(name)
    method = getattr(cls, name) if kernel or cls in IMMUTABLE else None
    pure = method if isinstance(method, MethodDescriptorType) else None
    if kernel:
        return _run(rows, kernel, pure, (owner, *given), named)
    if pure and (result := fold(rows, pure, (owner, *given), named)):
        return result
    raise UnsupportedError(f"calls `.{name}` of {type_name(owner)}, which has no column form")


_kernel_signature = functools.cache(inspect.signature)


def _run(
    rows: Rows, kernel: Kernel, pure: Any, given: tuple[Operand, ...], named: Variables
) -> Operand:
    """Call a kernel; or the `pure` function that it stands for, if the arguments are constants."""

    def on_cases(rows: Rows, /, *given: Operand, **named: Operand) -> Operand:
        if pure and (result := fold(rows, pure, given, named)):
            return result
        try:
            _kernel_signature(kernel).bind(rows, *given, **named)
        except TypeError:
            raise UnsupportedError("has no column form with these arguments") from None
        return kernel(rows, *given, **named)

    return apply(rows, on_cases, *given, **named)


def check_storable(operand: Operand) -> Operand:
    """An iterator is used up by reading it, so it may only be passed straight to its reader."""
    if any(part.kind is Iterator for part in within(operand)):
        raise UnsupportedError("keeps an iterator for later")
    return operand
