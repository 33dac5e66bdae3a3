import subprocess
import sys
from collections import namedtuple
from dataclasses import dataclass

import cloudpickle
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from scaldbook.dsl.taps import Rows
from scaldbook.errors import PlanError
from scaldbook.formats.base import Request
from scaldbook.formats.rows import from_values
from scaldbook.values.dtypes import Shape, shape_of
from tests.formats.support import assert_same, read, read_every_way

Pair = namedtuple("Pair", "a b")
COLUMNS = {"a": [1, 2], "b": ["x", None]}


@pytest.mark.parametrize(
    ("rows", "fields"),
    [
        ([(1, "x"), [2, None]], ["a", "b"]),
        (iter([(1, "x"), (2, None)]), ("a", "b")),
        ([{"a": 1, "b": "x"}, {"a": 2}], None),
        ([{"c": 0, "b": "x", "a": 1}, {"a": 2}], ["a", "b"]),
        ([Pair(1, "x"), Pair(2, None)], None),
        (pd.DataFrame(COLUMNS), None),
        (pd.DataFrame(COLUMNS).set_index("a"), None),
        (pl.DataFrame(COLUMNS), None),
        (pa.table(COLUMNS | {"c": [0, 0]}), ["a", "b"]),
    ],
)
def test_every_form_of_input(rows, fields):
    source = Rows(rows, fields)._source()
    assert source.fields == ("a", "b")
    assert read_every_way(source) == [(1, "x"), (2, None)]


def test_single_values_keep_their_types():
    values = [1, 1.0, True, "1", None, (1, 2.5), {"k": 1}, [1], 10**30]
    assert_same(read_every_way(Rows(values, ["v"])), [(value,) for value in values])
    assert read(Rows([(1,), (2,)], "v")) == [(1,), (2,)]
    assert read(Rows([(1, 2)], "v")) == [((1, 2),)]
    assert read(from_values([(1,), (2,)], "value")) == [((1,),), ((2,),)]
    assert read(from_values([{"value": 1}], "value")) == [({"value": 1},)]


def test_rows_are_a_snapshot():
    rows, table = [([1],)], pd.DataFrame({"a": [1.5]})
    taps = Rows(rows, ["a"]), Rows(table)
    rows[0][0].append(2)
    table.iloc[0, 0] = 2.5
    assert [read(tap) for tap in taps] == [[([1],)], [(1.5,)]]


def test_splits():
    source = Rows([None] * 9, "a")._source()
    assert len(source.splits(Request(()), 1)) == 9
    assert read_every_way(source, fields=[]) == [()] * 9
    assert read_every_way(Rows([], ["a", "b"])) == []


@pytest.mark.parametrize(
    ("rows", "fields"),
    [([(1, 2)], None), ([(1, 2)], ["a"]), ([(1,)], ["a", "b"]), (["ab"], ["a", "b"]), ("ab", "a")],
)
def test_rows_that_do_not_fit(rows, fields):
    with pytest.raises(PlanError):
        Rows(rows, fields)


def test_a_local_class_reaches_another_process():
    @dataclass
    class Local:
        n: int

    [split] = Rows([Local(1)], "v")._source().splits(Request(("v",)), 100)
    assert shape_of(next(split.read()).dtypes[0]) is Shape.RECORD
    code = (
        "import pickle, sys; from scaldbook.values.codec import to_rows;"
        "print(to_rows(next(pickle.load(sys.stdin.buffer).read()))[0][0].n)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], input=cloudpickle.dumps(split))
        == b"1\n"
    )
