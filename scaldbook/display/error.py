"""An error as a report, where there is no cell to raise it in."""

import re
from collections.abc import Mapping

from scaldbook.display.cells import literal, spelled, value_markup
from scaldbook.display.markup import Markup, View, joined, tag
from scaldbook.display.notes import notes_lines, notes_markup
from scaldbook.display.table import html_table
from scaldbook.display.text import counted, cut, printable

_DETAIL = re.compile(r"  (step|at|in|row) +(.*)")
_LONGEST_LINE, _LONGEST_VALUE, _MOST_FIELDS = 2000, 60, 60


class ErrorReport(View):
    """The message and, for a step's error, the row with the fields that the step names first."""

    def __init__(self, error: BaseException) -> None:
        message = f"{type(error).__name__}: {error}"
        self._lines = [printable(cut(line, _LONGEST_LINE)) for line in message.split("\n")]
        self._notes: list[str] = getattr(error, "__notes__", [])
        self._uncertain: bool = getattr(error, "uncertain", False)
        row = getattr(error, "row", None)  # Only its text, if it did not survive pickling.
        self._row: Mapping[str, object] = row if isinstance(row, dict) else {}
        self._named = set(re.findall(r"\w+", str(getattr(error, "step", ""))))

    def markup(self) -> Markup:
        headline, *rest = self._lines
        return tag(
            "div",
            tag("b", headline),
            tag("dl", *map(self._detail, rest)) if rest else None,
            notes_markup(self._notes),
            css="sb-error sb-uncertain" if self._uncertain else "sb-error",
            role="alert",
        )

    def lines(self) -> list[str]:
        return [*self._lines, *notes_lines(self._notes)]

    def _detail(self, line: str) -> Markup:
        if not (found := _DETAIL.fullmatch(line)):
            return tag("dd", line, css="sb-wide")
        is_row = found[1] == "row" and self._row
        return joined(tag("dt", found[1]), tag("dd", self._row_markup() if is_row else found[2]))

    def _row_markup(self) -> Markup:
        names = sorted(self._row, key=lambda name: name not in self._named)
        rows = [self._field(name, self._row[name]) for name in names[:_MOST_FIELDS]]
        more = len(names) - len(rows)
        return joined(html_table([], rows), f"… and {counted(more, 'more field')}" if more else "")

    def _field(self, name: str, value: object) -> Markup:
        text = literal(value) if isinstance(value, str) else spelled(value)
        kind = "" if value is None else type(value).__name__
        return tag(
            "tr",
            tag("th", cut(spelled(name), _LONGEST_VALUE), " ", tag("small", kind), scope="row"),
            tag("td", value_markup(value, text, _LONGEST_VALUE)),
            css="sb-named" if name in self._named else None,
        )
