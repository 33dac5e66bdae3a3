"""Each file format's read and write beside Polars and pyarrow, and what a preview of files costs.

    python -m benchmarks.formats [--rows 2000000] [--files 10000] [--cpu]

A read ends in a Polars frame and a write starts from one. Scaldbook's writes end with `fsync`, so
the peers' files are flushed too.
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
from polars.testing import assert_frame_equal

import scaldbook as sb

Clock = Callable[[], float]
Reader = Callable[[Path], object]
Writer = Callable[[pl.DataFrame, Path], object]

WORDS = ["tea", "jam", "rabbit hole", "café", "queen, of hearts", "garden", "key", "mushroom"]


@dataclass(frozen=True)
class Case:
    name: str
    tap: Callable[[Path], sb.Tap]
    readers: dict[str, Reader]
    writers: dict[str, Writer]
    """The first one writes the file that is read."""


def arrow_csv(frame: pl.DataFrame, path: Path) -> None:
    with pa.output_stream(str(path)) as stream:
        pyarrow.csv.write_csv(frame.to_arrow(), stream)


def polars_csv(frame: pl.DataFrame, path: Path) -> None:
    codec = {".gz": "gzip", ".zst": "zstd"}.get(path.suffix, "uncompressed")
    frame.write_csv(path, compression=codec, check_extension=False)  # type: ignore[arg-type]


CSV_READERS: dict[str, Reader] = {
    "Polars": lambda path: pl.read_csv(path, try_parse_dates=True),
    "pyarrow": pyarrow.csv.read_csv,
}
CSV_WRITERS: dict[str, Writer] = {"Polars": polars_csv, "pyarrow": arrow_csv}
CASES = [
    Case(
        "rows.txt",
        sb.TextLine,
        {"Polars": pl.read_lines},
        {"Polars": lambda f, path: f.write_csv(path, include_header=False, quote_style="never")},
    ),
    *(Case(f"rows.csv{codec}", sb.Csv, CSV_READERS, CSV_WRITERS) for codec in ("", ".gz", ".zst")),
    Case(
        "rows.jsonl",
        sb.JsonLine,
        {"Polars": pl.read_ndjson, "pyarrow": pyarrow.json.read_json},
        {"Polars": pl.DataFrame.write_ndjson},
    ),
    Case("rows.json", sb.JsonLine, {"Polars": pl.read_json}, {"": pl.DataFrame.write_json}),
    Case(
        "rows.parquet",
        sb.Parquet,
        {"Polars": pl.read_parquet, "pyarrow": pyarrow.parquet.read_table},
        {
            "Polars": lambda frame, path: frame.write_parquet(path, compression="snappy"),
            "pyarrow": lambda frame, path: pyarrow.parquet.write_table(frame.to_arrow(), path),
        },
    ),
]


def table(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    columns = {
        "id": np.arange(rows),
        "user": "u" + pl.Series(random.integers(0, 10**6, rows)).cast(pl.String),
        "item": pl.Series(WORDS).gather(random.integers(0, len(WORDS), rows)),
        "price": random.integers(1, 10**6, rows) / 100,
        "count": random.integers(-5, 500, rows),
        "day": pl.Series(random.integers(19_000, 20_000, rows)).cast(pl.Date),
    }
    return pl.DataFrame(columns)


def held_by(case: Case, frame: pl.DataFrame) -> pl.DataFrame:
    """The rows in the types that the format has."""
    if case.tap is sb.TextLine:
        return frame.select(line=pl.concat_str(pl.all(), separator=" "))
    return frame.cast({"day": pl.String}) if case.tap is sb.JsonLine else frame


def seconds(clock: Clock, work: Callable[[], object], repeats: int) -> float:
    """The median, after a warm-up."""
    times = []
    for _ in range(1 + repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return statistics.median(times[1:])


def flushed(write: Writer, frame: pl.DataFrame, path: Path) -> None:
    write(frame, path)
    with path.open("rb") as file:
        os.fsync(file.fileno())


def row(name: str, ours: float, peers: dict[str, float]) -> str:
    ratios = (
        f"{ours / peers[peer]:.2f}" if peer in peers else "" for peer in ("Polars", "pyarrow")
    )
    return f"| {name} | {ours:.2f} s | {' | '.join(ratios)} |"


def measure(case: Case, frame: pl.DataFrame, folder: Path, time_of: Callable[..., float]) -> None:
    path = folder / case.name
    next(iter(case.writers.values()))(frame, path)

    def read(path: Path) -> pl.DataFrame:
        return case.tap(path).project(*frame.columns).to_polars()

    assert_frame_equal(read(path), frame)
    peers = {peer: time_of(lambda f=f: f(path)) for peer, f in case.readers.items()}
    print(row(f"read {case.name}", time_of(lambda: read(path)), peers), flush=True)
    if "" in case.writers:
        return
    peers = {p: time_of(lambda f=f: flushed(f, frame, path)) for p, f in case.writers.items()}
    outputs = {case.name: path} | (
        {"a folder": folder / "parts"} if case.name.count(".") == 1 else {}
    )
    for name, output in outputs.items():
        ours = time_of(sb.Rows(frame).write(case.tap(output)).run)
        assert_frame_equal(read(output), frame)
        print(row(f"write {name}", ours, peers), flush=True)
    shutil.rmtree(folder / "parts", ignore_errors=True)


def previews(frame: pl.DataFrame, files: int, folder: Path, clock: Clock) -> None:
    print("\n| First preview | 10 files | Many files | One large file |\n| --- | --- | --- | --- |")
    writers = {sb.Csv: pl.DataFrame.write_csv, sb.JsonLine: pl.DataFrame.write_ndjson}
    for tap, write in (writers | {sb.Parquet: pl.DataFrame.write_parquet}).items():
        cells = []
        for count, rows in ((10, frame.head(2000)), (files, frame.head(2000)), (1, frame)):
            (place := Path(tempfile.mkdtemp(dir=folder))).joinpath("0").touch()
            write(rows, place / "0")  # type: ignore[operator]
            for number in range(1, count):
                (place / str(number)).hardlink_to(place / "0")
            start = clock()
            shown = tap(place).preview().rows
            cells.append(f"{clock() - start:.2f} s")
            assert shown[0][0] == 0
            shutil.rmtree(place)
        print(f"| {tap.__name__} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--files", type=int, default=10_000, help="how many are many")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="processor time, for a busy machine")
    parser.add_argument("--only", default="", help="part of a file's name, or `preview`")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    frame = table(options.rows)
    print(
        f"| {options.rows:,} rows | Scaldbook | x Polars | x pyarrow |\n| --- | --- | --- | --- |"
    )
    with tempfile.TemporaryDirectory() as folder:
        for case in (case for case in CASES if options.only in case.name):
            measure(
                case,
                held_by(case, frame),
                Path(folder),
                lambda work: seconds(clock, work, options.repeats),
            )
        if options.only in "preview":
            previews(frame, options.files, Path(folder), clock)


if __name__ == "__main__":
    main()
