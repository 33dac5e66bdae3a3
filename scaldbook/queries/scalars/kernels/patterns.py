"""LIKE, GLOB and regular expressions. DuckDB's are RE2's, which Polars' are very like."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

import polars as pl

from scaldbook.queries.scalars.columns import only
from scaldbook.queries.scalars.kernels import text as texts
from scaldbook.queries.scalars.kernels.parameters import INT, TEXT
from scaldbook.queries.scalars.table import define, refusal

_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\t\n\f\r "}
_TOKEN = re.compile(
    r"\\Q(?P<quoted>.*?)(?:\\E|$)|\\[pPx]\{[^}]*\}|\\.|\[:\^?[a-z]+:\]|\{\d+(?:,\d*)?\}|.",
    re.DOTALL,
)
_CUT = "\U0010fffe\ufffe"
"""Two noncharacters, which mark where text is to be split."""


def _escaped(text: str) -> str:
    return "".join(c if c.isalnum() else f"\\x{{{ord(c):x}}}" for c in text)


def like_prefix(pattern: str) -> str:
    """What all text starts with that matches a pattern with no escapes."""
    return "".join(takewhile(lambda character: character not in "%_\\", pattern))


def _like_pieces(pattern: str, escape: str) -> list[list[str | None]]:
    """What lies between the `%`s, as characters, with None for `_`."""
    if len(escape) > 1:
        raise refusal("has an escape of more than one character")
    pieces: list[list[str | None]] = [[]]
    for character in (characters := iter(pattern)):
        if character == escape:
            if (following := next(characters, None)) is None:
                raise refusal("has a pattern that ends with its escape")
            pieces[-1].append(following)
        elif character == "%":
            pieces.append([])
        else:
            pieces[-1].append(None if character == "_" else character)
    return pieces


@define(":like", TEXT, TEXT.setting, total=True)
def like(text: pl.Series, pattern: str, escape: str = "", *, folds: bool = False) -> pl.Series:
    if folds:
        text, (pattern, escape) = texts.lower(text), texts.lower(pl.Series([pattern, escape]))
    pieces = _like_pieces(pattern, escape)
    if all(None not in piece for piece in pieces):
        match ["".join(filter(None, piece)) for piece in pieces]:
            case [whole]:
                return text == whole
            case [start, ""]:
                return text.str.starts_with(start)
            case ["", end]:
                return text.str.ends_with(end)
            case ["", part, ""]:
                return text.str.contains(part, literal=True)
    parts = ["".join("." if c is None else _escaped(c) for c in piece) for piece in pieces]
    anchored = f"^{'.*'.join(parts)}$".removeprefix("^.*").removesuffix(".*$")
    return text.str.contains(_checked(f"(?s){anchored}"))


@define(":glob", TEXT, TEXT.setting)
def glob(text: pl.Series, pattern: str) -> pl.Series:
    def part(found: re.Match[str]) -> str:
        if members := found["members"]:
            ranges = re.findall("(.)(?:-(.))?", members, re.DOTALL)
            spelled = "".join(f"{_escaped(low)}-{_escaped(high or low)}" for low, high in ranges)
            return f"[{'^' * bool(found['negated'])}{spelled}]"
        return {"*": ".*", "?": "."}.get(found[0]) or _escaped(found[0][-1])

    parts = re.sub(r"(?s)\[(?P<negated>!)?(?P<members>.[^\]]*)\]|\\.|.", part, pattern)
    return text.str.contains(_checked(f"(?s)^{parts}$"))


def _checked(regex: str) -> str:
    try:
        pl.Series([""]).str.contains(regex)
    except pl.exceptions.ComputeError as error:
        found = re.search("^error: (.*)", str(error), re.MULTILINE)
        raise refusal(f"has a bad pattern: {found[1] if found else 'it is too large'}") from None
    return regex


def _in_rust(pattern: str) -> Iterator[str]:
    """RE2's classes and word boundaries are ASCII, and its sets have no operators."""
    opened = None
    for found in _TOKEN.finditer(pattern):
        token, letter = found[0], found[0][1:] if found[0][0] == "\\" else ""
        if found["quoted"] is not None:
            yield _escaped(found["quoted"])
        elif letter.lower() in _CLASSES:
            yield f"[{'^' * letter.isupper()}{_CLASSES[letter.lower()]}]"
        elif letter in ("b", "B"):
            yield f"(?-u:{token})"
        elif letter and not letter[0].isalnum():
            yield _escaped(letter)
        elif opened is None:
            opened = found.end() if token == "[" else None
            yield _escaped(token) if token in "{}" else token
        elif token == "]" and pattern[opened : found.start()] not in ("", "^"):
            opened = None
            yield token
        else:
            yield _escaped(token) if token in "[]&~" else token


@lru_cache(maxsize=256)
def _regex(pattern: str, options: str) -> str:
    if unknown := set(options) - set("cilmnpsg"):
        raise refusal(f"has the unknown option {min(unknown)!r}")
    body = _escaped(pattern) if "l" in options else "".join(_in_rust(pattern))
    folds = options.rfind("i") > options.rfind("c")
    return f"(?{'i' * folds}{'s' * ('s' in options)}:{_checked(body)})"


@define("regexp_matches", TEXT, TEXT.setting)
def matches(text: pl.Series, pattern: str, options: str = "") -> pl.Series:
    return text.str.contains(_regex(pattern, options))


@define("regexp_full_match", TEXT, TEXT.setting)
def matches_whole(text: pl.Series, pattern: str, options: str = "") -> pl.Series:
    return text.str.contains(rf"\A{_regex(pattern, options)}\z")


def _group(number: int) -> int:
    if not 0 <= number <= 9:
        raise refusal("needs a group from 0 to 9")
    return number


@define("regexp_extract", TEXT, TEXT.setting, INT.setting, TEXT.setting)
def extract(text: pl.Series, pattern: str, group: int = 0, options: str = "") -> pl.Series:
    found = text.str.extract(_regex(pattern, options), _group(group))
    return only(text.is_not_null(), found.fill_null(""))


@define("regexp_extract_all", TEXT, TEXT.setting, INT.setting, TEXT.setting)
def extract_all(text: pl.Series, pattern: str, group: int = 0, options: str = "") -> pl.Series:
    regex = _regex(pattern, options)
    if not _group(group):
        return text.str.extract_all(regex)
    pieces = text.str.replace_all(regex, f"{_CUT}${{{group}}}{_CUT}").str.split(_CUT)
    return pieces.list.gather_every(2, 1)


@define("regexp_replace", TEXT, TEXT.setting)
def replace(
    text: pl.Series,
    pattern: str,
    replacement: str,
    options: str = "",
    *,
    single_replace: bool = True,
) -> pl.Series:
    def part(found: re.Match[str]) -> str:
        return f"${{{found[1]}}}" if found[1] else found[0][-1].replace("$", "$$")

    regex, spelled = _regex(pattern, options), re.sub(r"\\([0-9])|\\\\|\$", part, replacement)
    if not single_replace or "g" in options:
        return text.str.replace_all(regex, spelled)
    return text.str.replace(regex, spelled)


@define("string_split_regex str_split_regex regexp_split_to_array", TEXT, TEXT.setting)
def split(text: pl.Series, pattern: str, options: str = "") -> pl.Series:
    if not pattern:
        return texts.split(text, pl.Series([""]))
    return text.str.replace_all(_regex(pattern, options), _CUT).str.split(_CUT)


define("regexp_escape", TEXT, total=True)(lambda s: s.str.replace_all(r"[[:ascii:]--\w]", r"\$0"))
