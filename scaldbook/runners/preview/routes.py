"""The ways from a node back to its sources that a search can take."""

from collections.abc import Mapping, Sequence

from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Aggregate, Debug, Groups, Join, Node, PerRow, Sort, Union, Write
from scaldbook.plan.steps import MapBatches, Select, Unpivot, calls_of
from scaldbook.runners.preview import budget
from scaldbook.runners.preview.part import Part

Own = Mapping[Node, Part]

LEFT, RIGHT = 0, 1
_CLEARLY = 8


def join_keys(node: Join, side: int) -> Fields:
    return (node.left_on, node.right_on)[side]


def carried(node: Node, fields: Sequence[str]) -> list[str | None]:
    """Each field's name in the node's input, if picking rows by it commutes with the node."""
    names: list[str | None] = list(fields)
    match node:
        case Debug() | Write() | Sort(limit=None):
            return names
        case Groups(keys=keys):
            return [name if name in keys and name not in node.made else None for name in names]
        case Aggregate(keys=keys):
            return [name if name in keys else None for name in names]
        case PerRow(steps=(Select() as step,)):
            return [step.sources[step.names.index(name)] for name in fields]
        case PerRow(steps=(Unpivot() as step,)):
            return [None if name in (step.name, step.value) else name for name in names]
        case PerRow(steps=(step,)) if not isinstance(step, MapBatches):
            made = {name for call in calls_of(step) for name in call.outputs}
            return [None if name in made else name for name in names]
    return [None] * len(names)


def driving_side(node: Join, own: Own) -> int:
    """The side whose rows a join starts from, and whose keys it looks up in the other."""
    if node.how not in ("inner", "cross"):
        return RIGHT if node.how == "right" else LEFT
    parts = [own[side] for side in node.inputs]
    kinds = [part.kind for part in parts]
    if "exact" in kinds:
        return RIGHT if kinds[LEFT] == "exact" else LEFT
    if kinds.count("sampled") == 1:  # Its values come true if all its sources can be searched.
        side = kinds.index("sampled")
        return 1 - side if _reach(node, side, own) == 1 else side
    matches = [(parts[side].share or 0) * _reach(node, 1 - side, own) for side in (LEFT, RIGHT)]
    return RIGHT if matches[RIGHT] > _CLEARLY * matches[LEFT] else LEFT


def _reach(join: Join, side: int, own: Own) -> float:
    """About what fraction of a side's matches a look-up would find."""
    node, fields = join.inputs[side], list(join_keys(join, side))
    while fields := [name for name in carried(node, fields) if name is not None]:
        node = node.input
    if own[node].kind == "sampled":
        return 0.0
    return min(1.0, budget.THOROUGH_BYTES / max(1, own[node].source_bytes))


def feeders(node: Node, own: Own, in_order: bool) -> tuple[Node, ...]:
    """The inputs from whose rows, one by one, the node's rows come. None if it has all of those."""
    if own[node].kind == "exact":
        return ()
    match node:
        case PerRow() | Union() | Debug() | Write():
            return node.inputs
        case Sort(limit=None) | Aggregate(measures=()) if not in_order and own[node].kind == "real":
            return node.inputs
        case Join() if not in_order and node.how != "outer":
            return (node.inputs[driving_side(node, own)],)
    return ()


def spine(root: Node, own: Own, in_order: bool) -> dict[Node, tuple[Node, ...]]:
    """The root and all that feeds it, each with its feeders and after them."""
    done: dict[Node, tuple[Node, ...]] = {}
    stack: list[tuple[Node, tuple[Node, ...] | None]] = [(root, None)]
    while stack:
        node, fed_by = stack.pop()
        if fed_by is not None:
            done[node] = fed_by
        elif node not in done:
            fed_by = feeders(node, own, in_order)
            stack += [(node, fed_by), *((feeder, None) for feeder in reversed(fed_by))]
    return done
