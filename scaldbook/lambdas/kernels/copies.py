"""A constant of which each call gets a copy, as it does of a list in its row."""

import pickle
from typing import Any

from scaldbook.lambdas.kernels.base import Kernel


def copy_of(value: Any, pickled: bytes) -> Any:
    """Compiled code changes no value, so it takes the one that was pickled."""
    return pickle.loads(pickled)


FUNCTIONS: dict[Any, Kernel] = {copy_of: lambda rows, value, pickled, /: value}
