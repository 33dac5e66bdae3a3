"""The errors that users see. Each one pickles, so it reads the same from a cluster."""

import contextlib
import linecache
import pickle
import reprlib
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any, Self

from scaldbook.credentials import redacted

_PACKAGE = str(Path(__file__).parent / "_")[:-1]  # With its trailing separator.
_GLUE = ("contextlib", "functools")  # Through these, our code calls our code.


def is_ours(frame: FrameType) -> bool:
    """Methods that `dataclasses` made for us have our globals but no file."""
    file = frame.f_code.co_filename
    return str(frame.f_globals.get("__file__") if file == "<string>" else file).startswith(_PACKAGE)


@dataclass(frozen=True)
class Place:
    """A line of the user's code. `file` is None for a notebook cell."""

    file: str | None
    line: int
    text: str

    @classmethod
    def at(cls, filename: str, line: int) -> Self:
        text = redacted(linecache.getline(filename, line).strip())
        # A shell registers a cell's source with no modification time.
        entry = linecache.cache.get(filename, ())
        in_cell = len(entry) == 4 and entry[1] is None
        return cls(None if in_cell else filename, line, text)

    @classmethod
    def of_caller(cls) -> Self:
        """The innermost line on the stack that is not Scaldbook's own."""
        frame = sys._getframe()
        while frame.f_back and (is_ours(frame) or frame.f_globals.get("__name__") in _GLUE):
            frame = frame.f_back
        return cls.at(frame.f_code.co_filename, frame.f_lineno)

    def __str__(self) -> str:
        where = f"{self.file}, line {self.line}" if self.file else f"line {self.line} of the cell"
        return f"{where}: {self.text}" if self.text else where


class ScaldbookError(Exception):
    """The base of every error that Scaldbook raises.

    >>> try:
    ...     Csv("missing.csv").collect()
    ... except ScaldbookError as error:
    ...     type(error).__name__
    'ReadError'
    """

    uncertain = False
    """Whether it came from previewing a sampled step, so that the full run may not raise it."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a stack."""
        notes = getattr(self, "__notes__", [])
        return [f"\x1b[31m{type(self).__name__}\x1b[0m: {self}", *notes]

    def __reduce__(self) -> tuple[Any, ...]:
        state = {name: _pickled(value) for name, value in vars(self).items()}
        return _restore, (type(self), self.args, state | {"__cause__": _pickled(self.__cause__)})


def _pickled(value: object) -> tuple[bytes, str]:
    """A user's row or exception may not survive pickling; its text always does."""
    import cloudpickle

    try:
        return cloudpickle.dumps(value), reprlib.repr(value)
    except Exception:
        return b"", reprlib.repr(value)


def _restore(
    cls: type[ScaldbookError], args: tuple[Any, ...], state: dict[str, tuple[bytes, str]]
) -> ScaldbookError:
    error = cls.__new__(cls)
    error.args = args
    for name, (data, text) in state.items():
        setattr(error, name, RuntimeError(text) if name == "__cause__" else text)
        with contextlib.suppress(Exception):
            setattr(error, name, pickle.loads(data))
    return error


class PlanError(ScaldbookError):
    """A step that cannot be built or planned. `place` is the line that asked for it.

    >>> try:
    ...     Rows([1], "name").project("nmae")
    ... except PlanError as error:
    ...     "name" in str(error)
    True
    """

    def __init__(self, message: str, place: Place | None = None) -> None:
        self.place = place or Place.of_caller()
        super().__init__(f"{message}\n  at {self.place}")


class ReadError(ScaldbookError):
    """Input that cannot be read: its `file`, `line` (from 1, if it has lines) and `cause`.

    >>> try:
    ...     Csv("sample_data/users.csv", types={"user": int}).collect()
    ... except ReadError as error:
    ...     error.line
    2
    """

    def __init__(self, file: str, cause: str, line: int | None = None) -> None:
        self.file, self.cause, self.line = file, cause, line
        super().__init__(f"{file}: {cause}" if line is None else f"{file}, line {line}: {cause}")


class WriteError(ScaldbookError):
    """Output that cannot be written. What was there before is intact.

    >>> _ = Rows([1], "n").write(Tsv("kept.tsv")).run()
    >>> try:
    ...     Rows([2], "n").write(Tsv("kept.tsv", mode="error")).run()
    ... except WriteError:
    ...     Tsv("kept.tsv").collect()
    [(1,)]
    """


class ClusterError(ScaldbookError):
    """Ray could not start, or could not finish a job.

    >>> try:
    ...     attach("no-such-job")
    ... except ClusterError as error:
    ...     "no-such-job" in str(error)
    True
    """


class LimitError(ScaldbookError):
    """A run needs more memory or disk than there is.

    >>> issubclass(LimitError, ScaldbookError)
    True
    """


class ConvergenceError(ScaldbookError):
    """A loop still changed in its last round.

    >>> try:
    ...     Rows([1], "n").iterate(lambda state: state.map(n=lambda n: -n)).collect()
    ... except ConvergenceError as error:
    ...     "100 rounds" in str(error)
    True
    """

    @classmethod
    def after(cls, step: str, place: Place, rounds: int, changes: int) -> "ConvergenceError":
        return cls(
            f"`{step}` did not converge in {rounds:,} round{'s' * (rounds > 1)}: the last still "
            f"made {changes:,} change{'s' * (changes > 1)}. Raise `max_rounds`, allow floats a "
            f"`tolerance`, or pass `rounds` to take the state as it then is.\n  at {place}"
        )


class StepError(ScaldbookError):
    """A step failed on a row: its `step`, the `row` as a dict, and the exception as `__cause__`.

    >>> try:
    ...     Rows([(6, 0)], ["total", "n"]).map(mean=lambda total, n: total / n).collect()
    ... except StepError as error:
    ...     error.row, error.__cause__
    ({'total': 6, 'n': 0}, ZeroDivisionError('division by zero'))
    """

    clues: Any = None
    """What the runners know of where the row came from."""

    def __init__(self, step: str, place: Place, row: dict[str, Any], cause: BaseException) -> None:
        self.step, self.place = step, place
        frames = cause.__traceback__
        while frames and is_ours(frames.tb_frame):
            frames = frames.tb_next
        self.__cause__ = cause.with_traceback(frames)
        lines = [described(cause), f"  step  {step}", f"  at    {place}"]
        lines += [f"  in    {inner}" for inner in _users_lines(cause) if inner != place]
        self._heading = "\n".join(lines)
        self.show(row)

    def show(self, row: dict[str, Any]) -> None:
        """Make this the error's row."""
        values = ", ".join(f"{name}={brief(value, 200)}" for name, value in row.items())
        self.row, self.args = row, (f"{self._heading}\n  row   {values}" if row else self._heading,)


def described(error: BaseException) -> str:
    message = "(its __str__ raised)"
    with contextlib.suppress(Exception):
        message = str(error)
    return redacted(f"{type(error).__name__}: {message}" if message else type(error).__name__)


def shown_size(count: float) -> str:
    """Bytes, to three digits.

    >>> shown_size(12), shown_size(999_999), shown_size(260_400_000)
    ('12 B', '1 MB', '260 MB')
    """
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} PB"


class _Brief(reprlib.Repr):
    """Masks a secret before the text is cut, since a part of one could not be found."""

    def repr_str(self, x: str, level: int) -> str:
        return super().repr_str(redacted(x), level)

    def repr_instance(self, x: Any, level: int) -> str:
        return redacted(super().repr_instance(x, level))


def brief(value: object, longest: int = 60) -> str:
    """A short `repr` with no secret in it."""
    shortener = _Brief()
    shortener.maxstring = shortener.maxother = longest
    return shortener.repr(value)


def is_users(frame: FrameType) -> bool:
    """Whether it runs neither our own code nor a library's."""
    libraries = (sys.prefix + "/lib", sys.base_prefix + "/lib")
    return not is_ours(frame) and not frame.f_code.co_filename.startswith(libraries)


def _users_lines(error: BaseException) -> list[Place]:
    frames = traceback.walk_tb(error.__traceback__)
    places = [Place.at(frame.f_code.co_filename, line) for frame, line in frames if is_users(frame)]
    return [place for place in dict.fromkeys(places) if place.text]
