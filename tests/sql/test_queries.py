"""Each kind of query gives DuckDB's rows: in a run, in many partitions, in a preview and on Ray."""

import pytest

import scaldbook as sb
from tests.sql.queries import NAMES, ORDERED, UNORDERED
from tests.sql.shop import comparable, expected, expected_names, query

EVERY = [*UNORDERED, *ORDERED]


@pytest.mark.parametrize("text", EVERY)
def test_rows(text):
    pipe, is_ordered = query(text), text in ORDERED
    assert comparable(pipe.collect(), is_ordered) == expected(text, is_ordered)
    preview = pipe.preview()
    assert preview.kind == "exact"
    assert set(map(repr, comparable(preview.rows))) <= set(map(repr, expected(text)))
    for place, step in enumerate(pipe.plan().steps):
        assert all(source < place for source in step.inputs)


@pytest.mark.parametrize("text", [*EVERY[::6], "select id, unnest(tags) from nested"])
def test_in_many_partitions(text):
    with sb.configure(partition_bytes=48):
        rows = query(text).collect()
    assert comparable(rows, text in ORDERED) == expected(text, text in ORDERED)


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize("text", EVERY[::30])
def test_on_ray(text):
    rows = query(text).collect("ray")
    assert comparable(rows, text in ORDERED) == expected(text, text in ORDERED)


@pytest.mark.parametrize(
    ("text", "same"),
    [
        (
            "select a, (select count(d) from u left join v on v.a = u.a and v.a = t.a) from t",
            "select a, (select count(d) from u join v on v.a = u.a where v.a = t.a) from t",
        ),
        (
            "select (select count(*) from u where u.a = t.a) as n, n + 1 from t where n > 0",
            "select n, n + 1 from (from t select (select count(*) from u where a = t.a) n) where n",
        ),
    ],
)
def test_what_duckdb_can_only_say_otherwise(text, same):
    assert comparable(query(text).collect()) == expected(same)


@pytest.mark.parametrize("text", NAMES)
def test_names(text):
    names = [name.casefold() for name in expected_names(text)]
    unique = [f"{name}_1" if name in names[:place] else name for place, name in enumerate(names)]
    assert [field.casefold() for field in query(text).fields] == unique
