"""A union whose columns each take one type, which its inputs' first partitions decide."""

from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from scaldbook.engine import endings
from scaldbook.engine.context import Batches, Context
from scaldbook.plan.fields import Fields
from scaldbook.plan.meeting import Meeting, Offer
from scaldbook.plan.nodes import Union
from scaldbook.runners.lanes import Lanes
from scaldbook.runners.waves import Waves, pieces_of
from scaldbook.values.frames import frame_of

Offers = dict[str, set[Offer]]


def met(waves: Waves, node: Union, meeting: Meeting, inputs: Sequence[Lanes]) -> list[Lanes]:
    """Each input's lanes run in growing waves, until they have told the type of every field."""
    fields = tuple(field for field in meeting.fields if field in node.fields)
    seen: list[Offers] = [{field: set() for field in fields} for _ in inputs]
    done: list[Lanes] = [[] for _ in inputs]
    waiting, width = list(inputs), 1
    with waves.as_one_wave():
        while wave := [
            (at, lane)
            for at, lanes in enumerate(waiting)
            if not all(map(meeting.is_told, seen[at].values()))
            for lane in lanes[:width]
        ]:
            ends = [partial(_keep_with_offers, meeting, fields)] * len(wave)
            results = waves.run([lane for _, lane in wave], ends)
            for (at, _), finished in zip(wave, results, strict=True):
                done[at] += pieces_of(finished)
                waiting[at] = waiting[at][1:]
                for field in fields:
                    seen[at][field] |= finished.report.result[field]
            width *= 4
    types = {f: meeting.chosen(f, set().union(*(each[f] for each in seen))) for f in fields}
    convert = partial(_converted, meeting, types)
    return [
        [lane.then(convert) for lane in (*(pieces and waves.runs(pieces)), *rest)]
        for pieces, rest in zip(done, waiting, strict=True)
    ]


def _keep_with_offers(
    meeting: Meeting, fields: Fields, batches: Batches, context: Context
) -> endings.Pieces[Offers]:
    offers: Offers = {field: set() for field in fields}

    def noted(batch: pl.DataFrame) -> pl.DataFrame:
        for field in fields:
            offers[field] |= meeting.offers(batch.get_column(field))
        return batch

    yield from endings.keep(map(noted, batches), context)
    return offers


def _converted(
    meeting: Meeting, types: Mapping[str, pl.DataType], batches: Batches, context: Context
) -> Batches:
    for batch in batches:
        columns = batch.to_dict()
        columns |= {field: meeting.converted(columns[field], to) for field, to in types.items()}
        yield frame_of(columns, batch.height)
