"""What IPython shows of an error, and where `%debug` opens."""

from collections.abc import Iterator
from functools import partial
from types import TracebackType
from typing import TypeVar

from scaldbook.errors import StepError, is_users

E = TypeVar("E", bound=BaseException)


def shown_as(lines: list[str], error: E) -> E:
    """The error, for which IPython will show these lines in place of a stack."""
    vars(error)["_render_traceback_"] = partial(list, lines)
    return error


def end_in_users_function(error: BaseException | None) -> None:
    """Continues a step's stack into the call that failed, since `%debug` opens the last frame."""
    if not isinstance(error, StepError) or not error.__cause__:
        return
    own, called = list(_entries(error)), list(_entries(error.__cause__))
    while called and not is_users(called[-1].tb_frame):
        called.pop()
    if not called or (own and own[-1].tb_frame is called[-1].tb_frame):
        return
    stack = None
    for entry in reversed(own + called):
        stack = TracebackType(stack, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    error.__traceback__ = stack


def _entries(error: BaseException) -> Iterator[TracebackType]:
    entry = error.__traceback__
    while entry:
        yield entry
        entry = entry.tb_next
