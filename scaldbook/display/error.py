"""An error as a report, where there is no cell to raise it in."""

import re

from scaldbook.display.markup import Markup, View, joined, tag
from scaldbook.display.notes import notes_lines, notes_markup
from scaldbook.display.text import cut, printable

_DETAIL = re.compile(r"  (step|at|in|row) +(.*)")
_LONGEST_LINE = 2000


class ErrorReport(View):
    def __init__(self, error: BaseException) -> None:
        message = f"{type(error).__name__}: {error}"
        self._lines = [printable(cut(line, _LONGEST_LINE)) for line in message.split("\n")]
        self._notes: list[str] = getattr(error, "__notes__", [])
        self._uncertain: bool = getattr(error, "uncertain", False)

    def markup(self) -> Markup:
        headline, *rest = self._lines
        return tag(
            "div",
            tag("b", headline),
            tag("dl", *map(_detail, rest)) if rest else None,
            notes_markup(self._notes),
            css="sb-error sb-uncertain" if self._uncertain else "sb-error",
            role="alert",
        )

    def lines(self) -> list[str]:
        return [*self._lines, *notes_lines(self._notes)]


def _detail(line: str) -> Markup:
    if found := _DETAIL.fullmatch(line):
        return joined(tag("dt", found[1]), tag("dd", found[2]))
    return tag("dd", line, css="sb-wide")
