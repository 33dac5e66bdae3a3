"""The 22 queries of TPC-H give DuckDB's answers."""

import pytest

import scaldbook as sb
from benchmarks import tpch_inputs
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Join

NUMBERS = range(1, 23)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tpch_inputs.tables(tmp_path_factory.mktemp("tpch"), 0.01)


def query(number, home):
    tables = {table.name: sb.Parquet(table) for table in home.iterdir()}
    return sb.sql(tpch_inputs.texts()[number], **tables)


@pytest.mark.parametrize("on", ["local", "ray"])
@pytest.mark.parametrize("number", NUMBERS)
def test_the_answer(number, on, home, request):
    if on == "ray":
        request.getfixturevalue("cluster")
    rows, answer = query(number, home).collect(on), tpch_inputs.answer(number, home).rows()
    assert answer
    assert len(rows) == len(answer)
    for row, wanted in zip(rows, answer, strict=True):
        assert list(row) == [pytest.approx(v, rel=1e-9) if type(v) is float else v for v in wanted]


def test_no_query_has_a_cross_product_of_tables(home):
    for number in NUMBERS:
        joins = [node for node in walk([query(number, home).node]) if isinstance(node, Join)]
        assert all(join.tiny for join in joins if join.how == "cross"), number
