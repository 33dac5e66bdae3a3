"""`scaldbook demo`."""

import importlib.util
import os
import shutil
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import scaldbook as sb
from scaldbook.notebook.bundled import bundled

_TUTORIAL = "tutorial.ipynb"
_TOP_WORDS = 10


def main(options: Namespace) -> None:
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
    """Copies in what is missing of the tutorials, the examples and their data."""
    (folder / "sample_data").mkdir(parents=True, exist_ok=True)
    data = (file for file in bundled("sample_data").iterdir() if file.is_file())
    copies = {file: folder / "sample_data" / file.name for file in data}
    copies |= {file: folder / file.name for file in bundled("examples").iterdir() if file.is_file()}
    for original, copy in copies.items():
        if not os.path.lexists(copy):
            shutil.copyfile(original, copy)


def _count_words() -> None:
    counts = (
        sb.TextLine("sample_data/alice.txt")
        .flat_map(word=lambda line: line.lower().split())
        .group_by("word")
        .aggregate(n=sb.Count())
        .sort_by("n", reverse=True)
        .write(sb.Tsv("out/counts.tsv"))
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
    # The tutorials call `scaldbook`, and this environment may not be activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    os.execv(sys.executable, command)
