"""Packs a value, with all that its functions use, into parcels."""

import contextlib
import functools
import io
import sys
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from types import BuiltinMethodType, CellType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle

from scaldbook.errors import PlanError
from scaldbook.lambdas import parcel
from scaldbook.lambdas.code import Code, is_users
from scaldbook.lambdas.parcel import Parcel
from scaldbook.lambdas.source import nested_code
from scaldbook.values import classes

_LARGE = 16 * 1024  # Bytes from which a value gets a parcel of its own.
EDITION = b"edition "
"""Starts the data of a parcel that only tells one import of a class from another."""

_ATOMS = (NoneType, bool, int, float)
_CachedFunction: Any = type(functools.cache(len))
_editions: WeakKeyDictionary[type, Parcel] = WeakKeyDictionary()


class _Unshippable(Exception):  # noqa: N818
    """Its arguments are the variable's name, its value and the reason."""

    def explained(self) -> PlanError:
        name, value, reason = self.args
        return PlanError(
            f"`{name}` (of type {type(value).__name__}) cannot be sent to workers: {reason}. "
            "Let each worker make its own: `thing = per_worker(lambda: ...)`, "
            "then call `thing()` in the function."
        )


def pack(value: object, name: str) -> tuple[Parcel, tuple[type, ...]]:
    """The value, and the classes in it that cannot be imported."""
    pickler = _Pickler(_Packing())
    with _explained():
        return pickler.pack(name, pickler.variable(name, value)), tuple(pickler.classes)


def pack_definitions(found: tuple[type, ...], name: str) -> Parcel | None:
    """The classes as they are now, with all that their methods use."""
    with _explained():
        return _Pickler(_Packing(), defines_classes=True).pack(name, found) if found else None


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except _Unshippable as error:
        raise error.explained() from None


def classes_in(value: object, name: str) -> list[type]:
    """The classes in a value, with those that the user's modules define."""
    pickler = _Pickler(_Packing())
    with _explained():
        pickler.pack(name, value)
    return [*pickler.classes, *pickler.imported]


@dataclass(frozen=True)
class _Trial:
    """The outcome of packing one variable by itself."""

    value: object  # Held so that no other object takes its id.
    large: Parcel | None = None
    classes: tuple[type, ...] = ()


class _Packing:
    """What the picklers of one call to `pack` share."""

    def __init__(self) -> None:
        self._trials: dict[int, _Trial] = {}
        self._copies: Counter[str] = Counter()

    def trial(self, name: str, value: object) -> _Trial:
        """Packing each variable alone finds the large ones, and names those that fail."""
        if id(value) not in self._trials:
            self._trials[id(value)] = _Trial(value)  # A cycle back to it stays inline.
            pickler = _Pickler(self)
            try:
                packed = pickler.pack(name, value)
            except _Unshippable:
                del self._trials[id(value)]
                raise
            if len(packed.data) >= _LARGE:
                copy = self._copies[packed.key]
                self._copies[packed.key] += 1
                large = Parcel.of(packed.data, packed.parts, copy) if copy else packed
                self._trials[id(value)] = _Trial(value, large, tuple(pickler.classes))
        return self._trials[id(value)]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, packing: _Packing, defines_classes: bool = False) -> None:
        self._buffer = io.BytesIO()
        super().__init__(self._buffer)
        self._packing, self._defines_classes = packing, defines_classes
        self._parts: list[Parcel | Code] = []
        self._namespaces: dict[int, dict[str, Any]] = {}
        self.classes: dict[type, None] = {}
        self.imported: dict[type, None] = {}

    def pack(self, name: str, value: object) -> Parcel:
        try:
            self.dump(value)
        except _Unshippable:
            raise
        except Exception as error:
            raise _Unshippable(name, value, str(error).rstrip(".")) from error
        return Parcel.of(self._buffer.getvalue(), tuple(self._parts))

    def variable(self, name: str, value: object) -> object:
        """What to pickle for a variable: its value, or the parcel of a large one."""
        if type(value) in _ATOMS or isinstance(value, FunctionType | ModuleType | type):
            return value
        trial = self._packing.trial(name, value)
        if trial.large is None or (trial.classes and self._defines_classes):
            return value
        self.classes |= dict.fromkeys(trial.classes)
        return _Part(trial.large)

    def reducer_override(self, obj: Any) -> Any:
        match obj:
            case _Part(held):
                return getattr, (held, "value")
            case Parcel() | Code():
                self._parts.append(obj)
                return parcel.part, (len(self._parts) - 1,)
            case ModuleType() if _is_users_module(obj):
                return parcel.new_module, (obj.__name__,)
            case MethodType() | BuiltinMethodType() if module := _exporter(obj):
                return getattr, (module, obj.__name__)
            case FunctionType():
                return self._function(obj)
            case type():
                return self._class(obj)
            case CellType():
                return parcel.new_cell, ()
            case functools.partial() if type(obj) is functools.partial:
                arguments = tuple(self.variable("an argument", value) for value in obj.args)
                state = (obj.func, arguments, self._variables(obj.keywords), vars(obj))
                return functools.partial, (obj.func,), state
            case functools.cached_property():  # It holds a lock on Python 3.11.
                return type(obj), (obj.func,), {"attrname": obj.attrname}
            case MethodType():
                return MethodType, (obj.__func__, self.variable("self", obj.__self__))
            case BuiltinMethodType() if not isinstance(obj.__self__, ModuleType | type | NoneType):
                return getattr, (self.variable("self", obj.__self__), obj.__name__)
            case _ if type(obj) is _CachedFunction and not classes.is_importable(obj):
                return parcel.new_cached_function, (obj.__wrapped__, obj.cache_parameters())
            case _ if obj is sys.stdout or obj is sys.stderr:
                return getattr, (sys, "stdout" if obj is sys.stdout else "stderr")
            case io.IOBase() if not isinstance(obj, io.StringIO | io.BytesIO):
                raise TypeError("an open file belongs to one process")
        return super().reducer_override(obj)

    def _variables(self, values: dict[str, Any]) -> dict[str, object]:
        return {name: self.variable(name, value) for name, value in values.items()}

    def _class(self, cls: type) -> Any:
        reduction = super().reducer_override(cls)
        if reduction is NotImplemented or len(reduction) == 2:  # Importable, or built in.
            if _is_users_module(sys.modules.get(cls.__module__, sys)):
                self.imported[cls] = None
                # A reloaded module has a new class of the same name, which needs a new token.
                edition = Parcel.of(EDITION + uuid.uuid4().bytes, ())
                self._parts.append(_editions.setdefault(cls, edition))
            return reduction
        class_id = classes.register(cls)
        self.classes[cls] = None
        if not self._defines_classes:
            return classes.by_id, (class_id,)
        make, arguments, state, _, _, fill = reduction
        for name, value in state[0].items():
            self.variable(f"{cls.__name__}.{name}", value)  # To name one that cannot be sent.
        creation = (class_id, make, arguments)
        return parcel.new_class, creation, (fill, state), None, None, parcel.fill_class

    def _function(self, function: Any) -> Any:
        """The user's functions go by value, so that they keep what they see now."""
        if not classes.is_importable(function):
            return self._function_by_value(function)
        if is_users(function.__code__.co_filename):
            # One that leans on its module's locks or sentinels is imported along with them.
            with contextlib.suppress(_Unshippable):
                reduction = self._function_by_value(function)
                if not any(type(value) is object for value in reduction[2][0].values()):
                    return reduction
        return NotImplemented

    def _function_by_value(self, function: FunctionType) -> tuple[Any, ...]:
        code, scope = Code.of(function.__code__), function.__globals__
        used = {name: scope[name] for name in code.global_names if name in scope}
        cells = {}
        for index, cell in enumerate(function.__closure__ or ()):
            with contextlib.suppress(ValueError):  # The variable has no value yet.
                cells[index] = self.variable(code.value.co_freevars[index], cell.cell_contents)
        names = sorted({name for each in nested_code(code.value) for name in each.co_names})
        modules = {
            module: self._members(module, names)
            for value in (*used.values(), *cells.values())
            for module in _with_submodules(value, names)
        }
        namespace = self._namespaces.setdefault(
            id(scope), {name: scope[name] for name in ("__name__", "__package__") if name in scope}
        )
        state = (self._variables(used), cells, self._attributes(function), modules)
        creation = (_Part(code), namespace, function.__closure__)
        return parcel.new_function, creation, state, None, None, parcel.fill_function

    def _members(self, module: ModuleType, names: list[str]) -> dict[str, object]:
        """What a function may use of one of the user's modules. The rest is imported with it."""
        members = {}
        for name in names if _is_users_module(module) else ():
            if name in vars(module) and type(value := vars(module)[name]) is not object:
                with contextlib.suppress(_Unshippable):
                    members[name] = self.variable(name, value)
        return members

    def _attributes(self, function: FunctionType) -> dict[str, Any]:
        code = function.__code__
        attributes = self._variables(vars(function))
        attributes |= {"__name__": function.__name__, "__module__": function.__module__}
        if function.__qualname__ != code.co_qualname:
            attributes["__qualname__"] = function.__qualname__
        if defaults := function.__defaults__:
            names = code.co_varnames[: code.co_argcount][-len(defaults) :]
            attributes["__defaults__"] = tuple(map(self.variable, names, defaults[-len(names) :]))
        if function.__kwdefaults__:
            attributes["__kwdefaults__"] = self._variables(function.__kwdefaults__)
        return attributes


@dataclass(frozen=True)
class _Part:
    """Stands for the value of what is kept beside the pickle."""

    held: Parcel | Code


def _is_users_module(module: ModuleType) -> bool:
    filename = vars(module).get("__file__") or ""
    return parcel.is_stand_in(module) or (filename.endswith(".py") and is_users(filename))


def _exporter(method: Any) -> ModuleType | None:
    """The library that offers a method as a function. `random.random` must not copy its state."""
    module = sys.modules.get(type(method.__self__).__module__)
    if module is None or module.__name__ in ("__main__", "builtins") or _is_users_module(module):
        return None
    return module if vars(module).get(getattr(method, "__name__", "")) is method else None


def _with_submodules(value: object, names: list[str]) -> Iterator[ModuleType]:
    """After `import a.b`, a function reaches `a.b` through `a`; a worker must import both."""
    if isinstance(value, ModuleType):
        yield value
        for name in names:
            if (module := sys.modules.get(f"{value.__name__}.{name}")) is not value:
                yield from _with_submodules(module, names)
