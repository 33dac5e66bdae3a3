"""What each node shows, so that the rows of a step come from those shown for the step before."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from scaldbook.errors import ScaldbookError
from scaldbook.formats.feed import Feed
from scaldbook.plan.nodes import Join, Node, Read, Sort
from scaldbook.runners.kinds import Kind, weakest
from scaldbook.runners.preview.part import Part, Reads, all_reads
from scaldbook.runners.preview.session import Session
from scaldbook.values.hashing import row_hashes
from scaldbook.values.merge import concat_frames

Notes = tuple[str, ...]
Askers = dict[Part, Node]
"""Parts of one node, each with the node whose own part it went into."""


@dataclass(frozen=True)
class Sampled:
    """A node's rows on the sample. With an `error`, at or before the node, it has none."""

    frame: pl.DataFrame
    kind: Kind
    reads: Reads
    notes: Notes = ()
    error: ScaldbookError | None = None
    cut_short: bool = False
    out_of_time: bool = False
    """Whether time ended at or before the node, so that more `preview_seconds` may show more."""

    searched: int = 0
    estimate: int | None = None
    """Its rows in a full run, where the sample allows a guess."""

    warnings: Notes = ()
    """Of this node alone. They are in `notes` too."""

    kept: str = ""
    """What a cache or a snapshot holds, if the rows come from there."""

    is_endless: bool = False
    """Whether it comes of a feed."""

    @property
    def rows(self) -> int:
        """How many rows the node gave. Of those that a search went through, `frame` keeps few."""
        return max(self.searched, self.frame.height)


def told(session: Session, remarked: Mapping[Node, Sequence[str]]) -> dict[Node, Sampled]:
    """`remarked` has notes that come from outside the preview."""
    notes, sorted_nodes = _notes(session, remarked), set[Node]()
    for node in session.own:
        if isinstance(node, Sort) or not sorted_nodes.isdisjoint(node.inputs):
            sorted_nodes.add(node)
    used: dict[Node, Askers] = {node: {} for node in session.own}
    result = {}
    for node, own in reversed(session.own.items()):
        askers = {own: node} | used[node]
        shown = _shown(own, list(used[node]), mixes=node not in sorted_nodes)
        for part in shown:
            for source, given in zip(node.inputs, session.inputs_of(node, part), strict=True):
                used[source].setdefault(given, node if part is own else askers[part])
        its_notes = [note for part in shown for note in notes[node][part]]
        if shown[0] is not own and shown[0].height:
            its_notes.append(_why_shown(askers[shown[0]], shown[0].height, len(shown) > 1))
        result[node] = _sampled(node, own, shown, tuple(dict.fromkeys(its_notes)))
    for node in session.own:
        is_feed = isinstance(node, Read) and isinstance(node.source, Feed)
        if is_feed or any(result[source].is_endless for source in node.inputs):
            result[node] = replace(result[node], is_endless=True)
    return dict(reversed(result.items()))


def _shown(own: Part, used: Sequence[Part], mixes: bool) -> list[Part]:
    """What a filter's search found comes with the sample, to show what the filter drops too."""
    if failed := [part for part in (own, *used) if part.error]:
        return failed[:1]
    found = [part for part in used if part is not own and part.beyond]
    found = [part for part in found if part.height or (mixes and part.searched)]
    if own.kind == "exact" or not found:
        return [own]
    if not mixes or any(part.kind == "sampled" for part in (own, *found)):
        return [own] if own in used else found[:1]
    return [*found, own] if own in used or any(part.searched for part in found) else found


def _why_shown(asker: Node, rows: int, among_others: bool) -> str:
    deed = "looked up" if isinstance(asker, Join) else "found"
    which = f"The first {rows:,} rows are" if rows > 1 else "The first row is"
    return (
        f"{which if among_others else 'This is'} what `{asker.origin.label}` {deed} in the input."
    )


def _sampled(node: Node, own: Part, shown: Sequence[Part], notes: Notes) -> Sampled:
    kinds = [part.kind if part is own else weakest(part.kind, "real") for part in shown]
    return Sampled(
        _without_repeats([part.frame for part in shown]),
        weakest(*kinds),
        all_reads(shown),
        notes,
        shown[0].error,
        any(part.cut_short for part in shown),
        any(part.out_of_time for part in shown),
        max(part.searched for part in shown),
        None if not own.estimate and own.kind != "exact" else round(own.estimate or 0),
        _sentences(node, own.warnings),
    )


def _without_repeats(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Parts may overlap, so each gives only the rows that no earlier one could have."""
    whole, *others = frames
    for frame in others if whole.width else ():
        known = np.isin(row_hashes(frame.get_columns()), row_hashes(whole.get_columns()))
        whole = concat_frames([whole, frame.filter(pl.Series(~known))])
    return whole


def _notes(
    session: Session, remarked: Mapping[Node, Sequence[str]]
) -> dict[Node, dict[Part, Notes]]:
    """For every part of every node, its remarks after those of all that it was made from."""
    notes: dict[Node, dict[Part, Notes]] = {node: {own: ()} for node, own in session.own.items()}

    def links(node: Node, part: Part) -> list[tuple[Node, Part]]:
        return list(zip(node.inputs, session.inputs_of(node, part), strict=True))

    for node in reversed(notes):
        for part in notes[node]:
            for source, given in links(node, part):
                notes[source][given] = ()
    for node, parts in notes.items():
        standing = (*_trapped(session, node), *session.own[node].warnings)
        for part in parts:
            before = (note for source, given in links(node, part) for note in notes[source][given])
            its = _sentences(node, (*part.remarks, *standing))
            parts[part] = tuple(
                dict.fromkeys((*before, *remarked.get(node, ()), *part.notes, *its))
            )
    return notes


def _trapped(session: Session, node: Node) -> Iterator[str]:
    if caught := session.own[node].trapped:
        rows = f"{caught.rows:,} of {caught.among:,} rows" if caught.among > 1 else "its one row"
        yield f"sends {rows} to the trap, most often for {caught.cause}"


def _sentences(node: Node, remarks: Sequence[str]) -> Notes:
    return tuple(f"`{node.origin.label}` {remark}" for remark in remarks)
