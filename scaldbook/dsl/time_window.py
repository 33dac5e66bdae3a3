"""Lowering `window`."""

from datetime import timedelta

from scaldbook.dsl import arguments
from scaldbook.dsl.base import with_steps
from scaldbook.errors import PlanError
from scaldbook.plan.actions import Sessions
from scaldbook.plan.nodes import Groups, Node, Order
from scaldbook.plan.time_windows import BOUNDS, MICROSECOND, Spans, Window

_MOST_OVERLAPS = 10_000
_LONGEST = timedelta(days=366 * 1000)


def windowed(node: Node, time: str, by: arguments.Names | None, **spans: timedelta | None) -> Node:
    """`spans` are `length`, `slide`, `gap` and `lateness`."""
    shown = {name: arguments.Verbatim(span) for name, span in spans.items() if span is not None}
    origin = arguments.origin("window", time, **shown, by=by)
    length, slide, gap, lateness = (_microseconds(name, span) for name, span in spans.items())
    if (length is None) == (gap is None) or (slide and gap):
        raise PlanError(
            "`window` takes a `length` for tumbling windows, a `length` and a `slide` for sliding "
            "ones, or a `gap` for sessions."
        )
    if by is not None and not gap:
        raise PlanError("`by` keeps sessions apart, so it goes with `gap`. Use group_by.")
    if length and slide and not slide <= length <= _MOST_OVERLAPS * slide:
        raise PlanError(
            f"`length` must be from 1 to {_MOST_OVERLAPS:,} times `slide`: "
            "each row goes in one window, at least, and is copied for each."
        )
    # With a `gap` of lateness, a row is late just when a session of its own would have ended.
    rule = Spans(length or gap or 0, slide or length, (gap or 0) if lateness is None else lateness)
    call = arguments.our_call(rule, arguments.names(time), BOUNDS)
    if len(call.inputs) != 1:
        raise PlanError("`window` takes the name of one field, which holds the time.")
    node = with_steps(node, Window(origin, call, rule, lateness is not None))
    if not gap:
        return node
    keys = () if by is None else arguments.names(by)
    return Groups(origin, (node,), keys, Order(), Sessions(BOUNDS, implied=by is None))


def _microseconds(name: str, span: timedelta | None) -> int | None:
    if span is None:
        return None
    if not isinstance(span, timedelta):
        raise PlanError(f"`{name}` takes a timedelta, such as timedelta(minutes=5), not {span!r}.")
    if not (name != "lateness") * MICROSECOND <= span <= _LONGEST:
        least = "at least 0" if name == "lateness" else "above 0"
        raise PlanError(f"`{name}` must be {least} and under 1,000 years, not {span}.")
    return span // MICROSECOND
