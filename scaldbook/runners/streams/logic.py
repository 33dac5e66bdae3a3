"""A name for what a plan computes that is the same in every process.

A node's token will not do. It covers where its rows come from, the order in which this process
happens to list a set, and the names that this process gave to classes.
"""

import copyreg
import dataclasses
import hashlib
from collections.abc import Sequence
from enum import Enum
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from scaldbook.lambdas import parcel
from scaldbook.lambdas.code import Code, is_users
from scaldbook.lambdas.function import Function
from scaldbook.lambdas.per_worker import PerWorker
from scaldbook.plan.barriers import Keep
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Debug, Node, Read, Write
from scaldbook.plan.origin import Origin
from scaldbook.values import classes


def logic_of(roots: Sequence[Node]) -> str:
    """Sources, sinks, traps and `debug` are no part of it."""
    names: dict[Node, str] = {}
    for node in walk(roots):
        if isinstance(node, Read):
            names[node] = "source"
        elif isinstance(node, Debug | Write | Keep):
            names[node] = names[node.input]
        else:
            given = [field.name for field in dataclasses.fields(node) if field.init]
            own = [getattr(node, name) for name in given if name != "inputs"]
            names[node] = lasting(type(node), own, [names[source] for source in node.inputs])
    return lasting([names[root] for root in roots])


def lasting(*values: object) -> str:
    return _digest(values, {})


def _digest(value: object, seen: dict[int, tuple[object, str]]) -> str:
    if value is None or type(value) in (bool, int, float, complex, str, bytes):
        return repr(value)
    if id(value) not in seen:
        seen[id(value)] = value, "cycle"  # Holding it keeps its id from being used again.
        parts = [_digest(part, seen) for part in _parts(value)]
        text = repr(sorted(parts) if isinstance(value, set | frozenset) else parts)
        seen[id(value)] = value, hashlib.sha256(text.encode()).hexdigest()[:32]
    return seen[id(value)][1]


def _parts(value: Any) -> Sequence[object]:
    match value:
        case Origin():
            return ()
        case Function():
            return [value.call]
        case PerWorker():
            return [part for part in vars(value).values() if isinstance(part, Function)]
        case set() | frozenset():
            return list(value)
        case _ if type(value) in (list, tuple):
            return [type(value).__name__, *value]
        case _ if type(value) is dict:
            return [frozenset(_Pair(*item) for item in value.items())]
        case ModuleType():
            return [value.__name__, _public(vars(value)) if parcel.is_stand_in(value) else None]
        case FunctionType() if _is_ours_or_a_library(value):
            return [value.__qualname__]
        case FunctionType():
            code, scope = Code.of(value.__code__), value.__globals__
            used = {name: scope[name] for name in code.global_names if name in scope}
            cells = [_content(cell) for cell in value.__closure__ or ()]
            return [code.token, used, cells, value.__defaults__, value.__kwdefaults__]
        case type():
            return [value.__qualname__, classes.record_fields(value), _users_methods(value)]
        case BuiltinFunctionType() if isinstance(value.__self__, ModuleType | type | None):
            return [value.__qualname__]
        case Enum():
            return [type(value), value.name]
    if dataclasses.is_dataclass(value):
        return [type(value), *(getattr(value, field.name) for field in dataclasses.fields(value))]
    return _as_pickled(value)


@dataclasses.dataclass(eq=False)
class _Pair:
    key: object
    value: object


def _as_pickled(value: Any) -> Sequence[object]:
    """What pickle would save, or only the type of what it could not."""
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        saved: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    except TypeError:
        return [type(value)]
    if isinstance(saved, str):
        return [saved, getattr(value, "__wrapped__", None)]
    return [*saved[:3], *(list(items or ()) for items in saved[3:5])]


def _is_ours_or_a_library(function: FunctionType) -> bool:
    return classes.is_importable(function) and not is_users(function.__code__.co_filename)  # type: ignore[arg-type]


def _content(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has no value yet.
        return None


def _public(members: dict[str, Any]) -> dict[str, Any]:
    return {name: member for name, member in members.items() if not name.startswith("__")}


def _users_methods(cls: type) -> dict[str, FunctionType]:
    members = {name: getattr(m, "fget", getattr(m, "__func__", m)) for name, m in vars(cls).items()}
    return {
        name: member
        for name, member in members.items()
        if isinstance(member, FunctionType)
        and member.__code__.co_filename != "<string>"
        and is_users(member.__code__.co_filename)
    }
