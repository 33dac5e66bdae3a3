"""The TPC-H benchmark gives a figure only for a right answer, and compares like with like."""

import polars as pl
import pytest

from benchmarks.check import MismatchError
from benchmarks.harness import WRONG
from benchmarks.jobs import QUERIES
from benchmarks.results import Results, Timing
from benchmarks.tpch import TpchHarness, summary

ANSWER = pl.DataFrame({"name": ["a", "b"], "total": [1000.25, 2.0]})


@pytest.mark.parametrize(
    "wrong", [ANSWER.reverse(), ANSWER.head(1), ANSWER.with_columns(pl.col("total") + 0.01)]
)
def test_other_rows_or_another_order_are_wrong(wrong, tmp_path):
    harness = TpchHarness(tmp_path, Results(1), 1, 1)
    renamed = ANSWER.select("name", sum=pl.col("total").cast(pl.Decimal(9, 2)))
    harness.check(QUERIES[0], renamed, ANSWER)
    with pytest.raises(MismatchError):
        harness.check(QUERIES[0], wrong, ANSWER)


def test_a_query_that_a_peer_failed_is_named_and_left_out_of_the_mean():
    ours = {"Q1": Timing([1.0]), "Q2": Timing([2.0]), "Q3": Timing([9.0])}
    peer = {"Q1": Timing([2.0]), "Q2": Timing([16.0]), "Q3": Timing(error=f"{WRONG}\nat row 1")}
    text = summary(Results(1, timings={"ray": ours, "daft": peer}))
    assert f"Q3 failed on Daft on Ray: {WRONG}" in text
    [row] = (line for line in text.splitlines() if "Daft on Ray" in line and "met" in line)
    assert [cell.strip() for cell in row.split("|")[3:5]] == ["2", "4.00x"]
