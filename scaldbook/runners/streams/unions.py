"""The types of SQL's unions, which hold from batch to batch as they do in one run."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from scaldbook.formats.store.database import Database
from scaldbook.plan.meeting import Meeting, Offer
from scaldbook.values.frames import from_ipc, to_ipc

Types = dict[str, pl.DataType]


class KeptTypes:
    """Other logic, once it is accepted, starts with none."""

    def __init__(self, database: Database) -> None:
        self._database, self._logic = database, database.fact("stream")["logic"]
        self._types: dict[int, Types] = {}

    @contextmanager
    def meeting(self, number: int, own: Meeting) -> Iterator[Meeting]:
        """For one batch of the union with that number. It notes the types that the batch chose."""
        name = f"union {self._logic} {number}"
        if number not in self._types:
            saved = self._database.fact(name)
            self._types[number] = dict(from_ipc(bytes.fromhex(saved)).schema) if saved else {}
        before = self._types[number]
        yield _Continued(own.fields, own, before, now := dict(before))
        if now != before:
            self._types[number] = now
            self._database.note(name, to_ipc(pl.DataFrame(schema=now)).hex())


@dataclass(frozen=True)
class _Continued(Meeting):
    own: Meeting
    before: Types
    now: Types

    def offers(self, column: pl.Series) -> set[Offer]:
        return self.own.offers(column)

    def is_told(self, offers: Collection[Offer]) -> bool:
        return self.own.is_told(offers)

    def chosen(self, field: str, offers: Collection[Offer]) -> pl.DataType:
        earlier = [Offer(self.before[field], True)] if field in self.before else []
        dtype = self.own.chosen(field, [*earlier, *offers])
        if dtype != pl.Null and any(each.has_values for each in offers):
            self.now[field] = dtype
        return dtype

    def converted(self, column: pl.Series, dtype: pl.DataType) -> pl.Series:
        """A wider type is refused if earlier rows would not equal themselves in it."""
        if (before := self.before.get(column.name, dtype)) != dtype:
            self.own.converted(column, before)
        return self.own.converted(column, dtype)
