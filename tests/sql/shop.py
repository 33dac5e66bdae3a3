"""Small tables with NULLs and repeats in every column, and DuckDB's answers over them."""

import functools
from decimal import Decimal

import duckdb
import polars as pl

import scaldbook as sb

FRAMES = {
    "t": pl.DataFrame(
        {
            "a": [1, 1, 2, 3, None, 7, None, 3],
            "b": [1, 1, None, 3, 4, 0, None, 5],
            "s": ["x", "x", "y", None, "x", "z", None, "y"],
        }
    ),
    "u": pl.DataFrame(
        [(1, 1), (1, 6), (None, 2), (3, None), (9, 9), (3, 3), (3, 3), (2, None), (None, None)],
        ["a", "c"],
        orient="row",
    ),
    "v": pl.DataFrame([(1, 10), (3, 30), (4, 40)], ["a", "d"], orient="row"),
    "empty": pl.DataFrame(schema={"a": pl.Int64, "e": pl.Int64}),
    "nested": pl.DataFrame(
        {
            "Id": [1, 2, 3, 4],
            "tags": [["p", "q"], [], None, ["q", None, "r"]],
            "ns": [[5], [6, 7], [8], None],
            "home": [{"City": "Oslo", "at": {"x": 1}}, {"City": "Rome", "at": None}, None, None],
        }
    ),
}
PIPES = {name: sb.Rows(frame) for name, frame in FRAMES.items()}


@functools.cache
def _connection():
    connection = duckdb.connect(config={"threads": 1})
    for name, frame in FRAMES.items():
        connection.from_arrow(frame.to_arrow()).create(name)
    return connection


def query(text, /, *values, **names):
    return sb.sql(text, *values, **PIPES | names)


def comparable(rows, is_ordered=False):
    def plain(value):
        return round(float(value), 9) if type(value) in (int, float, Decimal) else value

    rows = [tuple(map(plain, row)) for row in rows]
    return rows if is_ordered else sorted(rows, key=repr)


def expected(text, is_ordered=False):
    return comparable(_connection().sql(text).fetchall(), is_ordered)


def expected_names(text):
    return tuple(_connection().sql(text).columns)
