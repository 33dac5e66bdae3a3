"""The labels along one side of a matrix."""

import polars as pl

from scaldbook.values import dtypes
from scaldbook.values.codec import to_values
from scaldbook.values.equality import equality_key, is_nan, shared_equality_keys


def distinct_labels(column: pl.Series) -> pl.Series:
    """In the order in which they first appear."""
    rows = pl.DataFrame({"key": equality_key(column)}).with_row_index()
    return column.gather(rows.group_by("key").agg(pl.col("index").min())["index"].sort())


def sorted_labels(column: pl.Series) -> pl.Series:
    """The distinct labels, with NaN and None last. Those with no order go by type and text."""
    labels = distinct_labels(dtypes.widened(column))
    if not labels.dtype.is_nested():
        return labels.sort(nulls_last=True)
    values, places = to_values(labels), range(len(labels))
    ranks = [(2, 0) if v is None else (1, 0) if is_nan(v) else (0, v) for v in values]
    try:
        order = sorted(places, key=ranks.__getitem__)
    except TypeError:
        order = sorted(places, key=lambda n: (ranks[n][0], str(type(values[n])), repr(values[n])))
    return labels.gather(pl.Series(order, dtype=pl.UInt32))


def positions(column: pl.Series, labels: pl.Series) -> pl.Series:
    """Where each value stands among the distinct `labels`, or None."""
    own, known = (pl.DataFrame({"key": keys}) for keys in shared_equality_keys(column, labels))
    found = own.join(known.with_row_index(), "key", "left", nulls_equal=True, maintain_order="left")
    return found["index"]
