"""From a query's text to its syntax tree, within the limits on its size."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token, TokenType

from scaldbook.errors import PlanError
from scaldbook.queries.errors import Span, SqlError, suggestion
from scaldbook.queries.expressions import balanced
from scaldbook.queries.scalars import dialects

MOST_CHARACTERS = 1_000_000
MOST_BRACKETS = 24
MOST_LEVELS = 100

_STEPS = {
    **dict.fromkeys((TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE), 1),
    **dict.fromkeys((TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END), -1),
}
_QUERIES = (exp.Select, exp.SetOperation, exp.Subquery, exp.Values)
_MARK, _OWN = "\0?", "\0f"


def parse(text: str, dialect: str, functions: Iterable[str] = ()) -> exp.Expr:
    """Each parameter is a `Placeholder`, and each call of the `functions` is `Anonymous`."""
    if dialect not in dialects.NAMES:
        raise PlanError(
            f"The dialect {dialect!r} is not supported.{suggestion(str(dialect), dialects.NAMES)} "
            f"The dialects are {', '.join(dialects.NAMES)}."
        )
    if len(text) > MOST_CHARACTERS:
        raise SqlError(None, f"A query may have {MOST_CHARACTERS:,} characters. Use Rows for data.")
    grammar = Dialect.get_or_raise(dialect)
    tokens = _tokens(grammar, text)
    _check_brackets(tokens)
    _check_quotes(tokens)
    _number_parameters(tokens)
    _mark_calls(tokens, set(map(str.casefold, functions)))
    tree = _statement(grammar, tokens, text)
    _shape(tree)
    for node in tree.find_all(exp.Anonymous, exp.Identifier) if functions else ():
        if isinstance(node.this, str):
            node.set("this", node.this.removeprefix(_OWN))
    _place_parameters(tree, tokens)
    return tree


def _span(token: Token) -> Span:
    return token.start, token.end + 1


def _tokens(grammar: Dialect, text: str) -> list[Token]:
    tokenizer = grammar.tokenizer()
    try:
        return tokenizer.tokenize(text)
    except TokenError:
        read = tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0
        start = len(text) - len(text[read:].lstrip())
        raise SqlError((start, len(text)), "This quote or comment is not closed.") from None


def _check_brackets(tokens: Sequence[Token]) -> None:
    depths = accumulate(_STEPS.get(token.token_type, 0) for token in tokens)
    for token, depth in zip(tokens, depths, strict=True):
        if depth > MOST_BRACKETS:
            raise SqlError(
                _span(token),
                f"Brackets and CASEs may nest {MOST_BRACKETS} deep. Name some parts with WITH.",
            )


def _check_quotes(tokens: Sequence[Token]) -> None:
    """Spark 3 reads `'it''s'` as two strings, as sqlglot does, and Spark 4 as one."""
    for first, second in pairwise(tokens):
        are_strings = first.token_type is second.token_type is TokenType.STRING
        if are_strings and first.end + 1 == second.start:
            raise SqlError((first.end, second.start + 1), "In this dialect, write a quote as \\'.")


def _number_parameters(tokens: Sequence[Token]) -> None:
    """The tree has no order of the text, so each `?` goes through the parser as a marked name."""
    marks = [token for token in tokens if token.token_type is TokenType.PLACEHOLDER]
    for number, token in enumerate(marks, 1):
        token.token_type, token.text = TokenType.IDENTIFIER, f"{_MARK}{number}"


def _mark_calls(tokens: Sequence[Token], functions: set[str]) -> None:
    """The parser would reorder or refuse the arguments of a function whose name it knows."""
    for name, following in pairwise(tokens):
        is_call = name.token_type is TokenType.VAR and following.token_type is TokenType.L_PAREN
        if is_call and name.text.casefold() in functions:
            name.text = _OWN + name.text


def _statement(grammar: Dialect, tokens: list[Token], text: str) -> exp.Expr:
    ends = [n for n, token in enumerate(tokens) if token.token_type is TokenType.SEMICOLON]
    end = ends[0] if ends else len(tokens)
    if more := [token for token in tokens[end:] if token.token_type is not TokenType.SEMICOLON]:
        raise SqlError(_span(more[0]), "Give one query at a time.")
    if not end:
        raise SqlError(None, "The query is empty.")
    first = tokens[0]
    refusal = SqlError(
        _span(first),
        "Expected a query, which starts with SELECT, FROM, WITH or VALUES."
        + suggestion(first.text, ["SELECT", "FROM", "WITH", "VALUES"]),
    )
    if first.text.upper() not in ("SELECT", "FROM", "WITH", "VALUES", "("):
        raise refusal
    try:
        (tree,) = grammar.parser().parse(tokens[:end], text)
    except ParseError as error:
        raise _syntax_error(error, tokens) from None
    if not isinstance(tree, _QUERIES):
        raise SqlError(tree, "Only a query can be run. To store its rows, call `write` on it.")
    return tree


def _syntax_error(error: ParseError, tokens: Sequence[Token]) -> SqlError:
    found = error.errors[0] if error.errors else {}
    place = found.get("line"), found.get("col")
    span = next((_span(token) for token in tokens if (token.line, token.col) == place), None)
    cause = re.sub(r" but got .*", "", str(found.get("description", error)), flags=re.DOTALL)
    if cause.startswith("Maximum recursion"):
        return SqlError(span, "This nests too deeply to be read. Name some parts with WITH.")
    if cause.startswith("Required keyword"):
        cause = "Something is missing"
    elif cause.startswith("Invalid expression"):
        cause = "This was not expected"
    return SqlError(span, f"The query has a syntax error. {cause.rstrip('.')}.")


def _shape(tree: exp.Expr) -> None:
    """Balances each chain of ANDs or of ORs, so that its length is no depth, and checks depth."""
    pending = [(tree, 1, False)]
    while pending:
        node, level, is_link = pending.pop()
        if level > MOST_LEVELS:
            raise SqlError(
                node, f"A query may nest {MOST_LEVELS} levels deep. Name some parts with WITH."
            )
        if isinstance(node, exp.And | exp.Or) and not is_link:
            node = node.replace(balanced(type(node), list(node.flatten(unnest=False))))
        for child in node.iter_expressions():
            alike = type(child) is type(node)
            pending.append((child, level + (not is_chained(node, child)), alike))


def is_chained(node: exp.Expr, child: exp.Expr) -> bool:
    """Whether the two are links of one chain of unions, which is a single step."""
    return (
        isinstance(node, exp.Union)
        and isinstance(child, exp.Union)
        and child is node.this
        and all(node.args.get(arg) == child.args.get(arg) for arg in ("distinct", "by_name"))
        and not any(child.args.get(arg) for arg in ("with_", "order", "limit", "offset"))
    )


def _place_parameters(tree: exp.Expr, tokens: Sequence[Token]) -> None:
    signed = {
        name.text: {"start": sign.start, "end": name.end}
        for sign, name in reversed(list(pairwise(tokens)))
        if sign.token_type in (TokenType.PARAMETER, TokenType.COLON)
    }
    for node in list(tree.find_all(exp.Identifier, exp.Placeholder, exp.Parameter)):
        if not isinstance(node, exp.Identifier):
            node.replace(exp.Placeholder(this=node.name)).meta.update(signed.get(node.name, {}))
        elif node.name.startswith(_MARK):
            column = node.parent
            if not isinstance(column, exp.Column) or column.table:
                raise SqlError(node, "A parameter stands for a value, and cannot be a name.")
            mark = column.replace(exp.Placeholder(this=node.name.removeprefix(_MARK)))
            mark.meta.update(node.meta, written="?")
