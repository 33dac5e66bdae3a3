"""Python's regular expressions in Rust's dialect.

Each class is spelled out for the characters that occur in the batch, as Python matches them, so
Unicode versions and case folding cannot differ.
"""

import functools
import re
from dataclasses import dataclass
from re import _parser  # type: ignore[attr-defined]
from typing import Any

import polars as pl

from scaldbook.lambdas.kernels import characters
from scaldbook.lambdas.refusal import UnsupportedError

_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
_LACKING = {
    "ASSERT": "looks ahead or behind",
    "ASSERT_NOT": "looks ahead or behind",
    "GROUPREF": "refers back to a group",
    "GROUPREF_EXISTS": "refers back to a group",
}


@dataclass(frozen=True)
class Translation:
    text: str
    may_be_empty: bool
    disputed: tuple[str, ...]
    """Rust patterns for the rows on which the translation might differ from Python."""


@functools.lru_cache(maxsize=512)
def translate(pattern: re.Pattern[str], foreign: str) -> Translation:
    tree = _parser.parse(pattern.pattern, pattern.flags)
    translator = _Translator(foreign)
    text = translator.sequence(tree, pattern.flags)
    return Translation(f"(?:{text})", tree.getwidth()[0] == 0, tuple(translator.disputed))


def _lacks(what: str) -> UnsupportedError:
    return UnsupportedError(f"has a pattern that {what}, which Polars cannot match as Python does")


class _Translator:
    def __init__(self, foreign: str) -> None:
        self.foreign = foreign
        self.disputed: set[str] = set()

    def sequence(self, nodes: Any, flags: int) -> str:
        return "".join(self._node(op.name, argument, flags) for op, argument in nodes)

    def _node(self, op: str, argument: Any, flags: int) -> str:
        match op:
            case "LITERAL" if not flags & re.IGNORECASE and not 0xD800 <= argument <= 0xDFFF:
                return characters.escaped(chr(argument))
            case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN":
                options = flags & (re.IGNORECASE | re.DOTALL | re.ASCII)
                matcher = re.compile(_in_python(op, argument), options)
                return characters.class_of(matcher.match, self.foreign)
            case "BRANCH":
                return f"(?:{'|'.join(self.sequence(option, flags) for option in argument[1])})"
            case "SUBPATTERN":
                group, added, removed, body = argument
                if added & (re.ASCII | re.UNICODE):
                    raise _lacks("switches between ASCII and Unicode")
                return f"({'' if group else '?:'}{self.sequence(body, flags & ~removed | added)})"
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, body = argument
                if most == 0 or (most > 1 and body.getwidth()[0] == 0):
                    raise _lacks("repeats what may be empty")
                times = f"{{{least},{'' if most == _parser.MAXREPEAT else most}}}"
                return f"(?:{self.sequence(body, flags)}){times}{'?' * (op == 'MIN_REPEAT')}"
            case "AT":
                return self._position(argument.name, flags)
        raise _lacks(_LACKING.get(op, "never backtracks"))

    def _position(self, name: str, flags: int) -> str:
        match name:
            case "AT_BEGINNING" | "AT_END" if flags & re.MULTILINE:
                return "(?m:$)" if name == "AT_END" else "(?m:^)"
            case "AT_BEGINNING" | "AT_BEGINNING_STRING":
                return r"\A"
            case "AT_END":
                self.disputed.add(r"\n\z")  # Python's `$` also matches before a last line break.
                return r"\z"
            case "AT_END_STRING":
                return r"\z"
            case "AT_BOUNDARY" if flags & re.ASCII or not self.foreign:
                return r"(?-u:\b)"
            case "AT_BOUNDARY":
                in_rust = pl.Series(list(self.foreign)).str.contains(r"\w")
                if odd := [
                    c for c, word in zip(self.foreign, in_rust, strict=True) if c.isalnum() != word
                ]:
                    self.disputed.add(characters.one_of(odd))
                return r"\b"
        raise _lacks(r"uses \B")


def _in_python(op: str, argument: Any) -> str:
    """A parsed test of one character, as Python text again."""
    match op:
        case "LITERAL":
            return rf"\U{argument:08x}"
        case "NOT_LITERAL":
            return rf"[^\U{argument:08x}]"
        case "IN":
            return f"[{''.join(_in_python(member.name, value) for member, value in argument)}]"
        case "RANGE":
            return "-".join(_in_python("LITERAL", end) for end in argument)
        case "CATEGORY":
            category = _CATEGORIES[argument.name.rpartition("_")[2]]
            return category.upper() if "_NOT_" in argument.name else category
    return {"NEGATE": "^", "ANY": "."}[op]
