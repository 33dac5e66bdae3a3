"""What a column holds, at a glance: a histogram, or its commonest values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from scaldbook.display.cells import spelled
from scaldbook.display.markup import Markup, joined, picture, tag
from scaldbook.display.text import cut, rounded, share
from scaldbook.values import dtypes
from scaldbook.values.codec import to_values

_MOST_ROWS = 30_000
"""Past this many, shares come from a random part of the column. The range is always of all."""

_BINS, _WIDTH, _HEIGHT = 16, 96, 26
_TOP, _FEW_VALUES, _LONGEST_VALUE = 2, 2, 14


@dataclass(frozen=True)
class Histogram:
    counts: Sequence[int]
    caption: str

    def markup(self) -> Markup:
        step, tallest = _WIDTH / len(self.counts), max(self.counts)
        bars = "".join(
            f"M{place * step:.1f} {_HEIGHT}v-{max(1, _HEIGHT * count / tallest):.1f}"
            f"h{step - 1:.1f}V{_HEIGHT}z"
            for place, count in enumerate(self.counts)
            if count
        )
        path = tag("path", d=bars, fill="#5b93e0", fill_opacity=0.75)
        svg = tag("svg", path, xmlns="http://www.w3.org/2000/svg", width=_WIDTH, height=_HEIGHT)
        return joined(picture(svg, "histogram"), tag("div", self.caption))


@dataclass(frozen=True)
class Commonest:
    counts: Sequence[tuple[str, int]]
    total: int
    caption: str

    def markup(self) -> Markup:
        lines = (
            tag(
                "div",
                tag("span", cut(text, _LONGEST_VALUE)),
                " ",
                tag("span", share(count, self.total)),
                css="sb-top",
                style=f"--share: {count / self.total:.0%}",
            )
            for text, count in self.counts
        )
        return joined(*lines, tag("div", self.caption))


def profile(column: pl.Series) -> Histogram | Commonest | None:
    """None where there is nothing to say, or it would take unpickling every value."""
    column = column.alias("")
    floats = dtypes.exact_floats(column)
    values = dtypes.widened(column if floats is None else floats).drop_nulls()
    dtype = values.dtype
    if values.is_empty() or isinstance(dtype, pl.Struct):
        return None
    if isinstance(dtype, pl.List):
        return _histogram(values.list.len().cast(pl.Int64), " items")
    ordered = dtype.is_numeric() or dtype.is_temporal()
    if ordered and (values.head(64).n_unique() > _FEW_VALUES or values.n_unique() > _FEW_VALUES):
        return _histogram(values)
    return _commonest(column)


def _some(values: pl.Series) -> pl.Series:
    return values.sample(_MOST_ROWS, seed=0) if len(values) > _MOST_ROWS else values


def _histogram(values: pl.Series, unit: str = "") -> Histogram | None:
    odd = ""
    if values.dtype.is_float() and not (finite := values.is_finite()).all():
        odd = f", {share(len(values) - int(finite.sum()), len(values))} not finite"
        values = values.filter(finite)
    if values.is_empty():
        return None
    ends = values.gather([values.arg_min() or 0, values.arg_max() or 0])
    low, high = _halves(ends).tolist()
    bins, step = _BINS, (high - low) / _BINS or 1
    if values.dtype.is_integer() or values.dtype == pl.Date:  # As many whole values to each bin.
        step = math.ceil((2 * (high - low) + 1) / _BINS) / 2
        bins = min(_BINS, int((high - low) / step) + 1)
    places = (_halves(_some(values)) - low) / step
    counts = np.bincount(np.minimum(places.astype(int), bins - 1), minlength=bins)
    return Histogram(counts.tolist(), f"{_range(*to_values(ends))}{unit}{odd}")


def _halves(values: pl.Series) -> "np.ndarray[tuple[int], np.dtype[np.float64]]":
    """The difference of two halves never overflows."""
    return (values.to_physical().cast(pl.Float64) / 2).to_numpy()


def _range(low: object, high: object) -> str:
    """Ends that differ look different, with all their digits if need be."""
    texts = exact = [spelled(low), spelled(high)]
    if isinstance(low, datetime) and isinstance(high, datetime):
        pattern = "%H:%M:%S" if low.date() == high.date() else "%Y-%m-%d"
        texts = [low.strftime(pattern), high.strftime(pattern)]
    elif isinstance(low, int | float) and isinstance(high, int | float):
        is_short = isinstance(low + high, int) and max(-low, high) < 100_000  # A year has no comma.
        texts = exact if is_short else [rounded(low), rounded(high)]
    return " to ".join(dict.fromkeys(exact if texts[0] == texts[1] else texts))


def _commonest(column: pl.Series) -> Commonest:
    some = _some(column)
    counts = some.drop_nulls().alias("value").value_counts()
    repeated = counts.filter(pl.col("count") > max(1, len(some) // 100))
    top = repeated.top_k(_TOP, by=["count", "value"], reverse=[False, True])
    top = top.sort("count", "value", descending=[True, False])
    texts = map(spelled, to_values(top["value"]))
    if len(some) < len(column):
        caption = f"{counts.height:,}+ distinct"
    else:
        caption = f"{counts.height:,} distinct" if counts.height < some.count() else "all distinct"
    return Commonest(list(zip(texts, top["count"], strict=True)), len(some), caption)
