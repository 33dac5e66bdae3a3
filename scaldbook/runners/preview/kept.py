"""Previewing from the caches and snapshots that are filled."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from scaldbook.errors import ScaldbookError
from scaldbook.plan.barriers import Cache, Keep, Snapshot, State
from scaldbook.plan.nodes import Debug, Node
from scaldbook.runners.keeping import caches, snapshots
from scaldbook.runners.keeping.entry import Entry
from scaldbook.runners.keeping.serving import read_of
from scaldbook.runners.keeping.stamps import Stamp
from scaldbook.runners.preview.sources import Sources
from scaldbook.runners.ray import attached


def filled(nodes: Sequence[Node], trapped: Collection[Node], sources: Sources) -> dict[Node, Entry]:
    """The entries that a full run would use."""
    found: dict[Node, Entry] = {}
    for node in (each for each in nodes if isinstance(each, Keep)):
        with suppress(ScaldbookError):  # A source's own node raises it, or the run does.
            stamp = Stamp(node, sources.version)
            entry = _entry(node, stamp)
            if entry and entry.suits(node, [each in trapped for each in stamp.ingredients]):
                found[node] = entry
    return found


def _entry(node: Keep, stamp: Stamp) -> Entry | None:
    if isinstance(node, Snapshot):
        return snapshots.find(node, stamp)
    assert isinstance(node, Cache)
    if not node.lease.is_wanted:
        return None
    return caches.local.find(stamp.text) or attached.cached(stamp.text)


def as_previewed(node: Node, previewed: Mapping[Node, Node], entry: Entry | None) -> Node:
    """The node over what its inputs have become. A loop's state is that of the first round."""
    if entry:
        return read_of(node.origin, entry.rows)
    inputs = tuple(previewed[source] for source in node.inputs)
    if isinstance(node, Keep | State):
        return Debug(node.origin, inputs, None)
    return node.over(*inputs)
