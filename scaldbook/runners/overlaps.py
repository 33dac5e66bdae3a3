"""Refusing a run that would write over its own input or output."""

from collections.abc import Sequence
from itertools import pairwise, product

from scaldbook.errors import PlanError
from scaldbook.formats.location import overlaps, real_names
from scaldbook.plan.barriers import Snapshot
from scaldbook.plan.nodes import Read, Write

Writer = Write | Snapshot


def refuse_overlaps(writes: Sequence[Writer], reads: list[Read]) -> None:
    _refuse_shared_paths(writes, reads)
    _refuse_shared_tables(writes, reads)


def _refuse_shared_paths(writes: Sequence[Writer], reads: list[Read]) -> None:
    by_path = [(write.sink.path, write) for write in writes if write.sink.path]
    inputs = {path: read for read in reads for path in read.source.paths}
    for (path, write), (other, read) in product(by_path, inputs.items()):
        if overlaps(path, other):
            raise _over_input(write, read)
    # In this order, a folder comes just before what is inside it.
    by_path.sort(key=lambda pair: real_names(pair[0]))
    for (outer, first), (inner, second) in pairwise(by_path):
        if overlaps(outer, inner):
            raise _over_sink(second, first)


def _refuse_shared_tables(writes: Sequence[Writer], reads: list[Read]) -> None:
    written: dict[str, Writer] = {}
    for write in writes:
        for table in write.sink.tables():
            if (first := written.setdefault(table, write)) is not write:
                raise _over_sink(write, first)
    for read in reads if written else ():  # `tables` may ask a server.
        if shared := read.source.tables() & written.keys():
            raise _over_input(written[min(shared)], read)


def _over_input(write: Writer, read: Read) -> PlanError:
    cause = f"{write.sink.label} would write over the job's input, {read.source.label}."
    return PlanError(cause, write.origin.place)


def _over_sink(write: Writer, other: Writer) -> PlanError:
    cause = f"{write.sink.label} would write over another sink, {other.sink.label}."
    return PlanError(cause, write.origin.place)
