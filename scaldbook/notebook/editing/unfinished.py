"""Code up to the cursor, closed off so that it parses."""

import ast
import re
import warnings
from dataclasses import dataclass

CURSOR = "scaldbook_cursor"
"""Stands for the word, or the string, that is being typed."""

Assignment = tuple[str, ast.expr]

_PIECE = re.compile(
    r"""(?P<comment>\#[^\n]*)
      | (?P<triple>\"{3}|'{3}) (?:\\.|(?!(?P=triple))[^\\])* (?:(?P=triple))?
      | (?P<quote>["']) (?P<text>(?:\\.|(?!(?P=quote))[^\\\n])*) (?P<end>(?P=quote))?
      | \\\n | [][(){}\n]""",
    re.VERBOSE | re.DOTALL,
)
_WORD = re.compile(r"(?<!\w)\w*\Z")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}

# What may be missing after the cursor, and after the brackets: a lambda's body or a dict's value,
# a keyword's value, the rest of a conditional, and a block.
_ENDINGS = [(near, far) for far in ("", ": pass") for near in ("", ": 0", "=0", " else 0")]


@dataclass(frozen=True)
class Unfinished:
    earlier: list[Assignment]
    """Those above that the cursor's statement depends on, in order."""

    path: list[ast.AST]
    """The nodes from the cursor out to its statement. It is empty if that does not parse."""

    typed: str
    """The part of the word or string that is before the cursor."""

    quote: str
    """What opened the string, if the cursor is in one."""


def parse(code: str) -> Unfinished | None:
    """None if the code ends in a comment."""
    starts, closers, last = [0], list[str](), None
    for last in _PIECE.finditer(code):
        if last[0] in _CLOSERS:
            closers.append(_CLOSERS[last[0]])
        elif last[0] in _CLOSERS.values():
            del closers[-1:]
        elif last[0] == "\n" and not closers:
            starts.append(last.end())
    if last and last.end() < len(code):
        last = None
    if last and last["comment"]:
        return None
    if last and last["quote"] and not last["end"]:
        typed, quote = last["text"], last["quote"]
    else:
        typed, quote = _WORD.findall(code)[0], ""
    *earlier, current = (code[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True))
    marked, closing = current.removesuffix(typed) + CURSOR + quote, "".join(reversed(closers))
    closed = (_statements(marked + near + closing + far) for near, far in _ENDINGS)
    *beside, own = next(filter(None, closed), [ast.Pass()])
    statements = [statement for line in earlier for statement in _statements(line)]
    return Unfinished(_needed_by(own, [*statements, *beside]), _path_to_cursor(own), typed, quote)


def _statements(line: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(line.lstrip()).body
    except (SyntaxError, ValueError, RecursionError):
        return []


def _needed_by(own: ast.stmt, earlier: list[ast.stmt]) -> list[Assignment]:
    needed, wanted = [], _names_in(own)
    for statement in reversed(earlier):
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if value and name in wanted:
                    needed.append((name, value))
                    wanted |= _names_in(value)
    return needed[::-1]


def _names_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _path_to_cursor(statement: ast.stmt) -> list[ast.AST]:
    nodes = list(ast.walk(statement))
    parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
    path = [node for node in nodes if CURSOR in vars(node).values()][:1]
    while path and path[-1] in parents:
        path.append(parents[path[-1]])
    return path
