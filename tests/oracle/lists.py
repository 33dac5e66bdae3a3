"""The meaning of every verb, as plain Python over lists. It shares no code with Scaldbook."""

import copy
import functools
import itertools
import math
import statistics


def key_of(value):
    """Keys are equal as in Python, except that NaN equals NaN."""
    if isinstance(value, tuple):
        return tuple(map(key_of, value))
    if isinstance(value, list):
        return ("list", *map(key_of, value))
    return value if value == value else "NaN, as a key"


def rank_of(value):
    """NaN follows every number, and None follows everything."""
    if isinstance(value, tuple | list):
        return (0, [rank_of(item) for item in value])
    return (2,) if value is None else (0, value) if value == value else (1,)


def sorted_rows(rows, fields, reverse):
    for field, down in reversed(list(zip(fields, reverse, strict=True))):
        present = [row for row in rows if row[field] is not None]
        present.sort(key=lambda row: rank_of(row[field]), reverse=down)
        rows = present + [row for row in rows if row[field] is None]
    return rows


def as_list(names):
    return [names] if isinstance(names, str) else list(names)


def outputs_of(outputs, result):
    if isinstance(outputs, str):
        return {outputs: result}
    if isinstance(result, dict):
        return {name: result[name] for name in outputs}
    return dict(zip(outputs, result, strict=True))


def call(fn, inputs, row, *leading):
    return fn(*leading, *(copy.deepcopy(row[name]) for name in as_list(inputs)))


class Lists:
    """A pipe: `rows` are dicts, with `fields` as their keys."""

    def __init__(self, fields, rows):
        self.fields = list(dict.fromkeys(fields))
        self.rows = [{field: row[field] for field in self.fields} for row in rows]

    def collect(self):
        return [tuple(row.values()) for row in self.rows]

    def flat_map(self, inputs, outputs, fn):
        rows = [
            row | outputs_of(outputs, item) for row in self.rows for item in call(fn, inputs, row)
        ]
        return Lists(self.fields + as_list(outputs), rows)

    def map(self, inputs, outputs, fn):
        return self.flat_map(inputs, outputs, lambda *values: [fn(*values)])

    def map_to(self, inputs, outputs, fn):
        return self.map(inputs, outputs, fn).project(outputs)

    def flat_map_to(self, inputs, outputs, fn):
        return self.flat_map(inputs, outputs, fn).project(outputs)

    def flatten(self, field):
        return self.flat_map(field, field, lambda items: items)

    def filter(self, inputs, fn):
        return Lists(self.fields, [row for row in self.rows if call(fn, inputs, row)])

    def filter_not(self, inputs, fn):
        return self.filter(inputs, lambda *values: not fn(*values))

    def project(self, fields):
        return Lists(as_list(fields), self.rows)

    def discard(self, field):
        return self.project([name for name in self.fields if name != field])

    def rename(self, **olds):
        news = {old: new for new, old in olds.items()}
        rows = [{news.get(field, field): row[field] for field in row} for row in self.rows]
        return Lists([news.get(field, field) for field in self.fields], rows)

    def insert(self, **values):
        return Lists(self.fields + list(values), [row | values for row in self.rows])

    def unpivot(self, fields, name, value):
        rows = [row | {name: field, value: row[field]} for row in self.rows for field in fields]
        return Lists([f for f in self.fields if f not in fields] + [name, value], rows)

    def unique(self, fields):
        return self.unique_by(fields).project(fields)

    def unique_by(self, fields):
        return self.group_by(fields).take(1)

    def union(self, other):
        return Lists(self.fields, self.rows + other.rows)

    def limit(self, n):
        return Lists(self.fields, self.rows[:n])

    def debug(self):
        return self

    def sort_by(self, fields, reverse):
        return Lists(self.fields, sorted_rows(self.rows, fields, reverse))

    def group_by(self, keys):
        groups = {}
        for row in self.rows:
            groups.setdefault(key_of(tuple(row[key] for key in keys)), []).append(row)
        return Groups(self.fields, keys, list(groups.values()))

    def group_all(self):
        return Groups(self.fields, [], [self.rows] if self.rows else [])

    def cross(self, other):
        return self.join(other, left_on=[], right_on=[], how="inner")

    def join(self, other, how, on=None, left_on=None, right_on=None):
        pairs = list(zip(on or left_on, on or right_on, strict=True))

        def match(a, b):
            return all(a[x] is not None and key_of(a[x]) == key_of(b[y]) for x, y in pairs)

        if how in ("semi", "anti"):
            wanted = how == "semi"
            rows = [a for a in self.rows if any(match(a, b) for b in other.rows) == wanted]
            return Lists(self.fields, rows)
        blank = dict.fromkeys(self.fields + other.fields)
        rows = [b | a for a in self.rows for b in other.rows if match(a, b)]
        if how in ("left", "outer"):
            rows += [blank | a for a in self.rows if not any(match(a, b) for b in other.rows)]
        if how in ("right", "outer"):
            rows += [blank | b for b in other.rows if not any(match(a, b) for a in self.rows)]
        return Lists(blank, rows)

    join_with_smaller = join_with_larger = join_with_tiny = join


class Groups:
    def __init__(self, fields, keys, groups, order=()):
        self.fields, self.keys, self.groups, self.order = fields, keys, groups, order

    def sort_by(self, fields, reverse):
        groups = [sorted_rows(group, fields, reverse) for group in self.groups]
        return Groups(self.fields, self.keys, groups, list(zip(fields, reverse, strict=True)))

    def _each(self, fn, fields=None):
        return Lists(fields or self.fields, [row for group in self.groups for row in fn(group)])

    def aggregate(self, **outputs):
        groups = self.groups if self.keys else self.groups or [[]]
        rows = [
            {key: group[0][key] for key in self.keys} | {n: fn(group) for n, fn in outputs.items()}
            for group in groups
        ]
        return Lists(self.keys + list(outputs), rows)

    def take(self, n):
        return self._each(lambda rows: rows[:n])

    def drop(self, n):
        return self._each(lambda rows: rows[n:])

    def take_while(self, inputs, fn):
        return self._each(lambda rows: itertools.takewhile(lambda r: call(fn, inputs, r), rows))

    def drop_while(self, inputs, fn):
        return self._each(lambda rows: itertools.dropwhile(lambda r: call(fn, inputs, r), rows))

    def scan(self, inputs, output, start, fn):
        def states(rows):
            state = start
            for row in rows:
                state = call(fn, inputs, row, copy.deepcopy(state))
                yield row | {output: state}

        return self._each(states, [*self.fields, output])

    def annotate(self, **outputs):
        def annotated(rows):
            for at, row in enumerate(rows):
                yield row | {name: fn(rows, at, self.order) for name, fn in outputs.items()}

        return self._each(annotated, self.fields + list(outputs))

    def map_stream(self, field, output, fn):
        def made(rows):
            return [rows[0] | {output: item} for item in fn(row[field] for row in rows)]

        return self._each(made, [*self.keys, output])


def _aggregator(reduce, over_nothing=None):
    """Makes `Name(field, *arguments)`, which gives a function of a group's rows."""

    def make(field, *arguments):
        def aggregate(rows):
            values = [row[field] for row in rows if row[field] is not None]
            return reduce(values, *arguments) if values else over_nothing

        return aggregate

    return make


def _sum(values):
    values = [value for value in values if value is not None]
    if values and isinstance(values[0], tuple):
        return tuple(map(_sum, zip(*values, strict=True)))
    return sum(values, [] if isinstance(values[0], list) else 0) if values else None


def _stdev(values, population):
    if len(values) == 1 and not population:
        return None
    if not all(map(math.isfinite, values)):
        return math.nan
    return (statistics.pstdev if population else statistics.stdev)(map(float, values))


def _quantile(values, q):
    ordered, place = sorted(map(float, values), key=rank_of), (len(values) - 1) * q
    low, high = ordered[math.floor(place)], ordered[math.ceil(place)]
    return low if low == high else low + (high - low) * (place % 1)


def _by(pick):
    def make(field, by):
        def aggregate(rows):
            rows = [row for row in rows if row[field] is not None and row[by] is not None]
            return pick(rows, key=lambda row: rank_of(row[by]))[field] if rows else None

        return aggregate

    return make


def _fold(field, start, fn):
    values = lambda rows: (row[field] for row in rows if row[field] is not None)
    return lambda rows: functools.reduce(fn, values(rows), copy.deepcopy(start))


AGGREGATORS = {
    "Count": lambda field=None: len if field is None else _aggregator(len, 0)(field),
    "CountDistinct": _aggregator(lambda values: len(set(map(key_of, values))), 0),
    "Sum": _aggregator(_sum),
    "Mean": _aggregator(lambda values: sum(values) / len(values)),
    "Stdev": _aggregator(_stdev),
    "Quantile": _aggregator(_quantile),
    "Min": _aggregator(lambda values: min(values, key=rank_of)),
    "Max": _aggregator(lambda values: max(values, key=rank_of)),
    "MinBy": _by(min),
    "MaxBy": _by(max),
    "First": _aggregator(lambda values: values[0]),
    "Last": _aggregator(lambda values: values[-1]),
    "All": _aggregator(all),
    "Any": _aggregator(any),
    "ToList": _aggregator(list),
    "ToSet": _aggregator(set),
    "MkString": _aggregator(lambda values, sep: sep.join(map(str, values))),
    "Largest": _aggregator(lambda values, k: sorted(values, key=rank_of, reverse=True)[:k]),
    "Smallest": _aggregator(lambda values, k: sorted(values, key=rank_of)[:k]),
    "Reduce": _aggregator(lambda values, fn: functools.reduce(fn, values)),
    "Fold": _fold,
    "Aggregator": _aggregator(
        lambda values, prepare, merge, present: present(
            functools.reduce(merge, map(prepare, values))
        )
    ),
}


def _tying(rows, order):
    """For each row, what it has in common with the rows that tie with it."""
    return [[rank_of(row[field]) for field, _ in order] for row in rows]


def _rank(rows, at, order):
    ties = _tying(rows, order)
    return ties.index(ties[at]) + 1


def _dense_rank(rows, at, order):
    return len(list(itertools.groupby(_tying(rows[: at + 1], order))))


def _cume_dist(rows, at, order):
    return (len(rows) + 1 - _rank(rows[::-1], len(rows) - 1 - at, order)) / len(rows)


def _shift(direction):
    def make(field, n, default=None, skip_none=False):
        def shifted(rows, at, order):
            others = (row[field] for row in rows[at::direction][1:])
            values = [rows[at][field], *(v for v in others if v is not None or not skip_none)]
            return values[n] if n < len(values) else default

        return shifted

    return make


def _moving(aggregator, before=0, after=0, by_value=False):
    def inside(rows, at, other, order):
        gap = other - at
        if by_value:
            ((field, down),) = order
            own, theirs = rows[at][field], rows[other][field]
            if None in (own, theirs):
                return own is theirs or (after if theirs is None else before) is None
            gap = own - theirs if down else theirs - own
        return (before is None or gap >= -before) and (after is None or gap <= after)

    return lambda rows, at, order: aggregator(
        [row for other, row in enumerate(rows) if inside(rows, at, other, order)]
    )


def nth(field, n):
    return lambda rows: rows[n - (n > 0)][field] if abs(n) <= len(rows) else None


# Each makes a function of a group's rows, a row's place among them, and the order.
WINDOW_FUNCTIONS = {
    "RowNumber": lambda: lambda rows, at, order: at + 1,
    "Rank": lambda: _rank,
    "DenseRank": lambda: _dense_rank,
    "PercentRank": lambda: lambda rows, *at: (_rank(rows, *at) - 1) / max(1, len(rows) - 1),
    "CumeDist": lambda: _cume_dist,
    "Ntile": lambda n: lambda rows, at, order: sorted(k % n + 1 for k in range(len(rows)))[at],
    "Lag": _shift(-1),
    "Lead": _shift(1),
    "Running": lambda aggregator: _moving(aggregator, before=None),
    "Moving": _moving,
    "Whole": lambda aggregator: lambda rows, at, order: aggregator(rows),
}
