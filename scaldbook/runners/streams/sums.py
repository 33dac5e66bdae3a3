"""An aggregate's states in a table, merged by key."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from scaldbook.algebra.sketches.hashing import hashes_of, mixed
from scaldbook.engine import aggregate
from scaldbook.formats.base import Request
from scaldbook.formats.csv.source import CsvSource
from scaldbook.formats.feeds.watch.source import WatchFeed
from scaldbook.formats.frames import filled
from scaldbook.formats.rows import RowsSource
from scaldbook.formats.store.database import Database
from scaldbook.formats.store.table import HASH, Table
from scaldbook.plan.fields import Fields, extended, shown_names
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Aggregate, PerRow, Read
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import calls_of
from scaldbook.runners.streams.logic import lasting
from scaldbook.values.frames import columns_of, pick
from scaldbook.values.merge import concat_frames


def slot(origin: Origin, fields: Fields) -> Read:
    """Stands for rows that come later."""
    return Read(origin, (), RowsSource(filled({}, fields, 0), origin.label), Request(fields))


def with_column(frame: pl.DataFrame, name: str, values: np.ndarray | pl.Series) -> pl.DataFrame:
    return frame.hstack([pl.Series(name, values)]) if frame.width else pl.DataFrame({name: values})


def hashed(origin: Origin, frame: pl.DataFrame, keys: Fields) -> pl.DataFrame:
    hashes = np.zeros(frame.height, np.uint64)
    for column in columns_of(frame, keys):
        try:
            hashes = mixed(hashes, hashes_of(column))
        except TypeError as error:
            cause = TypeError(
                f"`{shown_names(keys).get(column.name, 'key')}` holds objects that cannot be kept "
                "as keys. Group by text, numbers, times, tuples or dataclasses"
            )
            raise origin.failure({}, cause) from error
    return with_column(frame, HASH, hashes.view(np.int64))


def after_held(table: Table, frame: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """The table's rows that have the frame's hashes, and how many, then the frame's own."""
    if not (found := table.find(frame.get_column(HASH).to_numpy())):
        return frame, 0
    held = pick(concat_frames(found), frame.columns)
    return concat_frames([held, frame]), held.height


def regrouped(node: Aggregate, more_keys: Sequence[str]) -> Aggregate:
    """For the engine's functions of states, which no trap can take."""
    keys, origin = extended(node.keys, more_keys), replace(node.origin, trapped=False)
    return Aggregate(origin, (slot(origin, extended(node.reads, keys)),), keys, node.measures)


def shape_of(node: Aggregate) -> str:
    """Equal for two aggregates whose states can be merged."""
    return lasting(node.keys, [(measure.name, measure.combiner) for measure in node.measures])


class Sums:
    """A store's table. Results lie beside their states, so that a reader needs no aggregator."""

    def __init__(self, node: Aggregate) -> None:
        self.node, self._merging = regrouped(node, ()), regrouped(node, [HASH])
        self._csv_keys = _csv_keys(node)

    def claim(self, database: Database) -> None:
        """Refuses a store that holds other sums."""
        node = self.node
        shape = {"fields": node.fields, "token": shape_of(node), "label": node.origin.label}
        if not (held := database.fact("shape")):
            database.note("shape", shape)
        elif held["token"] != shape["token"]:
            raise database.error(
                f"It holds the sums of `{held['label']}`, and those of `{node.origin.label}` "
                "cannot be added to them: the keys or the aggregators have changed. "
                "Name another store, or delete this one."
            )

    def add(self, table: Table, states: pl.DataFrame) -> None:
        self._check_keys(table.database, states)
        both, replaced = after_held(table, hashed(self.node.origin, states, self.node.keys))
        merged = aggregate.merged(self._merging, both)
        results = aggregate.presented(self.node, merged)
        names = [measure.name for measure in self.node.measures]
        table.put(merged.hstack(columns_of(results, names)), replaced)

    def _check_keys(self, database: Database, states: pl.DataFrame) -> None:
        """Each run guesses a CSV's types anew, and 12 and "12" would be two keys."""
        for key in columns_of(states, self._csv_keys):
            if key.null_count() == len(key):
                continue
            name, is_text = f"key {key.name} is text", key.dtype == pl.String
            if (was_text := database.fact(name)) is None:
                database.note(name, is_text)
            elif was_text != is_text:
                raise database.error(
                    f"`{key.name}` was {'' if was_text else 'not '}text in the rows that it has "
                    f"had, and is {'' if is_text else 'not '}in these, so equal keys would not "
                    f'meet. Give the tap types={{"{key.name}": str}}'
                    f"{'' if was_text else ', and sum into a new store'}."
                )


def _csv_keys(node: Aggregate) -> Fields:
    """The keys that come straight from a CSV file."""
    read, made = set[str](), set[str]()
    for each in walk([node.input]):
        if isinstance(each, PerRow):
            made.update(n for step in each.steps for call in calls_of(step) for n in call.outputs)
        elif isinstance(each, Read):
            source = each.source.blank() if isinstance(each.source, WatchFeed) else each.source
            (read if isinstance(source, CsvSource) else made).update(each.fields)
    return tuple(key for key in node.keys if key in read - made)
