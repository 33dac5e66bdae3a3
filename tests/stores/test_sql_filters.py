"""A query's filters reach a database, which must skip no row that the query would keep."""

import scaldbook as sb
from scaldbook.formats.base import Condition, Request
from scaldbook.lambdas.conditions import leading_comparisons
from scaldbook.values.codec import to_column
from tests.sql.scalar_checks import call_for, split
from tests.stores.support import rows_of


def skipping(tap, conditions):
    """The conditions under which the source gives fewer rows."""
    source, found = tap._source(), []

    def read(*tests):
        return rows_of(source.splits(Request(source.fields, tests), 2**30))

    def needed(call, rows):
        columns = [to_column([row[source.fields.index(f)] for row in rows]) for f in call.inputs]
        flags, errors = call.function.call.evaluate(columns, len(rows))
        failed = dict(errors)
        return repr([row for at, row in enumerate(rows) if flags[at] or at in failed])

    everything = read()
    for text in conditions:
        call = call_for(text)
        tests = leading_comparisons(call.function)
        rows = read(*(Condition(call.inputs[place], op, value) for place, op, value in tests))
        assert needed(call, rows) == needed(call, everything), text
        found += [text] * (len(rows) < len(everything))
    return found


def test_a_database_skips_only_what_the_query_would_drop(db):
    is_sqlite = db.url.startswith("sqlite")
    text = "text COLLATE NOCASE" if is_sqlite else 'text COLLATE "und-x-icu"'
    db.run(
        f"CREATE TABLE t (i bigint, f double precision, s {text}, d date); INSERT INTO t VALUES "
        "(1, 0.1, 'a', '2024-01-01'), (NULL, 2.5, 'B', NULL), (3, NULL, 'ab', '2024-06-01'), "
        "(9007199254740993, 9007199254740992, NULL, '2023-01-01'), "
        + ("('x', 'y', x'00', 5)" if is_sqlite else "(2, 'NaN', 'b', 'infinity')")
    )
    pushed = split("""
        i = 3; i BETWEEN 2 AND 3; f = 0.1; f > 1; s < 'a'; s LIKE 'a%'; s IN ('a', 'ab'); i > 1.0
    """)
    if not is_sqlite:
        pushed += ["d >= '2024-01-01'", "d < DATE '2023-12-01' + INTERVAL 1 MONTH"]
    others = ["f = 9007199254740993", "i = 9007199254740992e0", "i = '3'", "s = 1"]
    assert skipping(db.tap("t"), pushed + others)[: len(pushed)] == pushed


def test_mongo_skips_only_what_the_query_would_drop(shop, mongo_url):
    values = [None, 0, 1, 1.0, True, 0.1, float("nan"), "a", "1", "7", [1], {"a": 1}, 2**53 + 1]
    shop.t.insert_many([{"a": value} for value in values] + [{}])
    pushed = ["a = 1", "a > 0.5", "a <= 0.1", "a = '1'", "a IN (1, 2)"]
    others = ["a = 9007199254740992e0", "a < 'b'", "a = true"]
    assert skipping(sb.Mongo(mongo_url, "t", ["a"]), pushed + others)[: len(pushed)] == pushed
