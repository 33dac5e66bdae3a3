"""Names for what a node gives from its sources as they are now."""

from collections.abc import Callable, Sequence
from operator import methodcaller

from scaldbook.formats.base import Source
from scaldbook.plan.barriers import Keep, Snapshot
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Node, Read, Write
from scaldbook.plan.tokens import class_versions, content_of, digest, digest_by
from scaldbook.runners.keeping import lasting


def ingredients(node: Keep) -> list[Node]:
    """The nodes that make its rows. A sink or a cache on the way changes none."""
    return [each for each in walk([node]) if not _is_neutral(each)]


def _is_neutral(node: Node) -> bool:
    return isinstance(node, Keep) or type(node) is Write


class Stamp:
    """Equal `text` means equal rows, made by equal nodes at the same places of `ingredients`."""

    def __init__(self, node: Keep, version: Callable[[Source], str] = methodcaller("version")):
        self.ingredients = nodes = ingredients(node)
        places = {each: place for place, each in enumerate(nodes)}
        for each in filter(_is_neutral, walk([node])):
            places[each] = places[each.input]
        shapes = tuple(_shape(each, [places[source] for source in each.inputs]) for each in nodes)
        sources = [each.source for each in nodes if isinstance(each, Read)]
        self.names = lasting.LastingNames()
        if isinstance(node, Snapshot):
            versions = tuple(lasting.version_of(source, version) for source in sources)
            self.text = digest_by(self.names.token, shapes, versions, lasting.imported_code(node))
        else:
            classes = tuple(token for each in nodes for token in class_versions(each))
            self.text = digest(shapes, classes, *map(version, sources))


def _shape(node: Node, inputs: Sequence[int]) -> tuple[object, ...]:
    kind, _, _, *own = content_of(node)
    return kind, tuple(inputs), *own
