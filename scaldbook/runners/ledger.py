"""What a run's tallies say of the plan as the user wrote it, however it was rewritten."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import polars as pl

from scaldbook.engine.context import Tally
from scaldbook.engine.spread import as_table
from scaldbook.errors import ScaldbookError, described
from scaldbook.formats.null import NullSink
from scaldbook.plan import nodes
from scaldbook.plan.barriers import Keep, Loop, State
from scaldbook.plan.fields import shown_names
from scaldbook.plan.graph import consumers, walk
from scaldbook.plan.nodes import Debug, Node, PerRow, Read, Trap, Write
from scaldbook.plan.steps import Peek, changes_count
from scaldbook.plan.traps import covering, trapped_share
from scaldbook.runners.outcome import Debugged, Trapped


class Unwanted(NullSink):
    """Takes the rows that pass a trap with nothing after it."""

    keeps_values = True


def is_measured(node: Node) -> bool:
    """Whether tasks count its rows. Those of any other follow from its inputs'."""
    if isinstance(node, PerRow):
        return any(map(changes_count, node.steps))
    return isinstance(
        node, nodes.Aggregate | nodes.Groups | nodes.Join | nodes.Sample | State | Loop
    )


class Ledger:
    """`roots` is the plan to run. Each of its origins has a number, a place in `written`."""

    def __init__(self, roots: Sequence[Node] = ()) -> None:
        readers = consumers(roots)
        self.written = list(readers)
        self.readers: list[Read] = []
        """The reads of the rewritten plan, as they begin."""

        covered = covering(roots)
        self.covers: dict[Trap, list[int]] = {n: [] for n in self.written if isinstance(n, Trap)}
        keeps = any(isinstance(node, Keep) for node in self.written)  # For a run that may write.
        shows_debugs = keeps or any(isinstance(root, Write) for root in roots)
        copies: dict[Node, Node] = {}
        for number, node in enumerate(self.written):
            origin = replace(node.origin, number=number, trapped=node in covered)
            inputs = tuple(copies[source] for source in node.inputs)
            if isinstance(node, Debug) and shows_debugs:
                copies[node] = PerRow(origin, inputs, (Peek(origin),))
            elif isinstance(node, Trap):
                copies[node] = Write(origin, inputs, Unwanted())
            else:
                copies[node] = node.made_by(origin, *inputs)
            for trap in covered.get(node, ()):
                self.covers[trap].append(number)
        self._measured = {node for node, copy in copies.items() if is_measured(copy)}
        self._counted = set(range(len(self.written)))
        self.traps_to_write = [root for root in roots if isinstance(root, Trap)]
        self.traps_to_keep = list(self.covers) if keeps else self.traps_to_write
        self.roots = [copies[r] for r in roots if not (isinstance(r, Trap) and any(readers[r]))]

    def follow(self, plan: Sequence[Node]) -> None:
        """Notes which nodes' rows the rewritten plan still gives as they were written."""
        self._counted = set()
        for node in filter(is_measured, walk(plan)):
            parts = filter(changes_count, node.steps) if isinstance(node, PerRow) else [node]
            self._counted.update(part.origin.counted for part in parts)

    def rows(self, tally: Tally) -> dict[Node, int]:
        """The rows that each node has given so far."""
        rows: dict[Node, int] = {}
        for (number, _), count in tally.read.items():
            rows[self.written[number]] = max(count, rows.get(self.written[number], 0))
        unknown: set[Node] = set()
        for number, node in enumerate(self.written):
            given = [rows[source] for source in node.inputs if source in rows]
            if node in self._measured:
                if number in tally.rows:
                    rows[node] = tally.rows[number]
                elif number not in self._counted:
                    unknown.add(node)
            elif not unknown.isdisjoint(node.inputs):
                unknown.add(node)
            elif given:
                rows[node] = min(node.n, *given) if isinstance(node, nodes.Limit) else sum(given)
        return rows

    def rows_by_token(self, tally: Tally) -> dict[str, int]:
        """Of equal nodes, one may be cut short or under a trap. The most rows stand for them."""
        by_count = sorted(self.rows(tally).items(), key=lambda pair: pair[1])
        return {node.token: rows for node, rows in by_count}

    def trapped(self, tally: Tally) -> tuple[Trapped, ...]:
        found = []
        for trap in self.covers:
            caught = self._caught(trap, tally)
            example = self._example(caught, tally) if caught else None
            cause = example and described(example.__cause__ or example)
            found.append(Trapped(trap.sink.label, caught.total(), cause or ""))
        return tuple(found)

    def check(self, trap: Trap, tally: Tally) -> None:
        """Raises the trap's most common error if it took too many rows. Its nodes must be done."""
        if not (caught := self._caught(trap, tally)):
            return
        share, limit = self._share(trap, caught, tally), trap.max_fraction
        if share == 1:
            verdict = f"took every row ({caught.total():,}), so the job itself is at fault"
        elif limit is not None and float(share) > limit:
            percent = f"{float(100 * share):.3g}%"
            verdict = f"took {percent} of the rows ({caught.total():,}), past max_fraction={limit}"
        else:
            return
        error = self._example(caught, tally)
        error.add_note(f"`{trap.origin.label}` {verdict}. This was its most common error.")
        raise error

    def _caught(self, trap: Trap, tally: Tally) -> Counter[tuple[int, str]]:
        covered = set(self.covers[trap])
        return Counter({key: n for key, n in sorted(tally.trapped.items()) if key[0] in covered})

    def _example(self, caught: Counter[tuple[int, str]], tally: Tally) -> ScaldbookError:
        return tally.examples[caught.most_common(1)[0][0]]

    def _share(self, trap: Trap, caught: Counter[tuple[int, str]], tally: Tally) -> Fraction:
        lost = Counter[Node]()
        for (number, _), count in caught.items():
            lost[self.written[number]] += count
        covered = [self.written[number] for number in self.covers[trap]]
        return trapped_share(trap, covered, self.rows(tally), lost)

    def debugged(self, tally: Tally, peeked: Mapping[int, pl.DataFrame]) -> tuple[Debugged, ...]:
        rows, found = self.rows(tally), []
        for number, head in sorted(peeked.items()):
            node = self.written[number]
            assert isinstance(node, Debug)
            names = shown_names(node.fields)
            omitted = tuple(name for field, name in names.items() if field not in head.columns)
            found.append(Debugged(node.title, rows.get(node, 0), omitted, as_table(head)))
        return tuple(found)
