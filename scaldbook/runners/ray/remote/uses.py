"""The modules and side files that a plan uses, found by pickling it once more."""

import dis
import io
import sys
from collections.abc import Iterator, Mapping
from importlib.util import resolve_name
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import polars as pl

from scaldbook.lambdas import parcel
from scaldbook.lambdas.code import is_users
from scaldbook.lambdas.function import Function
from scaldbook.lambdas.source import nested_code
from scaldbook.plan.graph import walk
from scaldbook.plan.nodes import Node
from scaldbook.runners.ray.cached import CachedFile
from scaldbook.runners.run import Run
from scaldbook.values import classes

_EVERYWHERE = {*sys.stdlib_module_names, "scaldbook", "cloudpickle", "__main__"}


class Uses(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, run: Run) -> None:
        super().__init__(_Nowhere(), protocol=5, buffer_callback=lambda _: None)
        self.required: dict[str, str] = {}
        """The modules that must import, each with the first step that needs it."""
        self.possible: set[str] = set()
        """Names that may be modules, and that may be imported."""
        self.files: set[CachedFile] = set()
        for node in walk(run.roots):
            self._step = node.origin.label
            for tap in (getattr(node, "source", None), getattr(node, "sink", None)):
                for module in getattr(tap, "imports", ()):
                    self._require(module)
            self.dump(list(vars(node).values()))

    def reducer_override(self, value: Any) -> Any:
        is_named = isinstance(value, type | FunctionType | BuiltinFunctionType)
        is_importable = is_named and classes.is_importable(value)
        match value:
            case Node() | pl.DataFrame() | pl.Series():
                return tuple, ()
            case Function():
                return tuple, ([value.call, *_classes_of(value)],)
            case CachedFile():
                self.files.add(value)
            case ModuleType() if parcel.is_stand_in(value):
                self.possible.add(value.__name__)
                members = {k: v for k, v in vars(value).items() if k != "__getattr__"}
                return tuple, (), members
            case ModuleType():
                self._require(value.__name__)
            case FunctionType() if not is_importable:
                is_own = is_users(value.__code__.co_filename)
                for name, is_certain in imports_in(value.__code__, value.__globals__):
                    (self._require if is_certain and is_own else self.possible.add)(name)
            case _ if is_importable:
                self._require(value.__module__)
        return super().reducer_override(value)

    def _require(self, module: str) -> None:
        if module.partition(".")[0] not in _EVERYWHERE:
            self.required.setdefault(module, self._step)


class _Nowhere(io.RawIOBase):
    def write(self, data: Any, /) -> int:
        return memoryview(data).nbytes


def _classes_of(function: Function) -> list[object]:
    """What the cell's classes use as they are now. Its other values are in `call`."""
    definitions = function.definitions()
    return [definitions.open()] if definitions else []


def imports_in(code: CodeType, scope: Mapping[str, Any]) -> Iterator[tuple[str, bool]]:
    """Each name that the code may import, and whether it is a module that no `try` guards."""
    for inner in nested_code(code):
        guarded = dis.Bytecode(inner).exception_entries  # type: ignore[attr-defined]
        steps = [step for step in dis.get_instructions(inner) if step.opname != "EXTENDED_ARG"]
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname != "IMPORT_NAME":
                continue
            try:
                name = resolve_name("." * level.argval + step.argval, scope.get("__package__"))
            except ImportError:
                continue
            yield (
                name,
                not any(
                    each.start <= step.offset < each.end and not each.lasti for each in guarded
                ),
            )
            yield from ((f"{name}.{member}", False) for member in members.argval or ())
