"""Binding GROUP BY, and checking that what follows it reads only keys and aggregates."""

from collections.abc import Callable, Sequence
from itertools import combinations, islice, product
from math import prod

from sqlglot import exp

from scaldbook.plan.fields import Fields
from scaldbook.queries.binding import values
from scaldbook.queries.binding.scope import Column, Scope, allow
from scaldbook.queries.errors import SqlError
from scaldbook.queries.expressions import bare, column, field_of, fields_of, rebuilt, with_parts
from scaldbook.queries.relations import Grouping

MOST_SETS = 256


class Keys:
    """The keys of one SELECT. `key` binds an expression, an alias or a position."""

    def __init__(
        self,
        scope: Scope,
        own: Fields,
        clause: exp.Group | None,
        outputs: Sequence[Column],
        key: Callable[[exp.Expr], exp.Expr],
    ) -> None:
        self._scope, self._own, self._key = scope, set(own), key
        self._keys: dict[exp.Expr, str] = {}
        self._sets = self._of_clause(clause, outputs) if clause else [()]

    def has_key(self, value: exp.Expr) -> bool:
        return bare(value) in self._keys

    def grouping(self) -> Grouping:
        def checked(measure: exp.Expr) -> exp.Expr:
            if not isinstance(measure, exp.Grouping):
                return measure
            if not measure.expressions or not all(map(self.has_key, measure.expressions)):
                raise SqlError(measure, "GROUPING takes keys of the GROUP BY.")
            return with_parts(measure, self.after)

        keys = {field: key for key, field in self._keys.items()}
        measures = {field: checked(measure) for measure, field in self._scope.measures.items()}
        return Grouping(keys, tuple(self._sets), measures)

    def after(self, expression: exp.Expr) -> exp.Expr:
        """The expression as it reads a group."""

        def grouped(part: exp.Expr) -> exp.Expr | None:
            if part in self._keys and fields_of([part]):
                key = column(self._keys[part])
                key.meta.update(part.meta, written=self._scope.around.context.text(part))
                return key
            if field_of(part) in self._own:
                name = part.meta.get("written", part.name)
                raise SqlError(
                    part, f"{name} must be in GROUP BY, or in an aggregate such as min({name})."
                )
            return None

        found = self._keys.get(bare(expression))
        return (
            column(found) if found and not fields_of([expression]) else rebuilt(expression, grouped)
        )

    def _field(self, value: exp.Expr) -> str:
        scope, value = self._scope, bare(value)
        values.forbid(value, "GROUP BY", scope.measures, scope.windows, scope.lists)
        if value not in self._keys:
            context, is_own = scope.around.context, field_of(value) in self._own
            self._keys[value] = value.name if is_own else context.fresh(context.text(value))
        return self._keys[value]

    def _fields(self, node: exp.Expr) -> Fields:
        parts = node.expressions if isinstance(node, exp.Tuple) else [node]
        return tuple(self._field(self._key(bare(part))) for part in parts)

    def _of_clause(self, clause: exp.Group, outputs: Sequence[Column]) -> list[Fields]:
        allow(clause, "expressions", "all", "rollup", "cube", "grouping_sets")
        if clause.args.get("all") and not clause.expressions:
            plain = (each.value for each in outputs if fields_of([each.value]))
            return [tuple(dict.fromkeys(self._field(e) for e in plain if self._is_plain(e)))]
        items = list(clause.expressions)
        if sets := clause.args.get("grouping_sets"):  # With no comma, the list only names the keys.
            for item in items:
                self._fields(item)
            items = list(sets)
        for arg in ("rollup", "cube"):
            for each in clause.args.get(arg) or ():
                # With nothing of its own, it is `GROUP BY a, b WITH ROLLUP`.
                items = [*items, each] if each.expressions else [each.copy()]
                if not each.expressions:
                    items[0].set("expressions", [item.copy() for item in clause.expressions])
        options = list(map(self._of_item, items))
        if prod(map(len, options)) > MOST_SETS:
            raise SqlError(clause, f"GROUP BY may have {MOST_SETS} grouping sets.")
        return [tuple(dict.fromkeys(sum(parts, ()))) for parts in product(*options)]

    def _is_plain(self, value: exp.Expr) -> bool:
        scope = self._scope
        computed = {*scope.measures.values(), *scope.windows.values(), *scope.lists.values()}
        return computed.isdisjoint(fields_of([value]))

    def _of_item(self, node: exp.Expr) -> list[Fields]:
        if isinstance(node, exp.GroupingSets):
            return [keys for each in node.expressions for keys in self._of_item(each)]
        if not isinstance(node, exp.Rollup | exp.Cube):
            return [self._fields(node)]
        parts = list(map(self._fields, node.expressions))
        sizes = range(len(parts), -1, -1)
        if isinstance(node, exp.Rollup):
            return [sum(parts[:size], ()) for size in sizes]
        subsets = (sum(chosen, ()) for size in sizes for chosen in combinations(parts, size))
        return list(islice(subsets, MOST_SETS + 1))
