"""Which of a batch job's inputs a store has had already, from a batch job or from a stream."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from scaldbook.algebra.sketches.hashing import hashes_of
from scaldbook.formats.base import Request, Source
from scaldbook.formats.feed import Marks
from scaldbook.formats.feeds.watch.progress import Progress
from scaldbook.formats.files import FileSource
from scaldbook.formats.rows import RowsSource
from scaldbook.formats.store.database import Database
from scaldbook.formats.store.tap import StoreSink
from scaldbook.plan.barriers import Keep
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Debug, Join, Node, PerRow, Read, Union, Write
from scaldbook.planner.rewrite import Readers, everywhere
from scaldbook.runners.streams.logic import lasting, logic_of
from scaldbook.runners.streams.modes import is_endless, summed_by
from scaldbook.runners.streams.sums import slot
from scaldbook.values import dtypes
from scaldbook.values.codec import to_values

JOINED = "joined "
"""Before the path of a file that a batch job's input was joined to."""

LOGICS = "logics"
"""A store's fact: each logic that its streams have had, or have accepted from a batch job."""

_UNKNOWN, _ROWS = "unknown", "rows "
_ANEW = 'To add this run as new input, name it: sum_into(store, batch="a name of your choice").'


@dataclass(frozen=True)
class Unsummed:
    rows: Node
    """The aggregate's input, without what the store has had."""

    marks: Marks
    job: str
    note: str = ""


def unsummed(write: Write, sink: StoreSink, store: Database) -> Unsummed:
    rows = summed_by(write).input
    reads, is_divisible = summed_reads(rows)
    others = [node for node in walk([rows]) if isinstance(node, Read) and node not in reads]
    with write.origin.comparing():
        inputs = {read.source.token: marks_of(read.source) for read in reads}
        logic, sides = logic_of([write]), [marks_of(read.source) for read in others]
    marks = {name: mark for its_marks in inputs.values() for name, mark in its_marks.items()}
    side = {name: mark for its in sides for name, mark in its.items()}
    joined = {JOINED + name: JOINED for name in side if not name.startswith(("source ", _ROWS))}
    versions = {name: None if name.startswith(_ROWS) else mark for name, mark in side.items()}
    job, nothing = f"{logic} {lasting(versions)}", slot(rows.origin, rows.fields)
    if sink.batch is not None:
        name, what = f"batch {sink.batch}", lasting(logic, set(marks))
        if not (found := store.marked(name)):
            return Unsummed(rows, marks | joined | {name: what}, job)
        if found[0] != what:
            raise store.error(
                f"It has had a batch {sink.batch!r} with other input or other logic. "
                "To add this one too, give it another name."
            )
        note = f"{sink.label} has had the batch {sink.batch!r} already, so nothing was added."
        return Unsummed(nothing, {}, job, note)
    for name, mark in side.items():
        if JOINED + name in joined and (found := had(store, name, mark)) and not found[1]:
            raise store.error(
                f"A stream has counted {name}, which this job joins to. Put the files that are "
                f"counted on the left of the join. {_ANEW}"
            )
    old = {name: found for name, mark in marks.items() if (found := had(store, name, mark))}
    if not old:
        return Unsummed(rows, marks | joined, job)
    new = {name: mark for name, mark in marks.items() if name not in old}
    logics = store.fact(LOGICS, ())
    for name, (mark, its_job) in old.items():
        shown = next(read.source.label for read in reads if name in inputs[read.source.token])
        shown = shown if name.startswith(("source ", _ROWS)) else name
        if not new and its_job.startswith(logic) and its_job != job:
            raise store.error(
                f"It has had {shown}, but joined to other rows. If those are the new input, "
                f"put them on the left of the join. {_ANEW}"
            )
        if mark != marks[name] or mark == _UNKNOWN:
            raise store.error(f"{_difference(name, shown, mark, its_job)} {_ANEW}")
        if not (its_job.startswith(logic) if its_job else logic in logics):
            raise store.error(f"It has had {shown} from a job with other logic. {_ANEW}")
    if not new:
        note = f"{sink.label} has had all of this job's input already, so nothing was added."
        return Unsummed(nothing, {}, job, note)
    if not is_divisible:
        raise store.error(
            "It has had some of this job's input, and the job's steps need all of it at once. "
            f"Read only the new input. {_ANEW}"
        )

    def only_new(node: Node, _: Readers) -> Node | None:
        if isinstance(node, Keep):  # It must not keep a part of its rows as if that were all.
            return node.input
        if not isinstance(node, Read) or node not in reads:
            return None
        if isinstance(node.source, FileSource):
            files = [file for file in node.source.files() if file.path in new]
            if files:
                return replace(node, source=node.source.only(files))
        return (
            slot(node.origin, node.fields)
            if old.keys() >= inputs[node.source.token].keys()
            else None
        )

    note = f"{sink.label} has had {len(old):,} of the job's {len(marks):,} inputs already."
    return Unsummed(everywhere(only_new)([rows])[0], new | joined, job, note)


def _difference(name: str, shown: str, mark: str, job: str) -> str:
    if name.startswith(_ROWS):
        return f"It has had rows equal to {shown}, and cannot tell if these are a repeat or new."
    if not job:
        return f"A stream has read a part of {shown}, or an older version. Let it read the rest."
    return f"It has had {shown}, which {'may have' if mark == _UNKNOWN else 'has'} changed since."


def had(store: Database, name: str, mark: str) -> Sequence[str] | None:
    """A local file's mark holds its inode, so it is known again when it has been moved."""
    return store.marked(name) or (store.marked_like(mark) if Path(name).is_absolute() else None)


def summed_reads(rows: Node) -> tuple[list[Read], bool]:
    """The reads whose rows are summed, and not just joined to; and whether parts of them add up."""
    summed, joined, is_divisible = {rows}, list[Node](), True
    nodes = walk([rows])
    for node in reversed(nodes):
        if node not in summed:
            continue
        if isinstance(node, Join) and node.how != "outer":
            side = int(
                node.how == "right" or is_endless(node.inputs[1]) > is_endless(node.inputs[0])
            )
            summed.add(node.inputs[side])
            joined.append(node.inputs[1 - side])
        else:
            summed.update(node.inputs)
            is_divisible &= isinstance(node, Read | PerRow | Union | Debug | Write | Keep)
    reads = [node for node in nodes if isinstance(node, Read) and node in summed]
    others = {node.source.token for node in walk(joined) if isinstance(node, Read)}
    return reads, is_divisible and others.isdisjoint(read.source.token for read in reads)


def marks_of(source: Source) -> dict[str, str]:
    if isinstance(source, FileSource):
        return {file.path: Progress.of(file, file.size, True).mark() for file in source.files()}
    if isinstance(source, RowsSource):
        return {_ROWS + _content(source): source.token} if source.row_count() else {}
    return {f"source {source.token}": source.version() or _UNKNOWN}


def _content(source: RowsSource) -> str:
    digest = sha256(repr(source.fields).encode())
    for split in source.splits(Request(source.fields), 2**62):
        for column in (column for frame in split.read() for column in frame):
            if dtypes.is_plain(column.dtype):
                digest.update(hashes_of(column).tobytes())
            else:
                digest.update(lasting(to_values(column)).encode())
    return digest.hexdigest()[:32]
