"""What the tests of caches share. Workers import this module too."""

from collections import namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

Pair = namedtuple("Pair", "left right")

ODD_VALUES = [
    *(None, True, 1, 2**70, -0.0, float("inf"), "", "é\0", "\ud800", b"\xff", (), (1, 2.5)),
    *([1, 2.5], [[], None], {"a": 1}, {1: "a"}, {3}, Decimal("1.50"), Fraction(1, 3), Pair(1, "b")),
    *(date(1, 1, 1), datetime(2025, 3, 3), datetime(2025, 3, 3, tzinfo=UTC), time(1), timedelta(1)),
]


@dataclass(frozen=True)
class Calls:
    """A function that gives its argument, and leaves a mark that any process can count."""

    file: Path

    def __call__(self, value):
        with self.file.open("a") as marks:
            marks.write(".")
        return value

    def take(self):
        count = self.file.stat().st_size if self.file.exists() else 0
        self.file.unlink(missing_ok=True)
        return count


def numbers_in(path, values):
    path.write_text("n\n" + "".join(f"{value}\n" for value in values))
    return path
