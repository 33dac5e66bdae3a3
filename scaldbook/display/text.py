"""Text and quantities, made fit to show."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence


def printable(text: str) -> str:
    r"""One line, with control characters spelled out.

    >>> print(printable("a\tb\x1b"))
    a\tb\x1b
    """
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


class _CodeWrapper(textwrap.TextWrapper):
    wordsep_re = re.compile(r"( +)|(?<=\()(?!\))|(?<=[)\]])(?=\.)")  # Also after `(`, before `.f`.


def wrapped(text: str, columns: int, indent: str = "") -> list[str]:
    """A few lines of at most that many characters."""
    wrapper = _CodeWrapper(columns, subsequent_indent=indent, max_lines=10, placeholder=" …")
    return wrapper.wrap(printable(text))


def width(text: str) -> int:
    """The columns that the text takes in a fixed-width font."""
    spacing = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


def aligned(rows: Sequence[Sequence[str]], to_right: Sequence[bool]) -> list[str]:
    """The rows as lines whose columns line up."""
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, column: int) -> str:
        gap = " " * (widths[column] - width(cell))
        return gap + cell if to_right[column] else cell + gap

    return ["  ".join(map(padded, row, range(len(row)))).rstrip() for row in rows]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size(count: float) -> str:
    """Bytes, to three digits.

    >>> size(12), size(999_999), size(260_400_000)
    ('12 B', '1 MB', '260 MB')
    """
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} PB"


def duration(seconds: float) -> str:
    """Seconds, in the two largest units that apply.

    >>> duration(0.0214), duration(4.26), duration(125), duration(7300)
    ('21 ms', '4.3 s', '2 min 5 s', '2 h 1 min')
    """
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
