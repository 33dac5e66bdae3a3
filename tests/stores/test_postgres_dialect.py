"""`sql` in PostgreSQL's dialect gives a real server's answers."""

import json
from datetime import date, datetime
from decimal import Decimal

import pytest

import scaldbook as sb

ROWS = """(VALUES
    (1, 7, 2.5::float8, 2.50, 'Ab_c ', DATE '2023-01-01', TIMESTAMP '2024-02-29 13:05:09'),
    (2, -7, -0.5::float8, -1.25, ' é,x', DATE '2024-12-30', TIMESTAMP '1999-12-31 00:00:00'),
    (3, NULL, NULL, NULL, NULL, NULL, NULL)
) t (id, n, f, d, s, day, ts)"""
SCALARS = [
    *("n / 2", "n % 4", "n / 2.0", "f / n", "n ^ 2", "floor(n) / 2", "ceil(d)", "sign(d)"),
    *("round(f)", "round(d)", "round(d, 1)", "f::int", "d::int", "log(100)", "ln(abs(n))"),
    *("greatest(n, 0)", "least(n, f)", "coalesce(n, d, 0)", "nullif(n, 7)", "d::text"),
    *("s || n", "concat(s, n)", "concat_ws('-', s, n)", "length(s)", "upper(left(s, 1))"),
    *("substring(s from 2 for 2)", "substr(s, 3)", "right(s, 2)", "trim(s)", "lpad(s, 7, '*')"),
    *("split_part(s, ',', 2)", "position('c' in s)", "replace(s, 'b', '')", "md5(s)"),
    *(r"s LIKE '%\_%'", "s ILIKE 'a%'", "s ~ 'b'", "s !~ 'b'", "translate(s, 'Ab', 'x')"),
    *("regexp_replace(s, '[a-z]', '-')", r"regexp_replace(s, '([a-z])', '\1\1', 'g')"),
    *("""'{"a": [1, "x"]}'::json -> 'a' ->> 1""", "left(s, 0)"),
    *("day + 1", "day - DATE '2023-06-01'", "day + INTERVAL '1 month'", "ts::date"),
    *("date_trunc('week', ts)", "date_trunc('quarter', ts)", "to_char(ts, 'YYYY-MM-DD HH24:MI')"),
    *(f"extract({part} from ts) / 7" for part in ("year", "week", "dow", "doy", "hour", "epoch")),
    *("(ARRAY[n, 2])[1]", "(ARRAY[n, 2])[3]", "n = ANY(ARRAY[7, NULL])"),
    *("sum(n) OVER (ORDER BY f DESC)", "avg(n + id) OVER () / 2", "stddev(f) OVER ()"),
    *("string_agg(s, ';') OVER (ORDER BY id)", "array_agg(n) OVER (ORDER BY id)"),
]


def as_json(value):
    if isinstance(value, date | datetime):
        return value.isoformat()
    return pytest.approx(float(value)) if isinstance(value, float | Decimal) else value


def test_expressions_answer_as_postgres_does(postgres):
    listed = ", ".join(f"{text} AS c{place}" for place, text in enumerate(SCALARS))
    text = f"SELECT {listed} FROM {ROWS} ORDER BY id"
    theirs = map(json.loads, postgres.lines(f"SELECT row_to_json(r) FROM ({text}) r"))
    ours = sb.sql(text, dialect="postgres").collect()
    for row, expected in zip(ours, theirs, strict=True):
        answers = dict(zip(SCALARS, map(as_json, row), strict=True))
        assert dict(zip(SCALARS, expected.values(), strict=True)) == answers
