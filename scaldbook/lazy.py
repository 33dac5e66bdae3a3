"""Quick starts: a process imports only the parts that it uses."""

import ast
import gc
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any


def on_first_use(module: str, listed_in: str | Path) -> Callable[[str], object]:
    """A `__getattr__` for the module, which gives what the file imports with `from`.

    The file is read and not run, so type checkers and import-linter see ordinary imports.
    """
    loader: Any = sys.modules[module].__loader__  # The package may be in a zip file.
    homes = {
        name.asname or name.name: (statement.module, name.name)
        for statement in ast.walk(ast.parse(loader.get_data(str(listed_in))))
        if isinstance(statement, ast.ImportFrom) and statement.module
        for name in statement.names
    }

    def get(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        home, original = homes[name]
        value = getattr(importlib.import_module(home), original)
        setattr(sys.modules[module], name, value)
        return value

    return get


def import_for_good(module: str) -> ModuleType:
    """For the start of a program of ours, and never in the user's process.

    What the import makes lasts until exit, so the collector need not search it, now or then.
    """
    gc.disable()
    try:
        return importlib.import_module(module)
    finally:
        gc.freeze()
        gc.enable()
