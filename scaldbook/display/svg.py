"""A plan as a picture: a card for each step, in a band for each stage."""

from collections.abc import Iterator, Sequence

from scaldbook.display.captions import Caption, captions_of
from scaldbook.display.dot import Box, Point, lay_out
from scaldbook.display.marks import Mark
from scaldbook.display.markup import Markup, stylesheet, tag
from scaldbook.display.text import counted, width, wrapped
from scaldbook.runners.skeleton import SkeletonStep

# In pixels, for the fonts of graph.css.
_CHARACTER, _SMALL_CHARACTER = 7.25, 6.05
_LINE, _SMALL_LINE = 16, 14
_MARGIN_X, _MARGIN_Y = 9, 4
_BORDER = 7  # The part of Graphviz's margin that is cut off.

_COLUMNS_IN_A_CHAIN, _COLUMNS_IN_BRANCHES = 54, 46
_COLUMNS_FOR_THE_RUN = len(" 999,999,999 in full")


def to_svg(steps: Sequence[SkeletonStep], marks: Sequence[Mark]) -> Markup:
    """The marks change no size or place, so a page can change them in a picture that it has."""
    is_chain = all(step.inputs == (place,) for place, step in enumerate(steps[1:]))
    captions = captions_of(steps)
    columns = _COLUMNS_IN_A_CHAIN if is_chain else _COLUMNS_IN_BRANCHES
    card_width = max(_needed_width(caption, columns) for caption in captions)
    cards = [_Card(caption, card_width) for caption in captions]
    layout = lay_out(steps, [(card_width, card.height) for card in cards])
    wide, high = (round(extent) - 2 * _BORDER for extent in layout.whole[2:])
    return tag(
        "svg",
        stylesheet("graph.css"),
        tag("rect", x=_BORDER, y=_BORDER, width=wide, height=high, css="sb-paper"),
        *(_band(stage, box) for stage, box in layout.stages.items()),
        *(_arrows(captions[head].exchange, curves) for head, curves in layout.edges.items()),
        *(card.drawn(layout.steps[place], marks[place]) for place, card in enumerate(cards)),
        xmlns="http://www.w3.org/2000/svg",
        css="sb-graph",
        viewBox=f"{_BORDER} {_BORDER} {wide} {high}",
        width=wide,
        height=high,
        aria_label=f"A plan of {counted(len(steps), 'step')}",
    )


def _band(stage: int, box: Box) -> Markup:
    name = tag("text", f"stage {stage}", x=box.x + 6, y=box.y - 4)
    return tag("g", tag("rect", rx=9, **box._asdict()), name, css="sb-stage")


def _arrows(exchange: str, curves: Sequence[Sequence[Point]]) -> Markup:
    """The curves end at one point, so they share a tip and a caption."""
    end = curves[0][-1]
    side = -1 if any(curve[0].x > end.x + _BORDER for curve in curves) else 1  # The free one.
    place = {"x": end.x + 10 * side, "y": end.y - 10, "text_anchor": "end" if side < 0 else None}
    return tag(
        "g",
        tag("path", d=" ".join(map(_path, curves))),
        tag("path", d=f"M{end.x},{end.y} l-3.5,-6 h7 z", css="sb-tip"),
        tag("text", exchange, **place) if exchange else None,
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


def _needed_width(caption: Caption, columns: int) -> int:
    label = _CHARACTER * min(width(caption.label), columns)
    counts = _pill_width(caption) + _SMALL_CHARACTER * (len(caption.rows) + _COLUMNS_FOR_THE_RUN)
    return round(max(label, counts)) + 1 + 2 * _MARGIN_X


def _pill_width(caption: Caption) -> int:
    """With the gap after it."""
    return round(_SMALL_CHARACTER * len(caption.remark.word)) + 16 if caption.remark else 0


class _Card:
    """The step's label; its rows on the sample and in full; and what there is to say of it."""

    def __init__(self, caption: Caption, card_width: int) -> None:
        self.caption, self.width = caption, card_width
        room = card_width - 2 * _MARGIN_X
        self.label = wrapped(caption.label, int(room / _CHARACTER), "  ") or [""]
        columns = int(room / _SMALL_CHARACTER)
        why = caption.remark.why if caption.remark else ""
        self.notes = [(line, "sb-why") for line in wrapped(why, columns, most=3)]
        for warning in caption.warnings:
            lines = wrapped(f"▲ {warning}", columns, "  ", most=3)
            self.notes += [(line, "sb-warning") for line in lines]
        self.height = (len(self.label) + 1) * _LINE + len(self.notes) * _SMALL_LINE
        self.height += 2 * _MARGIN_Y + 1

    def drawn(self, box: Box, mark: Mark) -> Markup:
        caption = self.caption
        look = caption.remark.word if caption.remark else "unreached" * caption.unreached or "plain"
        return tag(
            "g",
            tag("rect", width=self.width, height=self.height, rx=6, css="sb-card"),
            tag(
                "rect",
                width=round(self.width * mark.share),
                height=self.height,
                rx=6,
                css="sb-fill",
            ),
            *self._contents(mark),
            css=f"sb-step sb-{look.lower()}" + " sb-warned" * bool(caption.warnings),
            transform=f"translate({box.x},{box.y})",
            data_run=mark.state,
        )

    def _contents(self, mark: Mark) -> Iterator[Markup]:
        caption = self.caption
        verb, bracket, rest = self.label[0].partition("(")
        y = _MARGIN_Y + _LINE - 4
        yield tag("text", tag("tspan", verb), bracket, rest, x=_MARGIN_X, y=y)
        for line in self.label[1:]:
            y += _LINE
            yield tag("text", line, x=_MARGIN_X, y=y)
        y += _LINE
        pill = _pill_width(caption)
        if caption.remark:
            yield tag(
                "rect", x=_MARGIN_X, y=y - 10, width=pill - 6, height=13, rx=6.5, css="sb-badge"
            )
            yield tag("text", caption.remark.word, x=_MARGIN_X + 5, y=y, css="sb-word")
        yield tag("text", caption.rows, x=_MARGIN_X + pill, y=y, css="sb-count")
        yield tag(
            "text",
            mark.rows or caption.estimate,
            x=self.width - _MARGIN_X,
            y=y,
            css="sb-full sb-true" if mark.rows else "sb-full",
            data_estimate=caption.estimate,
        )
        for line, css in self.notes:
            y += _SMALL_LINE
            yield tag("text", line, x=_MARGIN_X, y=y + 1, css=css)
