"""The options of every command."""

import argparse
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

from scaldbook.credentials import redacted

Parser = argparse.ArgumentParser

RUN_OPTIONS = ("--local", "--ray", "--address", "--plan", "--detach", "--drain", "--help")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """For `run`, `words` holds what is meant for the job."""
    parser = Parser(prog="scaldbook", description="Write jobs in a notebook, and run them on Ray.")
    commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")

    def command(name: str, about: str, define: Callable[[Parser], object]) -> None:
        its = commands.add_parser(
            name, help=about, description=about, allow_abbrev=False, add_help=name != "run"
        )
        its.set_defaults(parser=its)
        define(its)

    command("run", "run a job's script", _run)
    command("jobs", "list the jobs submitted to Ray, or look at one", _jobs)
    command("export", "turn a notebook's scald cells into a job's script", _export)
    command("demo", "open JupyterLab on the tutorials", _demo)
    command("kernel", "offer this Python's Scaldbook kernel to every Jupyter of yours", _kernel)
    options, words = parser.parse_known_args(arguments)
    options.words = words
    if options.command == "run":
        if not options.script and options.help:
            options.parser.print_help()
            options.parser.exit()
        if not options.script:
            options.parser.error("name the job's script")
        # Or it would join the values of the job's argument before the option.
        for before, word in pairwise(arguments):
            follows_ours = before in {*RUN_OPTIONS, options.address} - {"--address", "--help"}
            if follows_ours and word in words and not word.startswith("--"):
                options.parser.error(f"{redacted(word)!r} follows no name of the job's")
    elif options.words:
        options.parser.error(f"unrecognized arguments: {' '.join(options.words)}")
    return options


def _run(parser: Parser) -> None:
    parser.usage = "%(prog)s SCRIPT [--NAME VALUE ...] [--local | --ray | --address URL | --plan]"
    parser.add_argument(
        "script", nargs="?", metavar="SCRIPT", help="job.py, or job.py:Name if it has several jobs"
    )
    parser.add_argument("-h", "--help", action="store_true", help="list the job's arguments too")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--local", action="store_true", help="run in this process (the default)")
    where.add_argument(
        "--ray", action="store_true", help="run on Ray: at RAY_ADDRESS, or on this machine"
    )
    where.add_argument("--address", metavar="URL", help="run on the cluster with this Jobs address")
    where.add_argument("--plan", action="store_true", help="print the plan, and run nothing")
    parser.add_argument(
        "--detach", action="store_true", help="on Ray, print the job's id and do not wait"
    )
    parser.add_argument(
        "--drain", action="store_true", help="stop a stream once it has read what its feeds have"
    )


def _jobs(parser: Parser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    parser.set_defaults(action="list")
    actions.add_parser("list", help="every job, oldest first (the default)")

    def action(name: str, about: str) -> Parser:
        its = actions.add_parser(name, help=about, description=about)
        its.add_argument("id", metavar="ID", help="as the list shows it")
        return its

    action("status", "its state, stages, counters and error")
    action("logs", "what it has printed")
    action("plan", "its steps")
    result = action("result", "wait, then print its rows or those of its last sink")
    form = result.add_mutually_exclusive_group()
    form.add_argument("--rows", type=_positive(int), default=20, help="how many (default: 20)")
    form.add_argument("--json", action="store_true", help="all of them, as JSON lines")
    wait = action("wait", "follow it to its end, and fail if it does; Ctrl-C leaves it running")
    wait.add_argument("--timeout", type=_positive(float), metavar="SECONDS", help="then exit 124")
    action("cancel", "stop it, and leave the old output")


def _positive(kind: type[float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not kind(text) > 0:
            raise argparse.ArgumentTypeError(f"{text} is not above 0")
        return kind(text)

    return number


def _export(parser: Parser) -> None:
    parser.add_argument("notebook", type=Path, metavar="NOTEBOOK")
    parser.add_argument("-o", "--output", type=Path, metavar="SCRIPT", help="default: print it")
    parser.add_argument("--force", action="store_true", help="replace SCRIPT if it exists")


def _demo(parser: Parser) -> None:
    parser.add_argument(
        "--dir",
        type=Path,
        default=Path("scaldbook-demo"),
        help="the working folder; files already there are kept (default: %(default)s)",
    )
    parser.add_argument("--no-browser", action="store_true", help="open no browser")
    parser.add_argument(
        "--run", action="store_true", help="instead, run the word count on Ray and print the top"
    )
    parser.add_argument("lab", nargs="*", metavar="-- OPTION", help="passed on to JupyterLab")


def _kernel(parser: Parser) -> None:
    parser.add_argument(
        "--name", default="scaldbook", help="one for each environment (default: %(default)s)"
    )
