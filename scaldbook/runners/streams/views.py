"""A stream's result as of its last commit, from any thread or process, while it runs on."""

from dataclasses import replace

import polars as pl

from scaldbook.formats.base import Request, Source
from scaldbook.formats.null import NullSink
from scaldbook.formats.rows import RowsSource
from scaldbook.formats.store.database import Database
from scaldbook.formats.store.table import Table
from scaldbook.plan.fields import Fields
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Node, PerRow, Read, Trap
from scaldbook.plan.steps import Select
from scaldbook.planner.rewrite import Readers, everywhere
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import execute
from scaldbook.runners.streams.cutting import Cut, Store
from scaldbook.runners.streams.modes import Flow
from scaldbook.runners.streams.states import Drawing, State


def standing(cut: Cut, root: Node, database: Database) -> Node:
    """The root's plan over what the states and stores hold, and over no new rows."""
    read = {node.source.token for node in walk([root]) if isinstance(node, Read)}
    names = {state: name for name, state in cut.named_states().items()}
    held: dict[str, Source] = {}
    drawn: dict[str, Node] = {}
    for piece in (piece for piece in cut.pieces if piece.gives in read):
        if isinstance(state := piece.taker, Drawing):  # The open windows are in states before it.
            drawn[piece.gives] = state.node.over(standing(cut, piece.root, database))
        elif isinstance(state, State):
            held[piece.gives] = RowsSource(state.shown(Table(database, names[state])), "state")
        elif isinstance(piece.taker, Store):
            held[piece.gives] = piece.taker.sink.source()

    def filled(node: Node, _: Readers) -> Node | None:
        if not isinstance(node, Read):
            return None
        if source := held.get(node.source.token):
            return Read(node.origin, (), source, Request(node.fields))
        return drawn.get(node.source.token) or cut.sides.get(node.source.token)

    return everywhere(filled)([root])[0]


def rows_of(node: Node, run: Run, fields: Fields | None = None) -> pl.DataFrame:
    if fields is not None:
        node = PerRow(node.origin, (node,), (Select.only(node.origin, fields),))
    work = replace(Run.collecting(node), settings=run.settings, room=run.room)
    return execute(work, LocalBackend()).collected[0]


def shown(cut: Cut, run: Run, database: Database) -> pl.DataFrame:
    """A running aggregate's table, or the windows that are open."""
    root = standing(cut, cut.shown, database)
    if cut.shown_flow is not Flow.TABLE and any(x.origin.trapped for x in walk([root])):
        root = Trap(root.origin, (root,), NullSink(), None)  # The real one gets its turn later.
    return rows_of(root, run)
