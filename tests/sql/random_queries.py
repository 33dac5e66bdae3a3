"""Seeded random queries over awkward tables. Each has just one right answer.

So floats are sums of halves, a LIMIT follows a sort by every column, and a mean feeds nothing.
"""

import itertools
import math
import random
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal

from tests.sql.choices import Chooser, nested

TABLES = ["t", "u", "v"]
COLUMNS = {
    "i": "int",
    "j": "int",
    "s": "text",
    "x": "float",
    "m": "money",
    "d": "date",
    "b": "bool",
}
VALUES = {
    "int": [0, 1, 2, 3, -1, 7],
    "text": ["a", "", "A", "ab", "b c", "é"],
    "float": [1.0, 0.0, 2.0, 0.5, -1.5, math.nan],
    "money": list(map(Decimal, ["1.00", "0.00", "2.00", "0.10", "-3.25"])),
    "date": [date(2024, 2, 28), date(2024, 2, 29), date(2024, 3, 1), date(2024, 3, 31)],
    "bool": [True, False],
}
TYPES = {
    "int": "BIGINT",
    "text": "VARCHAR",
    "float": "DOUBLE",
    "money": "DECIMAL(9, 2)",
    "date": "DATE",
    "bool": "BOOLEAN",
}
KINDS = ["int", "int", "int", "text", "float", "money", "date", "bool"]
NUMBERS = ["int", "float", "money"]
# Each names the kinds of its operands. `same` is the form's own, and `any` one for the whole form.
FORMS = {
    "int": ["{int} + {int}", "{int} - {int}", "{int} * 2", "{int} % 3", "abs({int})",
            "length({text})", "month({date})", "CAST({bool} AS BIGINT)"],
    "text": ["{text} || {text}", "upper({text})", "substr({text}, 2)", "CAST({int} AS VARCHAR)"],
    "float": ["{float} + {int}", "{float} - {float}", "{int} / 2"],
    "money": ["{money} + {money}", "{money} * {int}", "{int} - {money}"],
    "date": ["{date} + 1"],
    "bool": ["{any} = {any}", "{any} < {any}", "{any} <> {any}", "{any} >= {any}", "{any} IS NULL",
             "{any} IS NOT NULL", "{bool} AND {bool}", "{bool} OR {bool}", "NOT {bool}",
             "{any} IN ({any}, {any})", "{any} NOT IN ({any}, {any})", "{text} LIKE 'a%'",
             "{any} BETWEEN {any} AND {any}", "{any} IS DISTINCT FROM {any}", "{int} <= {money}",
             "{bool} IS NOT TRUE", "({bool} AND {bool}) OR ({bool} AND {bool})"],
}  # fmt: skip
CHOOSING = [
    "coalesce({same}, {same})",
    "nullif({same}, {same})",
    "CASE WHEN {bool} THEN {same} ELSE {same} END",
    "CASE {int} WHEN 1 THEN {same} END",
]
AGGREGATES = {
    "int": ["count(*)", "count({any})", "sum({int})", "count(DISTINCT {any})",
            "sum(DISTINCT {int})"],
    "float": ["sum({float})"],
    "money": ["sum({money})"],
    "bool": ["bool_and({bool})", "bool_or({bool})"],
    "mean": ["avg({int})", "avg({money})", "avg({float})", "var_samp({int})", "median({int})"],
}  # fmt: skip
JOINS = ["JOIN", "LEFT JOIN", ",", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "CROSS JOIN",
         "SEMI JOIN", "ANTI JOIN", "JOIN LATERAL", "LEFT JOIN LATERAL"]  # fmt: skip
SETS = ["UNION ALL", "UNION", "INTERSECT", "EXCEPT", "INTERSECT ALL", "EXCEPT ALL"]
COMPARISONS = ["=", "<", "<>", ">=", ">", "<="]
MOST_TABLES = 4  # Then no more are joined, so that no result is huge.


@dataclass(frozen=True)
class Case:
    text: str
    tables: dict  # The rows of each.
    ordered: bool = False


@dataclass(frozen=True)
class Scope:
    """What an expression may use. Each column is its text and its kind."""

    own: tuple = ()
    outer: tuple = ()
    rows: "Scope | None" = None  # After a GROUP BY, what an aggregate may use.
    depth: int = 0  # How much deeper subqueries may go.


def random_tables(seed):
    pick, tables = random.Random(seed), {}
    for name in TABLES:
        height, columns = pick.choice([0, 1, 4, 7, 7, 7, 10, 10, 10, 10]), []
        for kind in COLUMNS.values():
            pool = VALUES[kind][: pick.randint(2, 6)] + pick.choice([[], [None], [None]])
            columns.append(pick.choices([None] if pick.random() < 0.03 else pool, k=height))
        rows = list(zip(*columns, strict=True))
        tables[name] = rows + rows[: pick.choice([0, 0, 2])]
    return tables


class Writer(Chooser):
    def __init__(self, seed=None, tape=()):
        super().__init__(seed, tape)
        self._aliases, self._views, self._joined = (f"r{n}" for n in itertools.count()), {}, 0

    def case(self, tables):
        views = []
        for name in ["w1", "w2"][: self.pick([0, 0, 0, 0, 1, 1, 2])]:
            text, self._views[name] = self.derived(Scope(depth=1))
            views.append(f"{name} AS ({text})")
        kinds = self.several(lambda: self.pick(KINDS), 3)
        ordered = self.one_in(3)
        text = self.query(kinds, Scope(depth=2), means=not ordered)
        text += self.sorted(len(kinds), cut=self.one_in(2)) if ordered else ""
        return Case(f"WITH {', '.join(views)} {text}" if views else text, tables, ordered)

    # Queries

    @nested
    def derived(self, scope):
        kinds = ["int", *self.several(lambda: self.pick(KINDS), 2, 0)]
        text = self.query(kinds, scope) + (self.sorted(len(kinds), True) if self.one_in(6) else "")
        return text, {f"c{place}": kind for place, kind in enumerate(kinds)}

    @nested
    def query(self, kinds, scope, means=False):
        if not (self.one_in(7) and scope.depth):
            return self.select(kinds, scope, means)
        inner = replace(scope, depth=scope.depth - 1)
        return f"({self.query(kinds, inner)}) {self.pick(SETS)} ({self.query(kinds, inner)})"

    @nested
    def sorted(self, width, cut):
        places = list(range(1, width + 1))
        keys = [places.pop(self.pick(range(len(places)))) for _ in range(width)]
        text = f" ORDER BY {', '.join(f'{key}{self.direction()}' for key in keys)}"
        return text + (f" LIMIT {self.pick(['3', '1', '0', '5 OFFSET 1', '2 OFFSET 3'])}" * cut)

    def direction(self):
        return self.pick(["", " DESC"]) + self.pick(["", "", " NULLS FIRST", " NULLS LAST"])

    @nested
    def select(self, kinds, around, means=False):
        source, scope, links = self.sources(around)
        where = links + [self.condition(scope) for _ in range(self.pick([0, 0, 1, 1, 2]))]
        if around.outer and not self.one_in(5):
            where.append(self.link(scope.own, around.outer))
        tail = f" WHERE {' AND '.join(where)}" if where else ""
        shape = self.pick(["plain", "plain", "groups", "groups", "windows", "windows", "both"])
        if shape in ("groups", "both"):
            grouping, scope = self.grouping(scope)
            tail += grouping
        distinct = self.one_in(6)
        values = [self.value(kind, scope) for kind in kinds]
        if scope.rows and not scope.own:
            values[0] = self.aggregate(kinds[0], scope.rows)
        if shape in ("windows", "both"):
            total = self.total_order(scope)
            windows = [self.window(kind, scope, total) for kind in kinds]
            values = [self.pick(pair) for pair in zip(windows, values, strict=True)]
            if scope.rows and not scope.own:
                tail += "" if tail.count(" HAVING ") else " HAVING count(*) >= 0"
            if self.one_in(5):
                tail += f" QUALIFY {self.window('int', scope, total)} {self.pick(['<= 2', '= 1'])}"
        if means and not distinct and self.one_in(3):
            if scope.rows:
                values.append(self.aggregate("mean", scope.rows))
            elif shape == "windows":
                values.append(self.window("mean", scope, total))
        listed = ", ".join(f"{value} AS c{place}" for place, value in enumerate(values))
        return f"SELECT {'DISTINCT ' * distinct}{listed} FROM {source}{tail}"

    @nested
    def grouping(self, rows):
        keys = dict(self.several(lambda: self.key(rows), 2, 0))
        listed = ", ".join(keys)
        form = self.pick(["{}"] * 7 + ["ROLLUP ({})", "CUBE ({})"])
        scope = replace(rows, own=tuple(keys.items()), rows=Scope(rows.own))
        text = f" GROUP BY {form.format(listed)}" if keys else ""
        if not all(key.replace(".", "").isalnum() for key in keys):
            scope = replace(scope, depth=0)  # A subquery can take only a key that is a column.
        return text + (f" HAVING {self.condition(scope)}" if self.one_in(3) else ""), scope

    @nested
    def key(self, rows):
        text, kind = self.pick(rows.own)
        return (f"({text} IS NULL)", "bool") if self.one_in(6) else (text, kind)

    # Tables and joins

    @nested
    def sources(self, around):
        """The FROM clause, its scope, and conditions that link the tables after commas."""
        (text, own), links = self.source(around), []
        joinable = own
        for _ in range(self.pick([0, 0, 0, 1, 1, 2])):
            if (joined := self._joined + 1) >= MOST_TABLES:
                break
            self._joined, how = joined, self.pick(JOINS)
            other, theirs = self.source(around, joinable if "LATERAL" in how else ())
            text += f"{' ' * (how != ',')}{how} {other}"
            if "LATERAL" in how:
                text += " ON TRUE"
            elif how == ",":
                links += [self.link(own, theirs)] * (not self.one_in(5))
                joinable = ()
            elif how != "CROSS JOIN" and own == joinable and (shared := self.using(own, theirs)):
                text += f" USING ({shared[0]})"
                return text, replace(around, own=(shared, *own), depth=0), links
            elif how != "CROSS JOIN":
                text += f" ON {self.on(joinable, theirs)}"
            if how not in ("SEMI JOIN", "ANTI JOIN"):
                own, joinable = own + theirs, joinable + theirs
        return text, replace(around, own=own), links

    @nested
    def source(self, around, lateral=()):
        alias, name = next(self._aliases), self.pick([*TABLES, *self._views, *self._views])
        columns = self._views.get(name, COLUMNS)
        if lateral or (self.one_in(5) and around.depth):
            outer = lateral or (around.outer if self.one_in(3) else ())
            text, columns = self.derived(Scope(outer=outer, depth=max(0, around.depth - 1)))
            name = f"({text})"
        return f"{name} {alias}", tuple((f"{alias}.{c}", kind) for c, kind in columns.items())

    def using(self, left, right):
        """Now and then, a column that each side has once, and its kind."""
        lefts, rights = ([(c.split(".")[1], kind) for c, kind in side] for side in (left, right))
        names = [name for name, _ in lefts]
        shared = [each for each in rights if each in lefts and names.count(each[0]) == 1]
        shared = [each for each in shared if each[0] in COLUMNS]  # The others are aliases too.
        return self.pick(shared) if self.one_in(6) and shared else None

    @nested
    def on(self, left, right):
        tests = [self.link(left, right) for _ in range(self.pick([1, 1, 2]))]
        if self.one_in(3):
            tests.append(self.condition(Scope(self.pick([right, left, left + right]))))
        return self.pick([" AND "] * 7 + [" OR "]).join(tests)

    @nested
    def link(self, left, right):
        def meet(a, b):
            return a == b or (a in NUMBERS and b in NUMBERS and "int" in (a, b))

        pairs = [(a, b) for a, kind in left for b, other in right if meet(kind, other)]
        test = self.pick(["="] * 8 + [*COMPARISONS, "IS NOT DISTINCT FROM"])
        return "({1} {0} {2})".format(test, *self.pick(pairs)) if pairs else "TRUE"

    # Expressions

    def literal(self, kind):
        value = self.pick([*VALUES[kind][:5], *VALUES[kind][:2], None])
        if value is not None and kind in ("int", "text", "bool"):
            return f"({value})" if value == -1 else repr(value)
        return f"CAST({'NULL' if value is None else repr(str(value))} AS {TYPES[kind]})"

    def filled(self, form, same, operand):
        kinds = {"same": same, "any": self.pick(KINDS)}
        first, *rest = form.split("{")
        pieces = (piece.split("}") for piece in rest)
        return first + "".join(operand(kinds.get(kind, kind)) + after for kind, after in pieces)

    @nested
    def condition(self, scope):
        if self.one_in(3) and scope.depth:
            return self.subquery("bool", scope)
        form = self.pick(FORMS["bool"])
        return f"({self.filled(form, 'bool', lambda kind: self.value(kind, scope, 1))})"

    @nested
    def value(self, kind, scope, size=2):
        way = self.pick(["column"] * 8 + ["literal", "form", "form", "form", "outer", "subquery"])
        if way == "subquery" and scope.depth:
            return self.subquery(kind, scope)
        if way == "form" and size:
            form = self.pick(FORMS[kind] + CHOOSING)
            return f"({self.filled(form, kind, lambda each: self.value(each, scope, size - 1))})"
        columns = scope.outer if way == "outer" and scope.outer else scope.own
        fitting = [text for text, its_kind in columns if its_kind == kind]
        if scope.rows and (self.one_in(2) or not fitting):
            return self.aggregate(kind, scope.rows)
        return self.pick(fitting) if fitting and way != "literal" else self.literal(kind)

    @nested
    def aggregate(self, kind, rows):
        """It uses no outer column, which would make it the outer query's."""
        extremes = ["min({same})", "max({same})"] * (kind != "mean")
        operand = lambda each: self.value(each, rows, 1)
        text = self.filled(self.pick(AGGREGATES.get(kind, []) + extremes), kind, operand)
        return text + (f" FILTER (WHERE {self.condition(rows)})" if self.one_in(6) else "")

    @nested
    def subquery(self, kind, scope):
        columns = tuple(each for each in scope.own if not each[0].startswith("("))
        outer = () if self.one_in(3) else columns + scope.outer
        inner, flat = Scope(outer=outer, depth=scope.depth - 1), replace(scope, depth=0)
        ways = ["exists", "in", "exists", "in", "quantified"] if kind == "bool" else []
        way, compared = self.pick([*ways, "aggregate", "aggregate", "first"]), self.pick(KINDS)
        if way == "first":
            return f"({self.select([kind], inner)} ORDER BY 1{self.direction()} LIMIT 1)"
        if way == "aggregate":
            source, rows, links = self.sources(inner)
            links += [self.link(rows.own, outer), *self.several(lambda: self.condition(rows), 1, 0)]
            measure = self.aggregate(kind, Scope(rows.own))
            return f"(SELECT {measure} FROM {source} WHERE {' AND '.join(links)})"
        query, negation = self.query([compared], inner), self.pick(["", "NOT "])
        if way == "exists":
            return f"({negation}EXISTS ({query}))"
        test = f"{self.pick(COMPARISONS)} {self.pick(['ANY', 'ALL'])}"
        test = f"{negation}IN" if way == "in" else test
        return f"({self.value(compared, flat, 1)} {test} ({query}))"

    # Windows

    def columns(self, scope, most):
        texts = [text for text, _ in scope.own]
        return list(dict.fromkeys(self.several(lambda: self.pick(texts), most, 0))) if texts else []

    def over(self, partitions, order):
        clauses = {"PARTITION BY": partitions, "ORDER BY": order}
        return " ".join(f"{name} {', '.join(keys)}" for name, keys in clauses.items() if keys)

    @nested
    def total_order(self, scope):
        """Rows that tie in it are the same. One SELECT has one, so that they stay so."""
        partitions, leading = self.columns(scope, 2), self.columns(scope, 2)
        rest = [text for text, _ in scope.own if text not in leading]
        if scope.rows:  # A key that a ROLLUP left out looks like a NULL.
            rest += [f"grouping({text})" for text, _ in scope.own]
        return self.over(partitions, [text + self.direction() for text in leading] + rest)

    @nested
    def window(self, kind, scope, total):
        flat = replace(scope, depth=0, outer=())
        operand = lambda each: self.value(each, flat, 1)
        by_rows = self.one_in(2)
        forms = AGGREGATES.get(kind, []) + ["min({same})", "max({same})"] * (kind != "mean")
        forms += {"int": ["rank()", "dense_rank()"], "mean": ["percent_rank()", "cume_dist()"]}.get(
            kind, []
        )
        if by_rows and kind != "mean":
            skip = self.pick(["", "", " IGNORE NULLS"])
            placed = ["lag({same}", "lead({same}, 2", "lag({same}, 1, {same}", "lead({same}, -1",
                      "first_value({same}", "last_value({same}", "nth_value({same}, 2"]  # fmt: skip
            forms += [f"{form}{skip})" for form in placed]
            forms += ["row_number()", "row_number()", "ntile(3)"] * (kind == "int")
        form = self.pick(forms)
        text = self.filled(form, kind, operand)
        if form in AGGREGATES.get(kind, []) and self.one_in(5):
            text += f" FILTER (WHERE {self.condition(flat)})"
        if by_rows:
            return f"{text} OVER ({total}{self.frame('ROWS', ['1', '2', '0', '5'])})"
        return f"{text} OVER ({self.by_peers(scope)})"

    @nested
    def by_peers(self, scope):
        partitions, order = self.columns(scope, 2), self.columns(scope, 2)
        text = self.over(partitions, [key + self.direction() for key in order])
        if not order:
            return text
        if self.one_in(4):
            return text + self.frame("GROUPS", ["1", "2", "0"])
        distances = {
            "int": ["1", "2", "0"],
            "float": ["1", "0.5"],
            "money": ["1", "0.90"],
            "date": ["INTERVAL 1 DAY", "INTERVAL 1 MONTH", "INTERVAL 36 HOUR"],
        }
        kind = dict(scope.own)[order[0]] if len(order) == 1 else None
        return text + self.frame("RANGE", distances.get(kind, []))

    @nested
    def frame(self, unit, distances):
        if not self.pick([False, True, True]):
            return ""
        sides = [f"{far} {side}" for side in ("PRECEDING", "FOLLOWING") for far in distances]
        start = self.pick(["UNBOUNDED PRECEDING", "CURRENT ROW", *sides])
        ends = ["CURRENT ROW", "UNBOUNDED FOLLOWING", *sides]
        if start.endswith("FOLLOWING") or start == "CURRENT ROW":
            ends = [start] * (start == "CURRENT ROW") + [e for e in ends if "FOLLOWING" in e]
        without = self.pick([""] * 9 + [" EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES"])
        return f" {unit} BETWEEN {start} AND {self.pick(ends)}{without}"
