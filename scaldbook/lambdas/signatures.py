"""The parameters of a user's function or class."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

_OPTIONS: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    from annotationlib import Format

    _OPTIONS["annotation_format"] = Format.FORWARDREF


def signature_of(fn: Callable[..., Any], follow_wrapped: bool = True) -> inspect.Signature:
    """`inspect.signature`, which from Python 3.14 on raises if an annotation names nothing yet."""
    return inspect.signature(fn, follow_wrapped=follow_wrapped, **_OPTIONS)
