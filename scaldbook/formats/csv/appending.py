"""Rows added to a file from other software must not change how its own rows are read."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import polars as pl

from scaldbook.errors import WriteError
from scaldbook.formats import kinds
from scaldbook.formats.blocks import Body, TextFile
from scaldbook.formats.csv.columns import columns_of, is_quoted
from scaldbook.formats.csv.guesses import Guesses, family_of, narrowed, settled
from scaldbook.formats.csv.head import read_head
from scaldbook.formats.csv.options import Options
from scaldbook.formats.csv.records import Records
from scaldbook.formats.kinds import Kind

_SAMPLE_BYTES = 2**18
_ISO_TIMES = ("2024-01-31", "2024-01-31T10:30:00", "2024-01-31T10:30:00+00:00")


def spelled_otherwise(text: TextFile, options: Options) -> Guesses:
    """The kinds of those fields whose numbers or dates are not spelled as a sink spells them."""
    every, guesses = _inferable(options), Guesses()
    for block, columns in islice(_columns(text, options), 1):
        for field, column in columns.items():
            guesses[field] = narrowed(every, column, is_quoted(block, field, column))
    found = {field: settled(field, guesses) or own for field, own in guesses.items() if own}
    return {field: its for field, its in found.items() if _is_foreign(its[0])}


def check_spelling(present: Guesses, added: TextFile, options: Options) -> None:
    """Refuses numbers among numbers, or dates among dates, if no one kind would read them all."""
    for _, columns in _columns(added, options):
        for field, own in present.items():
            column, family = columns[field], family_of(own, None)
            if kinds.fitting([kind for kind in own if kind.type is not str], column):
                continue
            if family_of(narrowed(_inferable(options), column, quoted=False), None) == family:
                what = "numbers have decimal commas" if family == "number" else "dates are not ISO"
                example = column.filter(own[0].misfits(column))[0]
                raise WriteError(
                    f"Cannot append {example} to `{field}`, whose {what} in the file. "
                    "Format the field as text like the file's, or write a new file."
                )


def _inferable(options: Options) -> Sequence[Kind]:
    return kinds.inferable(options.decimals(options.separator or ","))


def _is_foreign(kind: Kind) -> bool:
    if kind.type in (int, float):
        return kind.convention == ","
    return kind.type not in (str, bool) and not kind.matches(pl.Series(_ISO_TIMES)).any()


def _columns(text: TextFile, options: Options) -> Iterator[tuple[Records, dict[str, pl.Series]]]:
    with text.reporting():
        layout, start = read_head(text, options)
        body = Body(text, start, partial(Records, layout=layout))
        for block in body.blocks(0, None, _SAMPLE_BYTES):
            yield block, columns_of(block, dict.fromkeys(layout.names, kinds.TEXT), ())[0]
