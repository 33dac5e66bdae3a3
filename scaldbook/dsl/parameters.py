"""Finds a job's arguments in its source, for `--help` and to check them before any work.

It follows `args` from `build` and `next` into the functions that they pass it to, and into the
jobs that they name.
"""

import ast
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from types import FunctionType, ModuleType
from typing import Any

from scaldbook.dsl.args import flag
from scaldbook.lambdas.source import find_source

_KINDS = ("required", "optional", "list", "boolean", "dates")
_STRAIGHT = (ast.Expr, ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Return, ast.With)
_LOOPS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_MAY_SKIP = (ast.stmt, ast.IfExp, ast.BoolOp, ast.Lambda, *_LOOPS)


@dataclass(frozen=True)
class Parameter:
    flag: str
    kind: str
    default: str | None
    """As it is written in the source."""
    help: str
    always_read: bool

    @property
    def is_needed(self) -> bool:
        return self.always_read and self.kind in ("required", "dates")


class Parameters:
    """The arguments that are `found` in the `jobs` of a chain.

    `complete` is False if they may read others, under names that they work out as they run.
    """

    def __init__(self, job: type, is_job: Callable[[type], bool]) -> None:
        self.found: dict[str, Parameter] = {}
        self.complete = True
        self.jobs: set[type] = set()
        self._is_job = is_job
        self._seen: set[tuple[object, ...]] = set()
        self._scan_job(job, always=True)

    def _scan_job(self, job: type, always: bool) -> None:
        self.jobs.add(job)
        for method in ("build", "next"):
            self._scan(getattr(job, method), job, 1, always)

    def _scan(self, function: object, job: type, place: int | str | None, always: bool) -> None:
        """`place` is the position or the keyword under which the function receives `args`."""
        function = inspect.unwrap(function) if callable(function) else None
        if not isinstance(function, FunctionType) or not (source := find_source(function.__code__)):
            self.complete &= place is None
            return
        if (function, job, place, always) in self._seen:
            return
        self._seen.add((function, job, place, always))
        signature = source.tree.args
        names = [each.arg for each in (*signature.posonlyargs, *signature.args)]
        name = dict(enumerate(names)).get(place) if isinstance(place, int) else place
        if place is not None and name not in (*names, *(a.arg for a in signature.kwonlyargs)):
            self.complete = False
        scope = _Scope(function, job)
        understood: set[ast.AST] = set()
        for node, straight in _in_order(source.tree):
            if isinstance(node, ast.Call):
                understood.update(self._call(node, name, scope, always and straight))
            elif isinstance(node, ast.Return) and isinstance(node.value, ast.Call):
                # Only a job that is returned must get these arguments. Another may get its own.
                if inspect.isclass(made := scope.resolve(node.value.func)) and self._is_job(made):
                    self._scan_job(made, always and straight)
            elif _is_name(node, name):
                self.complete &= node in understood
            elif inspect.isclass(named := scope.resolve(node)) and self._is_job(named):
                self._scan_job(named, always=False)

    def _call(
        self, call: ast.Call, name: str | None, scope: "_Scope", always: bool
    ) -> Iterator[ast.AST]:
        """Gives the mentions of `args` in the call whose effect is now known."""
        if isinstance(call.func, ast.Attribute) and _is_name(call.func.value, name):
            if call.func.attr in _KINDS and self._declare(call.func.attr, call, always):
                yield call.func.value
            return
        callee = scope.resolve(call.func)
        skipped = int(scope.binds_self(call.func))
        passed: dict[int | str | None, ast.expr] = {k.arg: k.value for k in call.keywords}
        passed |= dict(enumerate(call.args, skipped))
        places = {place: node for place, node in passed.items() if _is_name(node, name)}
        if not places and skipped:  # A method may name the next job.
            self._scan(callee, scope.job, None, always)
        if None not in places and not any(isinstance(each, ast.Starred) for each in call.args):
            for place, node in places.items():
                self._scan(callee, scope.job, place, always)
                yield node

    def _declare(self, kind: str, call: ast.Call, always: bool) -> bool:
        given = dict(zip(("name", "default"), call.args, strict=False))
        given |= {keyword.arg or "": keyword.value for keyword in call.keywords}
        if (name := _text(given.get("name"))) is None:
            return False
        default = ast.unparse(given["default"]) if "default" in given else None
        new = Parameter(flag(name), kind, default, _text(given.get("help")) or "", always)
        old = self.found.get(new.flag, new)
        strictest = new if new.is_needed and not old.is_needed else old
        self.found[new.flag] = replace(strictest, help=old.help or new.help)
        return True


@dataclass(frozen=True)
class _Scope:
    """What the names in a function stand for, as far as is known without running it."""

    function: FunctionType
    job: type

    def resolve(self, node: ast.AST) -> Any:
        match node:
            case ast.Name(id=name) if name in self.function.__code__.co_freevars:
                return inspect.getclosurevars(self.function).nonlocals.get(name)
            case ast.Name(id=name) if name not in self.function.__code__.co_varnames:
                return self.function.__globals__.get(name)
            case ast.Attribute(ast.Name(id="self"), attr=name):
                return inspect.getattr_static(self.job, name, None)
            case ast.Attribute(ast.Call(ast.Name(id="super")), attr=name):
                owner = self._owner()
                return owner and getattr(super(owner, self.job), name, None)
            case ast.Attribute(value, attr=name):
                holder = self.resolve(value)
                return vars(holder).get(name) if isinstance(holder, ModuleType) else None
        return None

    def _owner(self) -> type | None:
        return next((c for c in self.job.__mro__ if self.function in vars(c).values()), None)

    def binds_self(self, callee: ast.expr) -> bool:
        match callee:
            case ast.Attribute(ast.Name(id="self") | ast.Call(ast.Name(id="super"))):
                return isinstance(self.resolve(callee), FunctionType)
        return False


def _in_order(function: ast.Lambda | ast.FunctionDef) -> Iterator[tuple[ast.AST, bool]]:
    """Each node before its parts, with whether every call of the function evaluates it."""
    straight = True
    for statement in function.body if isinstance(function.body, list) else [function.body]:
        yield from _walk(statement, straight)
        leaves = any(isinstance(node, ast.Return) for node in ast.walk(statement))
        straight &= not leaves or isinstance(statement, ast.FunctionDef)


def _walk(node: ast.AST, straight: bool) -> Iterator[tuple[ast.AST, bool]]:
    yield node, straight
    straight &= isinstance(node, _STRAIGHT) or not isinstance(node, _MAY_SKIP)
    for part in ast.iter_child_nodes(node):
        yield from _walk(part, straight)


def _is_name(node: ast.AST, name: str | None) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _text(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
