"""The nodes that need more than a line of `syntax.FUNCTIONS`."""

from decimal import Decimal

from sqlglot import exp

from scaldbook.queries.errors import SqlError
from scaldbook.queries.scalars import kinds, spark
from scaldbook.queries.scalars.builder import Builder, folded, rule
from scaldbook.queries.scalars.choices import Case, Coalesce, Connective
from scaldbook.queries.scalars.terms import Constant, Random, Term, Try
from scaldbook.queries.scalars.time_rules import shortest
from scaldbook.queries.scalars.types import dtype_of

NULL = Constant(None)

rule(exp.Paren, exp.Alias)(lambda build, node: build.term(node.this))
rule(exp.Null)(lambda build, node: NULL)
rule(exp.Boolean)(lambda build, node: Constant(node.this))
rule(exp.Var, exp.ByteString, exp.RawString, exp.National)(lambda build, node: Constant(node.name))
rule(exp.Try)(lambda build, node: folded(Try(build.term(node.this))))


@rule(exp.Rand)
def _random(build: Builder, node: exp.Rand) -> Term:
    build.allow(node, "output")
    return Random()


@rule(exp.Column)
def _column(build: Builder, node: exp.Column) -> Term:
    raise SqlError(node, f"The column {node.name!r} cannot be used here.")


@rule(exp.Literal)
def _literal(build: Builder, node: exp.Literal) -> Term:
    return Constant(node.name if node.is_string else _number(node.name))


def _number(text: str) -> int | float | Decimal:
    if "e" in text.lower() or len(text.replace(".", "").lstrip("-0")) > kinds.DIGITS:
        return float(text)
    if "." in text:
        return float(text) if len(text.partition(".")[2]) > kinds.DIGITS else Decimal(text)
    return int(text)


@rule(exp.Neg)
def _negative(build: Builder, node: exp.Neg) -> Term:
    """The least BIGINT has no positive literal."""
    if node.this.is_int and isinstance(node.this, exp.Literal):
        return Constant(_number(f"-{node.this.name}"))
    return build.by_table(node)


@rule(exp.Placeholder, exp.Parameter)
def _parameter(build: Builder, node: exp.Expr) -> Term:
    value = build.bound(node)
    if isinstance(value, set | frozenset):
        return Constant(sorted(value, key=repr))
    return Constant(list(value) if isinstance(value, range) or type(value) is tuple else value)


@rule(exp.And, exp.Or)
def _connective(build: Builder, node: exp.And | exp.Or) -> Term:
    operands, pending = [], [node.expression, node.this]
    while pending:
        each = pending.pop()
        if type(each) is type(node) and build.field_of(each) is None:
            pending += each.expression, each.this
        else:
            operands.append(build.condition(each))
    return folded(Connective(tuple(operands), isinstance(node, exp.And)))


@rule(exp.Is)
def _is(build: Builder, node: exp.Is) -> Term:
    if isinstance(node.expression, exp.Null):
        test = build.apply(node, ":is_null", build.term(node.this))
    else:
        test = build.apply(node, ":same", build.condition(node.this), build.term(node.expression))
    return build.apply(node, ":not", test) if node.args.get("negate") else test


@rule(exp.NullSafeNEQ)
def _distinct_from(build: Builder, node: exp.NullSafeNEQ) -> Term:
    return build.apply(node, ":not", build.by_table(node, ":same this expression"))


@rule(exp.Between)
def _between(build: Builder, node: exp.Between) -> Term:
    def within(value: Term, low: Term, high: Term) -> Term:
        tests = build.apply(node, ":>=", value, low), build.apply(node, ":<=", value, high)
        return folded(Connective(tests, is_and=True))

    def test(value: Term) -> Term:
        if not node.args.get("symmetric"):
            return within(value, low, high)
        return Connective((within(value, low, high), within(value, high, low)), is_and=False)

    value, low, high = (build.term(node.args[key]) for key in ("this", "low", "high"))
    return build.shared(value, test)


@rule(exp.In)
def _in(build: Builder, node: exp.In) -> Term:
    build.allow(node, "this", "expressions", "field")
    value, given = build.term(node.this), node.expressions or [node.args["field"]]
    options = list(map(build.term, given))
    is_bound = isinstance(given[0], exp.Placeholder | exp.Parameter)
    match options:
        case [Constant(list()) as listed] if is_bound:
            return build.apply(node, ":in", value, listed)
        case [listed] if not node.expressions:
            return build.apply(node, "contains", listed, value)
    constants = [option.value for option in options if isinstance(option, Constant)]
    if len(constants) == len(options):
        return build.apply(node, ":in", value, Constant(constants))
    return build.shared(
        value,
        lambda one: Connective(tuple(build.apply(node, ":=", one, o) for o in options), False),
    )


def _text_wins(build: Builder) -> bool:
    return build.dialect in spark.DIALECTS


@rule(exp.Case)
def _case(build: Builder, node: exp.Case) -> Term:
    branches, default = node.args["ifs"], node.args.get("default")

    def chosen(conditions: list[Term]) -> Term:
        values = [build.term(branch.args["true"]) for branch in branches]
        values.append(build.term(default) if default else NULL)
        return folded(Case(tuple(conditions), tuple(values), build.text(node), _text_wins(build)))

    if node.this is None:
        return chosen([build.condition(branch.this) for branch in branches])
    return build.shared(
        build.term(node.this),
        lambda value: chosen([build.apply(b, ":=", value, build.term(b.this)) for b in branches]),
    )


@rule(exp.If, exp.Nvl2)
def _if(build: Builder, node: exp.If | exp.Nvl2) -> Term:
    if isinstance(node, exp.If):
        condition = build.condition(node.this)
    else:
        condition = build.apply(node, ":not", build.apply(node, ":is_null", build.term(node.this)))
    yes, no = (build.term(node.args.get(key) or exp.Null()) for key in ("true", "false"))
    return folded(Case((condition,), (yes, no), build.text(node), _text_wins(build)))


@rule(exp.Coalesce)
def _coalesce(build: Builder, node: exp.Coalesce) -> Term:
    values = tuple(map(build.term, [node.this, *node.expressions]))
    return folded(Coalesce(values, build.text(node), _text_wins(build)))


@rule(exp.Cast, exp.TryCast)
def _cast(build: Builder, node: exp.Cast) -> Term:
    build.allow(node, "this", "to", "safe")
    value, dtype = build.term(node.this), dtype_of(node.to, node)
    forgives = (Exception,) if isinstance(node, exp.TryCast) else ()
    if dtype == kinds.INTERVAL:
        return shortest(build.apply(node, ":to_interval", value, forgives=forgives))
    return build.apply(node, ":cast", value, dtype=dtype, forgives=forgives)


@rule(exp.Struct)
def _struct(build: Builder, node: exp.Struct) -> Term:
    if not node.expressions or not all(isinstance(p, exp.PropertyEQ) for p in node.expressions):
        raise SqlError(node, "A struct needs fields, each with a name.")
    names = tuple(part.name for part in node.expressions)
    if len({name.lower() for name in names}) < len(names) or not all(map(str.isprintable, names)):
        raise SqlError(node, "A struct's fields need different, printable names.")
    parts = (build.term(part.expression) for part in node.expressions)
    return build.apply(node, ":struct", *parts, names=names)


@rule(exp.Dot)
def _dot(build: Builder, node: exp.Dot) -> Term:
    if not isinstance(node.expression, exp.Identifier):
        raise build.unknown(node)
    return build.apply(node, "struct_extract", build.term(node.this), Constant(node.name))
