"""Taking conditions apart, to find the keys of a join and the filters of each table."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from sqlglot import exp

from scaldbook.queries.expressions import balanced, bare, fields_of, has_subquery

Pair = tuple[exp.Expr, exp.Expr]

_MIRRORED: dict[type[exp.Expr], type[exp.Expr]] = {
    exp.EQ: exp.EQ,
    exp.NullSafeEQ: exp.NullSafeEQ,
    exp.NEQ: exp.NEQ,
    exp.LT: exp.GT,
    exp.LTE: exp.GTE,
    exp.GT: exp.LT,
    exp.GTE: exp.LTE,
}


def _operands(connector: type[exp.Expr], node: exp.Expr) -> Iterator[exp.Expr]:
    if isinstance(node := bare(node), connector):
        yield from _operands(connector, node.this)
        yield from _operands(connector, node.expression)
    else:
        yield node


def _branches(node: exp.Expr) -> list[list[exp.Expr]]:
    return [list(_operands(exp.And, branch)) for branch in _operands(exp.Or, node)]


def all_of(parts: Iterable[exp.Expr]) -> exp.Expr:
    return balanced(exp.And, [exp.paren(p) if isinstance(p, exp.Or) else p.copy() for p in parts])


def _any_of(branches: Iterable[Iterable[exp.Expr]]) -> exp.Expr:
    return balanced(exp.Or, list(map(all_of, branches)))


def conjuncts(conditions: Iterable[exp.Expr]) -> Iterator[exp.Expr]:
    """Law: `(a AND b) OR (a AND c)` is `a AND (b OR c)`."""
    for part in (part for each in conditions for part in _operands(exp.And, each)):
        if not isinstance(part, exp.Or):
            if part != exp.true():
                yield part
            continue
        first, *others = branches = _branches(part)
        shared = [each for each in first if all(each in other for other in others)]
        rests = [[each for each in branch if each not in shared] for branch in branches]
        yield from shared
        if all(rests):
            yield _any_of(rests) if shared else part


def reads_only(expression: exp.Expr, fields: Collection[str]) -> bool:
    """Whether it reads some of the fields, and no others."""
    read = fields_of([expression])
    return bool(read) and all(each in fields for each in read)


def implied(condition: exp.Expr, fields: Collection[str]) -> exp.Expr | None:
    """What an OR says of these fields alone, if each of its branches says something."""
    if not isinstance(condition, exp.Or) or has_subquery(condition):
        return None
    own = [[each for each in branch if reads_only(each, fields)] for branch in _branches(condition)]
    return _any_of(own) if all(own) else None


def across(
    condition: exp.Expr, left: Collection[str], right: Collection[str]
) -> tuple[type[exp.Expr], exp.Expr, exp.Expr] | None:
    """For a comparison of the left side with the right: its kind and operands, in that order."""
    if type(condition) not in _MIRRORED or has_subquery(condition):
        return None
    first, second = condition.this, condition.expression
    if any(isinstance(bare(each), exp.Tuple | exp.Any | exp.All) for each in (first, second)):
        return None
    if reads_only(first, left) and reads_only(second, right):
        return type(condition), first, second
    if reads_only(second, left) and reads_only(first, right):
        return _MIRRORED[type(condition)], second, first
    return None


@dataclass
class Split:
    """A join's conditions, by what they read."""

    keys: list[Pair] = field(default_factory=list)
    null_keys: list[Pair] = field(default_factory=list)  # In these, NULL matches NULL.
    on_left: list[exp.Expr] = field(default_factory=list)
    on_right: list[exp.Expr] = field(default_factory=list)  # With those that read no field.
    rest: list[exp.Expr] = field(default_factory=list)

    @classmethod
    def of(
        cls, conditions: Iterable[exp.Expr], left: Collection[str], right: Collection[str]
    ) -> "Split":
        split = cls()
        for each in conjuncts(conditions):
            match across(each, left, right):
                case exp.EQ, first, second:
                    split.keys.append((first, second))
                case exp.NullSafeEQ, first, second:
                    split.null_keys.append((first, second))
                case _ if reads_only(each, left):
                    split.on_left.append(each)
                case _ if all(field in right for field in fields_of([each])):
                    split.on_right.append(each)
                case _:
                    split.rest.append(each)
        return split

    def into_keys(self, right_too: bool = False) -> None:
        """A side that keeps its unmatched rows cannot be filtered. Its conditions become keys."""
        for conditions in (self.on_left, self.on_right)[: 1 + right_too]:
            self.rest += filter(has_subquery, conditions)
            if plain := [each for each in conditions if not has_subquery(each)]:
                holds = exp.Case(ifs=[exp.If(this=all_of(plain), true=exp.true())])
                is_left = conditions is self.on_left
                self.keys.append((holds, exp.true()) if is_left else (exp.true(), holds))
            conditions.clear()
