"""What Tab offers: options, the DSL's names, verbs along a chain, and fields."""

import ast
import inspect
import keyword
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from types import FunctionType
from typing import Any, Literal, get_args, get_origin

import scaldbook as sb
from scaldbook.display.text import printable
from scaldbook.dsl.aggregators import Aggregation
from scaldbook.dsl.analytics import WindowFunction
from scaldbook.dsl.base import BasePipe
from scaldbook.notebook.editing.queries import is_query, names_for_query
from scaldbook.notebook.editing.scope import Scope
from scaldbook.notebook.editing.unfinished import Unfinished, parse
from scaldbook.notebook.names import dsl_names, is_scald
from scaldbook.notebook.options import FLAGS
from scaldbook.plan.fields import Fields

_NOT_FIELDS = ("default", "label", "sep", "start", "suffix", "title", "values")
"""Parameters whose text is the user's own."""


@dataclass(frozen=True)
class Offer:
    typed: str
    """The text before the cursor that a choice replaces."""

    choices: Mapping[str, str]
    """The kind of each."""

    is_all: bool = True
    """Whether IPython's own completions would be noise beside these."""


def offer(code: str, namespace: Mapping[str, object]) -> Offer:
    """For a cursor at the end of `code`."""
    line = code.rpartition("\n")[2]
    if line.startswith("%%scald "):
        return _starting(line.rpartition(" ")[2], dict.fromkeys(FLAGS, "param"))
    if is_query(code):
        return _starting(*names_for_query(code, namespace))
    if (unfinished := parse(code)) is None:
        return Offer("", {})
    scope, typed, path = Scope(namespace, unfinished.earlier), unfinished.typed, unfinished.path
    match path:
        case [ast.Attribute(owner), *_]:
            return _starting(typed, _members(shape.kind) if (shape := scope.shape(owner)) else {})
        case [ast.arg(), ast.arguments(args=taken), ast.Lambda(), *_]:
            used = {each.arg for each in taken}
            names = (name for name in _fields(scope, path[2:]) if _is_a_name(name))
            return _starting(typed, {name: "field" for name in names if name not in used})
        case [ast.Constant(), *_]:
            return _in_string(scope, unfinished)
    if unfinished.quote or code.removesuffix(typed).endswith((".", "%")):
        return Offer("", {})
    choices = dict.fromkeys(_keywords(scope, path), "param")
    if is_scald(code):
        unused = {name: value for name, value in dsl_names().items() if name not in namespace}
        choices |= {name: _kind(value) for name, value in unused.items()}
    return _starting(typed, choices, is_all=False)


def _starting(typed: str, choices: Mapping[str, str], is_all: bool = True) -> Offer:
    return Offer(typed, {c: kind for c, kind in choices.items() if c.startswith(typed)}, is_all)


def _is_a_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


def _kind(value: object) -> str:
    if inspect.ismodule(value):
        return "module"
    return "class" if inspect.isclass(value) else "function" if callable(value) else "property"


def _members(kind: type) -> dict[str, str]:
    public = (name for name in dir(kind) if not name.startswith("_") and name != "node")
    members = {name: _kind(inspect.getattr_static(kind, name)) for name in public}
    return members if issubclass(kind, BasePipe | sb.Group) else {}


def _in_string(scope: Scope, unfinished: Unfinished) -> Offer:
    choices = dict.fromkeys(_fields(scope, unfinished.path), "field")
    for _, parameter in _calls(scope, unfinished.path)[:1]:
        if parameter and get_origin(parameter.annotation) is Literal:
            choices = dict.fromkeys(map(str, get_args(parameter.annotation)), "value")
    escaped = {_escaped(text, unfinished.quote): kind for text, kind in choices.items()}
    return _starting(unfinished.typed, escaped)


def _escaped(text: str, quote: str) -> str:
    return printable(text.replace("\\", "\\\\").replace(quote, f"\\{quote}"))


def _fields(scope: Scope, path: list[ast.AST]) -> Fields:
    """The fields that the argument at the start of the path may name."""
    for call, parameter in _calls(scope, path):
        name = parameter.name if parameter else ""
        if name in _NOT_FIELDS:
            break
        callee = scope.callee(call)
        if issubclass(type(callee), type) and issubclass(callee, Aggregation | WindowFunction):
            continue
        if not (isinstance(call.func, ast.Attribute) and (own := scope.shape(call.func.value))):
            break
        others = [*call.args[:1], *(each.value for each in call.keywords if each.arg == "other")]
        other = scope.shape(others[0]) if name in ("on", "right_on") and others else None
        if other is None or not other.fields:
            return () if name == "right_on" else own.fields
        return tuple(f for f in other.fields if name == "right_on" or f in own.fields)
    return ()


def _calls(scope: Scope, path: list[ast.AST]) -> list[tuple[ast.Call, inspect.Parameter | None]]:
    """The calls that hold an argument, from the inside out, each with the parameter it is for."""
    calls = []
    for inner, node in pairwise(path):
        if isinstance(node, ast.Call) and inner is not node.func:
            calls.append((node, _parameter(_parameters(scope, node), node, inner)))
        elif not isinstance(node, ast.List | ast.Tuple | ast.keyword):
            break
    return calls


def _parameters(scope: Scope, call: ast.Call) -> list[inspect.Parameter]:
    """Those of a function of ours. Asking any other for its signature may run its code."""
    callee: Any = scope.callee(call)
    if type(callee) not in (FunctionType, type):  # `isinstance` would wake a lazy proxy.
        return []
    if not str(callee.__module__).startswith("scaldbook."):
        return []
    return [each for each in inspect.signature(callee).parameters.values() if each.name != "self"]


def _parameter(
    parameters: list[inspect.Parameter], call: ast.Call, argument: ast.AST
) -> inspect.Parameter | None:
    if isinstance(argument, ast.keyword):
        fitting = (p for p in parameters if p.name == argument.arg or p.kind is p.VAR_KEYWORD)
    else:
        place = [*call.args].index(argument)  # type: ignore[arg-type]
        fitting = (
            p for at, p in enumerate(parameters) if at == place or p.kind is p.VAR_POSITIONAL
        )
    return next(fitting, None)


def _keywords(scope: Scope, path: list[ast.AST]) -> Iterable[str]:
    """The parameters that the call at the cursor has not been given yet."""
    match path:
        case [ast.Name() | ast.keyword() as own, ast.Call(func) as call, *_] if own is not func:
            given = {each.arg for each in call.keywords}
            before = len([argument for argument in call.args if argument is not own])
            for place, each in enumerate(_parameters(scope, call)):
                is_open = each.kind is each.POSITIONAL_OR_KEYWORD and place >= before
                if (is_open or each.kind is each.KEYWORD_ONLY) and each.name not in given:
                    yield f"{each.name}="
