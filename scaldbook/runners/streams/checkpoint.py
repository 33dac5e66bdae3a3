"""Opening a stream's checkpoint, which commits its marks, its state and its output together."""

import time
from collections.abc import Collection

from scaldbook.errors import PlanError
from scaldbook.formats.store.database import Database
from scaldbook.plan.nodes import Write
from scaldbook.runners.streams.cutting import Cut
from scaldbook.runners.streams.job import StreamRun
from scaldbook.runners.streams.logic import logic_of
from scaldbook.runners.streams.modes import is_endless
from scaldbook.runners.streams.states import Waiting


def resume(database: Database, run: StreamRun, cut: Cut) -> str:
    """Refuses state that other logic left. Gives a name that the stream keeps for life."""
    states = cut.named_states()
    sinks = [root for root in run.roots if type(root) is Write and is_endless(root)]
    kept = (state.node for state in states.values() if not isinstance(state, Waiting))
    written = [cut.ledger.written[node.origin.number] for node in kept]
    now = {"logic": logic_of([*sinks, *written]), "states": sorted(states)}
    before = database.fact("stream") or now | {"name": f"{time.time_ns():x}"}
    if before["states"] != now["states"]:
        raise _changed(run, "Its windows, keys or aggregators differ", ())
    if before["logic"] != now["logic"] and not run.accepts_changes:
        keep = "pass accept_changes=True to keep the results so far and go on with the new logic"
        raise _changed(run, "A step, a function or a value that one uses differs", [keep])
    database.note("stream", before | now)
    return str(before["name"])


def _changed(run: StreamRun, what: str, other_ways: Collection[str]) -> PlanError:
    ways = [f"delete {run.checkpoint} and the output to start afresh", *other_ways]
    return PlanError(
        f"This stream's logic has changed since it left its state in {run.checkpoint}. {what}. "
        f"Change it back, write somewhere else, or {', or '.join(ways)}."
    )
