"""Loops over cached DataFrames, with native expressions and the small side broadcast.

MLlib's k-means cannot be given its first centres from Python, so its result could not be checked.
"""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as fn
from pyspark.sql.functions import col

from benchmarks.engines.spark import started
from benchmarks.loops import CLUSTERS, ROUNDS

__all__ = ["k_means", "page_rank", "started"]


def _cached(folder: str, schema: str) -> DataFrame:
    session = SparkSession.active()
    session.catalog.clearCache()
    return session.read.schema(schema).parquet(folder)


def page_rank(folder: str) -> DataFrame:
    """With the links partitioned by target, no round shuffles."""
    links = _cached(folder, "source long, target long").repartition("target").cache()
    degrees = links.groupBy(col("source").alias("page")).agg(fn.count("*").alias("degree"))
    targets = links.select(col("target").alias("page")).distinct()
    pages = targets.join(degrees, "page", "outer").repartition("page").cache()
    ranks = pages.withColumn("rank", fn.lit(1.0))
    for _ in range(ROUNDS):
        shares = ranks.select(col("page").alias("source"), (col("rank") / col("degree")).alias("s"))
        received = links.join(fn.broadcast(shares), "source").groupBy(col("target").alias("page"))
        rank = 0.15 + 0.85 * fn.coalesce("s", fn.lit(0.0))
        joined = pages.join(
            received.agg(fn.sum("s").alias("s")).hint("shuffle_hash"), "page", "left"
        )
        ranks = joined.select("page", "degree", rank.alias("rank")).localCheckpoint()
    return ranks.select("page", "rank")


def k_means(folder: str) -> DataFrame:
    points = _cached(folder, "x double, y double").cache()
    first = SparkSession.active().read.parquet(f"{folder}/part-0.parquet").head(CLUSTERS)
    centres = [tuple(row) for row in first]
    for _ in range(ROUNDS):
        offsets = [(col("x") - x, col("y") - y) for x, y in centres]
        distances = {f"d{i}": dx * dx + dy * dy for i, (dx, dy) in enumerate(offsets)}
        measured = points.withColumns(distances).withColumn("least", fn.least(*distances))
        cases = (fn.when(col(name) == col("least"), i) for i, name in enumerate(distances))
        means = measured.groupBy(fn.coalesce(*cases)).agg(fn.avg("x"), fn.avg("y"))
        centres = [row[1:] for row in means.collect()]
    rows = ", ".join(f"({x!r}d, {y!r}d)" for x, y in centres)
    return SparkSession.active().sql(f"VALUES {rows}").toDF("x", "y")
