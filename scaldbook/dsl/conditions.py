"""Conditions that Python would run without complaint, and not as they were meant."""

import ast
from collections.abc import Iterator
from types import FunctionType

from scaldbook.errors import PlanError
from scaldbook.lambdas.code import Code

_TESTS = {"startswith", "endswith", "isdigit", "isalpha", "isalnum", "isnan", "isinstance"}


def refuse_tilde(fn: object) -> None:
    """For a function whose truth is used. `~` is how pandas and PySpark say `not`."""
    if any(map(_is_always_true, _results(fn))):
        raise PlanError(
            "Write `not` in place of `~`. The function gets one row's values, and in Python both "
            "`~True` and `~False` are true."
        )


def is_condition(fn: object) -> bool:
    """Whether its source shows that it gives a bool."""
    results = list(_results(fn))
    return bool(results) and all(map(_is_bool, results))


def _results(fn: object) -> Iterator[ast.expr]:
    if not isinstance(fn, FunctionType) or not (source := Code.of(fn.__code__).source):
        return
    if isinstance(source.tree, ast.Lambda):
        yield source.tree.body
        return
    pending: list[ast.AST] = list(source.tree.body)
    for node in pending:
        if isinstance(node, ast.Return) and node.value:
            yield node.value
        elif not isinstance(node, ast.expr | ast.FunctionDef):
            pending += ast.iter_child_nodes(node)


def _is_always_true(node: ast.expr) -> bool:
    """Whether a `~` makes the condition true whatever the row, or a part of it that is tested."""
    match node:
        case ast.BoolOp(values=parts):
            return any(map(_is_always_true, parts))
        case ast.UnaryOp(ast.Not(), operand):
            return _is_always_true(operand)
        case ast.IfExp(test, body, orelse):
            return any(map(_is_always_true, (test, body, orelse)))
        case ast.BinOp(left, ast.BitOr(), right):
            return _is_always_true(left) or _is_always_true(right)
        case ast.BinOp(left, ast.BitAnd(), right):  # `flags & ~MASK` and `a & ~b` are sound.
            return _is_always_true(left) and _is_always_true(right)
        case ast.UnaryOp(ast.Invert(), operand):
            return not any(map(_is_numpys, ast.walk(operand)))
    return False


def _is_numpys(node: ast.AST) -> bool:
    """`~` does negate NumPy's bools, as in `~np.isnan(x)` or `~(vector > 0).all()`."""
    match node:
        case ast.Name("np" | "numpy") | ast.Call(ast.Attribute(attr="any" | "all")):
            return True
    return False


def _is_bool(node: ast.expr) -> bool:
    match node:
        case ast.Compare() | ast.UnaryOp(ast.Not()) | ast.Constant(bool()):
            return True
        case ast.BoolOp(values=parts):
            return all(map(_is_bool, parts))
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr(), right):
            return _is_bool(left) and _is_bool(right)
        case ast.Call(ast.Attribute(attr=name) | ast.Name(name)):
            return name in _TESTS
    return False
