"""Names for classes that hold in every process, so that a column names its class just once.

A class from a module is named by its import path. One from a cell or a script gets a name when a
step captures it. The step carries that name and the class to the workers, which `adopt` them.
"""

import dataclasses
import importlib
import sys
import uuid
from operator import attrgetter

_by_id: dict[str, type] = {}
_ids: dict[type, str] = {}


def is_importable(cls: type) -> bool:
    try:
        found = attrgetter(cls.__qualname__)(sys.modules[cls.__module__])
    except (AttributeError, KeyError):
        return False
    return found is cls and cls.__module__ != "__main__"


def register(cls: type) -> str:
    """Name a class that cannot be imported. The name must travel with it to `adopt`."""
    if cls not in _ids:
        adopt(uuid.uuid4().hex, cls)
    return _ids[cls]


def adopt(class_id: str, cls: type) -> None:
    _by_id.setdefault(class_id, cls)
    _ids.setdefault(cls, class_id)


def is_registered(cls: type) -> bool:
    return cls in _ids


def is_registered_id(class_id: str) -> bool:
    return class_id in _by_id


def registered() -> dict[str, type]:
    return dict(_by_id)


def named(name: str) -> type | None:
    """The latest class of this qualified name from a cell or a script."""
    found = [cls for cls in registered().values() if cls.__qualname__ == name]
    defined = getattr(sys.modules["__main__"], name, None)
    return defined if isinstance(defined, type) else found[-1] if found else None


def id_of(cls: type) -> str | None:
    """The class's name, or None for one that other processes may not know."""
    if cls in _ids:
        return _ids[cls]
    return f"{cls.__module__}:{cls.__qualname__}" if is_importable(cls) else None


def by_id(class_id: str) -> type:
    if class_id in _by_id:
        return _by_id[class_id]
    module, path = class_id.split(":")
    cls: type = attrgetter(path)(importlib.import_module(module))
    return cls


def record_fields(cls: type) -> tuple[str, ...]:
    """The fields of a named tuple or a dataclass; none for any other class."""
    if issubclass(cls, tuple):
        return tuple(getattr(cls, "_fields", ()))
    if dataclasses.is_dataclass(cls):
        return tuple(field.name for field in dataclasses.fields(cls))
    return ()


def is_generated(method: object) -> bool:
    """Whether `dataclass` or `namedtuple` wrote the method, rather than the user."""
    code = getattr(method, "__code__", None)
    return code is not None and code.co_filename == "<string>"
