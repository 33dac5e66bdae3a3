"""What `?` and Shift-Tab find beyond the user's own names."""

import ast
import inspect
import re
from collections.abc import Mapping

import scaldbook as sb
from scaldbook.notebook.editing.scope import Scope
from scaldbook.notebook.editing.unfinished import parse
from scaldbook.notebook.names import dsl_names

_REST_OF_WORD = re.compile(r"\w*")


def documented() -> dict[str, object]:
    """The DSL's names and, by themselves, its verbs."""
    verbs = {
        name: member
        for kind in (sb.Grouped, sb.Group, sb.Pipe)
        for name, member in inspect.getmembers(kind)
        if not name.startswith("_")
    }
    return verbs | dsl_names() | {"scaldbook": sb}


def verb_at(code: str, cursor: int, namespace: Mapping[str, object]) -> str | None:
    """The full name of the verb under the cursor, or of the one whose arguments it is among."""
    rest = _REST_OF_WORD.match(code, cursor)
    unfinished = parse(code[: rest.end() if rest else cursor])
    if unfinished is None:
        return None
    match unfinished.path:
        case [ast.Attribute(owner), *_]:
            verb = unfinished.typed
        case [ast.Name(), *_] if unfinished.typed in {*namespace, *dsl_names()}:
            return None
        case path:
            function = next((node.func for node in path if isinstance(node, ast.Call)), None)
            if not isinstance(function, ast.Attribute):
                return None
            owner, verb = function.value, function.attr
    shape = Scope(namespace, unfinished.earlier).shape(owner)
    ours = (k for k in (shape.kind.__mro__ if shape else ()) if getattr(sb, k.__name__, None) is k)
    return next((f"scaldbook.{kind.__name__}.{verb}" for kind in ours if hasattr(kind, verb)), None)
