"""Which rows of a frame make each group."""

import polars as pl

from scaldbook.engine.context import is_small
from scaldbook.engine.sort import ordered_rows
from scaldbook.plan.nodes import Aggregate, Groups, Order
from scaldbook.values import dtypes
from scaldbook.values.equality import equality_key
from scaldbook.values.frames import columns_of, numbered

_FEW_ROWS = 4  # Groups whose mean is more than twice this may have a hot one among them.
_WORTH_A_BOUND = 16


def _keys(node: Aggregate | Groups, frame: pl.DataFrame) -> dict[str, pl.Series]:
    with node.origin.comparing():
        return numbered("k", map(equality_key, columns_of(frame, node.keys)))


def first_of_groups(node: Groups, frame: pl.DataFrame, n: int) -> pl.DataFrame:
    """The first `n` rows of each group or, if a sort would drop few, all of them."""
    n = min(n, frame.height)
    if node.order and not node.keys:
        return frame[ordered_rows(node.origin, frame, node.order, n)]
    if node.order and n:
        keys = pl.DataFrame(_keys(node, frame))
        mean_size = frame.height / int(keys.hash_rows().approx_n_unique())  # type: ignore[arg-type]
        if mean_size < 2 * min(n, _FEW_ROWS):
            return frame
        if mean_size > _WORTH_A_BOUND * n:
            frame = _within_bound(node, frame, keys, n)
    frame = frame.rechunk()
    return frame[dtypes.items_of(rows_by_group(node, frame, node.order).list.head(n))[0]]


def _within_bound(node: Groups, frame: pl.DataFrame, keys: pl.DataFrame, n: int) -> pl.DataFrame:
    """Without the rows whose first sort key comes after the `n`th of their group."""
    values = dtypes.widened(frame.get_column(node.order.fields[0]))
    if not (values.dtype.is_numeric() or values.dtype.is_temporal()):
        return frame
    value = pl.col("value")  # NaN is the greatest to a sort, to `top_k` and to `nan_max`.
    if node.order.reverse[0]:
        is_later = value < value.top_k(n).min().over(keys.columns)
    else:
        is_later = value > value.bottom_k(n).nan_max().over(keys.columns)
    later = keys.with_columns(value=values).select(is_later.fill_null(False)).to_series()
    return frame.filter(~later)


def rows_by_group(
    node: Aggregate | Groups, frame: pl.DataFrame, order: Order | None = None
) -> pl.Series:
    """For each group, the list of its rows' numbers, in `order` or as they come."""
    keys = _keys(node, frame)
    table = pl.DataFrame(keys | {"row": pl.int_range(frame.height, dtype=pl.UInt32, eager=True)})
    if order:
        table = table[ordered_rows(node.origin, frame, order)]
    if not keys:
        return table["row"].implode().head(min(1, frame.height))
    repeatable = node.origin.trapped or is_small(frame)
    groups = table.lazy().group_by(*keys, maintain_order=repeatable).agg("row")
    return groups.collect(engine="in-memory")["row"]
