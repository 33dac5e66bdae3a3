"""The nodes of text that need more than a line of `syntax.FUNCTIONS`."""

from typing import Any

from sqlglot import exp

from scaldbook.queries.errors import SqlError
from scaldbook.queries.scalars import spark
from scaldbook.queries.scalars.builder import Builder, rule
from scaldbook.queries.scalars.terms import Constant, Term

_BACKSLASH_ESCAPES = {*spark.DIALECTS, "postgres", "bigquery"}


@rule(exp.Like, exp.ILike, exp.Escape)
def _like(build: Builder, node: exp.Expr) -> Term:
    test, escape = (node.this, [node.expression]) if isinstance(node, exp.Escape) else (node, [])
    if not isinstance(test, exp.Like | exp.ILike):
        raise build.unknown(node)
    arguments = list(map(build.term, [test.this, test.expression, *escape]))
    if not escape and build.dialect in _BACKSLASH_ESCAPES:
        arguments.append(Constant("\\"))
    options: dict[str, Any] = {"folds": True} if isinstance(test, exp.ILike) else {}
    term = build.apply(node, ":like", *arguments, **options)
    return build.apply(node, ":not", term) if test.args.get("negate") else term


@rule(exp.RegexpLike)
def _matches(build: Builder, node: exp.RegexpLike) -> Term:
    """DuckDB's `~` must match all of the text. Unlike a function, it has no place of its own."""
    is_whole = build.dialect == "duckdb" and "start" not in node.meta
    return build.by_table(node, "regexp_full_match this expression" if is_whole else None)


@rule(exp.Trim)
def _trim(build: Builder, node: exp.Trim) -> Term:
    name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(node.args.get("position", ""), "trim")
    return build.by_table(node, f"{name} this expression -position")


@rule(exp.Pad)
def _pad(build: Builder, node: exp.Pad) -> Term:
    name = "lpad" if node.args.get("is_left") else "rpad"
    return build.by_table(node, f"{name} this expression fill_pattern -is_left")


@rule(exp.SHA2)
def _sha2(build: Builder, node: exp.SHA2) -> Term:
    if node.text("length") != "256":
        raise SqlError(node, "SHA-2 is supported with 256 bits only.")
    return build.by_table(node, "sha256 this -length")


@rule(exp.Format)
def _format(build: Builder, node: exp.Format) -> Term:
    name = "format" if node.args.get("is_fmt") else "printf"
    return build.by_table(node, f"{name} this expressions -is_fmt")


@rule(exp.JSONExtract, exp.JSONExtractScalar)
def _json(build: Builder, node: exp.Expr) -> Term:
    name = ":json" if isinstance(node, exp.JSONExtract) else ":json_text"
    source, path = node.this, _path(build, node)
    while isinstance(source, exp.JSONExtract) and build.field_of(source) is None:
        source, path = source.this, (*_path(build, source), *path)
    return build.apply(node, name, build.term(source), path=path)


def _path(build: Builder, node: exp.Expr) -> tuple[str | int, ...]:
    build.allow(node, "this", "expression", "only_json_types")
    steps = node.expression.expressions[1:]
    is_plain = all(isinstance(step, exp.JSONPathKey | exp.JSONPathSubscript) for step in steps)
    path = tuple(step.this for step in steps)
    if not (
        isinstance(node.expression, exp.JSONPath)
        and is_plain
        and all(isinstance(p, str | int) for p in path)
    ):
        raise SqlError(node, "A JSON path needs to be a constant of keys and indexes.")
    return path
