"""How long Scaldbook takes to load, against importing pandas and Polars in the same shell.

python -m benchmarks.startup [--runs 9]
"""

import argparse
import statistics
import subprocess
import sys
import time

import scaldbook
from benchmarks.tables import table

TARGET = 1.5
BASE = "import pandas, polars"
LOAD = "%load_ext scaldbook"
FIRST_CELL = "%%scald\nRows([1, 2], 'n').map(twice=lambda n: 2 * n)"
IN_A_SHELL = """
import sys, time
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
began = time.perf_counter()
for cell in sys.argv[1:]:
    shell.run_cell(cell).raise_error()
assert "ray" not in sys.modules
print(f"\\n{time.perf_counter() - began}")
"""


def python(*arguments: str) -> str:
    return subprocess.check_output([sys.executable, *arguments], text=True)


def cells(*texts: str) -> float:
    return float(python("-c", IN_A_SHELL, *texts).splitlines()[-1])


def whole_process(*arguments: str) -> float:
    began = time.perf_counter()
    python(*arguments)
    return time.perf_counter() - began


CASES = {
    f"`{BASE}`": lambda: cells(BASE),
    f"`{LOAD}` (target: {TARGET}x)": lambda: cells(LOAD),
    "that, and a first small cell": lambda: cells(LOAD, FIRST_CELL),
    "`scaldbook --help`, with Python's start": lambda: whole_process("-m", "scaldbook", "--help"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9, help="each in a new process, in turns")
    runs = parser.parse_args().runs
    python("-m", "compileall", "-q", *scaldbook.__path__)  # As an installer does.
    _warm_up, *rounds = ([case() for case in CASES.values()] for _ in range(runs + 1))
    medians = list(map(statistics.median, zip(*rounds, strict=True)))
    rows = [
        [name, f"{seconds:.2f}", f"{seconds / medians[0]:.2f}x"]
        for name, seconds in zip(CASES, medians, strict=True)
    ]
    print(table(["", "median seconds", "ratio"], rows, figures=True))


if __name__ == "__main__":
    main()
