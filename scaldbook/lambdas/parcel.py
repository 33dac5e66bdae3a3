"""A pickled value whose large parts and code are kept beside it, so that parcels share them."""

import builtins
import importlib
import io
import pickle
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakSet, WeakValueDictionary

from scaldbook.lambdas.code import Code, digest
from scaldbook.values import classes


class Parcel:
    """`token` covers the content; `key` also covers where its functions were written."""

    def __init__(self, data: bytes, parts: "tuple[Parcel | Code, ...]", token: str, key: str):
        self.data, self.parts, self.token, self.key = data, parts, token, key

    @staticmethod
    def of(data: bytes, parts: "tuple[Parcel | Code, ...]", copy: int = 0) -> "Parcel":
        """`copy` tells apart values that are equal, but must not become one object."""
        token = digest(data, str(copy), *(each.token for each in parts))
        return _interned(data, parts, token, digest(token, *(each.key for each in parts)))

    def open(self) -> Any:
        """A new copy of the value. Its large parts are shared."""
        return _Unpickler(self).load()

    def open_with_contents(self) -> tuple[Any, list[Any]]:
        """A new copy of the value, and the objects that it is made of."""
        unpickler = _Unpickler(self)
        return unpickler.load(), list(unpickler.memo.copy().values())

    @cached_property
    def value(self) -> Any:
        """The one copy that all holders of this parcel share."""
        return self.open()

    def __reduce__(self) -> tuple[Any, ...]:
        return _interned, (self.data, self.parts, self.token, self.key)


_parcels: WeakValueDictionary[str, Parcel] = WeakValueDictionary()


def _interned(data: bytes, parts: tuple[Parcel | Code, ...], token: str, key: str) -> Parcel:
    return _parcels.setdefault(key, Parcel(data, parts, token, key))


class _Unpickler(pickle.Unpickler):
    def __init__(self, parcel: Parcel) -> None:
        super().__init__(io.BytesIO(parcel.data))
        self._parts = parcel.parts

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, part.__name__):
            return self._parts.__getitem__
        return super().find_class(module, name)


# The rest is what a parcel's pickle calls as it loads.


def part(index: int) -> Any:
    """Stands for one of the parts of the parcel that is being opened."""
    raise pickle.UnpicklingError("Only a parcel can open its own data.")


def new_cell() -> CellType:
    return CellType()


def new_function(
    code: CodeType, namespace: dict[str, Any], closure: tuple[CellType, ...] | None
) -> FunctionType:
    namespace["__builtins__"] = builtins
    return FunctionType(code, namespace, closure=closure)


def fill_function(function: FunctionType, state: tuple[dict[Any, Any], ...]) -> None:
    """A function is made empty and filled afterwards, since what it uses may refer back to it."""
    global_values, cell_values, attributes, modules = state
    function.__globals__.update(global_values)
    for module, members in modules.items():
        vars(module).update(members)
    for index, value in cell_values.items():
        (function.__closure__ or ())[index].cell_contents = value
    for name, value in attributes.items():
        setattr(function, name, value)


def new_module(name: str) -> ModuleType:
    """A stand-in for one of the user's modules. It imports the real one only for what it lacks."""
    module = ModuleType(name)
    vars(module)["__getattr__"] = partial(_member_of, name)
    return module


def is_stand_in(module: ModuleType) -> bool:
    return getattr(vars(module).get("__getattr__"), "func", None) is _member_of


def _member_of(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def new_cached_function(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    return lru_cache(**options)(function)


_guests: WeakSet[type] = WeakSet()  # Classes that came from another process.


def new_class(class_id: str, make: Callable[..., type], arguments: tuple[Any, ...]) -> type:
    try:
        return classes.by_id(class_id)
    except ValueError:
        classes.adopt(class_id, cls := make(*arguments))
        _guests.add(cls)
        return cls


def fill_class(cls: type, state: tuple[Callable[[type, Any], None], Any]) -> None:
    """A class that was defined in this process is the user's own, and stays untouched."""
    fill, attributes = state
    if cls in _guests:
        fill(cls, attributes)
