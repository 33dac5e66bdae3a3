"""Seeded random plans over awkward data, built on Scaldbook and on plain lists side by side."""

import itertools
import math
import operator
import random
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal

import scaldbook as sb
from tests.oracle.lists import AGGREGATORS, WINDOW_FUNCTIONS, Lists, nth

VALUES = {
    "int": [0, 1, 2, 3, -1, -7, 40],
    "huge": [1, 2, 2**53, 2**53 + 1, 2**63 - 1, -(2**63), 2**62, 10**30],
    "float": [0.0, -0.0, 1.0, 2.0, 2.5, -0.25, math.nan, math.inf],
    "number": [0, 1, 1.0, 2, 2.0, 2.5, -0.0, 3],
    "bool": [True, False],
    "text": ["", " ", "a", "A", "b c", "é", "İ ß", "日本 語", "a\u00a0b"],
    "date": [date(2024, 2, 29), date(1, 1, 1), date(1970, 1, 1)],
    "pair": [(1, 2), (1, 2.0), (0, 2.5), (2, None), (-1, 0)],
    "list": [[], [1], [1, 2], [None], [2.5, 1]],
    "any": [1, True, 1.0, "1", b"1", (1,), (1.0,), frozenset([1]), Decimal("1.0"), 2**70, math.nan],
}
NUMBERS = ["int", "huge", "float", "number", "bool"]
ORDERED = [*NUMBERS, "text", "date", "pair", "list"]
EVERY = [*ORDERED, "any", "opaque"]
KEYS = [*ORDERED, "any"]
UNMIXED = ["int", "huge", "bool", "text", "date"]  # Here equal values are the same value.
SUMMABLE = ["int", "huge", "float", "number", "bool", "pair", "list"]


def uncompilable(value):
    while True:
        return repr(canonical(value))


MAPS = [
    (["int", "int"], "int", lambda a, b: None if a is None or b is None else a * b % 5 - a // 2),
    (["huge"], "huge", lambda n: n and n * 2 + 1),
    (["int"], "number", lambda n: n / 2 if n else 0),
    (["float"], "bool", lambda x: x is not None and x > 1),
    (["text"], "text", lambda s: s and s.lower().strip()),
    (["text"], "int", lambda s: len(s or "")),
    (["int", "number"], "pair", lambda a, b: (a, b)),
    (["pair"], "number", lambda pair: pair and pair[1]),
    (["list"], "int", lambda items: len(items) if items else None),
    (["int", "text"], "any", lambda n, s: s if n else n),
    (["any"], "text", uncompilable),
]
FLAT_MAPS = [
    (["text"], "text", lambda s: (s or "").split()),
    (["int"], "int", lambda n: range((n or 0) % 3)),
    (["list"], "number", lambda items: items or []),
    (["int", "text"], "any", lambda n, s: (value for value in (n, s) if value)),
]
TESTS = [
    (["int"], lambda n: n is not None and n >= 1),
    (["text"], lambda s: s),
    (["float"], lambda x: x == x),
    (["number"], lambda x: x in (1, 2.5, None)),
    (["huge", "int"], lambda a, b: a != b),
    (["any"], lambda value: len(uncompilable(value)) % 2),
]
# An aggregator, the kinds that it takes, the kind that it gives, and its other arguments.
MEASURES = [
    ("Count", EVERY, "int"),
    ("CountDistinct", KEYS, "int"),
    ("Sum", SUMMABLE, "opaque"),
    ("Sum", ["int", "bool"], "huge"),
    ("Mean", ["int", "float", "number", "bool"], "opaque"),
    ("Stdev", ["int", "float", "number"], "opaque", True),
    ("Stdev", ["int", "number", "bool"], "opaque", False),
    ("Quantile", ["int", "number", "huge", "float"], "opaque", 0.25),
    ("Min", ORDERED, None),
    ("Max", ORDERED, None),
    ("First", EVERY, None),
    ("Last", EVERY, None),
    ("All", KEYS, "bool"),
    ("Any", KEYS, "bool"),
    ("ToList", EVERY, "opaque"),
    ("ToSet", [*UNMIXED, "number", "pair"], "opaque"),
    ("MkString", ["text", "int", "huge", "bool", "date"], "text", "|"),
    ("Largest", ORDERED, "opaque", 2),
    ("Smallest", ORDERED, "opaque", 3),
    ("Reduce", ["text", "huge"], None, operator.add),
    ("Fold", ["int"], "huge", 1, lambda state, n: state * 2 - n),
    ("Aggregator", ["text"], "int", lambda s: [s], lambda a, b: a + b, lambda s: len(s[0])),
]
IN_ANY_ORDER = {"Count", "CountDistinct", "Mean", "All", "Any", "Stdev", "Quantile"}
MOST_ROWS = 150


def canonical(value):
    """Equal for two values just when their types and contents are, up to float rounding."""
    if isinstance(value, float):
        return "float", f"{value + 0.0:.9g}" if abs(value) > 1e-9 or value != value else "0"
    if isinstance(value, tuple | list):
        return type(value).__name__, *map(canonical, value)
    if isinstance(value, set | frozenset):
        return type(value).__name__, *sorted(map(canonical, value), key=repr)
    return type(value).__name__, repr(value)


@dataclass(frozen=True)
class Twin:
    """`ordered` says whether the order of the rows is promised."""

    pipe: sb.Pipe
    lists: Lists
    kinds: dict
    ordered: bool

    def then(self, verb, *given, new=(), ordered=True, **named):
        sides = [
            getattr(getattr(self, side), verb)(
                *(getattr(each, side) if isinstance(each, Twin) else each for each in given),
                **named,
            )
            for side in ("pipe", "lists")
        ]
        return Twin(*sides, self.kinds | dict(new), self.ordered and ordered)

    def in_order(self):
        if self.ordered:
            return self
        ranked = self.then("map", self.lists.fields, "rank", lambda *row: uncompilable(row))
        ranked = ranked.then("sort_by", ["rank"], reverse=[False])
        return replace(ranked.then("discard", "rank"), ordered=True)

    def check(self, rows):
        actual, expected = ([canonical(row) for row in r] for r in (rows, self.lists.collect()))
        if not self.ordered:
            actual, expected = sorted(actual, key=repr), sorted(expected, key=repr)
        assert list(self.pipe.fields) == self.lists.fields
        assert actual == expected


class Builder:
    """Each `_verb` gives a twin with one more step, or None if the fields do not allow it."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = (f"f{number}" for number in itertools.count())
        self.built = []

    def plan(self):
        twin = self.source()
        verbs = [getattr(self, name) for name in dir(self) if name.startswith("_verb")]
        for _ in range(self.random.randint(1, 7)):
            self.built.append(twin)
            longer = self.random.choice(verbs)(twin)
            if longer and len(longer.lists.rows) <= MOST_ROWS:
                twin = longer
        return twin

    def source(self, kinds=None):
        pick = self.random
        kinds = kinds or {next(self.names): k for k in ["int", "text", *pick.sample(KEYS, 3)]}
        height, columns = pick.choice([0, 1, 6, 15, 30, 30]), []
        for kind in kinds.values():
            pool = pick.sample(values := VALUES.get(kind, [1]), pick.randint(1, len(values)))
            pool += pick.choice([[], [None], [pool[0]] * 10])  # The last makes a hot key.
            columns.append(pick.choices(pool, k=height))
        rows = list(zip(*columns, strict=True))
        lists = Lists(kinds, [dict(zip(kinds, row, strict=True)) for row in rows])
        return Twin(sb.Rows(rows, list(kinds)), lists, kinds, ordered=True)

    def fields(self, twin, kinds, most=1):
        fitting = [field for field in twin.lists.fields if twin.kinds[field] in kinds]
        return self.random.sample(fitting, min(len(fitting), self.random.randint(1, most)))

    def function(self, twin, table):
        """The inputs and the rest of an entry of the table for which the twin has fields."""
        for kinds, *rest in self.random.sample(table, len(table)):
            inputs = [field for kind in kinds for field in self.fields(twin, [kind])]
            if len(inputs) == len(kinds):
                return inputs, *rest
        return None

    def output(self, twin):
        return self.random.choice([next(self.names), self.random.choice(twin.lists.fields)])

    def _verb_map(self, twin):
        flat = self.random.random() < 0.3
        if not (found := self.function(twin, FLAT_MAPS if flat else MAPS)):
            return None
        (inputs, kind, fn), output = found, self.output(twin)
        verb = ("flat_map" if flat else "map") + self.random.choice(["", "", "", "_to"])
        if kind == "pair" and self.random.random() < 0.5:
            outputs = {output: "int", next(self.names): "number"}
            return twin.then(verb, inputs, list(outputs), fn, new=outputs)
        return twin.then(verb, inputs, output, fn, new={output: kind})

    _verb_map_again = _verb_map

    def _verb_filter(self, twin):
        found = self.function(twin, TESTS)
        return found and twin.then(self.random.choice(["filter", "filter", "filter_not"]), *found)

    def _verb_fields(self, twin):
        fields, name = self.fields(twin, EVERY, 4), next(self.names)
        kind = self.random.choice(KEYS)
        return self.random.choice(
            [
                lambda: twin.then("project", fields),
                lambda: twin.then("debug"),
                lambda: twin.then("rename", new={name: twin.kinds[fields[0]]}, **{name: fields[0]}),
                lambda: twin.then("insert", new={name: kind}, **{name: VALUES[kind][1]}),
                lambda: twin.then(
                    "unpivot", fields, name, f"{name}v", new={name: "text", f"{name}v": "opaque"}
                ),
            ]
        )()

    def _verb_limit(self, twin):
        return twin.in_order().then("limit", self.random.choice([0, 1, 4, 12, 100]))

    def sorted(self, twin, source):
        fields = self.fields(source, ORDERED, 2)
        reverse = [self.random.random() < 0.5 for _ in fields]
        return twin.then("sort_by", fields, reverse=reverse) if fields else twin

    def _verb_sort(self, twin):
        twin = self.sorted(twin, twin)
        return self._verb_limit(twin) if self.random.random() < 0.3 else twin

    def _verb_unique(self, twin):
        verb, keys = self.random.choice(["unique", "unique_by"]), self.fields(twin, KEYS, 2)
        return keys and twin.in_order().then(verb, keys, ordered=False)

    def _verb_union(self, twin):
        alike = [old for old in self.built if set(old.lists.fields) == set(twin.lists.fields)]
        alike = [
            old for old in alike if all(old.kinds[f] == twin.kinds[f] for f in old.lists.fields)
        ]
        fresh = self.source({field: twin.kinds[field] for field in reversed(twin.lists.fields)})
        other = self.random.choice([*alike, fresh])
        return twin.then("union", other, ordered=other.ordered)

    def grouped(self, twin, sort):
        # Once sorted, a group's first row may hold another spelling of its key: 1.0 for 1.
        keys = self.fields(twin, UNMIXED if sort or not twin.ordered else KEYS, 2)
        if self.random.random() < 0.15:
            keys = []
        groups = twin.then("group_by", keys) if keys else twin.then("group_all")
        return self.sorted(groups, twin) if sort else groups

    def _verb_aggregate(self, twin):
        if self.random.random() < 0.7:
            twin = twin.in_order()
        specs, kinds = {}, {}
        for name, takes, gives, *rest in self.random.sample(MEASURES, 4):
            if (fields := self.fields(twin, takes)) and (twin.ordered or name in IN_ANY_ORDER):
                specs[output := next(self.names)] = name, *fields, *rest
                kinds[output] = gives or twin.kinds[fields[0]]
        if twin.ordered and (by := self.fields(twin, ORDERED)):
            (field,), output = self.fields(twin, EVERY), next(self.names)
            specs[output] = self.random.choice(["MinBy", "MaxBy"]), field, *by
            kinds[output] = twin.kinds[field]
        specs[output := next(self.names)], kinds[output] = ("Count",), "int"
        groups = self.grouped(twin, sort=self.random.random() < 0.2)
        return Twin(
            groups.pipe.aggregate(**{n: getattr(sb, s[0])(*s[1:]) for n, s in specs.items()}),
            groups.lists.aggregate(**{n: AGGREGATORS[s[0]](*s[1:]) for n, s in specs.items()}),
            twin.kinds | kinds,
            ordered=False,
        )

    _verb_aggregate_again = _verb_aggregate

    def _verb_groups(self, twin):
        twin, pick, name = twin.in_order(), self.random, next(self.names)
        groups = replace(self.grouped(twin, sort=pick.random() < 0.6), ordered=False)
        choices = [lambda: groups.then(pick.choice(["take", "drop"]), pick.randint(0, 3))]
        if found := self.function(twin, TESTS):
            choices.append(lambda: groups.then(pick.choice(["take_while", "drop_while"]), *found))
        for field in self.fields(twin, ["int"]):
            grow = lambda seen, n: seen.append(n) or seen
            gaps = lambda ns: ((b or 0) - (a or 0) for a, b in itertools.pairwise(ns))
            choices.append(lambda: groups.then("scan", field, name, [], grow, new={name: "list"}))  # noqa: B023
            choices.append(lambda: groups.then("map_stream", field, name, gaps, new={name: "int"}))  # noqa: B023
        return pick.choice(choices)()

    def _verb_annotate(self, twin):
        twin = twin.in_order()
        groups = self.grouped(twin, sort=self.random.random() < 0.8)
        made = {self.output(twin): self.window(twin, groups.lists.order) for _ in range(4)}
        return Twin(
            groups.pipe.annotate(**{name: each[0] for name, each in made.items()}),
            groups.lists.annotate(**{name: each[1] for name, each in made.items()}),
            twin.kinds | {name: each[2] for name, each in made.items()},
            ordered=False,
        )

    def window(self, twin, order):
        """A window function for pipes, the same for lists, and the kind that they give."""
        pick, (field,) = self.random, self.fields(twin, EVERY)
        ranks = ["Rank", "DenseRank", "PercentRank", "CumeDist"] if order else []
        name = pick.choice(["RowNumber", *ranks, "Ntile", "Lag", "Lead"])
        given, named, kind = [], {}, "float" if name in ranks[2:] else "int"
        if pick.random() < 0.7:
            return self.framed(twin, order)
        if name == "Ntile":
            given = [pick.choice([1, 2, 4, 50])]
        if name in ("Lag", "Lead"):
            given, kind = [field, pick.choice([0, 1, 1, 3])], "opaque"
            named = {"default": pick.choice([None, 0, "none"]), "skip_none": pick.random() < 0.4}
        return getattr(sb, name)(*given, **named), WINDOW_FUNCTIONS[name](*given, **named), kind

    def framed(self, twin, order):
        pick = self.random
        name, takes, kind, *rest = pick.choice([*MEASURES, *MEASURES[:10], ("MaxBy", EVERY, None)])
        rest = self.fields(twin, ORDERED) if name == "MaxBy" else rest
        fields = self.fields(twin, takes)
        if fields and (rest or name != "MaxBy"):
            ours, theirs = getattr(sb, name)(*fields, *rest), AGGREGATORS[name](*fields, *rest)
        else:
            fields, kind, place = self.fields(twin, EVERY), None, pick.choice([1, 2, -1, -3])
            ours, theirs = sb.Nth(*fields, place), nth(*fields, place)
        frame, named = pick.choice(["Whole", "Running", "Moving", "Moving"]), {}
        if frame == "Moving":
            named = {side: pick.choice([0, 1, 2, 9, None]) for side in ("before", "after")}
            named["by_value"] = len(order) == 1 and twin.kinds[order[0][0]] in ("int", "huge")
        ours = ours if frame == "Whole" else getattr(sb, frame)(ours, **named)
        return ours, WINDOW_FUNCTIONS[frame](theirs, **named), kind or twin.kinds[fields[0]]

    def _verb_join(self, twin):
        pick, left_on = self.random, self.fields(twin, KEYS, 2)
        if not left_on or "any" in (kinds := [twin.kinds[key] for key in left_on])[1:]:
            return None
        kinds = [pick.choice(NUMBERS) if kind in NUMBERS else kind for kind in kinds]
        if pick.random() < 0.3:
            olds = {next(self.names): field for field in twin.lists.fields}
            other = twin.then("rename", new={n: twin.kinds[old] for n, old in olds.items()}, **olds)
            right_on = [name for key in left_on for name, old in olds.items() if old == key]
        else:
            other = self.source({next(self.names): kind for kind in [*kinds, pick.choice(KEYS)]})
            right_on = other.lists.fields[:-1]
        if pick.random() < 0.1:
            return twin.then("cross", other, new=other.kinds, ordered=False)
        keys = {"left_on": left_on, "right_on": right_on}
        if "any" in kinds and not twin.lists.join(other.lists, "semi", **keys).rows:
            return None  # The keys may be of sorts that never meet, which is an error.
        if pick.random() < 0.5:
            mixed = {
                a: "opaque"
                for a, b in zip(left_on, right_on, strict=True)
                if twin.kinds[a] != other.kinds[b]
            }
            other = other.then("rename", **dict(zip(left_on, right_on, strict=True)))
            other, keys = replace(other, kinds=other.kinds | twin.kinds | mixed), {"on": left_on}
        verb = pick.choice(
            ["join", "join", "join_with_smaller", "join_with_larger", "join_with_tiny"]
        )
        how = pick.choice(["inner", "left", "right", "outer", "semi", "anti"])
        return twin.then(verb, other, how=how, new=other.kinds, ordered=False, **keys)

    _verb_join_again = _verb_join


def random_plan(seed):
    return Builder(seed).plan()
