"""A trap's limits, by its share of all the stream's rows, as bad ones may be all of a batch."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from scaldbook.engine.context import Tally
from scaldbook.formats.store.database import Database
from scaldbook.runners.ledger import Ledger

_FAIR_TRIAL = 1000  # The rows before a trap may find that it has taken too many.


class TrapLimits:
    """Its counts are by the nodes' numbers, so they survive a restart that keeps the steps."""

    def __init__(self, ledger: Ledger, database: Database) -> None:
        self._ledger, self._database, self._total = ledger, database, Tally()
        self._verbs = [node.origin.verb for node in ledger.written]
        verbs, read, rows, trapped = database.fact("traps", [None, [], [], []])
        if verbs == self._verbs:
            self._total.read.update({tuple(key): count for key, count in read})
            self._total.rows.update(dict(rows))
            self._total.trapped.update({tuple(key): count for key, count in trapped})

    def check(self, tally: Tally, rows_read: Callable[[Tally], int]) -> None:
        if not self._ledger.covers:
            return
        total = self._total
        total.add(replace(tally, times={}, key_families=defaultdict(set)))
        counts = (list(each.items()) for each in (total.read, total.rows, total.trapped))
        self._database.note("traps", [self._verbs, *counts])
        if tally.trapped and max(total.trapped.total(), rows_read(total)) >= _FAIR_TRIAL:
            recent = next(iter(tally.examples.values()))  # For the errors of earlier runs.
            examples = dict.fromkeys(total.trapped, recent) | total.examples
            for trap in self._ledger.covers:
                self._ledger.check(trap, replace(total, examples=examples))
