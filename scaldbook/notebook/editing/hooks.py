"""Puts completion and inspection into a shell. IPython's methods have no types."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, wraps
from typing import Any

from IPython.core.completer import CompletionContext, SimpleCompletion, context_matcher

import scaldbook
from scaldbook.notebook.editing.completion import offer
from scaldbook.notebook.editing.inspection import documented, verb_at


def install(shell: Any, undo: ExitStack) -> None:
    @context_matcher(identifier="scaldbook", priority=1)  # type: ignore[untyped-decorator]
    def complete(context: CompletionContext) -> dict[str, Any]:
        above = context.full_text.split("\n")[: context.cursor_line]
        found = offer("\n".join([*above, context.text_until_cursor]), shell.user_ns)
        return {
            "completions": [SimpleCompletion(c, type=kind) for c, kind in found.choices.items()],
            "matched_fragment": found.typed,
            "suppress": found.is_all,
            "ordered": True,
        }

    def find(original: Callable[..., Any], name: str, namespaces: Any = None) -> Any:
        found = original(name, namespaces)
        # IPython takes `run` for the magic %run, though a cell's `run(...)` is ours.
        if found.found and not (found.ismagic and name in scaldbook.__all__):
            return found
        ours = original(name, [("Scaldbook", documented())])
        return ours if ours.found else found

    def inspect(original: Callable[..., Any], code: str, cursor: int, *more: Any, **kw: Any) -> Any:
        verb = verb_at(code, cursor, shell.user_ns)
        return original(*((verb, len(verb)) if verb else (code, cursor)), *more, **kw)

    shell.Completer.custom_matchers.append(complete)
    undo.callback(shell.Completer.custom_matchers.remove, complete)
    # IPython has no hook for a name that it cannot find, nor ipykernel for a cursor in a chain.
    _wrap(shell, "_object_find", find, undo)
    _wrap(getattr(shell, "kernel", None), "do_inspect", inspect, undo)


def _wrap(owner: object, method: str, wrapper: Callable[..., Any], undo: ExitStack) -> None:
    """A version without the method loses just what the wrapper adds."""
    if original := getattr(owner, method, None):
        setattr(owner, method, wraps(original)(partial(wrapper, original)))
        undo.callback(setattr, owner, method, original)
