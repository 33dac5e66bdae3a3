"""What is kept for one cache or snapshot."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scaldbook.errors import shown_size
from scaldbook.formats.base import RereadError
from scaldbook.plan.nodes import Node
from scaldbook.runners.held import Blocks
from scaldbook.runners.keeping.effects import Effects


@dataclass(frozen=True)
class Entry:
    rows: Blocks
    rejects: Blocks | None
    """The rows that went to traps on the way, if a trap covered it."""

    effects: Effects
    rereads: tuple[RereadError, ...]
    """How its sources turned out to be wider than they seemed."""

    where: str

    def suits(self, node: Node, is_trapped: Sequence[bool]) -> bool:
        """Rows that a trap once took must fail a run that has no trap for their place."""
        is_whole = all(is_trapped[place] for place, _ in self.effects.trapped)
        return is_whole and self.rows.fields == node.fields

    def summary(self) -> str:
        rows, lost = self.rows.row_count(), sum(count for count, _ in self.effects.trapped.values())
        size = f"{rows:,} row{'s' * (rows != 1)} ({shown_size(self.rows.size())}) {self.where}"
        return f"{size}, without the {lost:,} that a trap took" if lost else size

    def outline(self) -> "Entry":
        """What a preview in another process needs to know. It holds none of the rows."""
        rows = copy.copy(self.rows)
        rows.carried = None
        return replace(self, rows=rows, rejects=None, effects=replace(self.effects, peeked={}))
