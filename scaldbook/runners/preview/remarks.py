"""What to tell the user of a node's own part."""

from collections.abc import Iterator, Sequence

import polars as pl

from scaldbook.engine.sample import has_equal_rows
from scaldbook.engine.spread import as_table
from scaldbook.errors import PlanError
from scaldbook.plan.graph import has_open_order
from scaldbook.plan.nodes import Debug, Join, Limit, Node, PerRow, Sample, Sort, Trap, Write
from scaldbook.plan.traps import trapped_share
from scaldbook.runners.kinds import Kind
from scaldbook.runners.preview.associativity import unlawful_merges
from scaldbook.runners.preview.causes import likely_cause
from scaldbook.runners.preview.matching import matches
from scaldbook.runners.preview.part import Part
from scaldbook.runners.preview.routes import LEFT
from scaldbook.runners.preview.session import Session
from scaldbook.runners.preview.skew import warnings_of


def remarked(session: Session, node: Node, part: Part) -> Part:
    samples, inputs = [session.own[each] for each in node.inputs], session.inputs_of(node, part)
    if part.error:
        if isinstance(part.error, PlanError) and not any(given.error for given in inputs):
            for cause in filter(None, [_cause(node, samples)]):
                part.error.add_note(cause)
        return part
    remarks = _remarks(node, part, samples, inputs) if all(map(len, _frames(samples))) else ()
    warnings = (*warnings_of(node, part, samples, inputs), *unlawful_merges(node, _frames(inputs)))
    plain = session.own[node]  # A look-up brings just the keys that match, and so hides the rest.
    return part.but(*remarks, warnings=(*plain.warnings, *warnings))


def _remarks(
    node: Node, part: Part, samples: Sequence[Part], inputs: Sequence[Part]
) -> Iterator[str]:
    where = "" if part.kind == "exact" else " of the sample"
    keyed = isinstance(node, Join) and node.how != "cross"
    matched = isinstance(node, Join) and keyed and matches(node, _frames(inputs), LEFT).any()
    if not part.height and not node.inputs:
        yield "has no rows." if part.kind == "exact" else "has no rows in the part that was read."
    elif not part.height and matched:
        yield f"leaves no rows{where}, since each has a match."
    elif not part.height or (keyed and not matched):
        sentences = [f"{'matches' if part.height else 'leaves'} no rows{where}."]
        if not part.trapped and (cause := _cause(node, samples)):
            sentences.append(cause)
        if any(given.kind == "sampled" for given in samples):
            sentences.append("It took values computed from a sample, so a full run may keep some.")
        yield " ".join(sentences)
    elif isinstance(node, Sample) and part.kind != "exact":
        yield "will draw other rows in a full run."
    elif isinstance(node, Sample) and node.by_value and has_equal_rows(inputs[0].frame):
        yield "draws among equal rows, of which a full run may keep more or fewer."
    elif isinstance(node, Limit) and part.height < inputs[0].height and _takes_any(node):
        yield "follows a step that leaves the order open, so a full run may keep other rows."


def _cause(node: Node, samples: Sequence[Part]) -> str | None:
    cause = likely_cause(node, _frames(samples))
    if cause and any(given.kind != "exact" for given in samples):
        return f"In the sample, {cause}"
    return cause and cause[0].upper() + cause[1:]


def _takes_any(limit: Limit) -> bool:
    node = limit.input
    while isinstance(node, PerRow | Debug | Write | Limit | Sample):
        node = node.input
    return not isinstance(node, Sort) and has_open_order(node)


def _frames(parts: Sequence[Part]) -> list[pl.DataFrame]:
    return [part.frame for part in parts]


def refusals(node: Node, rows: pl.DataFrame, kind: Kind) -> Iterator[str]:
    """A note for each sink at the end of a pipe that cannot hold these rows of it."""
    while isinstance(node, Write | Debug):
        if type(node) is Write and (cause := node.sink.refusal(as_table(rows))):
            verb = "may" if kind == "sampled" else "will"
            yield f"`{node.origin.label}` {verb} fail in a full run: {cause}"
        node = node.input


def trap_warnings(session: Session, trap: Trap, covered: Sequence[Node]) -> Iterator[str]:
    own = session.own
    caught = {node: its for node in covered if (its := own[node].trapped)}
    if not caught or own[trap.input].error:
        return
    rows = {each: own[each].height for node in covered for each in (node, *node.inputs)}
    lost = {  # A step that ran out of time would lose the same share of the rest.
        node: its.rows * rows[node.input] // max(1, its.among) if node.inputs else its.rows
        for node, its in caught.items()
    }
    share, limit = float(trapped_share(trap, covered, rows, lost)), trap.max_fraction
    if share == 1:
        yield "takes every row of the sample. A run in which it takes every row fails."
    elif limit is not None and share > limit:
        yield f"takes {100 * share:.3g}% of the sample. A run fails past max_fraction={limit}."
