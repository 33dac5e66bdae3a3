"""Fields and values as a note shows them."""

from collections.abc import Iterable

import polars as pl

from scaldbook.errors import brief
from scaldbook.plan.fields import Fields, shown_names
from scaldbook.values.codec import to_rows
from scaldbook.values.frames import pick


def named(fields: Iterable[str]) -> str:
    names = ", ".join(shown_names([field]).get(field, "key") for field in fields)
    return f"`{names}`"


def key_at(frame: pl.DataFrame, keys: Fields, row: int) -> str:
    (values,) = to_rows(pick(frame.slice(row, 1), keys))
    return brief(values[0] if len(values) == 1 else values)
