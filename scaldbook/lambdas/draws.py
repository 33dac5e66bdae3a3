"""Functions that draw random numbers. Copies of a captured generator would all draw alike."""

import random
import sys
from collections.abc import Iterable
from typing import Any

from scaldbook.lambdas.code import digest


def generators_among(values: Iterable[Any]) -> list[Any]:
    """Python's generators, and the bit generators inside NumPy's."""
    numpy = sys.modules.get("numpy.random")  # A process that holds one has imported it.
    kinds = (random.Random, numpy.BitGenerator) if numpy else (random.Random,)
    return [value for value in values if issubclass(type(value), kinds)]


def branch(generator: Any, name: str) -> None:
    """Moves it to a stream that only its state and the name decide."""
    if isinstance(generator, random.Random):
        generator.seed(digest(str(generator.random()), name))
    else:
        seed = int(digest(generator.random_raw(2).tobytes(), name), 16)
        generator.state = type(generator)(seed).state
