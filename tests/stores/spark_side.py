"""Reads the outputs in FOLDER/ours with Spark, and writes the same rows to FOLDER/sparks.

It is a program of its own, so that its JVM ends with it.
"""

import pickle
import sys
from pathlib import Path

from pyspark.sql import SparkSession

folder = Path(sys.argv[1])
cases = pickle.loads((folder / "cases").read_bytes())
spark = (
    SparkSession.builder.master("local[1]")
    .config("spark.ui.enabled", "false")
    .config("spark.sql.codegen.wholeStage", "false")
    .config("spark.sql.warehouse.dir", str(folder / "warehouse"))
    .config("spark.local.dir", str(folder / "scratch"))
    .getOrCreate()
)
seen = {}
for name, (format, schema, rows, options) in cases["tables"].items():
    reader = spark.read.options(**options)
    reader = reader.schema(schema) if format == "csv" else reader
    table = reader.format(format).load(str(folder / "ours" / name))
    seen[name] = [row.asDict(recursive=True) for row in table.collect()]
    writer = spark.createDataFrame(rows, schema).write.options(**options).format(format)
    (writer.partitionBy("k") if name == "keyed" else writer).save(str(folder / "sparks" / name))

context = spark.sparkContext
for name, (rows, codec, unit) in cases["pairs"].items():
    seen[name] = context.sequenceFile(str(folder / "ours" / name), minSplits=3).collect()
    settings = {
        "mapreduce.output.fileoutputformat.compress": str(bool(codec)).lower(),
        "mapreduce.output.fileoutputformat.compress.type": unit,
        "mapreduce.output.fileoutputformat.compress.codec": codec or "",
    }
    context.parallelize(rows, 1).saveAsNewAPIHadoopFile(
        str(folder / "sparks" / name),
        "org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat",
        conf=settings,
    )
(folder / "seen").write_bytes(pickle.dumps(seen))
spark.stop()
