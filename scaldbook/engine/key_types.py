"""The sorts of value, such as text or numbers, that a join has seen in its keys."""

from collections.abc import Iterator

import polars as pl

from scaldbook.engine import sort
from scaldbook.engine.context import Batches, Context, Tally
from scaldbook.engine.hash_join import keys_of
from scaldbook.errors import PlanError
from scaldbook.plan.nodes import Join, Side
from scaldbook.values.dtypes import MARK
from scaldbook.values.equality import families
from scaldbook.values.frames import columns_of
from scaldbook.values.sql_equality import sql_families


def note_families(node: Join, side: Side, rows: pl.DataFrame, context: Context) -> None:
    for place, column in enumerate(columns_of(rows, keys_of(node, side))):
        for path, found in sql_families(column) if node.origin.is_sql else [((), families(column))]:
            context.tally.key_families[node.token, int(side == "right"), (place, *path)] |= found


def _compared(tally: Tally) -> Iterator[tuple[str, int, set[str], set[str]]]:
    """A join's token, a key's place, and the sorts on each side. Objects may equal anything."""
    seen = tally.key_families
    for token, way in sorted({(token, way) for token, _, way in seen}):
        left, right = (seen.get((token, side, way)) for side in (0, 1))
        if left and right and "objects" not in left | right:
            yield token, way[0], left, right


def _sides(node: Join, tally: Tally) -> Iterator[list[tuple[str, set[str]]]]:
    for token, place, *sorts in _compared(tally):
        if token == node.token:
            names = (keys[place].lstrip(MARK) for keys in (node.left_on, node.right_on))
            keys = map("{!r} on the {}".format, names, ("left", "right"))
            yield list(zip(keys, sorts, strict=True))


def check_key_types(node: Join, tally: Tally) -> None:
    """Refuses a join whose keys could never be equal, such as text and numbers."""
    advice = "Cast one of them." if node.origin.is_sql else "Convert one of them with map first."
    for (left, lefts), (right, rights) in _sides(node, tally):
        if lefts.isdisjoint(rights):
            raise PlanError(
                f"This join can match nothing: {left} holds {_listed(lefts)}, "
                f"and {right} holds {_listed(rights)}. {advice}",
                node.origin.place,
            )


def stray_keys(node: Join, tally: Tally) -> Iterator[str]:
    """Sentences, whose subject is the join, on the sorts of value that just one side has."""
    advice = "CAST the key to one type" if node.origin.is_sql else "convert the key with map first"
    for sides in _sides(node, tally):
        for (own, sorts), (other, theirs) in sides, sides[::-1]:
            if sorts - theirs:
                yield (
                    f"found no match for the {_listed(sorts - theirs)} in {own}, since it saw "
                    f"only {_listed(theirs)} in {other}. To match them, {advice}."
                )


def _listed(sorts: set[str]) -> str:
    return " and ".join(sorted(sorts))


def any_clash(tally: Tally) -> bool:
    """Whether a join would be refused, unless it is given more rows."""
    return any(left.isdisjoint(right) for *_, left, right in _compared(tally))


def head(n: int, batches: Batches, context: Context) -> Batches:
    """The first rows. It reads on until no join before it could be refused for want of the rest."""
    yield from sort.head(n, batches, context)
    while any_clash(context.tally) and next(batches, None) is not None:
        pass
