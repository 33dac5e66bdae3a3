"""From what a user passes to a verb, to checked names, calls and a label."""

import inspect
import operator
import reprlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from scaldbook.credentials import redacted
from scaldbook.dsl import conditions
from scaldbook.errors import PlanError
from scaldbook.lambdas.function import Function, capture
from scaldbook.lambdas.signatures import signature_of
from scaldbook.plan.fields import Fields, require
from scaldbook.plan.nodes import Order
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import Call

Names = str | Sequence[str]
Fn = Callable[..., Any]

_PICKING = "A function gets no row: its parameter names pick its fields, as in lambda price, qty."
_BY_NAME = " To name the fields yourself, pass them first, as in map(inputs, outputs, fn)."


def names(*given: Names) -> Fields:
    """Field names, each alone or in a list."""
    flat: list[Any] = [
        name for each in given for name in (each if isinstance(each, list | tuple) else [each])
    ]
    for name in flat:
        if not isinstance(name, str):
            hint = " To use a computed value, make it a field with map first." * callable(name)
            raise PlanError(f"Expected the name of a field, but got {shown(name)}.{hint}")
    return tuple(flat)


def some_names(verb: str, *given: Names) -> Fields:
    if fields := names(*given):
        return fields
    raise PlanError(f"`{verb}` needs at least one field.")


def keywords_only(given: Sequence[object], example: str) -> None:
    if given:
        raise PlanError(f"Name each output with a keyword, as in {example}.")


def count(what: str, value: int, least: int = 0) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise PlanError(f"`{what}` needs a whole number of {least} or more, not {value!r}.")
    return min(operator.index(value), 2**63 - 1)


def share(what: str, value: float) -> float:
    if not isinstance(value, int | float) or not 0 <= value <= 1:
        raise PlanError(f"`{what}` must be a number from 0 to 1, not {value!r}.")
    return float(value)


def descending(reverse: object) -> bool:
    if reverse not in (True, False, None):  # "asc" would be true.
        raise PlanError(f"`reverse` must be True or False, not {reverse!r}.")
    return bool(reverse)


def order(given: Sequence[Names], reverse: bool | Sequence[bool]) -> Order:
    fields = some_names("sort_by", *given)
    listed = reverse if isinstance(reverse, list | tuple) else [reverse] * len(fields)
    flags = tuple(map(descending, listed))
    if len(flags) != len(fields):
        raise PlanError(f"`reverse` needs a flag for each of {shown(fields)}, not {len(flags)}.")
    return Order(fields, flags)


def function(fn: Fn, arguments: int | None = None) -> Function:
    """Captures `fn`, having checked that it can take that many arguments."""
    signature, captured = _signature(fn), capture(fn)
    if signature and arguments is not None:
        try:
            signature.bind(*[None] * arguments)
        except TypeError as mismatch:
            raise PlanError(
                f"`{shown(captured)}` would be called with {arguments} "
                f"argument{'' if arguments == 1 else 's'}: {mismatch}."
            ) from None
    return captured


def _signature(fn: Fn) -> inspect.Signature | None:
    if not callable(fn):
        hint = "Write a lambda whose parameters are fields, as in lambda price: price > 3."
        raise PlanError(f"Expected a function, but got {shown(fn)}. {hint}")
    try:
        return signature_of(fn)
    except (TypeError, ValueError):
        return None


def parameters(fn: Fn) -> tuple[Fields, Fields]:
    """The names of a function's parameters: those that pick fields, and those with defaults."""
    signature = _signature(fn)
    if signature is None:
        raise PlanError(f"{shown(fn)} does not name its parameters.{_BY_NAME}")
    picking, defaulted = [], []
    for each in signature.parameters.values():
        if each.default is not each.empty:
            defaulted.append(each.name)
        elif each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            picking.append(each.name)
        elif each.kind is each.KEYWORD_ONLY or not picking:
            raise PlanError(f"The parameter `{each}` cannot pick a field.{_BY_NAME}")
    return tuple(picking), tuple(defaulted)


def picked(fn: Fn, fields: Fields) -> Fields:
    """The fields that a function's parameters name."""
    picking, defaulted = parameters(fn)
    require(picking, fields, f"\n{_PICKING}{_BY_NAME}")
    for name in defaulted:
        if name in fields:
            raise PlanError(
                f"The parameter `{name}` has a default, and a field has its name. "
                "Remove the default to read the field, or rename the parameter to keep the default."
            )
    return picking


def call_by_name(fn: Fn, fields: Fields, outputs: Fields = ()) -> Call:
    inputs = picked(fn, fields)
    return Call(function(fn), inputs, outputs)


def call_with(inputs: Names, outputs: Names, fn: Fn, leading: int = 0) -> Call:
    """`fn` takes `leading` arguments before the inputs, and gives a tuple for a list of outputs."""
    fields = names(inputs)
    unpack = not isinstance(outputs, str) and bool(outputs)
    return Call(function(fn, leading + len(fields)), fields, names(outputs), unpack)


def predicate(verb: str, given: Sequence[Any], fields: Fields) -> tuple[Origin, Call]:
    """From `(fn)` or `(inputs, fn)`."""
    if len(given) not in (1, 2):
        raise PlanError(f"Call it as {verb}(fn) or {verb}(inputs, fn).")
    conditions.refuse_tilde(given[-1])
    call = call_by_name(given[0], fields) if len(given) == 1 else call_with(given[0], (), given[1])
    return origin(verb, *given[:-1], call.function), call


def our_call(fn: Fn, inputs: Iterable[str], outputs: Names) -> Call:
    """A function of our own, with which a verb lowers to a step."""
    return Call(capture(fn), tuple(inputs), names(outputs), not isinstance(outputs, str), ours=True)


def constant(value: object) -> Function:
    """A function that gives the value as it is now."""
    return capture(lambda: value)


def origin(verb: str, /, *given: object, **named: object) -> Origin:
    """A call of the verb, made on the user's current line. A keyword of None is left out."""
    return Origin(verb, label(verb, *given, **named))


def label(verb: str, /, *given: object, **named: object) -> str:
    keywords = (f"{name}={shown(value)}" for name, value in named.items() if value is not None)
    return redacted(f"{verb}({', '.join([*map(shown, given), *keywords])})")


def shown(value: object) -> str:
    match value:
        case Function(text=text):
            is_lambda = text.startswith("lambda")
            return " ".join(text.split()) if is_lambda else getattr(value.call, "__name__", text)
        case Verbatim():
            return str(value)
        case str():
            return f'"{value}"' if value.isprintable() and '"' not in value else repr(value)
        case list() | tuple() if all(isinstance(item, str) for item in value):
            return f"[{', '.join(map(shown, value))}]"
    if callable(value) and hasattr(value, "__name__"):
        return str(value.__name__)
    return reprlib.repr(value)


class Verbatim(str):
    """Text that a label shows without quotes."""
