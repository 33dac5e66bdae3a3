"""Comprehensions and generator expressions.

A loop over a few fixed items is unrolled. Any other runs its body once, with a row for each item.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from scaldbook.lambdas.interpreter.scopes import UNBOUND, UNREADABLE, Scope, Taken, assigned_in
from scaldbook.lambdas.kernels import containers
from scaldbook.lambdas.kernels.base import apply, mask_of
from scaldbook.lambdas.kernels.iteration import items_of, parts_of
from scaldbook.lambdas.kernels.truth import truth
from scaldbook.lambdas.vectors.columns import spread
from scaldbook.lambdas.vectors.operands import Bundle, Constant, Items, Operand
from scaldbook.lambdas.vectors.rows import Rows

if TYPE_CHECKING:
    from scaldbook.lambdas.interpreter.expressions import Evaluator

Comprehension = ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp
Body = Callable[["Evaluator", Rows], Operand]  # Gives the list of what one turn adds.

_NOTHING = Bundle(list, ())


def evaluate(outer: "Evaluator", node: Comprehension, rows: Rows) -> Operand:
    def element(evaluator: "Evaluator", rows: Rows) -> Operand:
        if isinstance(node, ast.DictComp):
            pair = evaluator.stored(node.key, rows), evaluator.stored(node.value, rows)
            return Bundle(list, (Bundle(tuple, pair),))
        return Bundle(list, (evaluator.stored(node.elt, rows),))

    iterable = outer.value(node.generators[0].iter, rows)
    outer.scope.variables |= dict.fromkeys(assigned_in(node), UNREADABLE)  # By `:=`.
    targets = (name for loop in node.generators for name in ast.walk(loop.target))
    own = Scope({name.id: UNBOUND for name in targets if isinstance(name, ast.Name)}, outer.scope)
    result = _loops(outer.within(own), node.generators, element, rows, iterable)
    if isinstance(node, ast.SetComp):
        return apply(rows, containers.to_set, result)
    if isinstance(node, ast.DictComp):
        return apply(rows, containers.FUNCTIONS[dict], result)
    return containers.joined(rows, list if isinstance(node, ast.ListComp) else Iterator, [result])


def _loops(
    evaluator: "Evaluator",
    loops: Sequence[ast.comprehension],
    body: Body,
    rows: Rows,
    iterable: Operand,
) -> Operand:
    loop, rest = loops[0], loops[1:]

    def inner(evaluator: "Evaluator", rows: Rows) -> Operand:
        if not rest:
            return body(evaluator, rows)
        return _loops(evaluator, rest, body, rows, evaluator.value(rest[0].iter, rows))

    def turn(evaluator: "Evaluator", rows: Rows, item: Operand) -> Operand:
        evaluator.assign(loop.target, item, rows)
        return _filtered(evaluator, loop.ifs, inner, rows)

    with evaluator.blaming(loop.iter):
        parts = parts_of(rows, iterable)
        items = items_of(rows, iterable) if parts is None else None
    if items is None:
        turns = [turn(evaluator.within(Scope({}, evaluator.scope)), rows, p) for p in parts or ()]
        return containers.joined(rows, list, turns)
    return over_items(evaluator, rows, items, lambda e, r: [turn(e, r, items.flat)])[0]


def over_items(
    evaluator: "Evaluator",
    rows: Rows,
    items: Items,
    body: Callable[["Evaluator", Rows], list[Operand]],
) -> list[Operand]:
    """Run a body that gives some lists for each item, and chain each of them for each row."""
    inner = rows.inside(items)
    scope = Scope({}, Taken(evaluator.scope, lambda value: spread(rows, items, value)))
    results: list[Operand] = []
    for result in body(evaluator.within(scope), inner):
        if isinstance(result, Bundle) and len(result.parts) == 1:
            results.append(Items(list, items.lengths, result.parts[0]))
        else:
            lists = items_of(inner, result)
            lengths = items.sums(lists.lengths)
            results.append(Items(list, lengths, lists.flat))
    return results


def _filtered(evaluator: "Evaluator", tests: Sequence[ast.expr], body: Body, rows: Rows) -> Operand:
    """The body sees only the rows that pass."""
    if not tests:
        return body(evaluator, rows)
    with evaluator.blaming(tests[0]):
        flags = truth(rows, evaluator.value(tests[0], rows))
    if isinstance(flags, Constant):
        return _filtered(evaluator, tests[1:], body, rows) if flags.value else _NOTHING
    passing = Items(list, mask_of(rows, flags).astype(np.int64), flags)
    return over_items(evaluator, rows, passing, lambda e, r: [_filtered(e, tests[1:], body, r)])[0]
