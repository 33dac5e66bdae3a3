"""Variables."""

import ast
import builtins
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Protocol

from scaldbook.lambdas.refusal import UnsupportedError
from scaldbook.lambdas.vectors.merging import merge
from scaldbook.lambdas.vectors.operands import Constant, Operand
from scaldbook.lambdas.vectors.rows import Rows

Variables = dict[str, Operand]


class Unbound(Constant):
    """A variable with no value yet. Rows that read it trip."""


class Unreadable(Constant):
    """A variable that would carry a value from one turn of a loop to the next."""


UNBOUND, UNREADABLE = Unbound(object()), Unreadable(object())


class Names(Protocol):
    def __getitem__(self, name: str) -> Operand: ...


@dataclass(frozen=True)
class Captured:
    """What a function sees outside itself."""

    function: FunctionType

    def __getitem__(self, name: str) -> Operand:
        function = self.function
        if name in (free := function.__code__.co_freevars):
            try:
                return Constant((function.__closure__ or ())[free.index(name)].cell_contents)
            except ValueError:
                pass
        else:
            for namespace in (function.__globals__, vars(builtins)):
                if name in namespace:
                    return Constant(namespace[name])
        raise UnsupportedError("had no value when the step was built")


@dataclass
class Scope:
    variables: Variables
    outer: Names

    def __getitem__(self, name: str) -> Operand:
        return self.variables[name] if name in self.variables else self.outer[name]


class Taken:
    """Outer variables as the items of a loop see them. Only those that are read get copied."""

    def __init__(self, outer: Names, take: Callable[[Operand], Operand]) -> None:
        self._outer, self._take = outer, take
        self._taken: Variables = {}

    def __getitem__(self, name: str) -> Operand:
        if name not in self._taken:
            self._taken[name] = self._take(self._outer[name])
        return self._taken[name]


def joined(states: Sequence[tuple[Rows, Variables]]) -> Variables:
    """The variables where several paths meet."""
    masks = [rows.mask() for rows, _ in states]
    return {
        name: merge(
            [
                (mask, own.get(name, UNREADABLE))
                for mask, (_, own) in zip(masks, states, strict=True)
            ]
        )
        for name in {name: None for _, own in states for name in own}
    }


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes under this one, without the bodies of nested functions."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, ast.Lambda | ast.FunctionDef):
            yield from own_nodes(child)


@functools.lru_cache(maxsize=4096)
def assigned_in(node: ast.AST) -> frozenset[str]:
    """The variables that code under the node binds in its function's scope."""
    nodes = list(own_nodes(node))
    loop_variables = {
        name
        for each in nodes
        if isinstance(each, ast.comprehension)
        for name in ast.walk(each.target)
    }
    names = set()
    for each in nodes:
        match each:
            case ast.Name(name, ast.Store() | ast.Del()) if each not in loop_variables:
                names.add(name)
            case ast.FunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
                names.add(name)
            case ast.alias(module, alias):
                names.add(alias or module.partition(".")[0])
    return frozenset(names)
