"""A query's rows here and in DuckDB."""

import contextlib
import functools
import itertools
from dataclasses import replace
from decimal import Decimal

import duckdb
import polars as pl

import scaldbook as sb
from tests.sql.choices import shrunk
from tests.sql.random_queries import COLUMNS, Writer, random_tables

_DTYPES = {
    "int": pl.Int64,
    "text": pl.String,
    "float": pl.Float64,
    "money": pl.Decimal(9, 2),
    "date": pl.Date,
    "bool": pl.Boolean,
}
TINY = 300


def _frame(rows):
    return pl.DataFrame(rows, {name: _DTYPES[kind] for name, kind in COLUMNS.items()}, orient="row")


@functools.cache
def _database():
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def expected_of(case):
    """DuckDB would push filters into Arrow's scan, where NaN compares in another way."""
    database = _database()
    for name, rows in case.tables.items():
        database.register("given", _frame(rows).to_arrow())
        database.execute(f"CREATE OR REPLACE TABLE {name} AS FROM given")
    return database.execute(case.text).fetchall()


def drawn(seed):
    """A tape and tables for a query that DuckDB can run. An empty result gets two more tries."""
    for attempt in itertools.count():
        writer, tables = Writer(f"{seed}.{attempt}"), random_tables(f"{seed}.{attempt}")
        with contextlib.suppress(duckdb.NotImplementedException):
            if expected_of(writer.case(tables)) or attempt >= 2:
                break
    return writer.tape, tables


def random_case(seed):
    tape, tables = drawn(seed)
    return Writer(tape=tape).case(tables)


def pipe_of(case, typed=True):
    """A table that is not `typed` comes as Python rows, so a column of NULLs has no type."""
    tables = {
        name: _frame(rows) if typed else sb.Rows(rows, list(COLUMNS))
        for name, rows in case.tables.items()
    }
    return sb.sql(case.text, **tables)


def canonical(case, rows):
    """Equal for two results just when their types and values are, up to float rounding."""

    def shown(value):
        if isinstance(value, float):
            return f"float {round(value, 9) + 0.0:.9g}"
        return f"decimal {value.normalize() + 0:f}" if isinstance(value, Decimal) else repr(value)

    listed = [tuple(map(shown, row)) for row in rows]
    return listed if case.ordered else sorted(listed)


def fault_of(case, run):
    """How `run(case)` departs from DuckDB: by its rows, by the type of its error, or not at all."""
    expected = canonical(case, expected_of(case))
    try:
        return None if canonical(case, run(case)) == expected else "rows"
    except Exception as error:
        return type(error)


def smallest(seed, run):
    """A simpler case than the seed's, with the same fault."""
    tape, tables = drawn(seed)
    case = Writer(tape=tape).case(tables)
    fault = fault_of(case, run)

    @functools.cache
    def fails(text, ordered, rows):
        try:
            return (
                fault_of(replace(case, text=text, ordered=ordered, tables=dict(rows)), run) == fault
            )
        except duckdb.Error:
            return False

    def has_fault(case):
        return fails(case.text, case.ordered, tuple((n, tuple(r)) for n, r in case.tables.items()))

    for _ in range(2):
        tape = shrunk(tape, lambda tape: has_fault(Writer(tape=tape).case(tables)))
    case = Writer(tape=tape).case(tables)
    for name in tables:
        for place in reversed(range(len(rows := case.tables[name]))):
            fewer = rows[:place] + rows[place + 1 :]
            if has_fault(simpler := replace(case, tables=case.tables | {name: fewer})):
                case, rows = simpler, fewer
    return case
