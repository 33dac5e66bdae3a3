"""The fields that a choice needs the type of, though a batch of their NULLs may have none.

In `coalesce(x, 0)`, the type of `x` decides between `0` and `0.0`, even where it is NULL.
"""

from collections.abc import Iterable, Iterator

from sqlglot import exp

from scaldbook.algebra.numeric import COUNT
from scaldbook.lambdas.forms import ColumnForm
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Aggregate, Groups, Join, Node, PerRow, Read, Union
from scaldbook.plan.steps import Select, Step, Unpivot, calls_of
from scaldbook.queries.expressions import bare, fields_of
from scaldbook.queries.scalars.meeting import NullTypes

_CHOICES = (exp.Coalesce, exp.Case, exp.Greatest, exp.Least, exp.If)


def fields_to_type(node: Node, expressions: Iterable[exp.Expr]) -> Fields:
    found: dict[str, None] = {}
    for choice in (choice for each in expressions for choice in each.find_all(*_CHOICES)):
        branches = [each for each in _branches(choice) if not _is_alike_in_any_type(each)]
        is_inexact = any(map(_is_inexact, branches))
        for field in fields_of(branches) if len(branches) > 1 else ():
            if _may_lack_a_type(node, field, padding_too=is_inexact):
                found[field] = None
    return tuple(found)


def _branches(choice: exp.Expr) -> list[exp.Expr]:
    if isinstance(choice, exp.Case):
        values = [*(each.args["true"] for each in choice.args["ifs"]), choice.args.get("default")]
    elif isinstance(choice, exp.If):
        values = [choice.args["true"], choice.args.get("false")]
    else:
        values = list(choice.iter_expressions())
    return [bare(each) for each in values if each]


def _is_alike_in_any_type(value: exp.Expr) -> bool:
    is_word = value.is_string and not value.name[:1].isdigit()
    return is_word or isinstance(value, exp.Null | exp.Boolean)


def _is_inexact(value: exp.Expr) -> bool:
    """Whether it is a constant that, in another type, would not even equal itself."""
    value = value.this if isinstance(value, exp.Neg) else value
    return isinstance(value, exp.Literal) and not value.is_int


def _may_lack_a_type(start: Node, field: str, padding_too: bool) -> bool:
    """Follows the field to its sources. The NULLs that pad a join or a union seldom lack one."""
    pending, seen = [(start, field)], set[tuple[Node, str]]()
    while pending:
        node, field = pending.pop()
        match node:
            case Read() if not node.source.keeps_type(field):
                return True
            case Union(meeting=NullTypes(fields=typed, searches=True)) if field in typed:
                continue
            case Join(how="left" | "right" | "outer") | Union() if padding_too:
                return True
        if (names := _made_from(node, field)) is None:
            return True
        sources = {(x, name) for x in node.inputs for name in names if name in x.fields} - seen
        seen |= sources
        pending += sources
    return False


def _made_from(node: Node, field: str) -> set[str] | None:
    """The input's fields that decide its type, or None if a Python function does."""
    match node:
        case PerRow():
            names: set[str | None] = {field}
            for step in reversed(node.steps):
                names = {each for name in names for each in _sources(step, name)}
            return None if None in names else set(filter(None, names))
        case Aggregate() if field not in node.keys:
            [measure] = (each for each in node.measures if each.name == field)
            if measure.input is None or measure.combiner == COUNT:
                return set()
            return None if node.calls_users else {measure.input}
        case Groups() if field in node.made:
            return None if node.calls_users else set(node.reads)
    return {field}


def _sources(step: Step, name: str | None) -> Iterator[str | None]:
    if isinstance(step, Select) and name is not None:
        yield step.sources[step.names.index(name)]
    elif isinstance(step, Unpivot) and name == step.value:
        yield from step.sources
    elif call := next((call for call in calls_of(step) if name in call.outputs), None):
        is_typed = call.ours or (isinstance(call.function.call, ColumnForm) and not call.helpers)
        yield from call.inputs if is_typed else [None]
    else:
        yield name
