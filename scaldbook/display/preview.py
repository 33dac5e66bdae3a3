"""A preview as users hold it."""

from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING, Any

from scaldbook.display.kind import kind_markup, meaning
from scaldbook.display.markup import Markup, View, section
from scaldbook.display.notes import notes_lines, notes_markup
from scaldbook.display.table import Table
from scaldbook.display.text import counted, printable
from scaldbook.engine.spread import as_table, is_typed
from scaldbook.runners.preview import Sampled
from scaldbook.settings import current
from scaldbook.values import export
from scaldbook.values.codec import to_rows, to_values

if TYPE_CHECKING:
    import pandas as pd

_LOOK_FURTHER = (
    "To look further, give it more time: `preview(seconds=30)` or `%%scald --seconds 30`."
)


class Preview(View):
    """The first rows of a pipe on a sample. `kind` says how true they are, and `notes` why.

    >>> print(Rows([("a", 1), ("", None)], ["word", "n"]).preview())  # doctest: +ELLIPSIS
    Preview [exact] 2 rows from the whole input (... B)
    word     n
    str    int
    ──────────
    a        1
    ''    None
    """

    _NOUN = "row"

    def __init__(
        self,
        sampled: Sampled,
        title: str = "Preview",
        unfolded: int = 10,
        added: Collection[str] = (),
    ) -> None:
        self._frame, self._head = sampled.frame, sampled.frame.head(current().preview_rows)
        self._meaning = meaning(sampled, counted(sampled.rows, self._NOUN))
        self._total, self._out_of_time = sampled.rows, sampled.out_of_time
        self._title, self._unfolded, self._added = printable(title), unfolded, added
        self.kind, self.notes = sampled.kind, list(sampled.notes)

    @property
    def rows(self) -> list[Any]:
        """Tuples, or the values of a typed pipe.

        >>> Rows([1, 2], "n").preview().rows
        [(1,), (2,)]
        """
        typed = is_typed(tuple(self._head.columns))
        return to_values(self._head.to_series()) if typed else to_rows(self._head)

    def to_pandas(self) -> "pd.DataFrame":
        """The rows that it shows, with nullable types.

        >>> Rows([1, None], "n").preview().to_pandas()["n"].tolist()
        [1, <NA>]
        """
        return export.to_pandas(as_table(self._head))

    def markup(self) -> Markup:
        beside = kind_markup(self.kind, self._meaning)
        return section(
            self._title, self._table.markup(), notes_markup(self._notes()), beside=beside
        )

    def lines(self) -> list[str]:
        heading = f"{self._title} [{self.kind}] {self._meaning}"
        return [heading, *self._table.lines(), *notes_lines(self._notes())]

    def _notes(self) -> list[str]:
        return [*self.notes, *[_LOOK_FURTHER] * self._out_of_time]

    @cached_property
    def _table(self) -> View:
        whole = as_table(self._frame)
        return Table(whole.head(len(self._head)), self._total, self._unfolded, self._added, whole)
