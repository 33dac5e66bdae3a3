"""The taps for Avro and SequenceFiles."""

from collections.abc import Collection
from typing import Literal

from scaldbook.dsl.taps import FileTap, Mode, Paths
from scaldbook.errors import PlanError
from scaldbook.formats.avro.blocks import CODECS as AVRO_CODECS
from scaldbook.formats.avro.format import AvroFormat
from scaldbook.formats.avro.header import AvroHeader
from scaldbook.formats.base import Sink
from scaldbook.formats.sequence.codecs import CODECS as HADOOP_CODECS
from scaldbook.formats.sequence.format import SequenceFormat
from scaldbook.formats.sequence.header import RawSequenceHeader, SequenceHeader


class Avro(FileTap):
    """Avro object container files. The fields are those of their records.

    >>> _ = Rows([(1, ["tea"])], ["id", "items"]).write(Avro("out/orders.avro")).run()
    >>> Avro("out/orders.avro").collect()
    [(1, ['tea'])]

    compression: how a sink compresses its blocks. A reader goes by each file's header.

    The other arguments are those of `TextLine`. A sink path that ends in `.avro` is one file.
    """

    def __init__(
        self,
        path: Paths,
        *,
        compression: Literal["snappy", "deflate", "zstd", "bzip2", "xz"] | None = "snappy",
        mode: Mode = "replace",
        missing_ok: bool = False,
        path_field: str | None = None,
    ) -> None:
        spelled = {None: "null", "zstd": "zstandard"}
        _check_codec(compression, ["zstd", *(c for c in AVRO_CODECS if c not in spelled.values())])
        format = AvroFormat((".avro",), AvroHeader, spelled.get(compression, str(compression)))
        super().__init__(format, path, mode, missing_ok, path_field)


class SequenceFile(FileTap):
    """Hadoop's SequenceFiles of the common Writables, as `key` and `value`.

    >>> _ = Rows([("tea", 2)], ["word", "n"]).write(SequenceFile("out/counts.seq")).run()
    >>> SequenceFile("out/counts.seq").collect()
    [('tea', 2)]

    raw: read each key and value as its serialized bytes, whatever its class.
    compression: how a sink compresses. A reader goes by each file's header.
    compress: whether it does so to a "block" of records, or to each "record"'s value.

    The other arguments are those of `TextLine`. As a sink it takes a key and a value, or just a
    value. A path that ends in `.seq` is one file.
    """

    def __init__(
        self,
        path: Paths,
        *,
        raw: bool = False,
        compression: Literal["snappy", "deflate", "gzip", "zstd", "bzip2", "lz4"] | None = None,
        compress: Literal["block", "record"] = "block",
        mode: Mode = "replace",
        missing_ok: bool = False,
        path_field: str | None = None,
    ) -> None:
        _check_codec(compression, HADOOP_CODECS)
        if compress not in ("block", "record"):
            raise PlanError(f'`compress` must be "block" or "record", not {compress!r}.')
        self._raw, kind = raw, RawSequenceHeader if raw else SequenceHeader
        format = SequenceFormat((".seq", ".sequencefile"), kind, compression, compress == "block")
        super().__init__(format, path, mode, missing_ok, path_field)

    def _sink(self) -> Sink:
        if self._raw:
            raise PlanError("`raw` is for reading. A sink stores bytes as BytesWritable.")
        return super()._sink()


def _check_codec(name: str | None, known: Collection[str]) -> None:
    if name is not None and name not in list(known):
        raise PlanError(f"`compression` must be None or one of {', '.join(known)}, not {name!r}.")
