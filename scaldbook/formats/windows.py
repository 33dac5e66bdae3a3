"""The stretches of a text file that a sample reads."""

from collections.abc import Sequence
from typing import Generic, NamedTuple

from scaldbook.formats.blocks import Block, Body, MisplacedCutError
from scaldbook.formats.files import Span


class Window(NamedTuple, Generic[Block]):
    """Records from the cut at `start` on. A cut at 0 is sure to be right."""

    start: int
    blocks: list[Block]


def windows(body: Body[Block], spans: Sequence[Span]) -> tuple[list[Window[Block]], bool]:
    """The records that start in the spans, and whether they are all that the file has."""
    size = body.text.file.size
    if not body.can_seek:  # Only its start is within reach.
        budget = max(1, sum(stop - start for start, stop in spans))
        head: list[Block] = []
        for block in body.blocks(0, None, max(budget // 4, 2**10)):
            if block.offset - body.start >= budget:
                return [Window(0, head)], False
            head.append(block)
        return [Window(0, head)], True
    if spans[0][0] == 0 and spans[0][1] >= size:
        return [Window(0, list(body.blocks(0, None)))], True
    offsets = [offset for span in spans for offset in span]
    if offsets[0] == 0:
        offsets[1:] = [max(offset, body.start + 1) for offset in offsets[1:]]
    cuts = body.cuts([min(offset, size) for offset in offsets])
    pairs = list(zip(cuts[::2], cuts[1::2], strict=True))
    found = list(filter(None, body.text.file.each(lambda pair: _between(body, *pair), pairs)))
    covered = sum(stop - start for start, stop in pairs)
    return found, len(found) == len(pairs) and covered >= size - body.start


def _between(body: Body[Block], start: int, stop: int) -> Window[Block] | None:
    try:
        return Window(start, list(body.blocks(start, stop)))
    except MisplacedCutError:
        return None


def in_one_block(found: Sequence[Window[Block]]) -> list[Block]:
    """Parsing has a fixed cost, which is most of a small window's."""
    blocks = [block for window in found for block in window.blocks]
    return [first.followed_by(blocks[1:]) for first in blocks[:1]]
