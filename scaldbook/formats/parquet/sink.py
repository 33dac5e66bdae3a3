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
from scaldbook.formats.parquet.footer import footer_of, local_path
from scaldbook.formats.parquet.schemas import common_schema, conformed
from scaldbook.formats.parquet.source import ParquetSource, scan
from scaldbook.formats.paths import File, each_file
from scaldbook.values import dtypes
from scaldbook.values.export import plain_frame
from scaldbook.values.merge import concat_frames

_CODEC: Final = "snappy"  # As Spark and Arrow write: every reader has it, and it is quick.
_BULK_BYTES = 2**27


@dataclass(frozen=True)
class ParquetFormat(Format):
    def source(self, input: Input) -> Source:
        return ParquetSource(input)

    def refusal(self, rows: pl.DataFrame) -> str | None:
        try:
            _plain([rows])
        except WriteError as error:
            return str(error)
        return None

    def check_append(self, file: File, fields: tuple[str, ...]) -> None:
        footer = footer_of(file)
        check_same_fields(file.path, sorted(footer.names), sorted(fields))
        if footer.int96:
            raise WriteError(f"Cannot append to {file.path}, whose INT96 times would be retyped.")

    def write_part(self, path: Path, batches: Iterator[pl.DataFrame], whole: Path | None) -> None:
        """Parquet files cannot be joined, so a piece of one is encoded once, in `join`."""
        frames = _in_bulk(batches)
        scans = [next(frames).lazy()]
        for number, frame in enumerate(frames):
            with _as_os_errors():
                scans.append(_spilled(frame, path.with_name(f"bulk-{number}")))
        with _as_os_errors():
            rows = _joined(scans, path)
            if whole:
                rows.sink_ipc(path)
            else:
                rows.sink_parquet(path, compression=_CODEC)

    def join(self, parts: Sequence[Part], fields: tuple[str, ...], path: Path) -> None:
        scans = [scan(p.path) if p.rows is None else pl.scan_ipc(p.path, glob=False) for p in parts]
        with _as_os_errors():
            _joined(scans, path).sink_parquet(path, compression=_CODEC)

    def align(self, files: Sequence[File], scratch: Path) -> Iterator[int]:
        with _as_os_errors():
            schemas = each_file(_schema, files)
            schema = common_schema(schemas)
            for at, file in enumerate(files):
                if schemas[at] != schema:
                    footer = footer_of(file)
                    with local_path(file, footer.groups, footer.names) as path:
                        rows = _retyped(scan(path), schema, scratch.with_name(f"retyped-{at}"))
                    rows.sink_parquet(scratch, compression=_CODEC)
                    yield at


def _in_bulk(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """One or more frames in plain types, each of a size that memory holds."""
    held: list[pl.DataFrame] = []
    size = 0
    for batch in batches:
        if size > _BULK_BYTES:
            yield _plain(held)
            held, size = [], 0
        held.append(batch)
        size += int(batch.estimated_size())
    yield _plain(held)


def _plain(batches: list[pl.DataFrame]) -> pl.DataFrame:
    frame = plain_frame(concat_frames(batches))
    for field, dtype in frame.schema.items():
        if unfit := _unfit(dtype):
            raise WriteError(f"`{field}` holds {unfit}, which Parquet cannot.")
    return frame


def _schema(file: File) -> pl.Schema:
    with local_path(file, (), ()) as path:
        return scan(path).collect_schema()


def _spilled(frame: pl.DataFrame, path: Path) -> pl.LazyFrame:
    frame.write_ipc(path)
    return pl.scan_ipc(path, glob=False)


def _joined(scans: Sequence[pl.LazyFrame], beside: Path) -> pl.LazyFrame:
    schema = common_schema([rows.collect_schema() for rows in scans])
    return pl.concat(
        _retyped(rows, schema, beside.with_name(f"retyped-{at}")) for at, rows in enumerate(scans)
    )


def _retyped(rows: pl.LazyFrame, schema: pl.Schema, stem: Path) -> pl.LazyFrame:
    if rows.collect_schema() == schema:
        return rows
    pieces = (
        _spilled(conformed(batch, schema), Path(f"{stem}-{number}"))
        for number, batch in enumerate(rows.collect_batches())
    )
    return pl.concat([pl.LazyFrame(schema=schema), *pieces])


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
