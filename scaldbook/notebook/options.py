"""The first line of a `%%scald` cell."""

import argparse
import difflib
import math
from dataclasses import dataclass
from typing import NoReturn, Self

from IPython.core.error import UsageError

from scaldbook.dsl.running import Where

FLAGS = ("--submit", "--local", "--seconds")


@dataclass(frozen=True)
class Options:
    run_on: Where | None = None
    seconds: float | None = None

    @classmethod
    def parse(cls, line: str) -> Self:
        parser = _Parser(add_help=False, allow_abbrev=False)
        where = parser.add_mutually_exclusive_group()
        where.add_argument("--submit", dest="run_on", action="store_const", const="ray")
        where.add_argument("--local", dest="run_on", action="store_const", const="local")
        parser.add_argument("--seconds", type=_seconds)
        known, unknown = parser.parse_known_args(line.partition("#")[0].split())
        if unknown:
            near = difflib.get_close_matches(f"--{unknown[0].lstrip('-')}", FLAGS, 1, 0.7)
            hint = f"Did you mean {near[0]}?" if near else "Code starts on the next line."
            raise _refusal(f"%%scald does not take `{' '.join(unknown)}`. {hint}")
        return cls(**vars(known))


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise _refusal(f"%%scald {message.replace('argument ', '')}.")


def _refusal(message: str) -> UsageError:
    return UsageError(
        f"{message}\nIt takes --submit (run the full job on Ray) or --local (run it in this "
        "process), and --seconds N (how long a preview may look for rows)."
    )


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError(f"expected a number above 0, not `{text}`")
    return seconds
