"""Evaluating an expression on awkward rows, here and in DuckDB."""

import math
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache

import duckdb
import polars as pl
import sqlglot

from scaldbook.queries.scalars.kinds import Interval
from scaldbook.queries.scalars.translate import Translator, by_name
from scaldbook.values.codec import to_values

ROWS = 48
INTS = [0, 1, -1, 2, 3, -7, 10, 255, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)]
FLOATS = [0.0, 0.5, -2.5, 1.0, 3.5, 0.1, 1e-7, 1234.5678, 1e20, -1e308, math.inf, math.nan]
TEXTS = [
    "",
    "a",
    "b",
    "abc",
    "Abc def",
    "a,b,,c",
    " x ",
    "100%",
    "a_c",
    "é漢😀ß",
    "a\nb",
    "it's",
    "ab",
]
NUMERALS = ["1", " 42 ", "-7", "2.5", "1e2", ".5", "1_0", "x", "", "99999999999999999999", "+3.255"]
STAMPS = ["2020-01-02", "2020-1-2", "2020-02-30", "1999-12-31 23:59:59.5", "2020-01-02T03:04", "x"]
DATES = [
    date(2020, 1, 31),
    date(2020, 2, 29),
    date(1969, 12, 31),
    date(2021, 1, 3),
    date(2000, 1, 1),
]
MOMENTS = [
    datetime(2020, 1, 31),
    datetime(2020, 2, 29, 13, 4, 5, 678900),
    datetime(1969, 12, 31, 23, 59, 59, 500000),
    datetime(2021, 3, 14, 2, 30),
    datetime(2021, 11, 7, 1, 30),
]
SPANS = [timedelta(0), timedelta(days=3), timedelta(hours=-5), timedelta(days=1, seconds=1.5)]
CENTS = list(map(Decimal, ["0.00", "0.05", "1.00", "-2.50", "3.50", "99.99", "12345.67"]))
MILLS = list(map(Decimal, ["0.000", "0.125", "-1.005", "2.500", "1000.001"]))
LISTS = [[], [1], [3, 1, 2], [2, None, 2], [None], [-1, 10, 10, 3]]
DOCUMENTS = [
    '{"a": "é", "b": [1, true, null], "k y": 2.5}',
    '{"a": {"z": 1, "c": "x"}, "b": null}',
    '[7, {"a": 1}]',
    "null",
    '{"a": 1',
]
POOLS = {
    "i j": (INTS, pl.Int64),
    "n m": ([-6, -2, -1, 0, 1, 2, 3, 7], pl.Int64),
    "x y": (FLOATS, pl.Float64),
    "u v": ([0.0, 0.25, -1.5, 2.0, 10.125, 1e3], pl.Float64),
    "p": (CENTS, pl.Decimal(20, 2)),
    "q": (MILLS, pl.Decimal(12, 3)),
    "s t": (TEXTS, pl.String),
    "numeral": (NUMERALS, pl.String),
    "stamp": (STAMPS, pl.String),
    "doc": (DOCUMENTS, pl.String),
    "b c": ([True, False], pl.Boolean),
    "d e": (DATES, pl.Date),
    "ts tt": (MOMENTS, pl.Datetime("us")),
    "tz": ([each.replace(tzinfo=UTC) for each in MOMENTS], pl.Datetime("us", "UTC")),
    "clock": ([time(0), time(23, 30), time(1, 2, 3, 400000)], pl.Time),
    "span": (SPANS, pl.Duration("us")),
    "l k": (LISTS, pl.List(pl.Int64)),
    "words": ([[], ["a"], ["b", None, "a b", ""], ["c,d", "null"]], pl.List(pl.String)),
    "rec": (
        [{"a": 1, "Name": "x"}, {"a": None, "Name": "y z"}],
        pl.Struct({"a": pl.Int64, "Name": pl.String}),
    ),
}


@cache
def table() -> pl.DataFrame:
    """Each column has every value of its pool, and NULL."""
    chance, columns = random.Random(0), {"id": pl.Series(range(ROWS))}
    for names, (pool, dtype) in POOLS.items():
        for name in names.split():
            values = ([*pool, None] * ROWS)[:ROWS]
            chance.shuffle(values)
            columns[name] = pl.Series(values, dtype=dtype)
    return pl.DataFrame(columns)


@cache
def duck() -> duckdb.DuckDBPyConnection:
    """Its optimizer would fold and reorder, and so raise on other rows."""
    connection = duckdb.connect(config={"threads": 1})
    connection.execute("SET TimeZone = 'UTC'; PRAGMA disable_optimizer")
    as_python_has_them = (
        "clock::TIME AS clock, span + DATE '2000-01-01' - DATE '2000-01-01' AS span"
    )
    rows = connection.from_arrow(table().to_arrow())
    rows.select(f"* REPLACE ({as_python_has_them})").create("data")
    return connection


def from_duck(query: str) -> list:
    return duck().sql(query).to_arrow_table().column(0).to_pylist()


def split(cases: str) -> list[str]:
    return [each.strip() for each in cases.replace("\n", ";").split(";") if each.strip()]


FAILED = type("Failed", (), {"__repr__": lambda _: "FAILED"})()


def call_for(text: str, dialect: str = "duckdb", **options):
    node = sqlglot.parse_one(f"SELECT {text}", dialect).selects[0]
    for variable in [each for each in node.find_all(sqlglot.exp.Column) if each.name == "z"]:
        variable.replace(variable.this)  # As a query's binding does.
    return Translator(dialect, **options).call(node, by_name, "result")


def results(call, frame: pl.DataFrame) -> list:
    """Each row's value, or FAILED."""
    columns = [frame[name] for name in call.inputs]
    column, errors = call.function.call.evaluate(columns, frame.height)
    assert len(column) == frame.height
    failed = dict(errors)
    return [FAILED if row in failed else value for row, value in enumerate(to_values(column))]


def plain(value):
    """Without the differences between our Python values and Arrow's."""
    match value:
        case Interval(months, rest):
            return (months, rest) if months else rest
        case tuple() if hasattr(value, "nanoseconds"):
            rest = timedelta(value.days, microseconds=value.nanoseconds // 1000)
            return plain(Interval(value.months, rest))
        case list():
            return list(map(plain, value))
        case dict():
            return {key: plain(item) for key, item in value.items()}
    return value


def same(ours, theirs) -> bool:
    """In value and in type. Arrow has a HUGEINT as a decimal."""
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(same, ours, theirs))
    if type(ours) is float and type(theirs) is float:
        return math.isclose(ours, theirs, rel_tol=1e-12) or (ours != ours and theirs != theirs)
    if isinstance(theirs, Decimal):
        return type(ours) in (int, Decimal) and f"{Decimal(ours):f}" == f"{theirs:f}"
    return type(ours) is type(theirs) and ours == theirs


def expected(text: str) -> list:
    """DuckDB's value for each row, or FAILED."""
    try:
        return from_duck(f"SELECT {text} FROM data ORDER BY id")
    except duckdb.BinderException:
        raise
    except duckdb.Error:
        values = from_duck(f"SELECT TRY([{text}]) FROM data ORDER BY id")
        return [FAILED if each is None else each[0] for each in values]


def differences(call, ours: list, theirs: list) -> list:
    rows = table().select("id", *call.inputs).to_dicts()
    return [
        (row, a, b)
        for row, a, b in zip(rows, plain(ours), plain(theirs), strict=True)
        if not same(a, b)
    ]
