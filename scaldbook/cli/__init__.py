"""The `scaldbook` command. A command's module is imported only when it runs, so help is quick.

parser    the options of every command
run       runs a job's script; script loads it, and follow and stream show the progress
jobs      looks at submitted jobs
export    turns a notebook into a script
demo      opens the tutorials
kernel    registers the Scaldbook kernel
"""

import importlib
import os
import signal
import sys
from collections.abc import Sequence

from scaldbook.cli.parser import parse
from scaldbook.errors import ScaldbookError
from scaldbook.lazy import import_for_good


def main(arguments: Sequence[str] | None = None) -> None:
    """With no `arguments`, this process is the command."""
    load = import_for_good if arguments is None else importlib.import_module
    options = parse(sys.argv[1:] if arguments is None else arguments)
    try:
        load(f"{__name__}.{options.command}").main(options)
        sys.stdout.flush()
    except BrokenPipeError:  # As after `| head`. Python would flush again, and complain, at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except (ScaldbookError, OSError) as error:
        sys.exit("\n".join([f"scaldbook: {error}", *getattr(error, "__notes__", [])]))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
