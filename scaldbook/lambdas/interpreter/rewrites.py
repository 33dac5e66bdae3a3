"""Statements that are understood by way of simpler ones."""

import ast
import functools
from collections import defaultdict

from scaldbook.lambdas.interpreter.scopes import own_nodes
from scaldbook.lambdas.refusal import UnsupportedError

YIELDED = "<yielded>"
"""The hidden list that a generator function appends to."""
SUBJECT = "<subject>"
"""The hidden variable that a `match` statement tests."""


@functools.lru_cache(maxsize=1024)
def is_generator(function: ast.FunctionDef) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(function))


@functools.lru_cache(maxsize=1024)
def appendable(function: ast.FunctionDef) -> tuple[str, ...]:
    """The variables for which `xs.append(x)` means the same as `xs = xs + [x]`.

    Each is only ever given a new list, and nothing else sees that list while it can still grow.
    """
    last_growth: dict[str, int] = {}  # The place of a top-level statement.
    harmless: set[ast.AST] = set()
    other_uses: dict[str, list[tuple[int, bool]]] = defaultdict(list)
    for place, statement in enumerate(function.body):
        for node in own_nodes(ast.Module([statement], [])):
            match node:
                case ast.Expr(
                    ast.Call(ast.Attribute(ast.Name(name) as use, "append" | "extend"), [_], [])
                ):
                    last_growth[name] = place
                    harmless.add(use)
                case ast.Assign([ast.Name() as use], ast.List() | ast.ListComp()) | ast.AnnAssign(
                    ast.Name() as use, _, ast.List() | ast.ListComp()
                ):
                    harmless.add(use)
                case ast.Return():
                    harmless.update(
                        n for n in ast.walk(node) if isinstance(getattr(n, "ctx", None), ast.Load)
                    )
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and node not in harmless:
                other_uses[node.id].append((place, isinstance(node.ctx, ast.Load)))
    parameters = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    created = {
        node.id
        for node in harmless
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }
    return tuple(
        name
        for name, last in last_growth.items()
        if name in created - parameters
        and all(is_read and place > last for place, is_read in other_uses[name])
    )


def match_as_if(statement: ast.Match) -> list[ast.stmt]:
    """A `match` on plain values as `if` statements."""
    rest: list[ast.stmt] = []
    for case in reversed(statement.cases):
        tests = [_test(case.pattern), *([case.guard] if case.guard else [])]
        rest = [ast.If(ast.BoolOp(ast.And(), tests), case.body, rest)]
    return [ast.fix_missing_locations(ast.copy_location(each, statement)) for each in rest]


def _test(pattern: ast.pattern) -> ast.expr:
    name = ast.Name(SUBJECT, ast.Load())
    match pattern:
        case ast.MatchValue(value):
            return ast.Compare(name, [ast.Eq()], [value])
        case ast.MatchSingleton(singleton):
            return ast.Compare(name, [ast.Is()], [ast.Constant(singleton)])
        case ast.MatchOr(options):
            return ast.BoolOp(ast.Or(), [_test(option) for option in options])
        case ast.MatchAs(None, None):
            return ast.Constant(True)
    raise UnsupportedError("has a pattern that takes its subject apart")
