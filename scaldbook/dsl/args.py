"""A job's arguments."""

import builtins
import difflib
from collections.abc import Callable, Collection, Iterable, Set
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, Self, TypeVar, overload

from scaldbook.credentials import redacted
from scaldbook.errors import PlanError, ScaldbookError
from scaldbook.formats.dates import DateRange

T = TypeVar("T")
D = TypeVar("D")
Parse = Callable[[str], T]

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_READERS: dict[Any, tuple[Parse[Any], str]] = {
    int: (int, "a whole number"),
    float: (float, "a number"),
    Decimal: (Decimal, "a number"),
    type(Path()): (Path, "a path"),
    bool: (lambda text: _TRUTH[text.lower()], "true or false"),
    date: (date.fromisoformat, "a date such as 2025-03-01"),
    datetime: (datetime.fromisoformat, "a time such as 2025-03-01T08:30"),
}


class ArgumentError(ScaldbookError):
    """A job's argument is missing, unknown or of the wrong form.

    >>> Args(top="many").optional("top", 10)
    Traceback (most recent call last):
    scaldbook.dsl.args.ArgumentError: --top takes a whole number, not 'many'.
    """

    def __init__(self, message: str) -> None:
        super().__init__(redacted(message))


def flag(name: str) -> str:
    """The one spelling of a name: `min_count` and `min-count` are both `--min-count`."""
    return "--" + name.lstrip("-").replace("_", "-")


class Args:
    """What `Job.build` reads its arguments from. Each is a name and any number of values.

    >>> args = Args.parse(["--input", "a.txt", "--skip", "the", "of", "--top=3", "--fast"])
    >>> args.required("input"), args.list("skip"), args.optional("top", 10), args.boolean("fast")
    ('a.txt', ['the', 'of'], 3, True)

    `type` turns the text into a value: int, float, date, datetime or a function of your own.
    `help` is for `scaldbook run job.py --help`.
    """

    def __init__(self, /, **values: object) -> None:
        """The values become text, as they would be on a command line."""
        self._given = {flag(name): _texts(v) for name, v in values.items() if v is not None}
        self._read: set[str] = set()

    @classmethod
    def parse(cls, words: Iterable[str]) -> Self:
        """From a command line. `--name=value` allows a value that starts with `--`.

        >>> Args.parse(["--mark=--"]).required("mark")
        '--'
        """
        args, values = cls(), None
        for word in words:
            if word.startswith("--"):
                name, equals, value = word.partition("=")
                values = args._given.setdefault(flag(name), [])
                values += [value] if equals else []
            elif values is None:
                raise ArgumentError(f"{word!r} follows no name. Write it as --name {word}.")
            else:
                values.append(word)
        return args

    @overload
    def required(self, name: str, *, help: str = "") -> str: ...
    @overload
    def required(self, name: str, *, type: Parse[T], help: str = "") -> T: ...
    def required(self, name: str, *, type: Parse[Any] = str, help: str = "") -> Any:
        """The one value of `--name`.

        >>> Args(share=0.5).required("share", type=float)
        0.5
        """
        self._demand([name])
        values = self.list(name, type=type)
        if len(values) != 1:
            got = " ".join(map(repr, self.list(name))) or "none"
            raise ArgumentError(f"{flag(name)} takes one value, but has {got}.")
        return values[0]

    @overload
    def optional(self, name: str, default: None = None, *, help: str = "") -> str | None: ...
    @overload
    def optional(self, name: str, default: T, *, help: str = "") -> T: ...
    @overload
    def optional(self, name: str, default: D = ..., *, type: Parse[T], help: str = "") -> T | D: ...
    def optional(
        self, name: str, default: Any = None, *, type: Parse[Any] | None = None, help: str = ""
    ) -> Any:
        """The one value of `--name`, or `default`. A number, bool, date or Path sets the `type`.

        >>> Args().optional("top", 10), Args(top="3").optional("top", 10)
        (10, 3)
        """
        self._read.add(flag(name))
        if flag(name) not in self._given:
            return default
        is_list = isinstance(default, builtins.list)
        like = next(iter(default), "") if is_list else default
        type = type or (like.__class__ if like.__class__ in _READERS else str)
        if is_list:
            return self.list(name, type=type)
        return self.boolean(name) if type is bool else self.required(name, type=type)

    @overload
    def list(self, name: str, *, help: str = "") -> builtins.list[str]: ...
    @overload
    def list(self, name: str, *, type: Parse[T], help: str = "") -> builtins.list[T]: ...
    def list(self, name: str, *, type: Parse[Any] = str, help: str = "") -> builtins.list[Any]:
        """The values of `--name a b`, or of `--name a --name b`. There may be none.

        >>> Args(sizes=[1, 2]).list("sizes", type=int), Args().list("sizes")
        ([1, 2], [])
        """
        self._read.add(flag(name))
        return [_converted(name, text, type) for text in self._given.get(flag(name), ())]

    def boolean(self, name: str, *, help: str = "") -> bool:
        """Whether `--name` is there. `--name true` and `--name false` work too.

        >>> Args.parse(["--fast"]).boolean("fast"), Args().boolean("fast")
        (True, False)
        """
        if not self.list(name):
            return flag(name) in self._given
        return self.required(name, type=bool)

    def dates(self, name: str, *, help: str = "") -> DateRange:
        """The days of `--name FIRST LAST`, or of one day, month or year. It is required.

        >>> len(Args(days="2024-02").dates("days"))
        29
        """
        self._demand([name])
        try:
            return DateRange.parse(*self.list(name))
        except PlanError as error:
            raise ArgumentError(f"{flag(name)}: {str(error).splitlines()[0]}") from None

    def _demand(self, names: Iterable[str]) -> None:
        """Raise an `ArgumentError` unless all of these were given."""
        if missing := [flag(name) for name in names if flag(name) not in self._given]:
            said = f"The job needs {', '.join(missing)}."
            if close := difflib.get_close_matches(missing[0], self._given.keys() - self._read, 1):
                said += f" It was given {close[0]}."
            raise ArgumentError(said)

    def _refuse_unknown(self, declared: Collection[str]) -> None:
        """Raise an `ArgumentError` for a name that is neither among these nor has been read."""
        known = sorted({*map(flag, declared), *self._read})
        if unknown := [name for name in self._given if name not in known]:
            # Without their dashes, which every two names have in common.
            close = difflib.get_close_matches(unknown[0][2:], [name[2:] for name in known], 1)
            takes = f"It takes {', '.join(known) or 'none'}."
            hint = f"Did you mean --{close[0]}?" if close else takes
            raise ArgumentError(f"The job has no argument {', '.join(unknown)}. {hint}")

    def __repr__(self) -> str:
        return f"<Args {' '.join(self._given)}>"  # A value may be a password.


def _texts(value: object) -> list[str]:
    return list(map(str, value if isinstance(value, list | tuple | range | Set) else [value]))


def _converted(name: str, text: str, type: Parse[Any]) -> Any:
    read, wanted = _READERS.get(type, (type, None))
    try:
        return read(text)
    except (ValueError, LookupError, ArithmeticError) as error:
        problem = f"takes {wanted}, not {text!r}." if wanted else f"cannot be {text!r}: {error}"
        raise ArgumentError(f"{flag(name)} {problem}") from None
