"""Giving each node of a plan its own part, from the cache or anew."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scaldbook.engine.blocks import size_of
from scaldbook.errors import ScaldbookError
from scaldbook.formats.base import RereadError, one_listing
from scaldbook.formats.feed import Feed
from scaldbook.plan.barriers import Loop
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Debug, Join, Node, Read, Trap, Write
from scaldbook.plan.tokens import class_versions, digest
from scaldbook.plan.traps import covering, under_trap
from scaldbook.runners.backend import LostRowsError
from scaldbook.runners.keeping.serving import needed
from scaldbook.runners.preview import kept
from scaldbook.runners.preview.budget import Budget, now
from scaldbook.runners.preview.cache import Shelf
from scaldbook.runners.preview.further import looked_further, may_look_further
from scaldbook.runners.preview.matching import paired
from scaldbook.runners.preview.pacing import Output, Pacer, goes_row_by_row
from scaldbook.runners.preview.part import Part, new_id
from scaldbook.runners.preview.remarks import remarked, trap_warnings
from scaldbook.runners.preview.replay import Replay
from scaldbook.runners.preview.rounds import looped
from scaldbook.runners.preview.session import Session
from scaldbook.runners.preview.sources import Sources, sampled
from scaldbook.runners.preview.story import Sampled, told
from scaldbook.runners.witnesses import recall
from scaldbook.settings import current
from scaldbook.values.frames import compacted

_PARTS: Shelf[tuple[Part, float]] = Shelf()
"""Each with the seconds that its preview had. One that ran out serves until a preview has more."""

_BEGUN: Shelf[Output] = Shelf()


def sample_plan(roots: Sequence[Node], *, before_caches: bool = True) -> dict[Node, Sampled]:
    """Every node's rows, after those of its inputs, within `preview_seconds`.

    The nodes `before_caches` that are filled give no rows to those after, so they may be left out.
    """
    settings, sources = current(), Sources()
    budget = Budget(settings.preview_seconds, settings.preview_rows)
    with one_listing():
        while True:
            try:
                session = Session(budget, Pacer(budget, settings.compile))
                return _Sampler(session, sources).run(roots, before_caches)
            except LostRowsError:
                continue  # A cache has just gone.
            except RereadError as reread:
                sources.widen(reread)


@dataclass
class _Sampler:
    session: Session
    sources: Sources

    def run(self, roots: Sequence[Node], before_caches: bool) -> dict[Node, Sampled]:
        session, written, covers = self.session, walk(roots), covering(roots)
        entries = kept.filled(written, covers, self.sources)
        written = written if before_caches else needed(roots, entries)
        nodes: dict[Node, Node] = {}  # As they run: under their traps, and on the widest types.
        notes: dict[Node, list[str]] = {}
        errors: dict[Node, ScaldbookError] = {}
        replays = self._replays(written)
        for old in written:
            node, said = kept.as_previewed(old, nodes, entries.get(old)), list[str]()
            node = under_trap(node) if old in covers else node
            try:
                node, said = self._stamped(node)
                for replay in replays:
                    said += replay.notes_at(old, session.stamps[node], node.origin.trapped)
            except ScaldbookError as error:
                errors[old] = error
            if entry := entries.get(old):
                said.append(f"`{old.origin.label}` has {entry.summary()}.")
            nodes[old], notes[node] = node, said

        covered = defaultdict[Node, list[Node]](list)
        session.budget.joins_left = sum(isinstance(node, Join) for node in written)
        for old, node in nodes.items():
            session.budget.joins_left -= isinstance(node, Join)
            part = Part.failed(node.fields, errors[old]) if old in errors else self._own(node)
            if isinstance(node, Trap):
                part = part.but(warnings=tuple(trap_warnings(session, node, covered[old])))
            session.own[node] = part
            for trap in covers.get(old, ()):
                covered[trap].append(node)
        result = told(session, notes)
        for old in entries.keys() & nodes.keys():
            result[nodes[old]] = replace(result[nodes[old]], kept=entries[old].summary())
        return {old: result[node] for old, node in nodes.items()}

    def _replays(self, nodes: Sequence[Node]) -> list[Replay]:
        """They go first, with up to half of the time, and run as Python for the debugger."""
        budget = self.session.budget
        pacer = Pacer(replace(budget, seconds=budget.seconds / 2), compile=False)
        return [Replay(*found, nodes, pacer, self.sources) for found in recall(nodes)]

    def _stamped(self, node: Node) -> tuple[Node, list[str]]:
        stamps, notes = self.session.stamps, list[str]()
        if isinstance(node, Read):
            began = now()
            source, notes = self.sources.widest(node.source)
            if isinstance(source, Feed):  # Waiting for it takes none of the steps' time.
                self.session.budget.started += now() - began
            node = node if source is node.source else replace(node, source=source)
            state: tuple[str, ...] = (self.sources.version(source),)
        else:
            state = (*class_versions(node), *(stamps.get(source, "") for source in node.inputs))
        stamps[node] = digest(node.token, state, node.origin.trapped, self.session.pacer.compile)
        return node, notes

    def _own(self, node: Node) -> Part:
        session = self.session
        inputs = [session.own[source] for source in node.inputs]
        if isinstance(node, Debug | Write) or any(given.error for given in inputs):
            return session.passed_on(node, inputs)
        key = digest(session.stamps[node], tuple(given.id for given in inputs))
        looks = may_look_further(node, inputs)
        shelved, seconds = (
            digest(key, session.budget.rows) if looks else key,
            session.budget.seconds,
        )
        if (kept := _PARTS.get(shelved)) and (not kept[0].out_of_time or kept[1] >= seconds):
            return kept[0]
        part = session.own[node] = self._plain(node, inputs, key)
        try:
            part = looked_further(session, node, part) if looks and not part.error else part
        except ScaldbookError as error:  # A source could not be cut, or read to its end.
            part = Part.failed(node.fields, error)
        part = remarked(session, node, part).but(id=new_id())
        if not part.error:
            _PARTS.put(shelved, (part, seconds), part.size())
        return part

    def _plain(self, node: Node, inputs: Sequence[Part], key: str) -> Part:
        """What the node makes of its inputs' own parts."""
        session = self.session
        if isinstance(node, Read):
            part = sampled(node)
        elif isinstance(node, Loop):
            part = looped(session, node)
        elif isinstance(node, Join):
            part = paired(session, node, inputs)
        else:
            output = session.run(node, [given.frame for given in inputs], _BEGUN.get(key))
            if goes_row_by_row(node) and (output.late or output.error) and not output.truncated:
                _BEGUN.put(key, replace(output, error=None), size_of(output.frame))
            part = session.made(node, inputs, output)
        shrank = 2 * size_of(part.frame) < sum(size_of(given.frame) for given in inputs)
        is_slice = shrank or part.cut_short or (isinstance(node, Read) and part.kind != "exact")
        return part.but(frame=compacted(part.frame)) if is_slice else part
