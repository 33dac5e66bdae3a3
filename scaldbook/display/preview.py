"""A preview as users hold it."""

from typing import TYPE_CHECKING, Any

from scaldbook.engine.spread import as_table, is_typed
from scaldbook.runners.preview import Sampled
from scaldbook.settings import current
from scaldbook.values import export
from scaldbook.values.codec import to_rows, to_values

if TYPE_CHECKING:
    import pandas as pd


class Preview:
    """The first rows of a pipe on a sample. `kind` says how true they are, and `notes` why."""

    def __init__(self, sampled: Sampled) -> None:
        self._sampled = sampled
        self._head = sampled.frame.head(current().preview_rows)
        self.kind, self.notes = sampled.kind, list(sampled.notes)

    @property
    def rows(self) -> list[Any]:
        """Tuples, or the values of a typed pipe."""
        typed = is_typed(tuple(self._head.columns))
        return to_values(self._head.to_series()) if typed else to_rows(self._head)

    def to_pandas(self) -> "pd.DataFrame":
        return export.to_pandas(as_table(self._head))

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": repr(self.rows)}
