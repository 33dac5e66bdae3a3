"""A code object that travels with its source."""

import ast
import dis
import hashlib
import marshal
import os
import sysconfig
from functools import cached_property
from pathlib import Path
from types import CodeType
from typing import Any
from weakref import WeakValueDictionary

from scaldbook.lambdas.source import Source, find_source, fingerprint, nested_code

_STANDARD = ("<frozen ", sysconfig.get_path("stdlib") + os.sep)
_READ_GLOBALS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS", "DELETE_GLOBAL")
_OURS = f"{Path(__file__).parents[1]}{os.sep}"


def _is_installed(filename: str) -> bool:
    return "site-packages" in filename or "dist-packages" in filename


def is_standard(filename: str) -> bool:
    return filename.startswith(_STANDARD) and not _is_installed(filename)


def is_users(filename: str) -> bool:
    """Whether it is a cell or one of the user's own files, rather than part of a library."""
    return not (_is_installed(filename) or filename.startswith((*_STANDARD, _OURS)))


def digest(*parts: bytes | str) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else part.encode(errors="backslashreplace")
        hashed.update(b"%d:" % len(data))
        hashed.update(data)
    return hashed.hexdigest()[:32]


class Code:
    """`token` covers what the code does; `key` also covers where it was written."""

    def __init__(self, code: CodeType, source: Source | None) -> None:
        self.value, self.source = code, source
        self.token = digest(ast.dump(source.tree) if source else repr(fingerprint(code)))
        self.key = digest(self.token, code.co_filename, str(code.co_firstlineno), code.co_linetable)
        _known[id(code)] = self

    @staticmethod
    def of(code: CodeType) -> "Code":
        return _known.get(id(code)) or Code(code, find_source(code))

    @cached_property
    def global_names(self) -> list[str]:
        return sorted(
            {
                instruction.argval
                for code in nested_code(self.value)
                if code.co_names
                for instruction in dis.get_instructions(code)
                if instruction.opname in _READ_GLOBALS
            }
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (marshal.dumps(self.value), self.source)


_known: WeakValueDictionary[int, Code] = WeakValueDictionary()


def _arrive(data: bytes, source: Source | None) -> Code:
    code = marshal.loads(data)
    if source:
        source.lend_to_tracebacks(code.co_filename)
    return Code(code, source)
