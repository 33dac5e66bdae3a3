"""Inputs of shapes that the other benchmarks lack, and one job on each, in every interface."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import scaldbook as sb

Draw = np.random.Generator
FILES = 5000
LETTERS = ["абвгдежзиклмнопрстуАБВГД", "αβγδεζηθικλμνξοπρτΑΒΓΔ", "的一是不了人我在有他这中大来上国"]


@dataclass(frozen=True)
class Shape:
    name: str
    make: Callable[[Draw, int, Path], None]
    tap: Callable[[Path], sb.Pipe]
    pipe: Callable[[sb.Pipe], sb.Pipe]
    sql: str
    """Its table is `t`."""
    polars: Callable[[Path], pl.LazyFrame]
    """The result's first field tells its rows apart."""
    typed: Callable[[sb.Pipe], sb.Pipe] | None = None
    matrix: Callable[[sb.Pipe], sb.Pipe] | None = None
    share: float = 1
    """Of a large run's rows, so that no input is much over a gigabyte."""


def texts(draw: Draw, rows: int, words: int, alphabets: list[str]) -> pl.Series:
    vocabulary = pl.Series(
        "".join(draw.choice(list(alphabets[n % len(alphabets)]), draw.integers(2, 8)))
        for n in range(20_000)
    )
    drawn = vocabulary.gather(draw.integers(0, len(vocabulary), rows * words, dtype=np.int32))
    return drawn.reshape((rows, words)).arr.join(" ")


def sales(draw: Draw, rows: int) -> pl.DataFrame:
    columns = {
        "shop": "s" + pl.Series(draw.integers(0, 3000, rows)).cast(pl.String),
        "day": pl.Series(draw.integers(19_000, 20_000, rows)).cast(pl.Date),
        "qty": draw.integers(0, 20, rows),
        "price": draw.integers(1, 10**5, rows) / 100,
    }
    return pl.DataFrame(columns)


def wide(draw: Draw, rows: int) -> pl.DataFrame:
    kinds = [
        lambda: draw.integers(0, 1000, rows),
        lambda: draw.integers(0, 10**4, rows) / 100,
        lambda: pl.Series(["red", "green", "blue"]).gather(draw.integers(0, 3, rows)),
    ]
    others = {f"c{n}": pl.Series(kinds[n % 3]()) for n in range(195)}
    return sales(draw, rows).with_columns(**others).with_row_index("id").cast({"id": pl.Int64})


def orders(draw: Draw, rows: int) -> pl.DataFrame:
    counts = draw.integers(1, 4, rows)
    items = sales(draw, counts.sum()).select(
        order=np.repeat(np.arange(rows), counts), items=pl.struct("qty", "price")
    )
    lists = items.set_sorted("order").group_by("order", maintain_order=True).agg("items")
    return sales(draw, rows).select(buyer=pl.struct("shop", age="qty"), items=lists["items"])


def small_files(draw: Draw, rows: int, folder: Path) -> None:
    for number, part in enumerate(sales(draw, rows).iter_slices(max(10, rows // FILES))):
        part.write_csv(folder / f"{number:05}.csv")


def skewed(draw: Draw, rows: int, folder: Path) -> None:
    keys = draw.zipf(1.2, rows) * 2_654_435_761 % 2**40
    frame = sales(draw, rows).with_columns(shop=keys, item=draw.integers(0, 1000, rows))
    frame.write_parquet(folder / "data.parquet")


def takings(sales: sb.Pipe) -> sb.Pipe:
    large = sales.filter(lambda qty: qty > 2).map(total=lambda qty, price: qty * price)
    return large.group_by("shop").sum("total")


def typed_takings(sales: sb.Pipe) -> sb.Pipe:
    large = sales.typed("shop", "qty", "price").filter(lambda sale: sale[1] > 2)
    return large.map(lambda s: (s[0], s[1] * s[2])).sum_by_key().to_pipe("shop", "total")


def matrix_takings(sales: sb.Pipe) -> sb.Pipe:
    large = sales.filter(lambda qty: qty > 2).map(total=lambda qty, price: qty * price)
    sums = large.to_matrix("shop", "item", "total").row_sums()
    return sums.to_pipe().rename(shop="index", total="value")


def polars_takings(sales: pl.LazyFrame) -> pl.LazyFrame:
    total = (pl.col("qty") * pl.col("price")).sum()
    return sales.filter(pl.col("qty") > 2).group_by("shop").agg(total=total)


def taking(name: str, make: Callable[..., None], tap: type, scan: Callable, **more) -> Shape:
    sql = "SELECT shop, sum(qty * price) AS total FROM t WHERE qty > 2 GROUP BY shop"

    def polars(folder: Path) -> pl.LazyFrame:
        return polars_takings(scan(folder / "*"))

    return Shape(name, make, tap, takings, sql, polars, typed_takings, **more)


def spending(name: str, make: Callable[..., None], tap: type, scan: Callable, **more) -> Shape:
    def spent(items: list[dict]) -> float:
        return sum(item["qty"] * item["price"] for item in items)

    field = pl.element().struct.field
    return Shape(
        name,
        make,
        tap,
        lambda orders: (
            orders.map(shop=lambda buyer: buyer["shop"], total=spent).group_by("shop").sum("total")
        ),
        "SELECT buyer.shop AS shop, sum(item.qty * item.price) AS total"
        " FROM (SELECT buyer, unnest(items) AS item FROM t) GROUP BY shop",
        lambda folder: (
            scan(folder / "*")
            .group_by(pl.col("buyer").struct.field("shop"))
            .agg(total=pl.col("items").list.eval(field("qty") * field("price")).list.sum().sum())
        ),
        lambda orders: (
            orders.typed("buyer", "items")
            .map(lambda order: (order[0]["shop"], spent(order[1])))
            .sum_by_key()
            .to_pipe("shop", "total")
        ),
        **more,
    )


SHAPES = [
    taking(
        "200 columns, CSV",
        lambda draw, rows, folder: wide(draw, rows).write_csv(folder / "data.csv"),
        sb.Csv,
        pl.scan_csv,
        share=0.05,
    ),
    Shape(
        "200 columns, all kept",
        lambda draw, rows, folder: wide(draw, rows).write_parquet(folder / "data.parquet"),
        sb.Parquet,
        lambda t: t.filter(lambda qty: qty > 2).map(total=lambda qty, price: qty * price),
        "SELECT *, qty * price AS total FROM t WHERE qty > 2",
        lambda folder: (
            pl.scan_parquet(folder / "*")
            .filter(pl.col("qty") > 2)
            .with_columns(total=pl.col("qty") * pl.col("price"))
        ),
        share=0.05,
    ),
    Shape(
        "long strings",
        lambda draw, rows, folder: pl.DataFrame(
            {"text": texts(draw, rows, 400, ["abcdefghijklmnopqrstuvwxyzABC"])}
        ).write_parquet(folder / "data.parquet", row_group_size=10_000),
        sb.Parquet,
        lambda t: (
            t.filter(lambda text: "abc" in text.lower())
            .map(start=lambda text: text[:2], size=lambda text: len(text))
            .group_by("start")
            .sum("size")
        ),
        "SELECT left(text, 2) AS start, sum(length(text)) AS size FROM t"
        " WHERE lower(text) LIKE '%abc%' GROUP BY start",
        lambda folder: (
            pl.scan_parquet(folder / "*")
            .filter(pl.col("text").str.to_lowercase().str.contains("abc", literal=True))
            .group_by(start=pl.col("text").str.head(2))
            .agg(size=pl.col("text").str.len_chars().cast(pl.Int64).sum())
        ),
        lambda t: (
            t.typed("text")
            .filter(lambda text: "abc" in text.lower())
            .map(lambda text: (text[:2], len(text)))
            .sum_by_key()
            .to_pipe("start", "size")
        ),
        share=0.02,
    ),
    spending(
        "nested, Parquet",
        lambda draw, rows, folder: orders(draw, rows).write_parquet(folder / "data.parquet"),
        sb.Parquet,
        pl.scan_parquet,
    ),
    spending(
        "nested, JSON lines",
        lambda draw, rows, folder: orders(draw, rows).write_ndjson(folder / "data.jsonl"),
        sb.JsonLine,
        pl.scan_ndjson,
        share=0.2,
    ),
    Shape(
        "not ASCII",
        lambda draw, rows, folder: pl.DataFrame([texts(draw, rows, 3, LETTERS)]).write_csv(
            folder / "data.txt", include_header=False
        ),
        sb.TextLine,
        lambda t: t.flat_map(word=lambda line: line.lower().split()).group_by("word").size("n"),
        "SELECT word, count(*) AS n"
        " FROM (SELECT unnest(string_split(lower(line), ' ')) AS word FROM t) GROUP BY word",
        lambda folder: (
            pl.scan_lines(folder / "*")
            .select(word=pl.col("line").str.to_lowercase().str.split(" ").explode())
            .group_by("word")
            .len("n")
        ),
        lambda t: (
            t.typed("line")
            .flat_map(lambda line: line.lower().split())
            .group_by(lambda word: word)
            .size()
            .to_pipe("word", "n")
        ),
    ),
    taking("5,000 files", small_files, sb.Csv, pl.scan_csv),
    taking(
        "one gzip file",
        lambda draw, rows, folder: sales(draw, rows).write_csv(
            folder / "data.csv.gz", compression="gzip", compression_level=1
        ),
        sb.Csv,
        pl.scan_csv,
    ),
    taking("skewed keys", skewed, sb.Parquet, pl.scan_parquet, matrix=matrix_takings),
]
BY_NAME = {shape.name: shape for shape in SHAPES}


class ShapeJob(sb.Job):
    """A shape's job, for `scaldbook run`."""

    def build(self, args):
        shape = BY_NAME[args.required("shape")]
        rows = shape.tap(Path(args.required("input")))
        return shape.pipe(rows).write(sb.Parquet(args.required("output")))
