"""A plan as a picture: a card for each step, in a band for each stage."""

from collections.abc import Iterator, Sequence

from scaldbook.display import captions
from scaldbook.display.dot import Box, Point, lay_out
from scaldbook.display.markup import Markup, stylesheet, tag
from scaldbook.display.text import counted, printable, width, wrapped
from scaldbook.runners.outline import PlanStep

# In pixels, for the fonts of plan.css.
_CHARACTER = 7.25
_SMALL_CHARACTER = 6.65
_LINE = 17
_MARGIN_X, _MARGIN_Y = 10, 5
_BORDER = 7  # The part of Graphviz's margin that is cut off.
_SMALLEST_SCALE = 0.8

_COLUMNS_IN_A_CHAIN, _COLUMNS_IN_BRANCHES = 52, 38


def to_svg(steps: Sequence[PlanStep]) -> Markup:
    is_chain = all(step.inputs == (place,) for place, step in enumerate(steps[1:]))
    cards = [_Card(s, _COLUMNS_IN_A_CHAIN if is_chain else _COLUMNS_IN_BRANCHES) for s in steps]
    widest = max(card.width for card in cards)
    layout = lay_out(steps, [(widest if is_chain else card.width, card.height) for card in cards])
    wide, high = (round(extent) - 2 * _BORDER for extent in layout.whole[2:])
    return tag(
        "svg",
        stylesheet("plan.css"),
        *(_band(stage, box) for stage, box in layout.stages.items()),
        *(_arrows(steps[head], curves) for head, curves in layout.edges.items()),
        *(card.drawn(layout.steps[position]) for position, card in enumerate(cards)),
        xmlns="http://www.w3.org/2000/svg",
        css="sb-graph",
        viewBox=f"{_BORDER} {_BORDER} {wide} {high}",
        width=wide,
        height=high,
        style=f"min-width: {wide * _SMALLEST_SCALE:.0f}px",
        aria_label=f"A plan of {counted(len(steps), 'step')}",
    )


def _band(stage: int, box: Box) -> Markup:
    name = tag("text", f"stage {stage}", x=box.x + 6, y=box.y - 4)
    return tag("g", tag("rect", rx=9, **box._asdict()), name, css="sb-stage")


def _arrows(into: PlanStep, curves: Sequence[Sequence[Point]]) -> Markup:
    """The curves end at one point, so they share a tip and a caption."""
    end, exchange = curves[0][-1], captions.exchange(into)
    return tag(
        "g",
        tag("path", d=" ".join(map(_path, curves))),
        tag("path", d=f"M{end.x},{end.y} l-3.5,-6 h7 z", css="sb-tip"),
        tag("text", exchange, x=end.x + 10, y=end.y - 8) if exchange else None,
        css="sb-edge sb-exchange" if exchange else "sb-edge",
    )


def _path(curve: Sequence[Point]) -> str:
    """Graphviz's curve, kept from swinging back upwards."""
    path = f"M{curve[0].x},{curve[0].y}"
    for first, second, end in zip(curve[1::3], curve[2::3], curve[3::3], strict=True):
        middle = round((first.y + second.y) / 2, 2)
        path += f" C{first.x},{min(first.y, middle)} {second.x},{max(second.y, middle)}"
        path += f" {end.x},{end.y}"
    return path


class _Card:
    """The step's label and row count and, under them, its remark."""

    def __init__(self, step: PlanStep, columns: int) -> None:
        self.step, self.remark, self.rows = step, captions.remark(step), captions.row_count(step)
        self.label = wrapped(step.label, columns, "  ") or [""]
        self.why = wrapped(self.remark.why, columns + 4) if self.remark else []
        rows = _SMALL_CHARACTER * (len(self.rows) + 2)
        widths = [_CHARACTER * width(line) for line in self.label]
        widths += [_SMALL_CHARACTER * width(line) for line in self.why]
        widths.append(rows + (self._pill_width() if self.remark else widths[len(self.label) - 1]))
        self.width = round(max(widths)) + 2 * _MARGIN_X
        lines = len(self.label) + bool(self.remark) + len(self.why)
        self.height = lines * _LINE + 2 * _MARGIN_Y + (3 if self.remark else 0)

    def _pill_width(self) -> int:
        return round(_SMALL_CHARACTER * len(self.remark.word)) + 12 if self.remark else 0

    def drawn(self, box: Box) -> Markup:
        step = self.step
        state = self.remark.word if self.remark else "unreached" if step.rows is None else "plain"
        tooltip = map(printable, [str(step.place), f"fields: {', '.join(step.fields)}"])
        return tag(
            "g",
            tag("title", "\n".join(tooltip)),
            tag("rect", width=box.width, height=box.height, rx=6, css="sb-card"),
            *self._contents(box.width),
            css=f"sb-step sb-{state.lower()}",
            transform=f"translate({box.x},{box.y})",
        )

    def _contents(self, card_width: float) -> Iterator[Markup]:
        verb, bracket, rest = self.label[0].partition("(")
        y = _MARGIN_Y + _LINE - 4
        yield tag("text", tag("tspan", verb), bracket, rest, x=_MARGIN_X, y=y)
        for line in self.label[1:]:
            y += _LINE
            yield tag("text", line, x=_MARGIN_X, y=y)
        if self.remark:
            y += _LINE + 1
            wide = self._pill_width()
            yield tag("rect", x=_MARGIN_X, y=y - 11, width=wide, height=15, rx=7.5, css="sb-badge")
            yield tag("text", self.remark.word, x=_MARGIN_X + wide / 2, y=y, css="sb-word")
        yield tag("text", self.rows, x=card_width - _MARGIN_X, y=y, css="sb-count")
        for line in self.why:
            y += _LINE
            yield tag("text", line, x=_MARGIN_X, y=y + 1, css="sb-why")
