"""A plan in Graphviz's language, and where Graphviz puts its parts."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from scaldbook.display.captions import Caption, captions_of
from scaldbook.display.stages import stages_of
from scaldbook.display.text import wrapped
from scaldbook.runners.skeleton import SkeletonStep

if TYPE_CHECKING:
    import graphviz

_COLUMNS = 56
_POINTS_PER_INCH = 72
_NAME_HEIGHT = 13
_ROOM_FOR_A_NAME = '<<table border="0" cellspacing="0"><tr><td height="4"></td></tr></table>>'
_STYLES = {"compiled": "rounded,bold", "Python": "rounded,dashed", "failed": "diagonals,bold"}


def to_dot(steps: Sequence[SkeletonStep]) -> str:
    captions = captions_of(steps)
    graph = _graph(
        steps,
        stage=lambda number: {"label": f"stage {number}", "labeljust": "l"},
        nodes=list(map(_described, captions)),
        edge=lambda _, head: {"label": captions[head].exchange or None},
    )
    graph.node_attr["fontname"] = "monospace"
    return str(graph.source)


def _described(caption: Caption) -> dict[str, str]:
    import graphviz

    remark = caption.remark
    texts = [caption.label, str(remark or ""), caption.rows, caption.estimate, *caption.warnings]
    lines = (line for text in texts for line in wrapped(text, _COLUMNS, "  "))
    # Graphviz reads backslash escapes and HTML entities in a label.
    label = "".join(graphviz.escape(line.replace("&", "&amp;")) + r"\l" for line in lines)
    return {"label": graphviz.nohtml(label), "style": _STYLES[remark.word] if remark else "rounded"}


def _graph(
    steps: Sequence[SkeletonStep],
    stage: Callable[[int], Mapping[str, str]],
    nodes: Sequence[Mapping[str, str]],
    edge: Callable[[int, int], Mapping[str, str | None]],
) -> "graphviz.Digraph":
    """The steps, with these attributes."""
    import graphviz

    graph = graphviz.Digraph("plan", node_attr={"shape": "box"})
    for number, positions in enumerate(stages_of(steps), start=1):
        with graph.subgraph(name=f"cluster_{number}", graph_attr=stage(number)) as cluster:
            for position in positions:
                cluster.node(str(position), **nodes[position])
    for position, step in enumerate(steps):
        for source in step.inputs:
            graph.edge(str(source), str(position), **edge(source, position))
    return graph


class Point(NamedTuple):
    x: float
    y: float


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Layout:
    """Places in pixels from the top left."""

    whole: Box
    stages: dict[int, Box]
    """Each has room for its name above it."""
    steps: dict[int, Box]
    edges: dict[int, list[list[Point]]]
    """The control points of each curve into a step."""


def lay_out(steps: Sequence[SkeletonStep], sizes: Sequence[tuple[float, float]]) -> Layout:
    """Graphviz gets empty boxes of these sizes, so the result depends on no installed font."""
    graph = _graph(
        steps,
        stage=lambda _: {"margin": "6", "label": _ROOM_FOR_A_NAME},
        nodes=[{"width": _inches(width), "height": _inches(height)} for width, height in sizes],
        edge=lambda tail, head: {
            "minlen": "1" if len(steps[head].inputs) == 1 else "2",  # Room for arrows to meet.
            "weight": "8" if steps[head].inputs[0] == tail else "1",  # Keeps the trunk straight.
        },
    )
    graph.graph_attr.update(newrank="true", ordering="in", ranksep=_inches(14), nodesep=_inches(14))
    graph.node_attr.update(label="", fixedsize="true")
    graph.edge_attr.update(arrowhead="none", tailport="s", headport="n")
    return _laid_out(graph.source)


@lru_cache(16)  # Most edits of a cell leave its boxes as they were.
def _laid_out(dot: str) -> Layout:
    import pygraphviz

    return _layout_of(json.loads(pygraphviz.AGraph(string=dot).draw(None, "json0", "dot")))


def _inches(points: float) -> str:
    return f"{points / _POINTS_PER_INCH:.4f}"


def _layout_of(drawn: dict[str, Any]) -> Layout:
    *_, width, height = map(float, drawn["bb"].split(","))

    def points(text: str) -> list[Point]:
        numbers = list(map(float, text.replace(",", " ").split()))
        pairs = zip(numbers[::2], numbers[1::2], strict=True)
        return [Point(x, round(height - y, 2)) for x, y in pairs]

    layout = Layout(Box(0, 0, width, height), {}, {}, {})
    for part in drawn["objects"]:
        number = int(part["name"].removeprefix("cluster_"))
        if "bb" in part:
            (left, bottom), (right, top) = points(part["bb"])
            top += _NAME_HEIGHT
            layout.stages[number] = Box(left, top, round(right - left), round(bottom - top))
        else:
            ((x, y),) = points(part["pos"])
            wide, high = (round(float(part[key]) * _POINTS_PER_INCH) for key in ("width", "height"))
            layout.steps[number] = Box(round(x - wide / 2), round(y - high / 2), wide, high)
    for edge in drawn.get("edges", ()):
        head = int(drawn["objects"][edge["head"]]["name"])
        layout.edges.setdefault(head, []).append(points(edge["pos"]))
    return layout
