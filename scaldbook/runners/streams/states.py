"""What a stream remembers between batches, for each sort of node that needs to."""

from abc import ABC, abstractmethod
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from scaldbook.engine import aggregate, sample
from scaldbook.engine.blocks import gathered
from scaldbook.engine.context import Batches, Context, Operation
from scaldbook.engine.time_windows import moments_of, with_sessions
from scaldbook.formats.frames import filled
from scaldbook.formats.store.database import Database
from scaldbook.formats.store.table import EXPIRY, HASH, Table
from scaldbook.plan.actions import Drop, Sessions, Take
from scaldbook.plan.fields import Fields, hidden
from scaldbook.plan.nodes import Aggregate, Groups, Node, Sample
from scaldbook.plan.time_windows import END, START, Window
from scaldbook.runners.streams.logic import lasting
from scaldbook.runners.streams.modes import Mode
from scaldbook.runners.streams.sums import after_held, hashed, regrouped, shape_of, with_column
from scaldbook.values.equality import equality_key
from scaldbook.values.frames import columns_of, numbered, pick, taken
from scaldbook.values.merge import concat_frames

_SEEN = hidden("seen")


class Memory(NamedTuple):
    """A state's own part of the checkpoint."""

    database: Database
    name: str
    table: Table

    def count(self, rows: int) -> int:
        """Counts the rows, and gives how many came before them."""
        before: int = self.database.fact(f"{self.name} count", 0)
        self.database.note(f"{self.name} count", before + rows)
        return before


class State(ABC):
    """It holds nothing itself, so any thread may show it from any commit."""

    node: Node
    fields: Fields
    """Of the rows that it gives."""

    shape: str
    """Equal for two states if one can go on from the other's table."""

    window: Window | None = None
    """What closes its rows, if anything does."""

    shrink: Operation | None = None
    """What tasks do to its input before `take` has it."""

    @abstractmethod
    def take(self, memory: Memory, frame: pl.DataFrame) -> pl.DataFrame | None:
        """Remembers one or more rows, and gives any that pass on at once."""

    def close(self, table: Table, watermark: int) -> pl.DataFrame | None:
        """Frees the windows that have closed, and gives their rows, earliest first."""
        closed = table.expire(watermark)
        return None if closed is None else self._given(_by_expiry(closed))

    def shown(self, table: Table) -> pl.DataFrame:
        """What it would give if the stream ended now."""
        if not (frames := list(table.frames())):
            return filled({}, self.fields, 0)
        frame = concat_frames(frames)
        return self._given(_by_expiry(frame) if self.window else frame)

    def _given(self, held: pl.DataFrame) -> pl.DataFrame:
        return pick(held, self.fields)


def _by_expiry(frame: pl.DataFrame) -> pl.DataFrame:
    return taken(frame, frame.get_column(EXPIRY).to_numpy().argsort(kind="stable"))


def _expiring(frame: pl.DataFrame, mode: Mode) -> pl.DataFrame:
    """For windows of a fixed length. One bound is enough."""
    assert mode.window
    name = next(name for name in frame.columns if mode.roles.get(name) in (START, END))
    rest = mode.window.spans.length if mode.roles[name] == START else 0
    return with_column(frame, EXPIRY, moments_of(frame.get_column(name)) + rest)


class Running(State):
    """An aggregate's states. With a windowed `mode`, each is given once, when its window closes."""

    def __init__(self, node: Aggregate, mode: Mode | None = None) -> None:
        self.node, self.fields, self._mode = node, node.fields, mode
        self.window = mode.window if mode else None
        self.shape = lasting("sums", shape_of(node), _extent(self.window))
        self._plain = regrouped(node, ())
        self._merging = regrouped(node, [HASH, EXPIRY] if mode else [HASH])
        self.shrink = partial(aggregate.combine, self._plain)

    def take(self, memory: Memory, frame: pl.DataFrame) -> None:
        frame = hashed(self.node.origin, frame, self._plain.keys)
        both, held = after_held(memory.table, _expiring(frame, self._mode) if self._mode else frame)
        memory.table.put(aggregate.merged(self._merging, both), held)

    def _given(self, held: pl.DataFrame) -> pl.DataFrame:
        return aggregate.presented(self._plain, held)


class Waiting(State):
    """The rows of open windows, for a node that needs each window whole."""

    def __init__(self, node: Node, fields: Fields, mode: Mode) -> None:
        self.node, self.fields, self.window, self._mode = node, fields, mode.window, mode
        self.shape = lasting("rows", fields, _extent(mode.window))

    def take(self, memory: Memory, frame: pl.DataFrame) -> None:
        places = np.arange(frame.height) + memory.count(frame.height)
        memory.table.put(with_column(_expiring(frame, self._mode), HASH, places), 0)


class OpenSessions(State):
    """The rows of open sessions."""

    def __init__(self, sessions: Groups, window: Window | None) -> None:
        assert isinstance(sessions.action, Sessions)
        self.node, self.fields, self.window = sessions, sessions.fields, window
        self._keys, self._bounds = sessions.keys, sessions.action.bounds
        self.shape = lasting("sessions", self.fields, self._keys, _extent(window))

    def take(self, memory: Memory, frame: pl.DataFrame) -> None:
        origin = self.node.origin
        both, held = after_held(memory.table, hashed(origin, frame, self._keys))
        rows = self._condensed(with_sessions(origin, both, self._keys, self._bounds))
        ends = moments_of(rows.get_column(self._bounds[1]))
        # A row at the very end of a session still belongs to it.
        memory.table.put(with_column(rows, EXPIRY, ends + 1), held)

    def _condensed(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows


class SummedSessions(OpenSessions):
    """An aggregate's states for each open session, where the order of merging does not matter."""

    def __init__(self, sessions: Groups, window: Window | None, node: Aggregate) -> None:
        super().__init__(sessions, window)
        self.node, self.fields = node, node.fields
        self.shape = lasting("summed sessions", shape_of(node), self._keys, _extent(window))
        self._plain = regrouped(node, ())
        self._merging = regrouped(node, [*self._bounds, HASH])
        bounded = regrouped(node, self._bounds)
        self.shrink = partial(_combined_sessions, bounded, self._keys, self._bounds)

    def _condensed(self, rows: pl.DataFrame) -> pl.DataFrame:
        return aggregate.merged(self._merging, rows)

    def _given(self, held: pl.DataFrame) -> pl.DataFrame:
        return aggregate.presented(self._plain, held)


def _combined_sessions(
    node: Aggregate, keys: Fields, bounds: Fields, batches: Batches, context: Context
) -> Batches:
    frames = gathered(batches, context.block_bytes)
    merged = (with_sessions(node.origin, frame, keys, bounds) for frame in frames)
    return aggregate.combine(node, merged, context)


def _extent(window: Window | None) -> object:
    return window and (window.spans.length, window.spans.slide)


class Counting(State):
    """How many rows each key has had: for `unique`, `unique_by`, `take` and `drop`."""

    def __init__(self, node: Aggregate | Groups, action: Take | Drop) -> None:
        self.node, self.fields, self._keys, self._action = node, node.fields, node.keys, action
        self.shape = lasting("counts", node.keys)

    def take(self, memory: Memory, frame: pl.DataFrame) -> pl.DataFrame:
        origin = self.node.origin
        ones = with_column(pick(frame, self._keys), _SEEN, np.ones(frame.height, np.int64))
        both, held = after_held(memory.table, hashed(origin, ones, self._keys))
        with origin.comparing():
            keys = numbered("k", map(equality_key, columns_of(both, (HASH, *self._keys))))
        seen = pl.col("seen")
        counts, totals = pl.DataFrame(keys | {"seen": both.get_column(_SEEN)}).select(
            seen.cum_sum().over(*keys), total=seen.sum().over(*keys)
        )
        summed = with_column(pick(both, (HASH, *self._keys)), _SEEN, totals)
        memory.table.put(summed.filter(counts == totals), held)
        among_first = counts.slice(held) <= self._action.n
        return frame.filter(among_first == isinstance(self._action, Take))

    def shown(self, table: Table) -> pl.DataFrame:
        return filled({}, self.fields, 0)


class Drawing(State):
    """A `sample` draws by a row's position in the stream, or equal batches would draw alike."""

    shape = "positions"

    def __init__(self, node: Sample) -> None:
        self.node, self.fields, self._sample = node, node.fields, node

    def take(self, memory: Memory, frame: pl.DataFrame) -> pl.DataFrame:
        first = memory.count(frame.height)
        return next(sample.by_position(self._sample, first, iter([frame]), Context(compile=True)))
