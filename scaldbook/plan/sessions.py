"""Sessions are kept apart by the keys that they are then grouped by."""

from dataclasses import replace

from scaldbook.errors import PlanError
from scaldbook.plan.actions import Sessions
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Debug, Groups, Node, Order, PerRow, Trap
from scaldbook.plan.steps import Select, calls_of


def for_grouping(node: Node, keys: Fields) -> Node:
    """The node, with any sessions that were given no `by` found anew for each of the other keys.

    They move to after the steps that follow them, which may have made the keys.
    """
    links, sessions = list[Node](), node
    while isinstance(sessions, PerRow | Debug | Trap):
        links.insert(0, sessions)
        sessions = sessions.input
    match sessions:
        case Groups(action=Sessions(bounds=bounds, implied=True)):
            names, is_used = _followed(bounds, links)
        case _:
            return node
    others = tuple(key for key in keys if key not in names)
    if not others or (None in names and others == keys and not is_used):
        return node
    if is_used or None in names:
        raise PlanError(
            "A step uses or drops a session's bounds before this grouping says whose sessions "
            f"they are. Say so in the window, as in window(..., by={list(others)}), or by=[]."
        )
    node = sessions.input
    for link in links:
        node = link.over(node)
    origin = replace(sessions.origin, label=f"sessions for each {', '.join(others)}")
    return Groups(origin, (node,), others, Order(), Sessions(tuple(map(str, names))))


def _followed(bounds: Fields, links: list[Node]) -> tuple[list[str | None], bool]:
    """What the bounds are called after the links, and whether a function there uses one."""
    names, is_used = list[str | None](bounds), False
    for step in (step for link in links if isinstance(link, PerRow) for step in link.steps):
        if isinstance(step, Select):
            new_names = dict[str | None, str](zip(step.sources, step.names, strict=True))
            names = list(map(new_names.get, names))
        is_used |= any(x in names for call in calls_of(step) for x in (*call.inputs, *call.outputs))
    return names, is_used
