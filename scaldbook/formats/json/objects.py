"""JSON objects, as Python's own parser reads them."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from scaldbook.formats.lines import Fault, Lines, raise_first

Row = dict[str, Any]

DEEPEST = 200


def parse_lines(block: Lines, lines: Iterable[tuple[int, str]]) -> dict[int, Row]:
    """The objects on some of a block's lines, by index. A blank line has none."""
    rows: dict[int, Row] = {}

    def faults() -> Iterator[Fault]:
        for index, line in lines:
            if line and not line.isspace():
                try:
                    rows[index] = _checked(json.loads(line), line.count("[") + line.count("{"))
                except (ValueError, RecursionError) as error:
                    at = error.pos if isinstance(error, json.JSONDecodeError) else 0
                    before = line[: max(at, len(line) - len(line.lstrip()))]
                    yield block.start_of(index) + len(before.encode()), _cause(error)

    raise_first(faults())
    return rows


def _checked(row: object, brackets: int) -> Row:
    if not isinstance(row, dict):
        raise ValueError(f"Each row must be a JSON object, not {json.dumps(row)[:40]}")
    level: list[Any] = [row]
    for _ in range(DEEPEST if brackets > DEEPEST else 0):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [value for values in inner for value in values if isinstance(value, dict | list)]
        if not level:
            return row
    if brackets > DEEPEST:
        raise RecursionError
    return row


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return f"The JSON is nested deeper than the limit of {DEEPEST} levels."
    if isinstance(error, json.JSONDecodeError):
        rest = error.doc[error.pos : error.pos + 20].strip()
        place = repr(rest) if rest else "the end"
        return (
            f"Invalid JSON: {error.msg.removesuffix(' at')} at {place}. "
            "A file holds one object on each line, or one array of objects."
        )
    return f"{error}."
