"""The `re` module."""

import re
from typing import Any

import numpy as np
import polars as pl

from scaldbook.lambdas.kernels import characters, dialect
from scaldbook.lambdas.kernels.base import AlwaysRaisesError, Kernel, constant, each, unsupported
from scaldbook.lambdas.kernels.matches import Matches
from scaldbook.lambdas.kernels.splitting import STRINGS, pieces_of
from scaldbook.lambdas.kernels.text import text_of
from scaldbook.lambdas.refusal import UnsupportedError
from scaldbook.lambdas.vectors.operands import ZERO, Bundle, Column, Constant, Items, Operand
from scaldbook.lambdas.vectors.rows import Rows

_MARK = "\x00"  # Put around matches, so that a plain split finds them.
_FIRST_STAND_IN = 0xD800  # No column can hold a surrogate, so they can stand for groups.


def _compiled(pattern: Operand, flags: Operand) -> re.Pattern[str]:
    source: Any = constant(pattern, str, re.Pattern)
    try:
        compiled: re.Pattern[str] = re.compile(source, constant(flags, int))
    except (re.error, ValueError):
        raise AlwaysRaisesError from None
    if not isinstance(compiled.pattern, str):
        raise unsupported(Constant(compiled.pattern))
    return compiled


def _prepare(
    rows: Rows, pattern: re.Pattern[str], text: Operand
) -> tuple[pl.Series, dialect.Translation]:
    strings = text_of(rows, text)
    translation = dialect.translate(pattern, characters.foreign_characters(strings))
    for disputed in translation.disputed:
        rows.trip(strings.str.contains(disputed))
    return strings, translation


def _matching(template: str) -> Kernel:
    def kernel(rows: Rows, pattern: Operand, string: Operand, flags: Operand = ZERO) -> Operand:
        compiled = _compiled(pattern, flags)
        strings, translation = _prepare(rows, compiled, string)
        return Matches(compiled, template.format(translation.text), strings)

    return kernel


def _marked(rows: Rows, strings: pl.Series, pattern: str, replacement: str) -> Items:
    rows.trip(strings.str.contains(_MARK, literal=True))
    return pieces_of(rows, strings.str.replace_all(pattern, replacement).str.split(_MARK))


def _findall(rows: Rows, pattern: Operand, string: Operand, flags: Operand = ZERO) -> Operand:
    compiled = _compiled(pattern, flags)
    strings, translation = _prepare(rows, compiled, string)
    if translation.may_be_empty:  # The two engines step past an empty match differently.
        if compiled.groups > 1:
            raise UnsupportedError("has a pattern with several groups that may match nothing")
        return each(rows, compiled.findall, STRINGS, string)
    if not compiled.groups:
        return pieces_of(rows, strings.str.extract_all(translation.text))
    numbers = range(1, compiled.groups + 1)
    replacement = "".join(f"{_MARK}${{{number}}}" for number in numbers) + _MARK
    pieces = _marked(rows, strings, translation.text, replacement)
    counts = np.maximum(pieces.lengths - 1, 0) // (compiled.groups + 1)
    parts = tuple(pieces.cut(number, counts, compiled.groups + 1).flat for number in numbers)
    return Items(list, counts, parts[0] if len(parts) == 1 else Bundle(tuple, parts))


def _split(
    rows: Rows, pattern: Operand, string: Operand, maxsplit: Operand = ZERO, flags: Operand = ZERO
) -> Operand:
    compiled = _compiled(pattern, flags)
    strings, translation = _prepare(rows, compiled, string)
    if translation.may_be_empty or compiled.groups or constant(maxsplit, int):
        return each(rows, compiled.split, STRINGS, string, maxsplit)
    return _marked(rows, strings, translation.text, _MARK)


def _sub(
    rows: Rows,
    pattern: Operand,
    repl: Operand,
    string: Operand,
    count: Operand = ZERO,
    flags: Operand = ZERO,
) -> Operand:
    compiled, times = _compiled(pattern, flags), constant(count, int)
    if repl.kind is not str:
        raise UnsupportedError("replaces by a function rather than by text")
    strings, translation = _prepare(rows, compiled, string)
    if translation.may_be_empty or times not in (0, 1) or not isinstance(repl, Constant):
        return each(rows, compiled.sub, str, repl, string, count)
    replace = strings.str.replace if times else strings.str.replace_all
    return Column(replace(translation.text, rows.run.remember(_template, compiled, repl.value)))


def _template(pattern: re.Pattern[str], template: str) -> str:
    """Rust's form of a replacement. Python expands it for a match whose groups are stand-ins."""
    if re.search("[\ud800-\udfff]", template):
        raise UnsupportedError("uses a constant str that no column can hold")
    names = {number: f"?P<{name}>" for name, number in pattern.groupindex.items()}
    stand_ins = "".join(chr(_FIRST_STAND_IN + number) for number in range(pattern.groups + 1))
    groups = "".join(f"({names.get(number, '')}.)" for number in range(1, len(stand_ins)))
    match = re.match(f".(?={groups})", stand_ins)
    assert match
    try:
        expanded = match.expand(template)
    except (re.error, IndexError):
        raise AlwaysRaisesError from None
    return expanded.translate(
        {ord("$"): "$$"} | {ord(c): f"${{{number}}}" for number, c in enumerate(stand_ins)}
    )


_search, _match, _fullmatch = map(_matching, ["{}", r"\A{}", r"\A{}\z"])

FUNCTIONS: dict[Any, Kernel] = {
    re.search: _search,
    re.match: _match,
    re.fullmatch: _fullmatch,
    re.findall: _findall,
    re.split: _split,
    re.sub: _sub,
}
METHODS: dict[tuple[type, str], Kernel] = {
    (re.Pattern, "search"): lambda rows, p, /, string: _search(rows, p, string),
    (re.Pattern, "match"): lambda rows, p, /, string: _match(rows, p, string),
    (re.Pattern, "fullmatch"): lambda rows, p, /, string: _fullmatch(rows, p, string),
    (re.Pattern, "findall"): lambda rows, p, /, string: _findall(rows, p, string),
    (re.Pattern, "split"): lambda rows, p, /, string, maxsplit=ZERO: _split(
        rows, p, string, maxsplit
    ),
    (re.Pattern, "sub"): lambda rows, p, /, repl, string, count=ZERO: _sub(
        rows, p, repl, string, count
    ),
}
