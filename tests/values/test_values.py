"""Values go into columns and come back as they were, and keys mean what they mean in Python."""

import enum
import itertools
import math
import random
from collections import Counter, namedtuple
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scaldbook import WriteError
from scaldbook.values import dtypes, export
from scaldbook.values.codec import to_column, to_values
from scaldbook.values.equality import equality_key
from scaldbook.values.hashing import row_hashes
from scaldbook.values.merge import concat_columns, patched
from scaldbook.values.ordering import sorted_rows
from tests.oracle import lists

Point = namedtuple("Point", "x y")


@dataclass(frozen=True)
class Box:
    content: object


@dataclass(frozen=True)
class Tagged:
    id: int
    note: str = field(compare=False)


class Level(enum.IntEnum):
    LOW = 1


SCALARS = [
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(st.characters(), max_size=3),
    st.binary(max_size=2),
    st.dates(),
    st.datetimes(timezones=st.sampled_from([None, UTC])),
    st.times(),
    st.timedeltas(),
    st.decimals(places=2),
    st.integers(-9, 9) | st.floats(),
]


def containers(inner):
    return [
        st.lists(inner, max_size=3),
        st.tuples(inner, inner),
        st.fixed_dictionaries({"a": inner, "*": inner}),
        st.builds(Point, inner, inner),
        st.builds(Box, inner),
    ]


# One strategy for a whole column, so that most columns are regular.
KINDS = st.recursive(
    st.sampled_from(SCALARS),
    lambda kinds: kinds.flatmap(lambda kind: st.sampled_from(containers(kind | st.none()))),
    max_leaves=3,
)
COLUMNS = st.lists(KINDS, min_size=1, max_size=2).flatmap(
    lambda kinds: st.lists(st.one_of(*kinds, st.none()), max_size=4)
)
QUICK = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@QUICK
@given(COLUMNS, COLUMNS)
def test_columns_give_back_their_values_and_join_without_changing_them(first, second):
    columns = [to_column(first), to_column(second)]
    assert repr(to_values(columns[0])) == repr(first)
    assert repr(to_values(concat_columns(columns))) == repr(first + second)


@pytest.mark.parametrize(
    ("values", "name"),
    [
        ([1, None], "int"),
        ([1, 2.5], "int | float"),
        ([(1, "a"), None], "tuple[int, str]"),
        ([[Point(1, 2)], []], "list[Point]"),
        ([Box(1)], "Box"),
        ([{"a": 1}], "dict"),
        ([{"a": 1}, {"b": 2}], "object"),
        ([2**64], "object"),
        ([True, 1], "object"),
        ([datetime(2024, 1, 1), datetime(2024, 1, 1, tzinfo=UTC)], "object"),
        ([Decimal("1.5"), Decimal("1.50")], "object"),
    ],
)
def test_regular_values_become_columns_and_the_rest_stay_objects(values, name):
    column = to_column(values)
    assert dtypes.type_name(column.dtype) == name
    assert repr(to_values(column)) == repr(values)


def test_a_list_that_holds_itself_comes_back():
    cycle = []
    cycle.append(cycle)
    (inner,) = to_values(to_column([cycle]))
    for _ in range(100):
        (inner,) = inner
    assert inner[0] is inner


def test_patching_changes_only_the_masked_rows():
    mask = pl.Series([False, True, False, True])
    assert to_values(patched(to_column([1, 2, 3, 4]), mask, to_column(["b", None]))) == [
        1,
        "b",
        3,
        None,
    ]


NOON = datetime(2024, 1, 1, 12, tzinfo=UTC)
EQUAL_KEYS = [
    [1, 1.0, True, Decimal("1.00"), Fraction(1), np.int64(1), np.float32(1), Level.LOW, 1 + 0j],
    [0, -0.0, 0.0, False],
    [2**70, 2.0**70],
    [2**53 + 1, Decimal(2**53 + 1)],
    [2.0**53, 2**53],
    [math.nan, -math.nan, np.float64("nan")],
    ["1", np.str_("1")],
    [(1, "a"), (1.0, "a"), Point(True, "a")],
    [((1, None), 2), ((1.0, None), 2.0)],
    [[1, 2], [1.0, 2]],
    [{"a": 1, "b": 2}, {"b": 2.0, "a": 1}, Counter(a=1, b=2)],
    [frozenset([1, 2]), {2.0, 1}],
    [Box(1), Box(1.0)],
    [Tagged(1, "x"), Tagged(1, "y")],
    [NOON, NOON.astimezone(ZoneInfo("Asia/Tokyo")), pd.Timestamp(NOON)],
    [NOON.replace(tzinfo=None)],
    [date(2024, 1, 1)],
    [time(1), time(1, fold=1)],
    [timedelta(days=1), pd.Timedelta(days=1)],
    [None],
]


@pytest.mark.parametrize("keys", EQUAL_KEYS, ids=lambda keys: repr(keys[0]))
def test_equal_keys_hash_alike_whatever_column_they_are_in(keys):
    alone = [row_hashes([to_column([key])])[0] for key in keys]
    among_objects = row_hashes([to_column([*keys, object])])[:-1]
    assert len({*alone, *among_objects, *row_hashes([to_column(keys)])}) == 1


def test_narrow_types_from_files_hash_as_their_values():
    for column in [pl.Series([7], dtype=pl.Int8), pl.Series([7], dtype=pl.Float32)]:
        assert row_hashes([column]) == row_hashes([to_column([7])])
    assert row_hashes([pl.Series(["a"], dtype=pl.Categorical)]) == row_hashes([to_column(["a"])])


def test_keys_meet_just_when_they_are_equal():
    for (i, some), (j, others) in itertools.combinations_with_replacement(enumerate(EQUAL_KEYS), 2):
        distinct = equality_key(to_column([*some, *others])).n_unique()
        assert distinct == (1 if i == j else 2), (some, others)


def test_hashes_spread_keys_evenly():
    for keys in (list(range(4000)), [(n, n) for n in range(4000)], [f"k{n}" for n in range(4000)]):
        buckets = Counter(row_hashes([to_column(keys)]) >> 62)
        assert min(buckets[number] for number in range(4)) > 850


def test_sorting_keeps_ints_apart_that_one_float_would_hold():
    values = [2**53 + 1, 0.5, 2**53, None, math.nan, 2**80]
    assert sorted_rows([to_column(values)], [False]).to_list() == [1, 2, 0, 5, 4, 3]
    assert sorted_rows([to_column(values)], [True]).to_list() == [4, 5, 0, 2, 1, 3]


@pytest.mark.parametrize("reverse", list(itertools.product([False, True], repeat=3)))
def test_many_rows_sort_stably_by_several_keys(reverse):
    pick = random.Random(0)
    pools = {
        "text": ["é", "a", "Z", "", None],
        "x": [0.0, -0.0, math.nan, 1.5, None],
        "n": range(9),
    }
    rows = [{"row": row} | {f: pick.choice(p) for f, p in pools.items()} for row in range(20_000)]
    columns = [to_column([row[field] for row in rows]) for field in pools]
    expected = [row["row"] for row in lists.sorted_rows(rows, pools, reverse)]
    assert sorted_rows(columns, reverse).to_list() == expected


@pytest.mark.parametrize("cls", [date, datetime])
def test_many_dates_come_back(cls):
    values = [cls.min, None, cls.max, cls(1969, 12, 31)] * 10
    assert repr(to_values(to_column(values))) == repr(values)


def test_pandas_gets_nullable_types_and_whole_objects():
    columns = {"id": [2**60 + 1, None], "share": [1, 0.5], "pair": [(1, 2.5), None]}
    table = export.to_pandas(pl.DataFrame({name: to_column(v) for name, v in columns.items()}))
    assert table.dtypes.astype(str).tolist() == ["Int64", "Float64", "object"]
    assert table["id"][0] == 2**60 + 1
    assert table["pair"].tolist() == [(1, 2.5), None]


@pytest.mark.parametrize(
    "values",
    [[2**60 + 1, 0.5], ["a", b"a"], [True, 2], [NOON, NOON.replace(tzinfo=None)], [{"a": 1}, 2]],
)
def test_export_refuses_to_change_a_value(values):
    with pytest.raises(WriteError, match="`odd`"):
        export.plain_frame(to_column(values).to_frame("odd"))


@pytest.mark.parametrize("copies", [1, 5000])
@pytest.mark.parametrize(
    "ends",
    [
        [date.min, date.max],
        [time.min, time.max],
        [datetime.min, datetime.max, datetime(1969, 12, 31, 23, 59, 59, 1)],
        [datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)],
    ],
)
def test_few_and_many_dates_and_times_come_back_whole(ends, copies):
    column = to_column(ends * copies)
    assert column.dtype.is_temporal()
    assert list(map(repr, to_values(column))) == list(map(repr, ends * copies))
