"""Whole-file reading and writing."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from scaldbook.formats.base import Sink, Source, Write
from scaldbook.formats.paths import Location
from scaldbook.formats.rows import RowsSource
from scaldbook.values.export import plain_frame
from scaldbook.values.merge import concat_frames


def _read(kind: str, path: str) -> pl.DataFrame:
    if kind == "TextLine":
        lines = pl.read_lines(path)["line"]
        sizes = lines.str.len_bytes().cast(pl.Int64) + 1
        return pl.DataFrame({"offset": sizes.cum_sum() - sizes, "line": lines})
    if kind in ("Csv", "Tsv"):
        return pl.read_csv(path, separator="," if kind == "Csv" else "\t", infer_schema_length=None)
    return pl.read_parquet(path) if kind == "Parquet" else pl.read_ndjson(path)


def read_whole(kind: str, location: Location) -> Source:
    frame = concat_frames([_read(kind, file.path) for file in location.files(False)])
    source = RowsSource.of_frame(frame, f"{kind}({location.shown})")
    source.paths = location.paths
    return source


class WholeSink(Sink, Write):
    def __init__(self, kind: str, location: Location) -> None:
        self.kind, self.location, self.path = kind, location, location.paths[0]
        self.label, self.token = f"{kind}({location.shown})", f"{kind}{location.paths}"

    def begin(self, fields: tuple[str, ...]) -> Write:
        return self

    def source(self) -> Source:
        return read_whole(self.kind, self.location)

    def write_part(self, index: int, batches: Iterable[pl.DataFrame]) -> Any:
        return concat_frames(list(batches))

    def commit(self, receipts: Sequence[Any]) -> None:
        frame, path = plain_frame(concat_frames(receipts)), Path(self.location.paths[0])
        path = path if path.suffix else path / "part-00000"
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.kind == "Parquet":
            frame.write_parquet(path)
        elif self.kind == "JsonLine":
            frame.write_ndjson(path)
        elif self.kind == "TextLine":
            frame.write_csv(path, include_header=False, quote_style="never")
        else:
            frame.write_csv(path, separator="," if self.kind == "Csv" else "\t")

    def abort(self) -> None:
        """Nothing is staged."""
