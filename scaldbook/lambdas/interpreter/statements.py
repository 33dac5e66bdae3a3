"""Runs the body of a function. Each statement narrows the rows that reach the next."""

import ast
import functools
import importlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from scaldbook.lambdas.interpreter import scopes
from scaldbook.lambdas.interpreter.attributes import attribute
from scaldbook.lambdas.interpreter.calls import Closure, check_storable
from scaldbook.lambdas.interpreter.comprehensions import over_items
from scaldbook.lambdas.interpreter.expressions import OPERATORS, Evaluator
from scaldbook.lambdas.interpreter.rewrites import (
    SUBJECT,
    YIELDED,
    appendable,
    is_generator,
    match_as_if,
)
from scaldbook.lambdas.interpreter.scopes import UNBOUND, UNREADABLE, Scope, Variables
from scaldbook.lambdas.kernels.base import apply, mask_of
from scaldbook.lambdas.kernels.containers import joined
from scaldbook.lambdas.kernels.iteration import items_of, parts_of
from scaldbook.lambdas.kernels.operators import operate
from scaldbook.lambdas.kernels.truth import holds, truth
from scaldbook.lambdas.refusal import UnsupportedError
from scaldbook.lambdas.vectors.merging import Case, merge
from scaldbook.lambdas.vectors.operands import (
    ABSENT,
    NONE,
    Bundle,
    Constant,
    Operand,
    cases_of,
    within,
)
from scaldbook.lambdas.vectors.rows import Rows

State = tuple[Rows, Variables]

_IMPORTABLE = {"datetime", "decimal", "itertools", "math", "operator", "re", "string"}
_EMPTY = Bundle(list, ())


def inline(rows: Rows, closure: Closure, arguments: Variables) -> Operand:
    """What a call of the function returns."""
    tree = closure.tree
    if tree in rows.run.stack:
        raise UnsupportedError("is recursive")
    variables: Variables = dict.fromkeys(scopes.assigned_in(tree), UNBOUND)
    variables |= {name: check_storable(value) for name, value in arguments.items()}
    evaluator = Evaluator(closure.source, Scope(variables, closure.outer))
    rows.run.stack.append(tree)
    try:
        if isinstance(tree, ast.Lambda):
            result = evaluator.value(tree.body, rows)
        else:
            result = _Body(evaluator, tree).result(rows)
    finally:
        rows.run.stack.pop()
    if any(isinstance(part, Closure) for part in within(result)):
        raise UnsupportedError("returns a function")
    return result


@dataclass
class _Loop:
    """The rows that have left a turn early."""

    unrolled: bool
    continued: list[State] = field(default_factory=list)
    broken: list[State] = field(default_factory=list)


@dataclass
class _Body:
    evaluator: Evaluator
    function: ast.FunctionDef
    loops: list[_Loop] = field(default_factory=list)
    returned: list[Case] = field(default_factory=list)

    @property
    def scope(self) -> Scope:
        return self.evaluator.scope

    def result(self, rows: Rows) -> Operand:
        self.scope.variables[YIELDED] = _EMPTY
        if rest := self.block(self.function.body, rows):
            self._return(NONE, rest)
        return merge(self.returned) if self.returned else ABSENT

    def block(self, statements: Sequence[ast.stmt], rows: Rows | None) -> Rows | None:
        """Returns the rows that get to the end, or None if no row ever can."""
        for statement in statements:
            if rows:
                with self.evaluator.blaming(statement):
                    rows = self._statement(statement, rows)
        return rows

    def _statement(self, statement: ast.stmt, rows: Rows) -> Rows | None:
        value = functools.partial(self.evaluator.value, rows=rows)
        match statement:
            case ast.Return(result):
                self._return(value(result) if result else NONE, rows)
                return None
            case ast.If(test, body, other):
                return self._if(value(test), body, other, rows)
            case ast.Match(subject):
                self.scope.variables[SUBJECT] = check_storable(value(subject))
                return self.block(match_as_if(statement), rows)
            case ast.For():
                return self._for(statement, rows)
            case ast.Try(body, _, other, []):  # Rows that raise go to Python, handlers and all.
                return self.block([*body, *other], rows)
            case ast.Raise():
                rows.trip()
                return None
            case ast.Continue() | ast.Break():
                self._leave_turn(isinstance(statement, ast.Break), rows)
                return None
            case ast.Assign(targets, result):
                assigned = value(result)
                for target in targets:
                    self.evaluator.assign(target, assigned, rows)
            case ast.AnnAssign(target, _, ast.expr() as result):
                self.evaluator.assign(target, value(result), rows)
            case ast.AugAssign(ast.Name(name) as target, op, result) if type(op) in OPERATORS:
                old = self.evaluator.read(name, rows)
                if any(case.kind in (list, set, dict) for case in cases_of(old)):
                    raise UnsupportedError("changes an object in place")
                self.evaluator.assign(
                    target, operate(rows, OPERATORS[type(op)], old, value(result)), rows
                )
            case ast.Assert(test):
                rows.trip(~holds(rows, value(test)))
            case ast.Expr(expression):
                self._expression(expression, rows)
            case ast.FunctionDef(name, decorator_list=[]):
                self.scope.variables[name] = self.evaluator.closure(statement, rows)
            case ast.Import() | ast.ImportFrom():
                self._import(statement, rows)
            case ast.While():
                raise UnsupportedError("loops a number of times that only running it can tell")
            case ast.Pass() | ast.AnnAssign():
                pass
            case _:
                raise UnsupportedError("has no column form")
        return rows

    def _return(self, value: Operand, rows: Rows) -> None:
        if not all(loop.unrolled for loop in self.loops):
            raise UnsupportedError("leaves a loop over a row's own items early")
        if is_generator(self.function):
            value = joined(rows, Iterator, [self.scope[YIELDED]])
        self.returned.append((rows.mask(), value))

    def _leave_turn(self, for_good: bool, rows: Rows) -> None:
        loop = self.loops[-1]
        if for_good and not loop.unrolled:
            raise UnsupportedError("leaves a loop over a row's own items early")
        (loop.broken if for_good else loop.continued).append((rows, dict(self.scope.variables)))

    def _meet(self, states: list[State], rows: Rows | None = None) -> Rows | None:
        """Go on with the rows of these states, and those that are here already."""
        states = [*states, (rows, self.scope.variables)] if rows else states
        if not states:
            return None
        self.scope.variables = scopes.joined(states)
        return states[0][0].instead(reduce(np.logical_or, [each.mask() for each, _ in states]))

    def _if(
        self, test: Operand, body: list[ast.stmt], other: list[ast.stmt], rows: Rows
    ) -> Rows | None:
        flags = truth(rows, test)
        if isinstance(flags, Constant):
            return self.block(body if flags.value else other, rows)
        mask, before = mask_of(rows, flags), self.scope.variables
        states = []
        for branch, own_rows in [(body, rows.where(mask)), (other, rows.where(~mask))]:
            self.scope.variables = dict(before)
            if rest := self.block(branch, own_rows):
                states.append((rest, self.scope.variables))
        return self._meet(states)

    def _for(self, statement: ast.For, rows: Rows) -> Rows | None:
        iterable = self.evaluator.value(statement.iter, rows)
        if (parts := parts_of(rows, iterable)) is None:
            self._for_items(statement, iterable, rows)
            return self.block(statement.orelse, rows)
        loop = _Loop(unrolled=True)
        rest: Rows | None = rows
        for part in parts:
            if rest:
                rest = self._turn(statement, loop, part, rest)
        return self._meet(loop.broken, self.block(statement.orelse, rest))

    def _turn(self, statement: ast.For, loop: _Loop, item: Operand, rows: Rows) -> Rows | None:
        self.evaluator.assign(statement.target, item, rows)
        self.loops.append(loop)
        rest = self.block(statement.body, rows)
        self.loops.pop()
        continued, loop.continued = loop.continued, []
        return self._meet(continued, rest)

    def _for_items(self, statement: ast.For, iterable: Operand, rows: Rows) -> None:
        """All turns run at once, so they may pass nothing on but what they append or yield."""
        items, assigned = items_of(rows, iterable), scopes.assigned_in(statement)
        lists = [name for name in (YIELDED, *appendable(self.function)) if name not in assigned]
        grown = [
            name
            for name in lists
            if name in self.scope.variables and self.scope[name] is not UNBOUND
        ]
        self.scope.variables |= dict.fromkeys(assigned, UNREADABLE)

        def turns(evaluator: Evaluator, rows: Rows) -> list[Operand]:
            evaluator.scope.variables |= dict.fromkeys(assigned, UNREADABLE)
            evaluator.scope.variables |= dict.fromkeys(grown, _EMPTY)
            _Body(evaluator, self.function)._turn(
                statement, _Loop(unrolled=False), items.flat, rows
            )
            return [evaluator.scope[name] for name in grown]

        for name, more in zip(grown, over_items(self.evaluator, rows, items, turns), strict=True):
            self._extend(name, more, rows)

    def _expression(self, expression: ast.expr, rows: Rows) -> None:
        match expression:
            case ast.Yield(ast.expr() as item):
                self._extend(YIELDED, Bundle(list, (self.evaluator.stored(item, rows),)), rows)
            case ast.YieldFrom(more):
                self._extend(YIELDED, self.evaluator.value(more, rows), rows)
            case ast.Call(ast.Attribute(ast.Name(name), method), [argument], []) if (
                name in appendable(self.function)
            ):
                if method == "append":
                    self._extend(name, Bundle(list, (self.evaluator.stored(argument, rows),)), rows)
                else:
                    self._extend(name, self.evaluator.value(argument, rows), rows)
            case _:
                self.evaluator.value(expression, rows)

    def _extend(self, name: str, more: Operand, rows: Rows) -> None:
        old = self.evaluator.read(name, rows)
        rows.need(old)
        self.scope.variables[name] = apply(
            rows, lambda r, *lists: joined(r, list, lists), old, more
        )

    def _import(self, statement: ast.Import | ast.ImportFrom, rows: Rows) -> None:
        for alias in statement.names:
            source = statement.module if isinstance(statement, ast.ImportFrom) else alias.name
            if source not in _IMPORTABLE or getattr(statement, "level", False):
                raise UnsupportedError("imports a module that has no column form")
            value: Operand = Constant(importlib.import_module(source))
            if isinstance(statement, ast.ImportFrom):
                value = attribute(rows, value, alias.name)
            self.scope.variables[alias.asname or alias.name] = value
