"""What a predicate requires of its arguments, so that a reader can skip data."""

import ast
import inspect
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import pairwise, takewhile
from types import FunctionType
from typing import Any

from scaldbook.lambdas.code import Code
from scaldbook.lambdas.forms import Comparison
from scaldbook.lambdas.function import Function
from scaldbook.lambdas.signatures import signature_of

Term = tuple[ast.expr, ast.cmpop, ast.expr]

_SYMBOLS = {ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.GtE: ">=", ast.Gt: ">"}
_FLIPPED = {"<": ">", "<=": ">=", "==": "==", ">=": "<=", ">": "<"}
_TIMES = (date, datetime, time, timedelta)
_CONSTANTS = (bool, int, float, str, bytes, Decimal, *_TIMES)


def leading_comparisons(function: Function) -> list[Comparison]:
    """The tests that a predicate starts with, as (argument index, operator, constant).

    `lambda a, b: 1 < a <= 5 and b == "x" and f(a)` gives
    `[(0, ">", 1), (0, "<=", 5), (1, "==", "x")]`. A parameter with a default is a constant.
    """
    found = list(function.facts.comparisons)
    for call, term in _leading_terms(function):
        if not (comparison := _comparison(call, *term)):
            break
        found.append(comparison)
    return found


def leading_equalities(function: Function) -> list[tuple[int, int]]:
    """The `==` tests of two arguments that a Python predicate starts with, as their indexes.

    `lambda a, b, c: a == b and c > 1` gives `[(0, 1)]`.
    """
    found = []
    for call, (left, op, right) in _leading_terms(function):
        places = _place(call, left), _place(call, right)
        if not isinstance(op, ast.Eq) or places[0] is None or places[1] is None:
            break
        found.append((places[0], places[1]))
    return found


def _leading_terms(function: Function) -> Iterator[tuple[FunctionType, Term]]:
    call = function.call
    if not isinstance(call, FunctionType) or not (source := Code.of(call.__code__).source):
        return
    match source.tree.body:
        case (
            (ast.expr() as test)
            | [ast.Return(ast.expr() as test)]
            | [ast.Expr(ast.Constant()), ast.Return(ast.expr() as test)]
        ):
            yield from ((call, term) for term in takewhile(bool, _terms(test)) if term)


def _place(call: FunctionType, node: ast.expr) -> int | None:
    """Which argument the node names, if any."""
    code = call.__code__
    parameters = code.co_varnames[: code.co_argcount - len(call.__defaults__ or ())]
    is_parameter = isinstance(node, ast.Name) and node.id in parameters
    return parameters.index(ast.unparse(node)) if is_parameter else None


def _terms(test: ast.expr) -> Iterator[Term | None]:
    """The tests that must all hold, in order; None for one that is not a comparison."""
    match test:
        case ast.BoolOp(ast.And(), values):
            for value in values:
                yield from _terms(value)
        case ast.Compare(first, operators, others):
            for op, (left, right) in zip(operators, pairwise([first, *others]), strict=True):
                yield left, op, right
        case _:
            yield None


def _comparison(
    call: FunctionType, left: ast.expr, op: ast.cmpop, right: ast.expr
) -> Comparison | None:
    if type(op) not in _SYMBOLS:
        return None
    symbol = _SYMBOLS[type(op)]
    for name, facing, other in [(left, symbol, right), (right, _FLIPPED[symbol], left)]:
        if (place := _place(call, name)) is not None:
            try:
                constant = _constant(other, call)
            except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
                return None
            if type(constant) in _CONSTANTS and not _is_nan(constant):
                return place, facing, constant
    return None


def _is_nan(constant: object) -> bool:
    return constant.is_nan() if isinstance(constant, Decimal) else constant != constant


def _constant(node: ast.expr, call: FunctionType) -> Any:
    """The value of a literal, a captured name or a date. Anything else raises."""
    match node:
        case ast.Name(name):
            code = call.__code__
            if name in code.co_freevars:
                return (call.__closure__ or ())[code.co_freevars.index(name)].cell_contents
            if name in code.co_varnames:
                return signature_of(call, follow_wrapped=False).parameters[name].default
            return call.__globals__[name]
        case ast.Attribute(owner, name) if inspect.ismodule(module := _constant(owner, call)):
            return getattr(module, name)
        case ast.Call(maker, arguments, []) if (cls := _constant(maker, call)) in _TIMES:
            return cls(*(_constant(argument, call) for argument in arguments))
    return ast.literal_eval(node)
