"""One preview's state, and the making of a node's part from parts of its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from scaldbook.engine.key_types import stray_keys
from scaldbook.errors import described
from scaldbook.formats.base import Split
from scaldbook.plan.nodes import Aggregate, Debug, Join, Node, Sort, Write
from scaldbook.runners.kinds import kind_of, weakest
from scaldbook.runners.preview.budget import Budget
from scaldbook.runners.preview.estimates import share_of
from scaldbook.runners.preview.pacing import Output, Pacer
from scaldbook.runners.preview.part import Caught, Part, all_reads
from scaldbook.values.equality import polars_can_compare

_DOUBT = "This step took values computed from a sample, so the full run may not fail."


@dataclass
class Session:
    budget: Budget
    pacer: Pacer
    own: dict[Node, Part] = field(default_factory=dict)
    stamps: dict[Node, str] = field(default_factory=dict)
    """Equal for two nodes only if they give the same rows, as their sources are now."""

    splits: dict[str, list[Split]] = field(default_factory=dict)

    def step(self, node: Node, inputs: Sequence[Part]) -> Part:
        if isinstance(node, Debug | Write) or any(given.error for given in inputs):
            return self.passed_on(node, inputs)
        return self.made(node, inputs, self.run(node, [given.frame for given in inputs]))

    def run(
        self, node: Node, frames: Sequence[pl.DataFrame], begun: Output | None = None
    ) -> Output:
        return self.pacer.run(node, frames, begun)

    def passed_on(self, node: Node, inputs: Sequence[Part]) -> Part:
        """The part of a node that gives its input as it is, or whose input has failed."""
        error = next((given.error for given in inputs if given.error), None)
        part = Part.failed(node.fields, error) if error else inputs[0]
        links = self._links(node, inputs)
        return replace(part, inputs=links, remarks=(), warnings=(), notes=(), trapped=None)

    def made(self, node: Node, inputs: Sequence[Part], output: Output) -> Part:
        given, cut = inputs[0].height, output.full or output.late
        links = self._links(node, inputs)
        kind = kind_of(node, [weakest(each.kind, "real") if cut else each.kind for each in inputs])
        if error := output.error:
            if cut or any(each.kind == "sampled" for each in inputs):
                error.uncertain = True
                error.add_note(_DOUBT)
            return Part.failed(node.fields, error).but(inputs=links)
        if kind == "real" and isinstance(node, Aggregate) and _mixes_types(output.frame):
            kind = "sampled"  # Of equal keys, such as 1 and 1.0, the full run keeps the first.
        remarks = []
        if output.late:
            remarks.append(f"ran out of time after {output.taken:,} of {given:,} sampled rows.")
        if output.full:
            remarks.append("made more rows than a preview holds.")
        if isinstance(node, Sort) and kind == "real":
            remarks.append("sorted only the sample, so other rows may come first.")
        share: float | None = 1.0
        if output.truncated:
            share = None
        elif kind != "exact":
            share = share_of(node, inputs, output.taken / given if given else 1, len(output.frame))
        return Part(
            output.frame,
            kind,
            share,
            all_reads(inputs),
            links,
            tuple(remarks),
            tuple(stray_keys(node, output.tally)) if isinstance(node, Join) else (),
            cut_short=cut or any(each.cut_short for each in inputs),
            out_of_time=output.late or any(each.out_of_time for each in inputs),
            beyond=any(link and link.beyond for link in links),
            trapped=_caught(output),
        )

    def inputs_of(self, node: Node, part: Part) -> list[Part]:
        links = part.inputs or [None] * len(node.inputs)
        return [link or self.own[source] for source, link in zip(node.inputs, links, strict=True)]

    def _links(self, node: Node, inputs: Sequence[Part]) -> tuple[Part | None, ...]:
        pairs = zip(node.inputs, inputs, strict=True)
        return tuple(None if given is self.own.get(source) else given for source, given in pairs)


def _mixes_types(frame: pl.DataFrame) -> bool:
    return not all(map(polars_can_compare, frame.dtypes))


def _caught(output: Output) -> Caught | None:
    if not (tally := output.tally).trapped:
        return None
    example = tally.examples[tally.trapped.most_common(1)[0][0]]
    return Caught(tally.trapped.total(), output.taken, described(example.__cause__ or example))
