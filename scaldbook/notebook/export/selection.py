"""Which of a notebook's statements a job needs.

All of each `%%scald` cell, and of the other cells up to the last of those: what binds a name that
is needed, what may change its value, and what sets the process up. In doubt, a statement stays.
"""

import ast
import builtins
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import scaldbook
from scaldbook.notebook.export.queries import with_explicit_names
from scaldbook.notebook.export.statements import Cell, ExportError, Statement

OFFERED = {*scaldbook.__all__, "sb"}
SET_UP = ("sys.path", "os.environ", "os.chdir", "os.putenv", "load_dotenv", "dotenv.load_dotenv")

_SETTINGS = ("configure", "sb.configure", "scaldbook.configure")
_CHANGING_MAGICS = ("cd", "env", "set_env", "run", "store", "pushd", "popd")
_SHOWING = {"print", "display", "len", "type", "help", "repr", "sorted", "list", "dir"}
_LOOKING = {
    *("preview", "plan", "collect", "count", "to_pandas", "to_polars", "to_arrow", "plot"),
    *("head", "tail", "describe", "info", "keys", "items", "values", "show", "debug"),
}
_CHANGING = {"pop", "popitem", "setdefault", "add", "append", "extend", "update", "remove", "fit"}
_SAVING = re.compile(r"write\w*|to_(csv|json|parquet)|save(txt)?|dump|urlretrieve|copy(file|tree)?")
_GIVEN = "*"  # Among the names that a function changes, it stands for its arguments.
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def select(notebook: Path, cells: list[Cell]) -> list[Statement]:
    cells = [cell for cell in cells if not cell.is_skipped]
    if not (last := max((cell.number for cell in cells if cell.is_scald), default=0)):
        raise ExportError(f"{notebook} has no %%scald cell.")
    every = [statement for cell in cells if cell.number <= last for statement in cell.statements()]
    every = list(problems := with_explicit_names(every))
    functions = _changes_of_functions(every)
    holders = _holders(every)
    changes = {s: _with_holders(_changed_by(s, functions), holders) | _saved_by(s) for s in every}
    kept = {statement for statement in every if _always_stays(statement)}
    needed: set[str] = set()
    while new := {name for each in kept for name in each.reads | _texts(each)} - needed:
        needed |= new
        kept |= {each for each in every if new & (each.binds | changes[each])}
    in_order = [statement for statement in every if statement in kept]
    if problem := next(filter(None, map(problems.get, in_order)), None):
        raise problem
    _refuse_gaps(in_order)
    return in_order


def _always_stays(statement: Statement) -> bool:
    if magic := _magic(statement):
        return magic in _CHANGING_MAGICS or (
            statement.cell.is_scald and magic not in ("load_ext", "reload_ext", "matplotlib")
        )
    return (
        statement.cell.is_scald
        or statement.imports_all
        or any(getattr(node, "module", None) == "__future__" for node in statement.nodes)
        or sets_up(statement, *_SETTINGS)
        or _runs_a_sink(statement)
    )


def _magic(statement: Statement) -> str | None:
    """The name of the line or cell magic that it is."""
    match statement.nodes:
        case [ast.Expr(ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython"))), [name, _, *_]))]:
            return str(getattr(name, "value", ""))
    return None


def sets_up(statement: Statement, *more: str) -> bool:
    """Whether it changes where the process looks for modules, files or variables."""
    return any(ast.unparse(target).startswith(SET_UP + more) for target, _ in _effects(statement))


def _runs_a_sink(statement: Statement) -> bool:
    """A later cell may read what it wrote."""
    called = {node.attr for node in _evaluated(statement) if isinstance(node, ast.Attribute)}
    return bool(called & {"write", "sum_into"} and called & {"run", "submit"})


def _changed_by(statement: Statement, functions: Mapping[str, set[str]]) -> set[str]:
    """The names whose values it may change in place, itself or through the notebook's functions."""
    names = {
        _root(part) for target, arguments in _effects(statement) for part in (target, *arguments)
    }
    for node in _evaluated(statement):
        if isinstance(node, ast.Call):
            method = f".{node.func.attr}" if isinstance(node.func, ast.Attribute) else ""
            changed = functions.get(_root(node.func), set()) | functions.get(method, set())
            given = [node.func, *node.args, *(keyword.value for keyword in node.keywords)]
            names |= changed - {_GIVEN} | set(map(_root, given if _GIVEN in changed else ()))
    # To call a function is not to change it.
    return (
        names
        - {""}
        - functions.keys()
        - OFFERED
        - vars(builtins).keys()
        - {"scaldbook", "get_ipython"}
    )


def _holders(every: list[Statement]) -> dict[str, set[str]]:
    """After `a = b["key"]` or `for a in b`, to change `a` is to change `b`."""
    holders = defaultdict(set)
    for node in (node for statement in every for node in _evaluated(statement)):
        match node:
            case ast.Assign([ast.Name(name)], ast.Name() | ast.Attribute() | ast.Subscript()):
                holders[name].add(_root(node.value))
            case ast.For(target, items):
                for part in ast.walk(target):
                    holders[getattr(part, "id", "")].add(_root(items))
    return {name: roots for name, roots in holders.items() if name}


def _with_holders(names: set[str], holders: Mapping[str, set[str]]) -> set[str]:
    while more := {holder for name in names for holder in holders.get(name, ())} - names:
        names |= more
    return names


def _saved_by(statement: Statement) -> set[str]:
    """If it saves a file, its texts. A statement that has one of them too may read the file."""
    methods = (node.attr for node in _evaluated(statement) if isinstance(node, ast.Attribute))
    return _texts(statement) if any(map(_SAVING.fullmatch, methods)) else set()


def _texts(statement: Statement) -> set[str]:
    """In quotes, so that none is taken for a name."""
    values = (node.value for node in statement.walk() if isinstance(node, ast.Constant))
    return {repr(value) for value in values if isinstance(value, str) and len(value) > 1}


def _changes_of_functions(every: list[Statement]) -> dict[str, set[str]]:
    """For each function and `.method`, the names that a call of it may bind or change."""
    changes: dict[str, set[str]] = {}
    for statement in every:
        first = statement.nodes[0]
        dot, nodes = (".", first.body) if isinstance(first, ast.ClassDef) else ("", [first])
        for function in (node for node in nodes if isinstance(node, ast.FunctionDef)):
            body = Statement(statement.cell, function.body, statement.text)
            changed = _with_holders(_changed_by(body, changes), _holders([body]))
            parameters = {n.arg for n in ast.walk(function.args) if isinstance(n, ast.arg)}
            known = changes.setdefault(dot + function.name, set())
            known |= changed & statement.reads | statement.declared_global
            known |= {_GIVEN} if changed & parameters else set()
    return changes


def _effects(statement: Statement) -> Iterator[tuple[ast.expr, list[ast.expr]]]:
    """What it stores into, and what it calls without keeping the result, with the arguments."""
    for node in _evaluated(statement):
        match node:
            case (
                ast.Attribute(ctx=ast.Store() | ast.Del())
                | ast.Subscript(ctx=ast.Store() | ast.Del())
            ):
                yield node, []
            case ast.Expr(ast.Call(ast.Name(name))) if name in _SHOWING:
                pass
            case ast.Expr(ast.Call(ast.Attribute(attr=name))) if name in _LOOKING:
                pass
            case ast.Expr(ast.Call(callee, arguments, keywords)):
                yield callee, [*arguments, *(keyword.value for keyword in keywords)]
            case ast.Call(ast.Attribute(attr=name) as callee) if name in _CHANGING:
                yield callee, []


def _evaluated(statement: Statement) -> Iterator[ast.AST]:
    """Its nodes, without the bodies of functions."""
    stack: list[ast.AST] = list(statement.nodes)
    while stack:
        yield (node := stack.pop())
        if not isinstance(node, _DEFINITIONS):
            stack += ast.iter_child_nodes(node)


def _root(node: ast.expr) -> str:
    """`a` for `a.b[0].c()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _refuse_gaps(kept: list[Statement]) -> None:
    defined = OFFERED.union(vars(builtins), *(statement.binds for statement in kept))
    open_ended = any(statement.imports_all for statement in kept)
    for statement in kept:
        if "get_ipython" in statement.reads:
            raise statement.error(
                "The job depends on this magic or shell command, which a script cannot run. "
                "Write it in Python, or tag the cell `skip-export`."
            )
        if (missing := sorted(statement.reads - defined - {"display"})) and not open_ended:
            raise statement.error(f"No cell above the last %%scald cell defines `{missing[0]}`.")
