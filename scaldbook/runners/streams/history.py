"""Whether a stream adds up with what batch jobs have summed into its store."""

from collections.abc import Sequence

from scaldbook.formats.feed import Feed, Marks
from scaldbook.formats.null import NullSink
from scaldbook.formats.store.database import Database
from scaldbook.formats.store.tap import StoreSink
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Node, Read, Write
from scaldbook.runners.streams.inputs import JOINED, LOGICS, had, marks_of, summed_reads
from scaldbook.runners.streams.job import StreamRun
from scaldbook.runners.streams.logic import logic_of
from scaldbook.runners.streams.modes import Flow, mode_of, summed_by
from scaldbook.runners.streams.sinks import mode_of_sink

_WHOLE = "To have the stream read all of the files, give it a new store."


def follow_history(run: StreamRun, write: Write, store: Database, is_first: bool) -> Marks:
    """Refuses what would count twice, or not at all. Gives the marks of a union's batch pipes."""
    reads, is_divisible = summed_reads(summed_by(write).input)
    logics, summed = {*store.fact(LOGICS, ()), logic_of([write])}, store.summed()
    for read in reads if summed else ():
        files = read.source.files() if isinstance(read.source, Feed) else ()
        names = [file.path for file in files]
        if name := next((x for x in names if JOINED + x in summed and x not in summed), None):
            raise store.error(
                f"A batch job has joined its input to {name}, which this stream would count again. "
                "Put the files that are counted on the left of the join, and sum into a new store."
            )
        skipped = {summed[name][1].split()[0]: name for name in names if name in summed}
        if (others := skipped.keys() - logics) and not run.accepts_changes:
            raise store.error(
                f"It has had {skipped[min(others)]} from a job with other logic. To skip the files "
                f"that it has had all the same, pass accept_changes=True. {_WHOLE}"
            )
        logics |= others
        if skipped and not is_divisible:
            raise store.error(
                f"It has had {min(skipped.values())} from a batch job, but a step such as `unique` "
                f"or a session needs to see old rows and new ones together. {_WHOLE}"
            )
        if skipped and is_first and (other := _left_short(run.roots, read)):
            raise store.error(
                f"It has had {min(skipped.values())} from a batch job, so the stream would skip "
                f"that, and {other.sink.label} would lack its rows. Give that sink a stream of its "
                'own or, if it needs only the new rows, mode="append".'
            )
    store.note(LOGICS, sorted(logics))
    seeds = [read.source for read in reads if is_first and not isinstance(read.source, Feed)]
    marks: dict[str, str] = {}
    for source in seeds:
        marks |= (its_marks := marks_of(source))
        if any(had(store, name, mark) for name, mark in its_marks.items()):
            raise store.error(f"It has had rows of {source.label}. Leave those out of the union.")
    return marks


def _left_short(roots: Sequence[Node], read: Read) -> Write | None:
    """A sink that is to hold all that comes of the read, and does not take that from a store."""
    writes = [root for root in roots if type(root) is Write]
    stored = {summed_by(write) for write in writes if isinstance(write.sink, StoreSink)}
    stored = {node for node in stored if mode_of(node).flow is Flow.TABLE}
    reached = set[Node]()
    for node in walk(writes):
        is_feed = isinstance(node, Read) and node.source.token == read.source.token
        if is_feed or (node not in stored and not reached.isdisjoint(node.inputs)):
            reached.add(node)
    others = (w for w in writes if w in reached and not isinstance(w.sink, StoreSink | NullSink))
    return next((w for w in others if mode_of_sink(w.sink) != "append"), None)
