"""One rewrite to a function, each with its law."""

from dataclasses import replace

from scaldbook.formats.pruning import reading_like
from scaldbook.plan.actions import Annotate
from scaldbook.plan.analytics import Ranked
from scaldbook.plan.nodes import Debug, Groups, Limit, Node, PerRow, Read, Sort, Union, Write
from scaldbook.plan.steps import Map, Select, is_pinned
from scaldbook.planner.filters import conditions_of, counting, leading, sieve_of
from scaldbook.planner.rewrite import Readers, is_shared

_FROM_EARLIER_ROWS = "row_number", "rank", "dense_rank"


def bypass_marks(node: Node, readers: Readers) -> Node | None:
    """Law: `debug` and `write` give their input. A `write` that is to run is a root."""

    def unmarked(source: Node) -> Node:
        while isinstance(source, Debug | Write):
            source = source.input
        return source

    return node.over(*map(unmarked, node.inputs))


def flatten_unions(node: Node, readers: Readers) -> Node | None:
    """Law: `(a + b) + c` is one union of `a`, `b` and `c`, unless one converts values."""
    if not isinstance(node, Union) or node.meeting or _only_feeds(node, Union, readers):
        return None
    inputs: list[Node] = []
    pending = list(reversed(node.inputs))
    while pending:
        source = pending.pop()
        if isinstance(source, Union) and not source.meeting and not is_shared(source, readers):
            pending += reversed(source.inputs)
        else:
            inputs.append(source)
    return node.over(*inputs)


def read_for_each_consumer(node: Node, readers: Readers) -> Node | None:
    """Law: a source gives the same rows each time.

    Reading it again holds nothing in memory, and lets each consumer ask for less.
    """
    shared = [_is_free_read(source) and is_shared(source, readers) for source in node.inputs]
    return node.over(
        *(replace(s) if again else s for s, again in zip(node.inputs, shared, strict=True))
    )


def _is_free_read(node: Node) -> bool:
    """A trap must get each bad record of a source just once."""
    return isinstance(node, Read) and not node.origin.trapped


def limit_before_maps(node: Node, readers: Readers) -> Node | None:
    """Law: a step that gives one row for each row commutes with `limit`."""
    if not isinstance(node, Limit):
        return None
    passed, source = [], node.input
    while (
        isinstance(source, PerRow)
        and not is_shared(source, readers)
        and all(isinstance(step, Map | Select) and not is_pinned(step) for step in source.steps)
    ):
        passed.append(source)
        source = source.input
    result: Node = node.over(source)
    for maps in reversed(passed):
        result = maps.over(result)
    return result


def limit_into_sort(node: Node, readers: Readers) -> Node | None:
    """Law: the first `n` of a sort are among the first `n` of each sorted partition."""
    match node:
        case Limit(inputs=(Sort() as sort,), n=n) if not is_shared(sort, readers):
            return replace(sort, limit=n if sort.limit is None else min(n, sort.limit))
    return None


def fuse_steps(node: Node, readers: Readers) -> Node | None:
    """Law: running steps `a`, then steps `b`, equals running `a + b`.

    A shared node stays apart, so that its functions run once for each row.
    """
    if not isinstance(node, PerRow) or _only_feeds(node, PerRow, readers):
        return None
    chain = [node]
    while isinstance(source := chain[-1].input, PerRow) and not is_shared(source, readers):
        chain.append(source)
    steps = tuple(step for link in reversed(chain) for step in link.steps)
    return replace(chain[-1], steps=steps) if len(chain) > 1 else None


def filter_in_reader(node: Node, readers: Readers) -> Node | None:
    """Law: a reader may skip the rows that the filters right after it would drop."""
    match node:
        case PerRow(inputs=(Read() as read,)) if _is_free_read(read) and not is_shared(
            read, readers
        ):
            conditions = tuple(each for test in leading(node.steps) for each in conditions_of(test))
            request = replace(read.request, conditions=conditions)
            return node.over(replace(read, request=request)) if conditions else None
    return None


def bound_row_numbers(node: Node, readers: Readers) -> Node | None:
    """Law: the rows that a group numbers up to `n` are among the first `n` of each partition."""
    match node:
        case PerRow(inputs=(Groups(action=Annotate() as action) as groups,)):
            rankings = {x.name: x.ranking for x in action.outputs if isinstance(x, Ranked)}
        case _:
            return None
    if is_shared(groups, readers) or groups.origin.trapped:
        return None
    if any(rankings.get(each.name) not in _FROM_EARLIER_ROWS for each in action.outputs):
        return None
    numbers = [name for name, ranking in rankings.items() if ranking == "row_number"]
    for place, test in enumerate(leading(node.steps)):
        sieve = sieve_of(test, numbers)
        for _, op, constant in sieve.conditions if sieve else ():
            if op in ("<", "<=", "==") and type(last := reading_like(constant, 0)) is int:
                action = replace(action, first=max(0, last - (op == "<")))
                groups = replace(groups, action=action, origin=groups.origin.counting_as(-1))
                before = (counting(each, -1) for each in leading(node.steps)[:place])
                return replace(node, inputs=(groups,), steps=(*before, *node.steps[place:]))
    return None


def _only_feeds(node: Node, kind: type[Node], readers: Readers) -> bool:
    """Whether the node is the middle of a chain, which is rewritten once, at its end."""
    return not is_shared(node, readers) and isinstance(readers[node][0], kind)
