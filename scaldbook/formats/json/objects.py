"""JSON objects, as Python's own parser reads them."""

import json
from collections.abc import Iterable
from typing import Any

from scaldbook.formats.blocks import TextFile
from scaldbook.formats.lines import Lines, RecordError

Row = dict[str, Any]

DEEPEST = 200
LARGEST_ARRAY = 256 * 2**20


def parse_lines(block: Lines, lines: Iterable[tuple[int, str]]) -> dict[int, Row]:
    """The objects on some of a block's lines, by index. A blank line has none."""
    rows = {}
    for index, line in lines:
        if line and not line.isspace():
            try:
                rows[index] = _checked(json.loads(line), line.count("[") + line.count("{"))
            except (ValueError, RecursionError) as error:
                raise RecordError(block.start_of(index), _cause(error)) from None
    return rows


def is_array(text: TextFile) -> bool:
    return text.head(2**10)[0].lstrip().startswith(b"[")


def parse_array(text: TextFile) -> list[Row]:
    too_large = text.file.size > LARGEST_ARRAY
    data, bom = text.head(0 if too_large else LARGEST_ARRAY + 1)
    if too_large or len(data) > LARGEST_ARRAY:
        limit = f"{LARGEST_ARRAY // 2**20} MB"
        raise RecordError(0, f"A JSON array is limited to {limit}. Save one object on each line.")
    Lines(data, bom).check_utf8()
    try:
        return [_checked(row) for row in json.loads(data.decode())]
    except (ValueError, RecursionError) as error:
        before = error.doc[: error.pos] if isinstance(error, json.JSONDecodeError) else ""
        raise RecordError(bom + len(before.encode()), _cause(error)) from None


def _checked(row: object, brackets: int = DEEPEST + 1) -> Row:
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
        return (
            f"Invalid JSON: {error.msg} at column {error.colno}. "
            "A file holds one object on each line, or one array of objects."
        )
    return f"{error}."
