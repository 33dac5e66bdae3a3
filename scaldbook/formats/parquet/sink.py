"""Writing Parquet, with one schema for the whole output."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from scaldbook.errors import WriteError
from scaldbook.formats.base import Source
from scaldbook.formats.files import Input
from scaldbook.formats.output import Format, Part
from scaldbook.formats.parquet.schemas import common_schema, conformed
from scaldbook.formats.parquet.source import ParquetSource, scan
from scaldbook.values.export import plain_frame
from scaldbook.values.merge import concat_frames


@dataclass(frozen=True)
class ParquetFormat(Format):
    def source(self, input: Input) -> Source:
        return ParquetSource(input)

    def check_append(self, path: Path, fields: tuple[str, ...]) -> None:
        try:
            names = scan(path).collect_schema().names()
        except pl.exceptions.PolarsError as error:
            raise WriteError(f"Cannot append to {path}: {error}") from None
        if set(names) != set(fields):
            raise WriteError(
                f"Cannot append {', '.join(fields)} to {path}, which has {', '.join(names)}."
            )

    def write_part(self, path: Path, batches: Iterator[pl.DataFrame], whole: Path | None) -> None:
        frame = plain_frame(concat_frames(list(batches)))
        if whole:  # Parquet files cannot be joined, so a piece is encoded once, in `join`.
            frame.write_ipc(path)
        else:
            frame.write_parquet(path)

    def join(self, parts: Sequence[Part], fields: tuple[str, ...], path: Path) -> None:
        scans = [scan(p.path) if p.rows is None else pl.scan_ipc(p.path, glob=False) for p in parts]
        schema = common_schema([rows.collect_schema() for rows in scans])
        for at, rows in enumerate(scans):
            if rows.collect_schema() != schema:
                conformed(rows.collect(), schema).write_ipc(
                    retyped := path.with_name(f"piece-{at}")
                )
                scans[at] = pl.scan_ipc(retyped, glob=False)
        pl.concat(scans).sink_parquet(path)

    def align(self, parts: Sequence[Part]) -> None:
        schemas = [scan(part.path).collect_schema() for part in parts]
        schema = common_schema(schemas)
        for part, own in zip(parts, schemas, strict=True):
            if own != schema:
                retyped = part.path.with_suffix(".retyped")
                conformed(scan(part.path).collect(), schema).write_parquet(retyped)
                retyped.replace(part.path)
