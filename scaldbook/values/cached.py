"""`functools.cached_property` as it is from Python 3.12 on.

Before that, all instances of a class share one lock, so that tasks on threads compute in turn.
"""

import functools
import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):  # noqa: N801
        def __init__(self, func):
            super().__init__(func)
            self.lock = nullcontext()
