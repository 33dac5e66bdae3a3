"""Sentences from the engine, which put code between backticks."""

from collections.abc import Iterable

from scaldbook.display.markup import Markup, joined, tag
from scaldbook.display.text import printable


def notes_markup(notes: Iterable[str]) -> Markup:
    return joined(*(tag("div", *_parts(note), css="sb-note") for note in notes))


def notes_lines(notes: Iterable[str]) -> list[str]:
    return [line for note in notes for line in _lines(f"Note: {note}")]


def _lines(note: str) -> list[str]:
    return list(map(printable, note.rstrip().split("\n")))


def _parts(note: str) -> list[str]:
    """A note of several lines is a traceback or a log."""
    first, *rest = lines = _lines(note)
    return [tag("pre", "\n".join(lines))] if rest else _with_code(first)


def _with_code(sentence: str) -> list[str]:
    if sentence.count("`") % 2:  # One is the user's own, so the pairs are unknown.
        return [sentence]
    parts = enumerate(sentence.split("`"))
    return [tag("code", part) if index % 2 else part for index, part in parts]
