import itertools
import math
from collections import namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest

from scaldbook.algebra.sketches.hashing import hash_of, hashes_of
from scaldbook.values.codec import to_column, to_values

Pair = namedtuple("Pair", "a b")


@dataclass
class Point:
    x: int
    y: int


NOON = datetime(2026, 1, 1, 12)
# The values of a line are equal, and differ from those of all others.
CLASSES = [
    [None],
    [0, 0.0, -0.0, False, Decimal(0)],
    [1, 1.0, True, Decimal("1.00"), Fraction(1), np.int8(1), np.float32(1), np.True_],
    [-1, -1.0],
    [0.5, Decimal("0.5"), Fraction(1, 2), np.float32(0.5)],
    [0.1],
    [Decimal("0.1"), Fraction(1, 10)],
    [2**53, 2.0**53],
    [2**53 + 1],
    [-(2**63), -(2.0**63)],
    [2**63, 2.0**63, np.uint64(2**63)],
    [2**63 + 1],
    [10**400],
    [math.inf, Decimal("inf")],
    [math.nan, -math.nan, Decimal("nan")],
    *([text] for text in ["", "1", "a", "a\0", "é", "\ud800", "12345678", "123456789"]),
    *([text] for text in ["x" * 256, "x" * 257, "x" * 256 + "y"]),
    [b"a", bytearray(b"a")],
    [b""],
    [date(1960, 1, 1)],
    [NOON, pd.Timestamp(NOON), np.datetime64(NOON)],
    [pd.Timestamp(NOON) + pd.Timedelta(1, "ns")],
    [NOON.replace(tzinfo=UTC), NOON.replace(hour=13, tzinfo=timezone(timedelta(hours=1)))],
    [timedelta(1)],
    [time(1)],
    [UUID(int=1)],
    [(1, 2), (1.0, 2), Pair(True, 2)],
    [(2, 1)],
    [(1, None)],
    [((1,), 2)],
    [()],
    [[1, 2], [1.0, 2.0]],
    [{1, 2}, frozenset([2.0, 1])],
    [{"a": 1, "b": 2}, {"b": 2.0, "a": 1}],
    [{"a": 2, "b": 1}],
    [Point(1, 2), Point(1.0, 2)],
]
VALUES = list(itertools.chain(*CLASSES))


def test_values_share_a_hash_just_when_they_are_equal():
    hashes = [set(map(hash_of, equal)) for equal in CLASSES]
    assert [equal for equal, its in zip(CLASSES, hashes, strict=True) if len(its) > 1] == []
    assert len(set.union(*hashes)) == len(CLASSES)


def test_a_column_of_any_type_hashes_as_its_values_do():
    by_type = [[v for v in VALUES if type(v) is cls] for cls in set(map(type, VALUES))]
    texts = ["é" * n + "a" * (n % 3) for n in range(140)]
    mixes = [VALUES, texts, [1, 0.5, None], [2**53 + 1, 0.5], [(1, "a"), None, (0.5, None)]]
    for values in (*by_type, *mixes, *([value] for value in VALUES)):
        assert hashes_of(to_column(values)).tolist() == list(map(hash_of, values))


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([1, 200], dtype=pl.UInt8),
        pl.Series([1, 2**64 - 1], dtype=pl.UInt64),
        pl.Series([0.1, 2], dtype=pl.Float32),
        pl.Series(["a", "b"], dtype=pl.Categorical),
        pl.Series(["skipped", "a", "long enough to be stored apart"]).slice(1),
        pl.Series([NOON]).dt.cast_time_unit("ms"),
        pl.Series([1000, 1001]).cast(pl.Datetime("ns")),
        pl.Series([NOON]).dt.replace_time_zone("Asia/Tokyo"),
    ],
    ids=lambda column: str(column.dtype),
)
def test_the_types_that_files_bring(column):
    assert hashes_of(column).tolist() == list(map(hash_of, to_values(column)))


def test_an_object_with_no_lasting_identity_is_refused():
    with pytest.raises(TypeError, match="no lasting hash for a value of type object"):
        hash_of((1, object()))
