"""The first line of a `%%scald` cell."""

import argparse
import difflib
import keyword
import math
from dataclasses import dataclass
from typing import NoReturn, Self

from IPython.core.error import UsageError

from scaldbook.dsl.running import Where

FLAGS = ("--submit", "--local", "--seconds", "--sql", "--dialect")


@dataclass(frozen=True)
class Options:
    run_on: Where | None = None
    seconds: float | None = None
    sql: str | None = None  # The name to bind, if the body is a query.
    dialect: str | None = None

    @classmethod
    def parse(cls, line: str) -> Self:
        parser = _Parser(add_help=False, allow_abbrev=False)
        where = parser.add_mutually_exclusive_group()
        where.add_argument("--submit", dest="run_on", action="store_const", const="ray")
        where.add_argument("--local", dest="run_on", action="store_const", const="local")
        parser.add_argument("--seconds", type=_seconds)
        parser.add_argument("--sql", type=_name)
        parser.add_argument("--dialect")
        known, unknown = parser.parse_known_args(line.partition("#")[0].split())
        if unknown:
            near = difflib.get_close_matches(f"--{unknown[0].lstrip('-')}", FLAGS, 1, 0.7)
            hint = f"Did you mean {near[0]}?" if near else "Code starts on the next line."
            raise _refusal(f"%%scald does not take `{' '.join(unknown)}`. {hint}")
        if known.dialect and not known.sql:
            raise _refusal("%%scald takes --dialect only with --sql NAME.")
        return cls(**vars(known))

    def as_python(self, function: str, query: str) -> str:
        """The statement that a cell of SQL stands for. Both arguments are Python's text."""
        dialect = f", dialect={self.dialect!r}" if self.dialect else ""
        return f"{self.sql} = {function}({query}{dialect})"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise _refusal(f"%%scald {message.replace('argument ', '')}.")


def _refusal(message: str) -> UsageError:
    return UsageError(
        f"{message}\nIt takes --submit (run the full job on Ray) or --local (run it in this "
        "process), --seconds N (how long a preview may look for rows), and --sql NAME (the body "
        "is a query, and NAME gets its pipe)."
    )


def _name(text: str) -> str:
    if not text.isidentifier() or keyword.iskeyword(text):
        raise argparse.ArgumentTypeError(f"expected a variable's name, not `{text}`")
    return text


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError(f"expected a number above 0, not `{text}`")
    return seconds
