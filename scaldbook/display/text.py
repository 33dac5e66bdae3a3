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
    wordsep_re = re.compile(
        r"( +)|(?<=\w\()(?!\))|(?<=[)\]])(?=\.)"
    )  # Also after `(`, before `.f`.


def wrapped(text: str, columns: int, indent: str = "", most: int = 8) -> list[str]:
    """Up to `most` lines that are no wider than `columns`."""
    # `textwrap` counts characters, so each wide one is followed by a filler until it has finished.
    if not (text := printable(cut(text, columns * most))).isascii():
        text = "".join(char + "\0" * (width(char) - 1) for char in text)
    wrapper = _CodeWrapper(columns, subsequent_indent=indent, max_lines=most, placeholder=" …")
    return [line.replace("\0", "") for line in wrapper.wrap(text)]


def width(text: str) -> int:
    """The columns that the text takes in a fixed-width font."""
    if text.isascii():
        return len(text)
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


def rounded(number: float) -> str:
    """A number at a glance.

    >>> rounded(1604), rounded(0.012345), rounded(1_240_000), rounded(-99_960_000), rounded(3e20)
    ('1,604', '0.0123', '1.24M', '-100M', '3e+20')
    """
    if abs(number) < 100_000:
        return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
    for power, unit in enumerate("kMBT", start=1):
        if abs(scaled := number / 1000**power) < 999.5:
            return f"{scaled:.3g}{unit}"
    return f"{number:.3g}"


def share(part: int, whole: int) -> str:
    """A percentage that is 0 or 100 only when it is exactly so.

    >>> share(1, 3), share(1, 1000), share(999, 1000), share(5, 5)
    ('33%', '<1%', '>99%', '100%')
    """
    if 0 < part < whole and not 0.01 <= part / whole <= 0.99:
        return "<1%" if 2 * part < whole else ">99%"
    return f"{part / whole:.0%}"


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
