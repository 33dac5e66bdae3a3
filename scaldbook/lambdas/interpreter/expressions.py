"""Evaluates expressions."""

import ast
import contextlib
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from scaldbook.lambdas.interpreter import comprehensions, displays, scopes
from scaldbook.lambdas.interpreter.attributes import attribute
from scaldbook.lambdas.interpreter.calls import Closure, check_storable
from scaldbook.lambdas.interpreter.scopes import Scope, Unbound, Unreadable, Variables
from scaldbook.lambdas.kernels import containers, formatting, subscripts, text, truth
from scaldbook.lambdas.kernels.base import apply, mask_of
from scaldbook.lambdas.kernels.folding import fold
from scaldbook.lambdas.kernels.iteration import parts_of, unpack
from scaldbook.lambdas.kernels.operators import operate
from scaldbook.lambdas.refusal import NotCompilable, UnsupportedError
from scaldbook.lambdas.source import Definition, Source
from scaldbook.lambdas.vectors.merging import choose
from scaldbook.lambdas.vectors.operands import ABSENT, NONE, Constant, Operand, cases_of
from scaldbook.lambdas.vectors.rows import Rows

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Not: operator.not_,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}

Branch = Callable[[Rows], Operand]


@dataclass(frozen=True)
class Evaluator:
    """The expressions of one scope."""

    source: Source
    scope: Scope

    def within(self, scope: Scope) -> "Evaluator":
        return replace(self, scope=scope)

    @contextlib.contextmanager
    def blaming(self, node: ast.expr | ast.stmt) -> Iterator[None]:
        """Quote this node in the reason, unless a part of it is to blame."""
        try:
            yield
        except UnsupportedError as error:
            raise self._refusal(node, error) from None

    def _refusal(self, node: ast.expr | ast.stmt, error: UnsupportedError) -> NotCompilable:
        return NotCompilable.because(self.source.quote(node), str(error))

    def value(self, node: ast.expr, rows: Rows) -> Operand:
        try:  # `blaming` would take longer than most nodes do.
            rows.run.step()
            return self._value(node, rows)
        except UnsupportedError as error:
            raise self._refusal(node, error) from None

    def _value(self, node: ast.expr, rows: Rows) -> Operand:
        match node:
            case ast.Constant(value):
                return Constant(value)
            case ast.Name(name):
                return self.read(name, rows)
            case ast.Attribute(owner, name):
                return attribute(rows, self.value(owner, rows), name)
            case ast.Call(function, given, named):
                callee = self.value(function, rows)
                return rows.run.call(
                    rows, callee, *self._arguments(given, rows), **self._keywords(named, rows)
                )
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                return operate(
                    rows, OPERATORS[type(op)], self.value(left, rows), self.value(right, rows)
                )
            case ast.UnaryOp(op, operand):
                return operate(rows, OPERATORS[type(op)], self.value(operand, rows))
            case ast.BoolOp(op, values):
                return self._shortcut(isinstance(op, ast.Or), values, rows)
            case ast.Compare(left, ops, others):
                return self._chain(self.value(left, rows), ops, others, rows)
            case ast.IfExp(test, body, other):
                condition = self.value(test, rows)
                return self._fork(
                    rows, condition, lambda r: self.value(body, r), lambda r: self.value(other, r)
                )
            case ast.Subscript(container, ast.Slice(start, stop, step)):
                parts = [
                    self.value(part, rows) if part else NONE
                    for part in (container, start, stop, step)
                ]
                return fold(rows, _slice_of, parts) or apply(rows, subscripts.sliced, *parts)
            case ast.Subscript(container, key):
                return operate(
                    rows, operator.getitem, self.value(container, rows), self.value(key, rows)
                )
            case ast.JoinedStr(values):
                return apply(
                    rows,
                    lambda r, *p: text.concatenate(r, list(p)),
                    *(self.value(v, rows) for v in values),
                )
            case ast.FormattedValue(value, conversion, spec):
                shown = self.value(value, rows)
                form = self.value(spec, rows) if spec else formatting.EMPTY
                return formatting.field(
                    rows, shown, chr(conversion) if conversion > 0 else None, form
                )
            case ast.Tuple() | ast.List() | ast.Set():
                return displays.collection(self, node, rows)
            case ast.Dict():
                return displays.mapping(self, node, rows)
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
                return comprehensions.evaluate(self, node, rows)
            case ast.NamedExpr(target, value):
                self.assign(target, result := self.value(value, rows), rows)
                return result
            case ast.Lambda():
                return self.closure(node, rows)
        raise UnsupportedError("has no column form")

    def read(self, name: str, rows: Rows) -> Operand:
        value = self.scope[name]
        for case in cases_of(value):
            if isinstance(case, Unbound | Unreadable):
                return apply(rows, _if_set, value)
        return value

    def assign(self, target: ast.expr, value: Operand, rows: Rows) -> None:
        match target:
            case ast.Name(name) | ast.Starred(ast.Name(name)):
                self.scope.variables[name] = check_storable(value)
            case ast.Tuple(targets) | ast.List(targets):
                star = next((n for n, t in enumerate(targets) if isinstance(t, ast.Starred)), None)
                whole = apply(
                    rows, lambda rows, case: unpack(rows, case, len(targets), star), value
                )
                for place, each in enumerate(targets):
                    self.assign(each, operate(rows, operator.getitem, whole, Constant(place)), rows)
            case _:
                raise UnsupportedError("changes an object in place")

    def closure(self, tree: Definition, rows: Rows) -> Closure:
        parameters = tree.args
        positional = [*parameters.posonlyargs, *parameters.args]
        pairs = [
            *zip(
                positional[len(positional) - len(parameters.defaults) :],
                parameters.defaults,
                strict=True,
            ),
            *zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True),
        ]
        defaults = {each.arg: self.stored(node, rows) for each, node in pairs if node}
        return Closure(tree, self.source, defaults, self.scope)

    def stored(self, node: ast.expr, rows: Rows) -> Operand:
        """A value that is about to be put into another."""
        with self.blaming(node):
            value = check_storable(self.value(node, rows))
            if isinstance(value, Closure):
                raise UnsupportedError("keeps a function for later")
            return value

    def _fork(self, rows: Rows, condition: Operand, if_true: Branch, if_false: Branch) -> Operand:
        """Each branch is computed for all rows, but only its own rows can trip in it."""
        flags = truth.truth(rows, condition)
        if isinstance(flags, Constant):
            return (if_true if flags.value else if_false)(rows)
        mask, before = mask_of(rows, flags), self.scope.variables
        results, states = [], []
        for branch, own_rows in [(if_true, rows.where(mask)), (if_false, rows.where(~mask))]:
            self.scope.variables = dict(before)
            results.append(branch(own_rows))
            states.append((own_rows, self.scope.variables))
        self.scope.variables = scopes.joined(states)
        return choose(mask, *results)

    def _shortcut(self, is_or: bool, nodes: Sequence[ast.expr], rows: Rows) -> Operand:
        first = self.value(nodes[0], rows)
        if len(nodes) == 1:
            return first
        rest: Branch = lambda rows: self._shortcut(is_or, nodes[1:], rows)
        if is_or:
            return self._fork(rows, first, lambda _: first, rest)
        return self._fork(rows, first, rest, lambda rows: truth.when_false(rows, first))

    def _chain(
        self, left: Operand, ops: Sequence[ast.cmpop], nodes: Sequence[ast.expr], rows: Rows
    ) -> Operand:
        right = self.value(nodes[0], rows)
        result = _compare(rows, ops[0], left, right)
        if len(ops) == 1:
            return result
        return self._fork(
            rows,
            result,
            lambda r: self._chain(check_storable(right), ops[1:], nodes[1:], r),
            lambda _: result,
        )

    def _arguments(self, nodes: Sequence[ast.expr], rows: Rows) -> list[Operand]:
        arguments = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                arguments.append(self.value(node, rows))
            elif (parts := parts_of(rows, self.value(node.value, rows))) is not None:
                arguments += parts
            else:
                raise UnsupportedError(
                    "passes a number of arguments that may differ from row to row"
                )
        return arguments

    def _keywords(self, keywords: Sequence[ast.keyword], rows: Rows) -> Variables:
        named: Variables = {}
        for keyword in keywords:
            value = self.value(keyword.value, rows)
            more = {keyword.arg: value} if keyword.arg else containers.fields_of(rows, value)
            if more.keys() & named.keys():
                raise UnsupportedError("passes an argument twice")
            named |= more
        return named


def _if_set(rows: Rows, value: Operand) -> Operand:
    if isinstance(value, Unreadable):
        raise UnsupportedError("carries a value from one turn of a loop to the next")
    if isinstance(value, Unbound):
        rows.trip()
        return ABSENT
    return value


def _compare(rows: Rows, op: ast.cmpop, left: Operand, right: Operand) -> Operand:
    match op:
        case ast.Is() | ast.IsNot():
            result = apply(rows, truth.identical, left, right)
        case ast.In() | ast.NotIn():
            result = operate(rows, operator.contains, right, left)
        case _:
            return operate(rows, OPERATORS[type(op)], left, right)
    return truth.negation(rows, result) if isinstance(op, ast.IsNot | ast.NotIn) else result


def _slice_of(container: Any, start: Any, stop: Any, step: Any) -> Any:
    return container[start:stop:step]
