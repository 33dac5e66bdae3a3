"""The `scaldbook` command."""

import argparse
import importlib.util
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from scaldbook import Count, ScaldbookError, TextLine, Tsv
from scaldbook.notebook.bundled import bundled

_TUTORIAL = "tutorial.ipynb"
_TOP_WORDS = 10


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    try:
        options.command(options)
    except (ScaldbookError, OSError) as error:
        sys.exit(f"scaldbook: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scaldbook")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    about = "open JupyterLab on the tutorial"
    demo = commands.add_parser("demo", help=about, description=about)
    demo.set_defaults(command=_demo)
    demo.add_argument(
        "--dir",
        type=Path,
        default=Path("scaldbook-demo"),
        help="the working folder; files already there are kept (default: %(default)s)",
    )
    demo.add_argument("--no-browser", action="store_true", help="open no browser")
    demo.add_argument(
        "--run", action="store_true", help="instead, run the word count on Ray and print the top"
    )
    demo.add_argument("lab", nargs="*", metavar="-- OPTION", help="passed on to JupyterLab")
    return parser


def _demo(options: argparse.Namespace) -> None:
    if not options.run and not importlib.util.find_spec("jupyterlab"):
        sys.exit('scaldbook: the demo needs JupyterLab. Install the extra: "scaldbook[lab]".')
    folder = options.dir.expanduser().resolve()
    _fill(folder)
    os.chdir(folder)
    if options.run:
        _count_words()
    else:
        _become_jupyterlab([*["--no-browser"] * options.no_browser, *options.lab])


def _fill(folder: Path) -> None:
    """Copies in what is missing of the tutorial and its data."""
    (folder / "sample_data").mkdir(parents=True, exist_ok=True)
    data = (file for file in bundled("sample_data").iterdir() if file.is_file())
    copies = {file: folder / "sample_data" / file.name for file in data}
    copies[bundled("examples") / _TUTORIAL] = folder / _TUTORIAL
    for original, copy in copies.items():
        if not os.path.lexists(copy):
            shutil.copyfile(original, copy)


def _count_words() -> None:
    counts = (
        TextLine("sample_data/alice.txt")
        .flat_map(word=lambda line: line.lower().split())
        .group_by("word")
        .aggregate(n=Count())
        .sort_by("n", reverse=True)
        .write(Tsv("out/counts.tsv"))
    )
    print("Counting the words of sample_data/alice.txt on Ray...", flush=True)
    (written,) = counts.submit().wait().written
    for word, n in written.head.head(_TOP_WORDS).rows():
        print(f"{word:<8}{n:>6}")
    print(f"Wrote {written.rows:,} rows to {written.path}")


def _become_jupyterlab(extra: Sequence[str]) -> None:
    """The server takes this process's place, so that Ctrl-C reaches it as usual."""
    command = [
        *(sys.executable, "-m", "jupyterlab"),
        f"--ServerApp.root_dir={Path.cwd()}",
        f"--LabApp.default_url=/lab/tree/{_TUTORIAL}",
        *["--allow-root"] * (os.geteuid() == 0),
        *extra,
    ]
    os.execv(sys.executable, command)
