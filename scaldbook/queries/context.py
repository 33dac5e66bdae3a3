"""What the parts of one query share while it is lowered: names, labels and the simplest steps."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, count
from typing import Any

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ErrorLevel

from scaldbook.credentials import redacted
from scaldbook.errors import Place
from scaldbook.lambdas.function import capture
from scaldbook.plan.fields import Fields
from scaldbook.plan.nodes import Node, Order, PerRow, Union
from scaldbook.plan.origin import Origin
from scaldbook.plan.steps import Call, Map, Select, Step
from scaldbook.queries.errors import SqlError
from scaldbook.queries.expressions import bare, field_of, is_null, rebuilt
from scaldbook.queries.scalars.meeting import NullTypes
from scaldbook.queries.scalars.translate import Translator
from scaldbook.queries.untyped import fields_to_type
from scaldbook.values.dtypes import MARK, is_pattern

MOST_STEPS = 2000
_LONGEST_LABEL = 300


class Context:
    def __init__(self, dialect: str, scalars: Translator) -> None:
        self.dialect, self.scalars = dialect, scalars
        self._writer = Dialect.get_or_raise(dialect).generator(
            comments=False, normalize_functions="lower", unsupported_level=ErrorLevel.IGNORE
        )
        self._place = Place.of_caller()
        self._steps = count(1)
        self._taken: set[str] = set()
        self._numbers: dict[str, count[int]] = {}

    def fresh(self, hint: str, *alternatives: str) -> str:
        """A field that the query does not have yet, named after a hint."""
        if is_pattern(hint) or hint.startswith(MARK):
            hint = f"({hint.removeprefix(MARK)})"
        numbered = (f"{hint} #{n}" for n in self._numbers.setdefault(hint, count(2)))
        name = next(n for n in chain((hint, *alternatives), numbered) if n not in self._taken)
        self._taken.add(name)
        return name

    def text(self, node: exp.Expr) -> str:
        """The SQL of a node, bound or not, with the names that the user wrote."""

        def as_word(part: exp.Expr) -> exp.Expr | None:
            return exp.Var(this=found) if (found := _written(part)) else None

        return _written(node) or self._writer.generate(rebuilt(node, as_word), copy=False)

    def origin(self, verb: str, *nodes: exp.Expr | str) -> Origin:
        """A step that is labelled with a keyword, and the pieces of SQL that follow it."""
        if next(self._steps) > MOST_STEPS:
            raise SqlError(None, f"A query may come to {MOST_STEPS:,} steps. Store a part of it.")
        pieces = (node if isinstance(node, str) else self.text(node) for node in nodes)
        label = redacted(f"{verb} {', '.join(pieces)}".strip())
        if len(label) > _LONGEST_LABEL:
            label = f"{label[: _LONGEST_LABEL - 1]}…"
        return Origin(verb, label, self._place, is_sql=True)

    def assigned(self, node: Node, expressions: Mapping[str, exp.Expr], origin: Origin) -> Node:
        """The node, with each expression's value in the field that is its key."""
        calls = tuple(
            self.scalars.call(expression, field_of, field)
            for field, expression in expressions.items()
            if field_of(bare(expression)) != field
        )
        node = typed(node, expressions.values(), origin)
        return then(node, Map(origin, calls)) if calls else node

    def computed(
        self, node: Node, expressions: Iterable[exp.Expr], origin: Origin
    ) -> tuple[Node, Fields]:
        """The node, with a field for each expression that is not one yet, and the field of each."""
        named = [(field_of(bare(e)) or self.fresh(self.text(e)), e) for e in expressions]
        return self.assigned(node, dict(named), origin), tuple(field for field, _ in named)

    def ordered(
        self, node: Node, order: Sequence[exp.Ordered], origin: Origin
    ) -> tuple[Node, Order]:
        """A plan sorts None last, so NULLS FIRST takes one more key."""
        keys: list[tuple[exp.Expr, bool]] = []
        for each in order:
            if each.args.get("nulls_first"):
                keys.append((is_null(each.this), True))
            keys.append((each.this, bool(each.args.get("desc"))))
        node, fields = self.computed(node, [key for key, _ in keys], origin)
        first_uses = dict(zip(reversed(fields), (down for _, down in reversed(keys)), strict=True))
        distinct = tuple(dict.fromkeys(fields))
        return node, Order(distinct, tuple(first_uses[field] for field in distinct))


def _written(node: exp.Expr) -> str | None:
    """The text of a node that has it at hand."""
    if found := node.meta_get("written"):
        return str(found)
    if isinstance(node, exp.Column) and not node.is_star:
        parts = node.parts
        return None if any(p.args.get("quoted") for p in parts) else ".".join(p.name for p in parts)
    return None


def typed(node: Node, expressions: Iterable[exp.Expr], origin: Origin) -> Node:
    """The node, with a type in every batch for the fields whose NULLs need one."""
    fields = fields_to_type(node, expressions)
    return Union(origin, (node,), NullTypes(fields, searches=True)) if fields else node


def then(node: Node, step: Step) -> Node:
    return PerRow(step.origin, (node,), (step,))


def renamed(node: Node, names: Fields, sources: Fields, origin: Origin) -> Node:
    """Just the `sources`, under the `names`."""
    return node if names == sources == node.fields else then(node, Select(origin, names, sources))


def narrowed(node: Node, fields: Fields, origin: Origin) -> Node:
    return renamed(node, fields, fields, origin)


def our_call(fn: Callable[..., Any], inputs: Fields, *outputs: str) -> Call:
    return Call(capture(fn), inputs, outputs, unpack=len(outputs) > 1, ours=True)
