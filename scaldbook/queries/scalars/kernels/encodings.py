"""Functions of text and bytes that Polars mostly lacks, so that Python computes each row."""

import hashlib
from functools import partial

import polars as pl

from scaldbook.queries.scalars import kinds
from scaldbook.queries.scalars.columns import in_python
from scaldbook.queries.scalars.kernels.parameters import INT, TEXT
from scaldbook.queries.scalars.kinds import BIGINT, BLOB, VARCHAR
from scaldbook.queries.scalars.table import ANY, Parameter, RaisedError, check, define


def _bytes(column: pl.Series) -> pl.Series:
    return column if column.dtype == BLOB else TEXT.convert(column).cast(BLOB)


DATA = Parameter(_bytes)
"""Bytes, or text as UTF-8."""


def _digest(name: str, data: pl.Series) -> pl.Series:
    return in_python(lambda each: hashlib.new(name, each).hexdigest(), VARCHAR, data)


for _name in ("md5", "sha1", "sha256"):
    define(_name, DATA, total=True, costly=True)(partial(_digest, _name))


def _decoded(encoding: str, text: pl.Series) -> pl.Series:
    data = text.str.decode(encoding, strict=False)  # type: ignore[arg-type]
    check(data.is_null() & text.is_not_null(), f"needs text in {encoding}")
    return data


define("encode", TEXT, total=True)(lambda text: text.cast(BLOB))
define("base64 to_base64", DATA, total=True)(lambda data: data.bin.encode("base64"))
define("from_base64", TEXT)(partial(_decoded, "base64"))
define("unhex from_hex", TEXT)(
    lambda text: _decoded("hex", text.str.pad_start((text.str.len_chars() + 1) // 2 * 2, "0"))
)


@define("decode", DATA, costly=True)
def decode(data: pl.Series) -> pl.Series:
    text = in_python(lambda each: each.decode(errors="ignore"), VARCHAR, data)
    check(text.str.len_bytes() != data.bin.size(), "needs bytes in UTF-8")
    return text


@define("hex to_hex", ANY, total=True)
def to_hex(column: pl.Series) -> pl.Series:
    if column.dtype == BIGINT:
        return in_python(lambda number: f"{number % 2**64:X}", VARCHAR, column)
    return _bytes(column).bin.encode("hex").str.to_uppercase()


def _code(empty: int, text: pl.Series) -> pl.Series:
    return in_python(lambda first: ord(first) if first else empty, BIGINT, text.str.head(1))


define("ascii", TEXT, total=True, costly=True)(partial(_code, 0))
define("unicode ord", TEXT, total=True, costly=True)(partial(_code, -1))


@define("chr", INT, costly=True)
def character(codes: pl.Series) -> pl.Series:
    check((codes < 0) | (codes > 0x10FFFF) | codes.is_between(0xD800, 0xDFFF), "is no character")
    return in_python(chr, VARCHAR, codes)


define("nfc_normalize", TEXT, total=True)(lambda text: text.str.normalize("NFC"))


@define("strip_accents", TEXT, total=True)
def strip_accents(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFD").str.replace_all(r"\p{M}", "").str.normalize("NFC")


def _distance(a: bytes, b: bytes) -> int:
    costs = list(range(len(b) + 1))
    for row, own in enumerate(a, 1):
        above, costs = costs, [row]
        for diagonal, up, other in zip(above, above[1:], b, strict=False):
            costs.append(min(diagonal + (own != other), up + 1, costs[-1] + 1))
    return costs[-1]


define("levenshtein editdist3", DATA, total=True, costly=True)(
    lambda a, b: in_python(_distance, BIGINT, a, b)
)


@define("typeof", ANY, total=True, strict=False)
def type_of(column: pl.Series) -> pl.Series:
    return pl.Series([kinds.name_of(column.dtype)]).new_from_index(0, len(column))


@define("error", TEXT.setting)
def error(message: str) -> pl.Series:
    raise RaisedError(pl.Series([True]), message)
