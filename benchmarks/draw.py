"""Seeded random columns, from which the inputs are made."""

import zlib
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import polars as pl

START = datetime(2024, 3, 1)
SECOND = 10**6
DAY = 86_400 * SECOND
DIRT = 0.01
FOREIGN = ["Café", "naïve", "ÉCOLE", "Straße", "Москва", "東京", "señor", "Ångström", "don’t"]


class Draw:
    """Random columns for one input."""

    def __init__(self, name: str, scale: float, dirty: bool) -> None:
        self.random = np.random.default_rng(zlib.crc32(name.encode()))
        self.scale, self.dirty = scale, dirty

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def ints(self, low: int, high: int, rows: int) -> pl.Series:
        return pl.Series(self.random.integers(low, high, rows))

    def chance(self, share: float, rows: int) -> pl.Series:
        return pl.Series(self.random.random(rows) < share)

    def choice(self, values: Sequence[object] | pl.Series, rows: int) -> pl.Series:
        return pl.Series(values).gather(self.ints(0, len(values), rows))

    def ranks(self, count: int, rows: int) -> pl.Series:
        """Numbers below `count`, by Zipf's law."""
        return pl.Series((count + 1) ** self.random.random(rows)).cast(pl.Int64) - 1

    def money(self, rows: int) -> pl.Series:
        return pl.Series(self.random.lognormal(4, 1, rows).round(2))

    def times(self, span: int, rows: int) -> pl.Series:
        return moments(self.ints(0, span, rows).sort())

    def dates(self, rows: int) -> pl.Series:
        return moments(self.ints(-5 * 365, 0, rows) * DAY).dt.date()

    def vocabulary(self, count: int) -> pl.Series:
        """Different words, the short ones first."""
        lengths = self.random.binomial(14, 0.4, 2 * count + 100) + 2
        letters = self.random.integers(ord("a"), ord("z") + 1, (len(lengths), 16), dtype=np.uint8)
        letters[np.arange(16) >= lengths[:, None]] = 0
        words = dict.fromkeys(letters.view("S16").ravel().astype(str).tolist())
        return pl.Series(sorted(list(words)[:count], key=len))

    def prose(self, rows: int, length: int) -> pl.Series:
        """Lines of up to `length` words out of 50,000, with some capitals and double spaces."""
        words = self.vocabulary(50_000)
        forms = pl.concat([words, words.str.to_titlecase(), words + " "])
        total = rows * length
        form = self.choice([0] * 44 + [1] * 5 + [2], total)
        picked = forms.gather(self.ranks(len(words), total) + form * len(words))
        lines = picked.reshape((rows, length)).arr.to_list()
        counts = self.ints(length // 2, length + 1, rows)
        return lines.list.head(pl.lit(counts)).list.join(" ")

    def users(self, ids: pl.Series) -> pl.Series:
        names = "u" + (ids + 1_000_000).cast(pl.String)
        return names.zip_with(ids % round(1 / DIRT) != 0, names + "é") if self.dirty else names

    def urls(self, rows: int) -> pl.Series:
        words = self.vocabulary(5_000)
        section = self.foreign(self.choice(words, 40).gather(self.ranks(40, rows)), "-")
        return "/" + section + "/" + self.choice(words, rows) + "/" + self.digits(100_000, rows)

    def digits(self, high: int, rows: int) -> pl.Series:
        return self.ints(0, high, rows).cast(pl.String)

    def foreign(self, text: pl.Series, separator: str = " ") -> pl.Series:
        """If dirty, some of the values gain a word that is not ASCII."""
        if not self.dirty:
            return text
        longer = text + separator + self.choice(FOREIGN, len(text))
        return longer.zip_with(self.chance(DIRT, len(text)), text)

    def holed(self, frame: pl.DataFrame, *, read: Sequence[str] = ()) -> pl.DataFrame:
        """If dirty, some values go missing, except in the fields that a function reads."""
        if not self.dirty:
            return frame
        return frame.with_columns(
            pl.when(~self.chance(DIRT, frame.height)).then(name)
            for name in frame.columns
            if name not in read
        )


def moments(microseconds: pl.Series) -> pl.Series:
    return microseconds.cast(pl.Duration("us")) + START
