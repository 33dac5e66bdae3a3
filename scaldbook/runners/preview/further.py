"""When a node's rows on the sample will not do, and where to look for better ones."""

from collections.abc import Sequence
from dataclasses import replace

from scaldbook.lambdas.conditions import leading_comparisons
from scaldbook.lambdas.forms import Readings
from scaldbook.plan.nodes import Join, Limit, Node, PerRow, Sample, Union
from scaldbook.plan.steps import Filter, FlatMap, MapBatches
from scaldbook.plan.tokens import digest
from scaldbook.runners.kinds import shows_unmatched, truer, weakest
from scaldbook.runners.preview.keys import Keys
from scaldbook.runners.preview.lookup import Lookups, keys_of
from scaldbook.runners.preview.matching import paired
from scaldbook.runners.preview.part import Part
from scaldbook.runners.preview.routes import LEFT, RIGHT, driving_side, join_keys
from scaldbook.runners.preview.screening import screened
from scaldbook.runners.preview.search import Goal, Search
from scaldbook.runners.preview.session import Session
from scaldbook.runners.preview.sources import confirm_types
from scaldbook.values.codec import to_column
from scaldbook.values.merge import concat_columns


def may_look_further(node: Node, inputs: Sequence[Part]) -> bool:
    if all(given.kind == "exact" for given in inputs):
        return False
    match node:
        case PerRow(steps=(Filter() | FlatMap() | MapBatches(),)) | Limit() | Sample():
            return True
    return isinstance(node, Join) and node.how != "cross"


def looked_further(session: Session, node: Node, plain: Part) -> Part:
    """`plain` is what the node made of its inputs' own parts."""
    if isinstance(node, Sample):
        return _drawn(session, node, plain)
    lookups = Lookups(session)
    if isinstance(node, Limit):
        part = _first_rows(lookups, node, plain)
    elif isinstance(node, PerRow) and plain.kind == "sampled" and not plain.height:
        part = _one_group(lookups, node, plain)
    else:
        part = _looked_up(lookups, node, plain) if isinstance(node, Join) else plain
        if _is_starved(lookups, part) and not _is_hopeless(session, node, plain):
            part = _better(_searched(lookups, node), part).but(trapped=plain.trapped)
    if lookups.late and not part.error:
        remark = f"ran out of time after searching {_percent(lookups.late[0])} of its input."
        return part.but(remark, out_of_time=True, cut_short=True)
    return part


def _is_starved(lookups: Lookups, part: Part) -> bool:
    return part.kind == "real" and part.height < lookups.session.budget.rows and not lookups.late


def _is_hopeless(session: Session, node: Node, plain: Part) -> bool:
    """Whether time has run out on the way to these rows, or a trap takes them all."""
    inputs = [session.own[source] for source in node.inputs]
    if late := [given for given in inputs if given.out_of_time]:
        return any(given.height < session.budget.rows for given in late)
    return plain.out_of_time or bool(plain.trapped and plain.trapped.rows == plain.trapped.among)


def _searched(lookups: Lookups, node: Node) -> Part:
    rows = lookups.session.budget.rows
    if (part := screened(lookups, node)) and part.height >= rows:
        lookups.late.clear()
        return part.but(out_of_time=False)
    if not part or _is_starved(lookups, part):
        part = lookups.search(node, Goal(rows))
        lookups.late.reverse()  # A note tells of the first, and its own search ended last.
    return part


def _looked_up(lookups: Lookups, node: Join, plain: Part) -> Part:
    session = lookups.session
    parts = [session.own[side] for side in node.inputs]
    if node.how == "outer":
        return _better(_outer(lookups, node, parts), plain)
    side = driving_side(node, session.own)
    if parts[1 - side].kind == "exact":
        if plain.height >= session.budget.rows or node.how not in ("inner", "semi"):
            return plain
        side = 1 - side  # All of its keys are at hand, so one pass may find every match.
    parts[1 - side] = other = lookups.other_side(node, side, parts[side], thorough=False)
    part = paired(session, node, parts)
    if other.kind != "exact" and not (shows_unmatched(node, side) or lookups.late or part.error):
        part = part.but(f"searched {_percent(other)} of the other side, so more rows may match.")
    return part if node.how == "anti" else _better(part, plain)


def _one_group(lookups: Lookups, node: PerRow, plain: Part) -> Part:
    """A filter that starts by asking for one key of an aggregate can look that key up."""
    match node.steps:
        case (Filter(call=call, keep=True),):
            for place, op, value in leading_comparisons(call.function)[:1]:
                if op == "==":
                    its_id = digest(node.token)
                    wanted = list(dict.fromkeys(value)) if isinstance(value, Readings) else [value]
                    keys = Keys(node.origin, (call.inputs[place],), (to_column(wanted),), its_id)
                    return lookups.session.step(node, [lookups.find(node.input, keys, True)])
    return plain


def _outer(lookups: Lookups, node: Join, parts: list[Part]) -> Part:
    """Joins each side's rows that have a key of either sample."""
    given = [keys_of(node, side, parts[side]) for side in (LEFT, RIGHT)]
    columns = tuple(map(concat_columns, zip(*(keys.columns for keys in given), strict=True)))
    its_id, sides = digest(*(keys.id for keys in given)), []
    for side, part in enumerate(parts):
        keys = Keys(node.origin, join_keys(node, side), columns, its_id)
        sides.append(part if part.kind == "exact" else lookups.find(node.inputs[side], keys, True))
    part = paired(lookups.session, node, sides)
    share = min(1.0, sum(each.share or 0 for each in parts if each.kind != "exact"))
    return part.but(kind=weakest(part.kind, "real"), share=part.share and part.share * share)


def _first_rows(lookups: Lookups, node: Limit, plain: Part) -> Part:
    """Where the input has an order, a limit's rows come from the head of its sources."""
    session = lookups.session
    if not node.n:
        return plain.but(kind="exact", share=1.0)
    search = Search(session, node.input, Goal(node.n, in_order=True), lookups.other_side)
    if not search.keeps_order:
        return plain
    head = search.run()
    if search.ran_out_of_time:
        lookups.late.append(head)
    part = session.step(node, [head])
    if part.error or part.kind == "exact" or (head.cut_short and search.passes(Union)):
        return part
    if part.height == node.n:
        lookups.late.clear()
        if not all(confirm_types(session, read) for read in search.sources):
            remark = "ran out of time to confirm the types that were guessed for its input."
            return part.but(remark, kind="real", out_of_time=True)
        return part.but(kind="exact", share=1.0, cut_short=False, out_of_time=False)
    return _better(part.but(kind="real"), plain)


def _drawn(session: Session, node: Sample, plain: Part) -> Part:
    """Which rows a full run draws is unknown, so any will do, as long as there are enough."""
    given = session.own[node.input]
    least = 2 * session.budget.rows / max(1, given.height)
    if not 0 < node.fraction < least:
        return plain
    part = session.step(replace(node, fraction=min(1.0, least)), [given])
    estimate = (given.estimate or 0) * node.fraction
    return part.but(share=part.height / estimate if estimate else None)


def _better(part: Part, plain: Part) -> Part:
    """A search that was cut short may have found less than the sample holds."""
    if part.error or not part.cut_short or not plain.height:
        return part
    if part.height and part.kind != plain.kind:
        return part if truer(part.kind, plain.kind) else plain
    return part if part.height >= plain.height else plain


def _percent(part: Part) -> str:
    read = sum(read for read, _ in part.reads.values())
    percent = min(99, 100 * read // max(1, part.source_bytes))
    return f"{percent}%" if percent else "under 1%"
