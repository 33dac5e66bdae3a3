"""In a notebook a query finds variables by name. A script must pass them to it."""

import ast
from collections.abc import Collection, Iterator

from scaldbook.errors import PlanError
from scaldbook.notebook.export.statements import ExportError, Statement

_CALLEES = ("sql", "sb.sql", "scaldbook.sql")


def with_explicit_names(statements: list[Statement]) -> dict[Statement, ExportError | None]:
    """Each statement as a script needs it or, if that cannot be told, with the reason."""
    variables = {name for each in statements for name in each.binds}
    foreign = {name for each in statements if "scaldbook" not in each.text for name in each.binds}
    callees = {callee for callee in _CALLEES if callee.partition(".")[0] not in foreign}
    texts: dict[str, str | None] = {}
    explicit: dict[Statement, ExportError | None] = {}
    for statement in statements:
        try:
            explicit[_explicit(statement, callees, variables, texts)] = None
        except ExportError as error:
            explicit[statement] = error
        texts |= dict.fromkeys(statement.binds)
        match statement.nodes:
            case [ast.Assign([ast.Name(name)], value)]:
                texts[name] = _text_of(value, texts)
    return explicit


def _text_of(node: ast.expr, texts: dict[str, str | None]) -> str | None:
    """The query, if the source shows it. A name stands for each hole of an f-string."""
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.Name(name):
            return texts.get(name)
        case ast.JoinedStr(parts):
            return "".join(_text_of(part, {}) or "_" for part in parts)
    return None


def _explicit(
    statement: Statement, callees: set[str], variables: set[str], texts: dict[str, str | None]
) -> Statement:
    if "sql" not in statement.text:
        return statement
    lines, additions = statement.text.encode().split(b"\n"), []
    for call, local in _queries(ast.parse(statement.text), callees, set()):
        if names := _missing(statement, call, variables | local, texts):
            end = max(*map(_end, call.args), *map(_end, call.keywords), (0, 0))
            additions.append((end, "".join(f", {name}={name}" for name in names)))
    for (line, column), added in sorted(additions, reverse=True):
        lines[line - 1] = lines[line - 1][:column] + added.encode() + lines[line - 1][column:]
    text = b"\n".join(lines).decode()
    if not additions:
        return statement
    above = statement.nodes[0].lineno - (tree := ast.parse(text)).body[0].lineno
    return Statement(statement.cell, ast.increment_lineno(tree, above).body, text)


def _end(node: ast.expr | ast.keyword) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def _queries(
    node: ast.AST, callees: set[str], local: set[str]
) -> Iterator[tuple[ast.Call, set[str]]]:
    """Each call of `sql`, with the variables of the functions that it is in."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        parts = list(ast.walk(node))
        stored = (n.id for n in parts if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
        local = local.union(stored, (each.arg for each in parts if isinstance(each, ast.arg)))
    if isinstance(node, ast.Call) and ast.unparse(node.func) in callees and node.args:
        yield node, local
    for child in ast.iter_child_nodes(node):
        yield from _queries(child, callees, local)


def _missing(
    statement: Statement, call: ast.Call, variables: Collection[str], texts: dict[str, str | None]
) -> list[str]:
    from scaldbook.queries.query import outside_names

    keywords = {each.arg: each.value for each in call.keywords}
    dialect = _text_of(keywords.pop("dialect", ast.Constant("duckdb")), texts)
    text = _text_of(call.args[0], texts)
    if None in keywords or (keywords and not (text and dialect)):
        return []
    advice = "Pass its tables by keyword, as in sql(text, orders=orders)."
    if text is None or dialect is None:
        raise statement.error(f"The notebook does not show which names this query uses. {advice}")
    try:
        used = outside_names(text, dialect)
    except PlanError as error:
        if keywords:
            return []
        cause = str(error).partition("\n")[0]
        raise statement.error(f"This query cannot be read. {cause} {advice}") from None
    given = {str(name).casefold() for name in keywords}
    names: list[str] = []
    for name in (name for name in used if name.casefold() not in given):
        alike = sorted(each for each in variables if each.casefold() == name.casefold())
        names += [name] if name in alike else alike[:1]
    return list(dict.fromkeys(names))
