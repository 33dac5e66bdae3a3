"""Refusing a run that would write over its own input or output."""

from itertools import pairwise, product
from pathlib import Path

from scaldbook.errors import PlanError
from scaldbook.formats.paths import overlaps
from scaldbook.plan.nodes import Read, Write


def refuse_overlaps(writes: list[Write], reads: list[Read]) -> None:
    by_path = [(write.sink.path, write) for write in writes if write.sink.path]
    inputs = {path: read.source for read in reads for path in read.source.paths}
    for (path, write), (other, source) in product(by_path, inputs.items()):
        if overlaps(path, other):
            raise PlanError(
                f"{write.sink.label} would write over the job's input, {source.label}.",
                write.origin.place,
            )
    # In this order, a folder comes just before what is inside it.
    by_path.sort(key=lambda pair: Path(pair[0]).resolve().parts)
    for (outer, first), (inner, second) in pairwise(by_path):
        if overlaps(outer, inner):
            raise PlanError(
                f"{second.sink.label} would write over another sink, {first.sink.label}.",
                second.origin.place,
            )
