"""Functions that draw random numbers. Copies of a captured generator would all draw alike."""

import random
import sys
from collections.abc import Iterable
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

from scaldbook.lambdas.code import Code, digest
from scaldbook.lambdas.parcel import Parcel
from scaldbook.lambdas.source import nested_code

_SOURCES = {"random", "secrets", "uuid1", "uuid4"}
_SEEDING = {"Random", "RandomState", "default_rng", "seed"}


def generators_among(values: Iterable[Any]) -> list[Any]:
    """Python's generators, and the bit generators inside NumPy's."""
    numpy = sys.modules.get("numpy.random")  # A process that holds one has imported it.
    kinds = (random.Random, numpy.BitGenerator) if numpy else (random.Random,)
    return [value for value in values if issubclass(type(value), kinds)]


def seems_to_draw(packed: Parcel) -> bool:
    """Whether a packed function calls on a source of chance, and seeds none for itself."""
    contents = packed.open_with_contents()[1]
    codes = (part.value for part in packed.parts if isinstance(part, Code))
    names = {name for code in codes for each in nested_code(code) for name in each.co_names}
    methods = [x for x in contents if issubclass(type(x), MethodType | BuiltinMethodType)]
    held = list(filter(_is_of_random, contents))  # A model may hold one that nothing here calls.
    if any(_is_of_random(x.__self__) for x in methods) or any(names & {*dir(x)} for x in held):
        return "seed" not in names
    named = (x for x in contents if issubclass(type(x), ModuleType | FunctionType | type))
    names.update(x.__name__.rpartition(".")[2] for x in named)
    return bool(names & _SOURCES) and names.isdisjoint(_SEEDING)


def _is_of_random(value: object) -> bool:
    return f"{type(value).__module__}.".startswith(("random.", "numpy.random."))


def branch(generator: Any, name: str) -> None:
    """Moves it to a stream that only its state and the name decide."""
    if isinstance(generator, random.Random):
        generator.seed(digest(str(generator.random()), name))
    else:
        seed = int(digest(generator.random_raw(2).tobytes(), name), 16)
        generator.state = type(generator)(seed).state
