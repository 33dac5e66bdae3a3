"""What the names in one SELECT mean."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from scaldbook.plan.nodes import Node
from scaldbook.queries.context import Context
from scaldbook.queries.errors import SqlError, suggestion
from scaldbook.queries.relations import Relation

_MOST_LISTED = 30


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    value: exp.Expr
    table: str | None = None
    merged: bool = False  # Whether USING has put another in its place, but for `table.name`.


@dataclass(frozen=True)
class Query:
    """A bound query, with a name for each of its relation's fields."""

    relation: Relation
    names: tuple[str, ...]


@dataclass(frozen=True)
class Source:
    """A bound FROM, or a part of one."""

    relation: Relation
    columns: Sequence[Column]


@dataclass(frozen=True)
class Surroundings:
    """What a query can name besides its own columns."""

    context: Context
    tables: Mapping[str, Callable[[], Node]]
    named: Mapping[str, Query] = field(default_factory=dict)  # By WITH, under folded names.
    outer: "Scope | None" = None

    def within(self, scope: "Scope") -> "Surroundings":
        return replace(self, outer=scope)


@dataclass
class Scope:
    """The columns of a SELECT, and what binding its expressions has found for it to compute."""

    around: Surroundings
    columns: Sequence[Column]
    is_query: bool = True  # Or else just the tables before one in a FROM.
    aliases: dict[str, exp.Expr] = field(default_factory=dict)  # Under folded names.
    named_windows: dict[str, exp.Expr] = field(default_factory=dict)
    measures: dict[exp.Expr, str] = field(default_factory=dict)
    windows: dict[exp.Expr, str] = field(default_factory=dict)
    lists: dict[exp.Expr, str] = field(default_factory=dict)
    preferred: set[str] = field(default_factory=set)  # Aliases that hide a column.

    def __post_init__(self) -> None:
        self._by_name: dict[str, list[Column]] = {}
        for each in self.columns:
            self._by_name.setdefault(each.name.casefold(), []).append(each)

    def chain(self) -> Iterable["Scope"]:
        """This scope, then those around it."""
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.around.outer

    def find(self, name: exp.Expr, table: str | None = None) -> Column | None:
        """Among its own columns. Case decides only between names that differ in nothing else."""
        found = [
            each
            for each in self._by_name.get(name.name.casefold(), ())
            if (not each.merged if table is None else same(each.table, table))
        ]
        if len({each.table for each in found}) == 1:
            found = [each for each in found if each.name == name.name] or found
        if len(found) > 1:
            options = dict.fromkeys(".".join(filter(None, (c.table, c.name))) for c in found)
            advice = f" Write {' or '.join(options)}." if len(options) > 1 else ""
            raise SqlError(name, f"Several columns are called {name.name!r}.{advice}")
        return found[0] if found else None

    def look_up(self, parts: Sequence[exp.Expr]) -> tuple[Column, Sequence[exp.Expr]]:
        """The column that a dotted name starts with, and the parts that are left."""
        first, folded = parts[0], parts[0].name.casefold()
        for scope in self.chain():
            if len(parts) > 1 and (found := scope.find(parts[1], first.name)):
                return found, parts[2:]
            if folded not in scope.preferred and (found := scope.find(first)):
                return found, parts[1:]
            if folded in scope.aliases:
                return Column(first.name, scope.aliases[folded]), parts[1:]
        columns = [each for scope in self.chain() for each in scope.columns]
        if len(parts) == 1:
            raise unknown("column", first, [*(each.name for each in columns), *self.aliases])
        if own := [each.name for each in columns if same(each.table, first.name)]:
            raise unknown("column", parts[1], own)
        raise unknown("table", first, [each.table for each in columns if each.table])


def same(name: str | None, other: str) -> bool:
    return name is not None and name.casefold() == other.casefold()


def unknown(kind: str, name: exp.Expr, known: Iterable[str], advice: str = "") -> SqlError:
    names = list(dict.fromkeys(known))
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    listed = f" The {kind}s are {', '.join(names[:_MOST_LISTED])}{more}." if names else ""
    hint = suggestion(name.name, names)
    return SqlError(name, f"There is no {kind} {name.name!r}.{hint}{listed}{advice}")


def allow(node: exp.Expr, *handled: str) -> None:
    """Refuses every other part of the node, so that none is ignored."""
    for name, value in node.args.items():
        if value and name not in handled:
            part = value[0] if isinstance(value, list) else value
            words = _CLAUSES.get(name, name.replace("_", " ").strip().upper())
            raise SqlError(
                part if isinstance(part, exp.Expr) else node, f"{words} is not supported."
            )


_CLAUSES = {
    "pivots": "PIVOT or UNPIVOT",
    "db": "A schema before a table's name",
    "locks": "Locking",
    "connect": "CONNECT BY",
    "match": "MATCH_RECOGNIZE",
    "sort": "SORT BY",
    "cluster": "CLUSTER BY",
    "distribute": "DISTRIBUTE BY",
}
