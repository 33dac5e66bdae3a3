"""A sparse product as a join and a sum of DataFrames. MLlib's block product is dense."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as fn

from benchmarks.engines.spark import started

__all__ = ["product", "started"]


def product(left: str, right: str) -> DataFrame:
    read = SparkSession.active().read.schema("row long, col long, value double")
    a, b = read.parquet(left).toDF("row", "key", "a"), read.parquet(right).toDF("key", "col", "b")
    terms = a.join(b, "key").groupBy("row", "col")
    return terms.agg(fn.sum(a["a"] * b["b"]).alias("value")).where("value != 0")
