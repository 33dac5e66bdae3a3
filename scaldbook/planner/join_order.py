"""Law: inner joins commute and associate, and a semi or anti join filters the side with its keys.

The cheapest order is found by dynamic programming over connected sets of inputs, so it has no cross
product. Only so many sets of each size are kept, which bounds the time for a large query.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from scaldbook.plan.fields import Fields, hidden
from scaldbook.plan.graph import consumers
from scaldbook.plan.loops import inside
from scaldbook.plan.nodes import Join, Node, PerRow
from scaldbook.plan.steps import Filter, Select, Sieve, Step
from scaldbook.planner.estimates import Estimate, Estimates, after, joined
from scaldbook.planner.filters import Test, passes_joins, reads, renamed, tested
from scaldbook.planner.rewrite import Readers, is_shared

_MOST_INPUTS = 24
_SETS_IN_ALL = 200
_WORTH_REORDERING = 0.8  # Of the cost as written.
_HOLDING = 2  # A row that is held costs about this many that stream by.


class _Link(NamedTuple):
    """Two fields that must be equal, and the join that says so."""

    left: str
    right: str
    join: Join


@dataclass(frozen=True)
class _Tree:
    """An order for the inputs whose bits are in `members`."""

    members: int
    estimate: Estimate
    cost: float = 0
    sides: tuple["_Tree", ...] = ()
    links: tuple[_Link, ...] = ()
    tests: tuple[Test, ...] = ()


@dataclass
class _Region:
    """Joins that may run in any order. Each field of its inputs has a name of its own."""

    readers: Readers
    estimates: Estimates
    is_sql: bool  # SQL finds more keys equal than Python does.
    inputs: list[Node] = field(default_factory=list)
    names: list[Fields] = field(default_factory=list)
    owners: dict[str, int] = field(default_factory=dict)
    joins: set[Node] = field(default_factory=set)
    equals: list[tuple[Fields, Join]] = field(default_factory=list)
    tests: list[tuple[int, Test]] = field(default_factory=list)
    filtering: dict[int, list[_Link]] = field(default_factory=dict)
    """For the right input of each semi and anti join."""

    def opened(self, node: Node, room: int, is_top: bool = False) -> tuple[_Tree, dict[str, str]]:
        """Takes the node in. Gives its order as written, and our name for each of its fields."""
        if room <= 0 or (is_shared(node, self.readers) and not is_top):
            return self._input(node)
        if isinstance(node, Join) and _is_free(node) and node.origin.is_sql == self.is_sql:
            filters = node.how != "inner"
            left, lefts = self.opened(node.inputs[0], room - 1)
            spare = room - left.members.bit_count()
            right, rights = self.opened(node.inputs[1], 0 if filters else spare)
            keys = zip(node.left_on, node.right_on, strict=True)
            links = [_Link(lefts[a], rights[b], node) for a, b in keys]
            if filters:
                self.filtering[right.members] = links
            else:
                for link in links:
                    self._equate(link)
            self.joins.add(node)
            return self._tree(left, right, links), lefts if filters else rights | lefts
        if isinstance(node, PerRow) and _is_free(node.input) and all(map(self._moves, node.steps)):
            tree, names = self.opened(node.input, room)
            for step in node.steps:
                assert isinstance(step, Filter | Sieve)
                test = renamed(step, names)
                self.tests.append((sum({self.owners[name] for name in reads(test)}), test))
                tree = replace(tree, estimate=after(test, tree.estimate))
            return tree, names
        return self._input(node)

    def _moves(self, step: Step) -> bool:
        return passes_joins(step, self.is_sql)

    def _input(self, node: Node) -> tuple[_Tree, dict[str, str]]:
        bit = 1 << len(self.inputs)
        names = dict(zip(node.fields, node.fields, strict=True))
        for own in node.fields:
            while names[own] in self.owners:
                names[own] = hidden(names[own])
            self.owners[names[own]] = bit
        self.inputs.append(node)
        self.names.append(tuple(names.values()))
        return self._leaf(len(self.inputs) - 1), names

    def _leaf(self, place: int) -> _Tree:
        node = self.inputs[place]
        estimate = self.estimates[node]
        columns = map(estimate.columns.__getitem__, node.fields)
        named = Estimate(estimate.rows, dict(zip(self.names[place], columns, strict=True)))
        return self._with_tests(_Tree(1 << place, named))

    def best(self) -> _Tree | None:
        count = len(self.inputs)
        levels = [[], [self._leaf(place) for place in range(count)]]
        for size in range(2, count + 1):
            found: dict[int, _Tree] = {}
            for part in range(1, size // 2 + 1):
                for a, b in product(levels[size - part], levels[part]):
                    is_new = not a.members & b.members and (
                        2 * part < size or a.members < b.members
                    )
                    for tree in self._joinings(a, b) if is_new else ():
                        if tree.members not in found or tree.cost < found[tree.members].cost:
                            found[tree.members] = tree
            levels.append(sorted(found.values(), key=lambda x: x.cost)[: _SETS_IN_ALL // count])
        return next(iter(levels[-1]), None)

    def _joinings(self, a: _Tree, b: _Tree) -> Iterator[_Tree]:
        if a.members in self.filtering:
            a, b = b, a
        if b.members in self.filtering:
            links = self.filtering[b.members]
            if all(self.owners[link.left] & a.members for link in links):
                yield self._tree(a, b, links)
        elif links := [link for equal in self.equals for link in self._between(a, b, *equal)]:
            yield self._tree(a, b, links)

    def _equate(self, link: _Link) -> None:
        """Fields that equal a third equal each other, which may allow a better order."""
        names = [link.left, link.right]
        for equal in [each for each in self.equals if not {*each[0]}.isdisjoint(names)]:
            self.equals.remove(equal)
            names = [*equal[0], *names]
        self.equals.append((tuple(dict.fromkeys(names)), link.join))

    def _between(self, a: _Tree, b: _Tree, equal: Fields, join: Join) -> list[_Link]:
        """A side's fields equal each other already, unless they are all of one input."""
        sides = []
        for tree in (a, b):
            if not (own := [name for name in equal if self.owners[name] & tree.members]):
                return []
            sides.append(own if len({self.owners[name] for name in own}) == 1 else own[:1])
        return [_Link(x, y, join) for x, y in product(*sides)]

    def _tree(self, left: _Tree, right: _Tree, links: Sequence[_Link]) -> _Tree:
        how, (left_on, right_on, _) = links[0].join.how, zip(*links, strict=True)
        estimate = joined(how, left.estimate, right.estimate, left_on, right_on)
        held = min(left.estimate.rows, right.estimate.rows)
        cost = left.cost + right.cost + estimate.rows + _HOLDING * held
        members = left.members | right.members
        return self._with_tests(_Tree(members, estimate, cost, (left, right), tuple(links)))

    def _with_tests(self, tree: _Tree) -> _Tree:
        """Each test runs as soon as its fields have met."""
        for needed, test in self.tests:
            if [not needed & ~x.members for x in (tree, *tree.sides)].count(True) == 1:
                tree = replace(tree, estimate=after(test, tree.estimate), tests=(*tree.tests, test))
        return tree

    def built(self, tree: _Tree, inputs: Sequence[Node], counted: int = -1) -> Node:
        """Only the last step gives the rows that a step was written to give."""
        if tree.sides:
            left_on, right_on, (join, *_) = zip(*tree.links, strict=True)
            origin = join.origin.counting_as(-1 if tree.tests else counted)
            sides = tuple(self.built(side, inputs) for side in tree.sides)
            node: Node = Join(origin, sides, join.how, left_on, right_on)
        else:
            node, names = inputs[place := tree.members.bit_length() - 1], self.names[place]
            if names != node.fields:
                node = PerRow(node.origin, (node,), (Select(node.origin, names, node.fields),))
        numbers = [*[-1] * (len(tree.tests) - 1), counted]
        counting = zip(tree.tests, numbers, strict=False)
        return tested(node, [replace(t, origin=t.origin.counting_as(n)) for t, n in counting])


def order_joins(roots: Sequence[Node]) -> list[Node]:
    readers, estimates = consumers(roots), Estimates()
    better: dict[Node, tuple[_Region, _Tree, dict[str, str]]] = {}
    seen = set(inside(list(readers)))  # Estimates do not know what a loop computes just once.
    for node in reversed(readers):
        if _is_free(node) and node not in seen and any(map(_may_open, node.inputs)):
            region = _Region(readers, estimates, node.origin.is_sql)
            written, names = region.opened(node, _MOST_INPUTS, is_top=True)
            seen |= region.joins
            if (best := region.best()) and best.cost < _WORTH_REORDERING * written.cost:
                better[node] = region, best, names
    made: dict[Node, Node] = {}
    for node in readers:
        if node in better:
            region, best, names = better[node]
            top = region.built(best, [made[x] for x in region.inputs], node.origin.counted)
            named = Select(top.origin, node.fields, tuple(names[f] for f in node.fields))
            made[node] = PerRow(top.origin, (top,), (named,))
        else:
            made[node] = node.over(*(made[source] for source in node.inputs))
    return [made[root] for root in roots]


def _is_free(node: Node) -> bool:
    """Whether it is a join that may move. One with a hint stays as the user asked."""
    return (
        type(node) is Join
        and node.how in ("inner", "semi", "anti")
        and bool(node.left_on)
        and not (node.smaller or node.origin.trapped)
    )


def _may_open(node: Node) -> bool:
    return _is_free(node.input if isinstance(node, PerRow) else node)
