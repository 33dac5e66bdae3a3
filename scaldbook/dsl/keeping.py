"""`cache`, `uncache` and `snapshot`."""

from scaldbook.dsl import arguments, deferred, swaps
from scaldbook.formats.location import Location, PathLike
from scaldbook.plan.barriers import Cache, Lease, Snapshot
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Node, Read
from scaldbook.runners import ray
from scaldbook.runners.keeping import caches
from scaldbook.runners.keeping.serving import needed
from scaldbook.runners.keeping.snapshots import SnapshotSink
from scaldbook.runners.overlaps import refuse_overlaps


def cached(node: Node) -> Node:
    if not isinstance(node, Cache):
        lease = caches.leases.setdefault(node.token, Lease(node.token))
        node = Cache(arguments.origin("cache"), (node,), lease)
    node.lease.is_wanted = True
    return node


def release(node: Node) -> None:
    """The last cache on each way to the node."""
    every = {each for each in walk([node]) if isinstance(each, Cache)}
    for cache in every.intersection(needed([node], every)):
        cache.lease.is_wanted = False
        caches.local.release(cache.lease.token)
        ray.release(cache.lease.token)
        deferred.forget_previews()  # A slice that a search read would keep its whole block alive.


def snapshotted(node: Node, path: PathLike) -> Node:
    """A job under test touches no disk."""
    sink = SnapshotSink(Location.of(path))
    if swaps.keeps_here(()):
        return node
    made = arguments.origin("snapshot", arguments.Verbatim(sink.shown))
    snapshot = Snapshot(made, (node,), sink)
    refuse_overlaps([snapshot], [each for each in walk([node]) if isinstance(each, Read)])
    return snapshot
