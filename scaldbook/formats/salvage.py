"""Reading a block's good records and setting its bad ones aside, in a few passes over it."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple, TypeVar

import numpy as np

from scaldbook.formats.base import Reject
from scaldbook.formats.blocks import Block, TextFile
from scaldbook.formats.lines import Lines, RecordError

Result = TypeVar("Result")


class BadRecord(NamedTuple):
    offset: int
    data: bytes
    cause: str


def salvaged(block: Block, parse: Callable[[Block], Result]) -> tuple[Result, list[BadRecord]]:
    """`parse` of the good records. Each try that fails reports all the faults of one kind."""
    bad: list[BadRecord] = []
    while True:
        try:
            block.check_utf8()
            return parse(block), sorted(bad)
        except RecordError as error:
            if error.others is None:
                raise
            causes = dict([(error.offset, error.cause), *error.others])
        rows = np.searchsorted(block.offsets(), list(causes), side="right") - 1
        for row, (offset, cause) in dict(zip(rows.tolist(), causes.items(), strict=True)).items():
            bad.append(BadRecord(offset, block.record(row), cause))
        block = block.without(rows)


def past_errors(
    text: TextFile,
    blocks: Iterable[Block],
    parse: Callable[[Block], Result],
    reject: Reject,
    near: bool = False,
) -> Iterator[Result]:
    """`parse` of each of a run of blocks. With `near`, a line far into the file is not counted."""
    first_line, passed = None, 0
    for block in blocks:
        first_line = first_line or cache(partial(text.line_at, block.offset, near))
        result, bad = salvaged(block, parse)
        ends = Lines(block.data).ends()
        places = np.array([record.offset - block.offset for record in bad], np.intp)
        for record, before in zip(bad, ends.count_before(places).tolist(), strict=True):
            line = (first := first_line()) and first + passed + before
            found = record.data.decode(errors="backslashreplace")
            error = text.error(record.offset, record.cause, line)
            reject(error, {"file": text.file.path, "line": line, "text": found})
        passed += ends.count()
        yield result
