"""Which rows of a frame make each group."""

import polars as pl

from scaldbook.engine.context import is_small
from scaldbook.engine.sort import ordered_rows
from scaldbook.plan.nodes import Aggregate, Groups, Order
from scaldbook.values.equality import equality_key
from scaldbook.values.frames import columns_of, numbered


def rows_by_group(
    node: Aggregate | Groups, frame: pl.DataFrame, order: Order | None = None
) -> pl.Series:
    """For each group, the list of its rows' numbers, in `order` or as they come."""
    with node.origin.comparing():
        keys = numbered("k", map(equality_key, columns_of(frame, node.keys)))
    table = pl.DataFrame(keys | {"row": pl.int_range(frame.height, dtype=pl.UInt32, eager=True)})
    if order:
        table = table[ordered_rows(node.origin, frame, order)]
    if not keys:
        return table["row"].implode().head(min(1, frame.height))
    repeatable = node.origin.trapped or is_small(frame)
    groups = table.lazy().group_by(*keys, maintain_order=repeatable).agg("row")
    return groups.collect(engine="in-memory")["row"]
