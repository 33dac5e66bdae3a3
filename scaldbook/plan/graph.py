"""Walks over a plan. None recurses, and each visits a shared node once."""

from collections.abc import Collection, Iterable, Sequence

from scaldbook.plan.nodes import Aggregate, Groups, Join, Node


def walk(roots: Iterable[Node]) -> list[Node]:
    """Every node, after its inputs."""
    done: dict[Node, None] = {}
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, ready = stack.pop()
        if ready:
            done[node] = None
        elif node not in done:
            stack.append((node, True))
            stack += [(source, False) for source in reversed(node.inputs)]
    return list(done)


def consumers(roots: Sequence[Node]) -> dict[Node, list[Node | None]]:
    """What reads each node, once for each time that it does. None stands for the run itself."""
    readers: dict[Node, list[Node | None]] = {node: [] for node in walk(roots)}
    for node in readers:
        for source in node.inputs:
            readers[source].append(node)
    for root in roots:
        readers[root].append(None)
    return readers


def without(dropped: Collection[Node], roots: Sequence[Node]) -> list[Node]:
    """The roots, over a plan that skips these nodes."""
    kept: dict[Node, Node] = {}
    for node in walk(roots):
        inputs = [kept[source] for source in node.inputs]
        kept[node] = inputs[0] if node in dropped else node.over(*inputs)
    return [kept[root] for root in roots]


def has_open_order(node: Node) -> bool:
    """Whether rows may come in another order in another run, if only among a sort's ties."""
    return any(isinstance(each, Aggregate | Groups | Join) for each in walk([node]))
