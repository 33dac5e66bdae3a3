"""A preview as users hold it."""

from typing import TYPE_CHECKING, Any

from scaldbook.display.markup import Markup, View, joined, section, tag
from scaldbook.display.notes import notes_lines, notes_markup
from scaldbook.display.table import Table
from scaldbook.display.text import counted, printable, size
from scaldbook.engine.spread import as_table, is_typed
from scaldbook.runners.kinds import Kind
from scaldbook.runners.preview import Sampled
from scaldbook.settings import current
from scaldbook.values import export
from scaldbook.values.codec import to_rows, to_values

if TYPE_CHECKING:
    import pandas as pd

_MEANINGS: dict[Kind, str] = {
    "exact": "{rows} from the whole input ({total})",
    "real": "{rows} from {read} of {total}; the full result has more",
    "sampled": "{rows} from {read} of {total}; values will change",
}


class Preview(View):
    """The first rows of a pipe on a sample. `kind` says how true they are, and `notes` why."""

    def __init__(self, sampled: Sampled, title: str = "Preview", unfolded: int = 10) -> None:
        self._head = sampled.frame.head(current().preview_rows)
        self._total, self._reads = sampled.frame.height, sampled.reads
        self._title, self._unfolded = printable(title), unfolded
        self.kind, self.notes = sampled.kind, list(sampled.notes)

    @property
    def rows(self) -> list[Any]:
        """Tuples, or the values of a typed pipe."""
        typed = is_typed(tuple(self._head.columns))
        return to_values(self._head.to_series()) if typed else to_rows(self._head)

    def to_pandas(self) -> "pd.DataFrame":
        return export.to_pandas(as_table(self._head))

    def markup(self) -> Markup:
        kind = tag("span", self.kind, css=f"sb-pill sb-{self.kind}")
        return section(
            self._title,
            self._table().markup(),
            notes_markup(self.notes),
            beside=joined(kind, " ", tag("span", self._meaning(), css="sb-phrase")),
        )

    def lines(self) -> list[str]:
        heading = f"{self._title} [{self.kind}] {self._meaning()}"
        return [heading, *self._table().lines(), *notes_lines(self.notes)]

    def _table(self) -> Table:
        return Table(as_table(self._head), self._total, self._unfolded)

    def _meaning(self) -> str:
        read = sum(read for read, _ in self._reads.values())
        total = sum(total for _, total in self._reads.values())
        rows = counted(self._total, "row")
        return _MEANINGS[self.kind].format(rows=rows, read=size(read), total=size(total))
