"""Which characters a column holds.

Rust and Python follow different versions of Unicode and different rules. So rather than trust
either's tables, kernels ask Python about just the characters that occur in the batch.
"""

import functools
from collections.abc import Callable, Iterable
from itertools import groupby

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scaldbook.lambdas.vectors.operands import Ints

_ASCII = "".join(map(chr, range(128)))
_CHUNK = 2**14  # Views that fit the processor's cache.
_TEXT_BITS = np.array(
    [(bytes(4) + b"\xff" * kept).ljust(16, b"\0") for kept in (*range(13), 4)], "V16"
)
"""By a piece's length, the bits of its view that hold text."""


def utf8(text: pl.Series) -> tuple[NDArray[np.uint8], Ints]:
    """The bytes of all rows end to end, and the offsets between rows."""
    strings = text.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    _, offsets, data = strings.buffers()
    bounds = np.frombuffer(offsets, np.int64)[strings.offset :][: len(strings) + 1]
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def substrings(data: NDArray[np.uint8], starts: Ints, lengths: Ints) -> pl.Series:
    """Pieces of UTF-8 as Arrow's string views.

    A view is 16 bytes: a length, then the text itself if that fits in 12, or else its first four
    bytes, a buffer's number and an offset. So each starts as the 16 bytes around its piece.
    """
    import pyarrow as pa

    if len(data) >= 2**31 - 16:
        raise OverflowError("A view's offset has 31 bits.")
    padded = np.concatenate([np.zeros(4, np.uint8), data, np.zeros(12, np.uint8)])
    windows = np.ndarray(len(data) + 1, "V16", padded, strides=(1,))
    views = windows[starts].view("<u4").reshape(-1, 4)
    for at in range(0, len(views), _CHUNK):
        some, sizes = views[at : at + _CHUNK], lengths[at : at + _CHUNK]
        some &= _TEXT_BITS.take(sizes, mode="clip").view("<u4").reshape(-1, 4)
        some[:, 0] = sizes
    long = np.flatnonzero(lengths > 12)
    views[long, 3] = starts[long] + 4
    buffers = [None, pa.py_buffer(views), pa.py_buffer(padded)]
    return pl.Series(pa.Array.from_buffers(pa.string_view(), len(views), buffers))


def _unusual_places(data: NDArray[np.uint8]) -> Ints:
    """Where the bytes of control characters and of those beyond ASCII are."""
    signed = data.view(np.int8)
    return np.flatnonzero(signed < 32 if signed.min(initial=32) < 32 else [])


def _distinct(encoded: bytes) -> str:
    codes = np.frombuffer(encoded.decode().encode("utf-32-le"), np.uint32)
    return "".join(map(chr, np.flatnonzero(np.bincount(codes))))


def unusual_characters(text: pl.Series) -> str:
    """The control characters and those beyond ASCII that occur, in order."""
    data, _ = utf8(text)
    return _distinct(data[_unusual_places(data)].tobytes())


def with_plain_spaces(text: pl.Series) -> pl.Series:
    """The text with a space for each byte of its white space. None may become anything."""
    import pyarrow as pa

    data, offsets = utf8(text)
    places = _unusual_places(data)
    unusual = data[places].tobytes()
    if not (spaces := [c.encode() for c in _distinct(unusual) if c.isspace()]):
        return text
    for space in spaces:
        unusual = unusual.replace(space, b" " * len(space))
    data = data.copy()
    data[places] = np.frombuffer(unusual, np.uint8)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pl.Series(pa.Array.from_buffers(pa.large_string(), len(text), buffers))


def foreign_characters(text: pl.Series) -> str:
    """The characters beyond ASCII that occur, in order."""
    return unusual_characters(text).lstrip(_ASCII)


def alphabet(foreign: str) -> str:
    return _ASCII + foreign


def escaped(character: str) -> str:
    """The character in Rust's regular expressions."""
    return (
        character if character.isascii() and character.isalnum() else rf"\x{{{ord(character):x}}}"
    )


def one_of(characters: Iterable[str]) -> str:
    return f"[{''.join(map(escaped, characters))}]"


def class_of(belongs: Callable[[str], object], foreign: str) -> str:
    """A Rust class that agrees with the test on ASCII and on the `foreign` characters."""
    spans = [list(run) for wanted, run in groupby(alphabet(foreign), _flag(belongs)) if wanted]
    ranges = "".join(f"{escaped(span[0])}-{escaped(span[-1])}" for span in spans)
    return f"[{ranges}]" if ranges else r"[^\x00-\x{10ffff}]"


def _flag(test: Callable[[str], object]) -> Callable[[str], bool]:
    return lambda character: bool(test(character))


@functools.lru_cache(maxsize=256)
def recased_differently(foreign: str, upper: bool) -> str:
    """The characters whose other case Rust and Python disagree on."""
    # The lower case of a capital sigma depends on the letters around it.
    contexts = ["{}", "AΣ{}", "AΣ{}a", "{}Σ", "A{}Σ"] if "Σ" in foreign and not upper else ["{}"]
    probes = [(c, context.format(c)) for c in foreign for context in contexts]
    strings = pl.Series([probe for _, probe in probes]).str
    in_rust = strings.to_uppercase() if upper else strings.to_lowercase()
    recase = str.upper if upper else str.lower
    pairs = zip(probes, in_rust.to_list(), strict=True)
    return "".join(dict.fromkeys(c for (c, probe), result in pairs if recase(probe) != result))
