"""The column of each window function."""

from itertools import pairwise

import numpy as np
import polars as pl

from scaldbook.engine.analytic.aggregates import aggregated
from scaldbook.engine.analytic.layout import Layout
from scaldbook.engine.analytic.spans import Places
from scaldbook.plan.actions import Annotate
from scaldbook.plan.analytics import PEERS, Analytic, Framed, Picked, Ranked, Ranking, Tiled
from scaldbook.plan.nodes import Groups
from scaldbook.plan.origin import Origin
from scaldbook.values import dtypes
from scaldbook.values.frames import frame_of
from scaldbook.values.merge import patched


def annotated(node: Groups, action: Annotate, table: pl.DataFrame, sizes: Places) -> pl.DataFrame:
    layout = Layout(table, node.order, sizes)
    with node.origin.comparing():
        made = {each.name: _column(node.origin, each, layout) for each in action.outputs}
    return frame_of(table.to_dict() | made, table.height)


def _column(origin: Origin, analytic: Analytic, layout: Layout) -> pl.Series:
    match analytic:
        case Ranked():
            return _ranks(analytic.ranking, layout)
        case Tiled():
            return pl.Series(_tiles(layout.within_reach(analytic.tiles), layout))
        case Picked():
            return _picked(analytic, layout)
        case Framed():
            return aggregated(origin, analytic, layout)


def _ranks(ranking: Ranking, layout: Layout) -> pl.Series:
    group = layout.group
    match ranking:
        case "row_number":
            ranks = layout.rows - group.starts + 1
        case "rank":
            ranks = layout.spans(PEERS).starts - group.starts + 1
        case "dense_rank":
            ranks = layout.peer_set - layout.peer_set[group.starts] + 1
        case "percent_rank":
            ranks = (layout.spans(PEERS).starts - group.starts) / np.maximum(group.widths - 1, 1)
        case "cume_dist":
            ranks = (layout.spans(PEERS).ends - group.starts) / group.widths
    return pl.Series(ranks)


def _tiles(tiles: int, layout: Layout) -> Places:
    places = layout.rows - layout.group.starts
    length, longer = np.divmod(layout.group.widths, tiles)
    in_longer = places < longer * (length + 1)
    tile = np.where(in_longer, places // (length + 1), (places - longer) // np.maximum(length, 1))
    return tile + 1


def _picked(picked: Picked, layout: Layout) -> pl.Series:
    values, pieces = layout.table.get_column(picked.input), layout.pieces(picked.frame)
    if picked.skips_none and values.has_nulls():
        values, pieces = values.drop_nulls(), [each.among(values.is_not_null()) for each in pieces]
    size, place = sum(each.widths for each in pieces), layout.within_reach(picked.place)
    places = np.broadcast_to(place if place >= 0 else place + size, layout.rows.shape)
    found, rows = pl.Series((places >= 0) & (places < size)), pieces[0].starts + places
    for earlier, later in pairwise(pieces):
        rows += (rows >= earlier.ends) * (later.starts - earlier.ends)
    column = values.gather(dtypes.keep_where(found, pl.Series(rows)))
    if picked.default is None or found.all():
        return column
    return patched(column, ~found, layout.table.get_column(picked.default).filter(~found))
