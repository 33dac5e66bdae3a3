"""One attempt's use of caches and snapshots."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from uuid import uuid4

from scaldbook.errors import WriteError
from scaldbook.formats.base import RereadError
from scaldbook.plan.barriers import Cache, Keep, Snapshot
from scaldbook.plan.graph import walk
from scaldbook.plan.loops import inside, unfinished
from scaldbook.plan.nodes import Node, Read, Write
from scaldbook.plan.tokens import functions_in
from scaldbook.runners.dataflow import Dataflow
from scaldbook.runners.held import Held, in_blocks, picked
from scaldbook.runners.keeping import snapshots
from scaldbook.runners.keeping.caches import Caches
from scaldbook.runners.keeping.effects import Counted, Effects, renumbered_rejects
from scaldbook.runners.keeping.entry import Entry
from scaldbook.runners.keeping.serving import Hit, needed, read_of, usable
from scaldbook.runners.keeping.stamps import Stamp
from scaldbook.runners.lanes import Lanes
from scaldbook.runners.output import Staging
from scaldbook.runners.overlaps import refuse_overlaps
from scaldbook.runners.walker import lanes_of, numbers_of


@dataclass
class Keeper:
    """With no `caches`, as in a job whose driver ends with it, a cache passes its rows on."""

    flow: Dataflow
    caches: Caches | None = None
    rereads: tuple[RereadError, ...] = ()
    awaited: set[int] = field(default_factory=set)
    """The nodes before kept rows that run all the same. Until they have, counts are incomplete."""

    _stamps: dict[int, Stamp] = field(default_factory=dict)  # By the node's number.
    _snapshots: dict[str, Entry] = field(default_factory=dict)  # Those just written, by path.
    _counted: list[Counted] = field(default_factory=list)
    _uncounted: set[int] = field(default_factory=set)  # Those begun since the last of `_counted`.
    _totals: dict[str, float] = field(default_factory=dict)

    def served(self, roots: Sequence[Node]) -> Sequence[Node]:
        """The plan, reading what is kept. The caches and snapshots left in it are to be filled."""
        if not (keeps := [node for node in walk(roots) if isinstance(node, Keep)]):
            return roots
        _refuse_overlaps(self.flow.stages.ledger.written)
        in_loops = unfinished(roots)
        active = [node for node in keeps if self._is_active(node) and not in_loops[node]]
        hits = usable(roots, {node: hit for node in active if (hit := self._hit(node))})
        nodes, rebuilt = needed(roots, hits), dict[Node, Node]()
        for node in nodes:
            if isinstance(node, Keep) and node in hits:
                rebuilt[node] = self._read(node, hits[node].entry)
            elif isinstance(node, Keep) and node not in active:
                rebuilt[node] = rebuilt[node.input]
            else:
                rebuilt[node] = node.over(*(rebuilt[source] for source in node.inputs))
                if isinstance(node, Cache) and self.caches:
                    self.caches.make_room(node.lease)
        told = {node.origin.number for node in nodes}
        self.awaited = told & {number for hit in hits.values() for number in hit.numbers}
        for hit in hits.values():
            self._replay(hit, told)
            told.update(hit.numbers)
        return [rebuilt[root] for root in roots]

    def forget(self) -> None:
        """Rows were lost, and may have been a cache's."""
        if self.caches:
            self.caches.forget({stamp.text for stamp in self._stamps.values()})

    def _is_active(self, node: Keep) -> bool:
        return not isinstance(node, Cache) or (self.caches is not None and node.lease.is_wanted)

    def _hit(self, node: Keep) -> Hit | None:
        written = self.flow.stages.ledger.written[node.origin.number]
        assert isinstance(written, Keep)
        stamp = self._stamps[node.origin.number] = Stamp(written)
        if isinstance(node, Snapshot):
            entry = snapshots.find(node, stamp)
        else:
            assert isinstance(node, Cache)
            entry = self.caches.claim(node.lease, stamp.text) if self.caches else None
        if not entry:
            return None
        before = walk([node])
        tokens = {each.source.token for each in before if isinstance(each, Read)}
        for reread in entry.rereads:  # So that the rest of the plan reads as it then did.
            if reread.token in tokens:
                raise RereadError(*reread.args)
        numbers = self._numbers(stamp)
        trapped = {each.origin.number for each in before if each.origin.trapped}
        return Hit(entry, numbers) if entry.suits(node, [n in trapped for n in numbers]) else None

    def _numbers(self, stamp: Stamp) -> list[int]:
        numbers = {node: n for n, node in enumerate(self.flow.stages.ledger.written)}
        return [numbers[node] for node in stamp.ingredients]

    def _read(self, node: Keep, entry: Entry) -> Read:
        entry.rows.carried = _bringing_classes(self._stamps[node.origin.number].ingredients)
        return read_of(node.origin, entry.rows)

    def _replay(self, hit: Hit, told: set[int]) -> None:
        new = {place: number for place, number in enumerate(hit.numbers) if number not in told}
        effects = hit.entry.effects.renumbered(new)
        effects.replay(self.flow.stages)
        self._counted += effects.counted
        self._totals = dict(self.flow.stages.tally.counters)
        if rejects := hit.entry.rejects:
            origin = self.flow.stages.ledger.written[hit.numbers[-1]].origin
            lanes = self.flow.lanes(read_of(origin, rejects), [])
            self.flow.stages.rejects += [x.then(partial(renumbered_rejects, new)) for x in lanes]

    def began(self, node: Node) -> None:
        self._uncounted.update(*map(numbers_of, (node, *inside([node]))))

    def settle(self) -> None:
        """The nodes that have begun are done, so what counters have gained is theirs."""
        if not self._stamps:
            return
        totals, written = dict(self.flow.stages.tally.counters), self.flow.stages.ledger.written
        gained = {
            name: total - self._totals.get(name, 0)
            for name, total in totals.items()
            if total != self._totals.get(name)
        }
        if gained:
            counting = {n for n in self._uncounted if _counts(written[n])}
            self._counted.append(Counted(frozenset(counting or self._uncounted), gained))
        self._uncounted, self._totals = set(), totals

    def kept(self, node: Keep, lanes: Lanes, staging: Staging) -> Lanes:
        """Computes the lanes and keeps their rows. Gives lanes that read those."""
        stamp = self._stamps[node.origin.number]
        lanes = [lane.then(partial(picked, node.fields)) for lane in lanes]
        if isinstance(node, Snapshot):
            entry = self._saved(node, stamp, lanes, staging)
        else:
            assert isinstance(node, Cache)
            entry = self._cached(node, stamp, lanes)
        return lanes_of(self.flow, read_of(node.origin, entry.rows), [])

    def _cached(self, node: Cache, stamp: Stamp, lanes: Lanes) -> Entry:
        caches = self.caches
        assert caches

        def held(lanes: Lanes) -> Held:
            results = self.flow.run(lanes, [in_blocks] * len(lanes), node.origin.verb)
            extents = [extent for finished in results for extent in finished.report.result]
            refs = [ref for finished in results for ref in finished.outputs]
            kept, get = caches.adopted(self.flow.stages.backend, refs)
            return Held(node.origin.label, uuid4().hex, extents, kept, get)

        rows = held(lanes)
        rejects, effects = self._besides_rows(stamp)
        entry = Entry(rows, held(rejects) if rejects else None, effects, self.rereads, caches.where)
        caches.put(node.lease, stamp.text, entry)
        return entry

    def _saved(self, node: Snapshot, stamp: Stamp, lanes: Lanes, staging: Staging) -> Entry:
        """It commits at once, so that a run which fails later need not make it again."""
        if entry := self._snapshots.get(node.sink.token):  # The plan has the same one twice.
            return entry
        writing = staging.add(node.sink.begin(node.fields))
        assert isinstance(writing, snapshots.Writing)
        rows = writing.parts_of(self.flow, lanes)
        rejects, effects = self._besides_rows(stamp)
        trapped = writing.parts_of(self.flow, rejects)
        staging.commit(writing, writing.with_header(stamp, rows, trapped, effects, self.rereads))
        if not (entry := snapshots.find(node, stamp)):
            raise WriteError(f"Another run replaced {node.sink.label} as soon as it was written.")
        self._snapshots[node.sink.token] = entry
        return entry

    def _besides_rows(self, stamp: Stamp) -> tuple[Lanes, Effects]:
        """The trapped rows and the effects of the stamp's nodes, which have just ended."""
        self.settle()
        stages = self.flow.stages
        places = {number: place for place, number in enumerate(self._numbers(stamp))}
        rejects = [lane.then(partial(renumbered_rejects, places)) for lane in stages.rejects]
        return rejects, Effects.so_far(stages, tuple(self._counted)).renumbered(places)


def _refuse_overlaps(nodes: Sequence[Node]) -> None:
    saved = list({node.token: node for node in nodes if isinstance(node, Snapshot)}.values())
    refuse_overlaps(saved, [node for node in nodes if isinstance(node, Read)])
    for node in nodes if saved else ():
        if isinstance(node, Write):
            refuse_overlaps([*saved, node], [])


def _counts(node: Node) -> bool:
    return any(function.counts for function in functions_in(node))


def _bringing_classes(nodes: Sequence[Node]) -> list[object]:
    """What would have brought the cell's classes to a worker, had these nodes run."""
    sources = (node.source.classes() for node in nodes if isinstance(node, Read))
    functions = (function for node in nodes for function in functions_in(node))
    return [each for each in (*sources, *functions) if each and each.definitions()]
