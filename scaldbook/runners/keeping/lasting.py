"""Tokens that hold from one process to the next, as a snapshot's stamp must.

A plan's own do not. `Rows` and the user's classes get random ones, and a module is known by its
name alone, though it may have been edited or upgraded since.
"""

import re
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import polars as pl
import psutil
from cloudpickle.cloudpickle import _DYNAMIC_CLASS_TRACKER_BY_ID

from scaldbook.formats.base import Source
from scaldbook.formats.rows import RowsSource
from scaldbook.lambdas.code import digest
from scaldbook.lambdas.function import Function
from scaldbook.lambdas.packing import EDITION
from scaldbook.lambdas.parcel import Parcel
from scaldbook.plan.nodes import Node
from scaldbook.runners.keeping.pickles import with_sorted_sets
from scaldbook.runners.ray.remote import modules
from scaldbook.runners.ray.remote.uses import Uses
from scaldbook.runners.run import Run
from scaldbook.values import classes

_ID = re.compile(rb"[0-9a-f]{32}")
_THIS_PROCESS = uuid.uuid4().hex
_contents: WeakKeyDictionary[Parcel, bytes] = WeakKeyDictionary()


class LastingNames:
    """`class_ids` has the cell's classes in the order met, which is the same for equal plans."""

    def __init__(self) -> None:
        self.class_ids: list[bytes] = []

    def token(self, value: Any) -> str:
        match value:
            case Function():
                return digest(*map(self.token, filter(None, (value._parcel, value.definitions()))))
            case Parcel() if value.data.startswith(EDITION):
                return ""
            case Parcel():
                if value not in _contents:
                    _contents[value] = with_sorted_sets(value.data)
                content = _ID.sub(self._lasting, _contents[value])
                return digest(content, *map(self.token, value.parts))
            case RowsSource():
                carried = self.token(found) if (found := value.classes()) else ""
                frame = value.sample(value.size()).frame.rechunk()
                rows = frame.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()
                return digest(carried, _ID.sub(self._lasting, rows) if self.class_ids else rows)
            case _:
                return str(value.token)

    def _lasting(self, found: re.Match[bytes]) -> bytes:
        if classes.is_registered_id(found[0].decode()):
            if found[0] not in self.class_ids:
                self.class_ids.append(found[0])
            return b"class %d" % self.class_ids.index(found[0])
        return b"class" if found[0].decode() in _DYNAMIC_CLASS_TRACKER_BY_ID else found[0]


def version_of(source: Source, ask: Callable[[Source], str]) -> str:
    return "" if isinstance(source, RowsSource) else ask(source)


def imported_code(node: Node) -> str:
    """What the plan imports, and does not carry: the user's modules, Python and libraries.

    A file that was edited or installed since this process began may not be what it has loaded.
    """
    uses = Uses(Run((node,)))
    files = modules.users_files(uses.required, ())
    libraries = modules.libraries([*uses.required, *uses.possible], files.values())
    installed = [
        folder
        for each in libraries.values()
        for folder in Path(str(each.locate_file(""))).glob(f"*-{each.version}.dist-info")
    ]
    began = psutil.Process().create_time()
    has_changed = any(path.stat().st_mtime > began for path in (*files.values(), *installed))
    return digest(
        *(digest(name, file.read_bytes()) for name, file in sorted(files.items())),
        *libraries,
        repr(sys.version_info[:2]),
        _THIS_PROCESS * has_changed,
    )
