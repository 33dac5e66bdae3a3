"""What Tab offers in a cell of SQL."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from scaldbook.dsl.pipe import Pipe
from scaldbook.dsl.sql import is_table
from scaldbook.errors import ScaldbookError


def is_query(cell: str) -> bool:
    return bool(re.match(r"\s*(%%.*\n)*%%scald\b.*--sql\b", cell))


def names_for_query(code: str, namespace: Mapping[str, object]) -> tuple[str, dict[str, str]]:
    """The word before the cursor, then the tables and the columns of those named so far."""
    *words, typed = re.split(r"\W+", code)
    named = set(map(str.casefold, words))
    tables = {name: each for name, each in namespace.items() if name[:1] != "_" and is_table(each)}
    choices = {} if code.removesuffix(typed).endswith(".") else dict.fromkeys(tables, "instance")
    for table in (each for name, each in tables.items() if name.casefold() in named):
        choices |= {name: "field" for name in map(str, _columns(table)) if name.isidentifier()}
    return typed, choices


def _columns(table: Any) -> list[object]:
    with suppress(ScaldbookError):  # A tap that cannot be read.
        if isinstance(table, Pipe):
            return list(table.fields)
    return list(getattr(table, "column_names", getattr(table, "columns", ())))
