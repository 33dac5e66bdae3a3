"""Writing Parquet, with one schema for the whole output."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import polars as pl

from scaldbook.errors import WriteError
from scaldbook.formats.base import Source
from scaldbook.formats.files import Input
from scaldbook.formats.output import Format, Part, check_same_fields
from scaldbook.formats.parquet.footer import footer_of
from scaldbook.formats.parquet.schemas import common_schema, conformed
from scaldbook.formats.parquet.source import ParquetSource, scan
from scaldbook.formats.paths import File
from scaldbook.values import dtypes
from scaldbook.values.export import plain_frame
from scaldbook.values.merge import concat_frames

_CODEC: Final = "snappy"  # As Spark and Arrow write: every reader has it, and it is quick.


@dataclass(frozen=True)
class ParquetFormat(Format):
    def source(self, input: Input) -> Source:
        return ParquetSource(input)

    def check_append(self, path: Path, fields: tuple[str, ...]) -> None:
        footer = footer_of(File.at(path))
        check_same_fields(path, sorted(footer.names), sorted(fields))
        if footer.int96:
            raise WriteError(f"Cannot append to {path}, whose INT96 times would be retyped.")

    def write_part(self, path: Path, batches: Iterator[pl.DataFrame], whole: Path | None) -> None:
        frame = plain_frame(concat_frames(list(batches)))
        for field, dtype in frame.schema.items():
            if unfit := _unfit(dtype):
                raise WriteError(f"`{field}` holds {unfit}, which Parquet cannot.")
        with _as_os_errors():
            if whole:  # Parquet files cannot be joined, so a piece is encoded once, in `join`.
                frame.write_ipc(path)
            else:
                frame.write_parquet(path, compression=_CODEC)

    def join(self, parts: Sequence[Part], fields: tuple[str, ...], path: Path) -> None:
        scans = [scan(p.path) if p.rows is None else pl.scan_ipc(p.path, glob=False) for p in parts]
        with _as_os_errors():
            schema = common_schema([rows.collect_schema() for rows in scans])
            for at, rows in enumerate(scans):
                if rows.collect_schema() != schema:
                    retyped = path.with_name(f"piece-{at}")
                    conformed(rows.collect(), schema).write_ipc(retyped)
                    scans[at] = pl.scan_ipc(retyped, glob=False)
            pl.concat(scans).sink_parquet(path, compression=_CODEC)

    def align(self, paths: Sequence[Path]) -> None:
        with _as_os_errors():
            schemas = [scan(path).collect_schema() for path in paths]
            schema = common_schema(schemas)
            for path, own in zip(paths, schemas, strict=True):
                if own != schema:
                    retyped = path.with_suffix(".retyped")
                    conformed(scan(path).collect(), schema).write_parquet(
                        retyped, compression=_CODEC
                    )
                    retyped.replace(path)


def _unfit(dtype: pl.DataType) -> str | None:
    inner = dtypes.inner_types(dtype)
    if dtype == pl.Struct and not inner:
        return "dicts with no keys"
    if dtype in (pl.Int128, pl.UInt128):
        return "ints of 128 bits"
    return next(filter(None, map(_unfit, inner)), None)


@contextlib.contextmanager
def _as_os_errors() -> Iterator[None]:
    """Polars reports a full disk as an error of its own."""
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise OSError(str(error)) from error
