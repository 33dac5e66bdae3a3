"""The per-row verbs whose arguments take more than a line to turn into steps."""

from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

from scaldbook.dsl import arguments
from scaldbook.dsl.arguments import Fn, names, origin, our_call
from scaldbook.errors import PlanError
from scaldbook.lambdas.signatures import signature_of
from scaldbook.plan.fields import VALUE, Fields, distinct, require
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import Call, FlatMap, Map, Select, Step


def calls(
    verb: str, fields: Fields, given: Sequence[Any], outputs: Mapping[str, Fn]
) -> tuple[Origin, tuple[Call, ...]]:
    """From `(output=fn, ...)` or `(inputs, outputs, fn)`."""
    if outputs and not given:
        _refuse_chained(verb, fields, outputs)
        made = {name: arguments.call_by_name(fn, fields, (name,)) for name, fn in outputs.items()}
        functions = {name: call.function for name, call in made.items()}
        return origin(verb, **functions), tuple(made.values())
    if len(given) == 3 and not outputs:
        arguments.some_names(verb, given[1])
        call = arguments.call_with(*given)
        return origin(verb, *given[:2], call.function), (call,)
    raise PlanError(
        f"Name the output, as in {verb}(total=lambda price, qty: price * qty), "
        f"or call it as {verb}(inputs, outputs, fn)."
    )


def _refuse_chained(verb: str, fields: Fields, outputs: Mapping[str, Fn]) -> None:
    """pandas' `assign` lets a keyword read the one before it."""
    for output, fn in outputs.items():
        for name in arguments.parameters(fn)[0]:
            if name in outputs and name != output and name not in fields:
                raise PlanError(
                    f"`{output}` cannot read `{name}`, since every keyword sees the step's input. "
                    f"Make `{output}` in a second {verb}."
                )


def insert(fields: Fields, values: Mapping[str, object]) -> Map:
    for name, value in values.items():
        reads = signature_of(value).parameters if isinstance(value, FunctionType) else {}
        if reads and reads.keys() <= set(fields):
            raise PlanError(f"`insert` takes constants. To compute a field, use map({name}=...).")
    shown = {name: arguments.Verbatim(arguments.shown(value)) for name, value in values.items()}
    made = (Call(arguments.constant(v), (), (name,), ours=True) for name, v in values.items())
    return Map(origin("insert", **shown), tuple(made))


def flat_map(verb: str, fields: Fields, given: Sequence[Any], output: Mapping[str, Fn]) -> FlatMap:
    made, (call, *more) = calls(verb, fields, given, output)
    if more:
        raise PlanError(
            f"`{verb}` takes one function. For several outputs, have it give tuples, "
            f"and call {verb}(inputs, outputs, fn)."
        )
    return FlatMap(made, call)


def rename(made: Origin, fields: Fields, old_names: Mapping[str, str]) -> Select:
    if any(isinstance(old, Mapping) for old in old_names.values()):
        raise PlanError('`rename` takes the new names as keywords, as in rename(new="old name").')
    olds = distinct(names(*old_names.values()))
    backwards = set(old_names) <= set(fields)
    require(olds, fields, ' The new name comes first: rename(new="old").' if backwards else "")
    new_names = dict(zip(olds, old_names, strict=True))
    return Select(made, tuple(new_names.get(field, field) for field in fields), fields)


def packed(made: Origin, inputs: Sequence[str], output: str) -> Map:
    """The inputs as a field of tuples."""
    return Map(made, (our_call(lambda *places: places, inputs, output),))


def unpacked(made: Origin, outputs: Sequence[str]) -> list[Step]:
    """A typed pipe's tuples or records as fields."""
    call = our_call(lambda value: value, [VALUE], outputs)
    return [Map(made, (call,)), Select.only(made, call.outputs)]


def typed(fields: Fields, given: Sequence[Any]) -> list[Step]:
    made = origin("typed", *given)
    if len(given) == 1 and isinstance(given[0], type):
        return [Map(made, (_constructor(given[0], fields),)), Select.only(made, (VALUE,))]
    inputs = names(*given) or fields
    if len(inputs) == 1:
        return [Select(made, (VALUE,), inputs)]
    return [packed(made, inputs, VALUE), Select.only(made, (VALUE,))]


def _constructor(cls: type, fields: Fields) -> Call:
    """Each parameter takes the field of its name. One with no such field keeps its default."""
    parameters = signature_of(cls).parameters.values()
    used = [each for each in parameters if each.name in fields or each.default is each.empty]
    inputs = tuple(each.name for each in used)
    in_place = used == list(parameters)[: len(used)]
    if in_place and all(each.kind is each.POSITIONAL_OR_KEYWORD for each in used):
        return our_call(lambda *values: cls(*values), inputs, VALUE)
    return our_call(lambda *values: cls(**dict(zip(inputs, values, strict=True))), inputs, VALUE)
