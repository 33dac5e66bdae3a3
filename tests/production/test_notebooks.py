"""The tutorials and the Scaldbook kernel, in real kernels."""

import csv
import json
import os
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

import nbformat
from nbclient import NotebookClient

from tests.notebook.support import WORD_COUNT

HEAVY = ["ray", "matplotlib", "pygraphviz", "pymongo", "adbc_driver_manager", "fastavro", "pandas"]


def run_tutorial(name):
    """The text of each code cell's outputs, by the cell's id."""
    notebook = nbformat.read(name, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code)
    NotebookClient(notebook).execute()
    return {cell.id: "\n".join(map(text_of, cell.outputs)) for cell in code}


def text_of(output):
    return output.get("text") or output.get("evalue") or output.data.get("text/plain", "")


def table(path, delimiter=","):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def test_the_first_job(folder):
    assert nbformat.read("tutorial.ipynb", as_version=4).cells[2].source == WORD_COUNT
    shown = run_tutorial("tutorial.ipynb")
    assert "compiled" in shown["word-count"]
    assert 'join(on="user")' in shown["join"]
    assert "Python: `SequenceMatcher(" in shown["python-step"]
    assert "line 3 of the cell" in shown["error"]
    assert "free" in shown["pandas"]
    assert not (folder / "out").exists()


def test_joins_and_traps(folder):
    shown = run_tutorial("joins-and-traps.ipynb")
    users = {row["user"]: row for row in table("sample_data/users.csv")}
    stars = defaultdict(list)
    for row in table("sample_data/ratings.csv"):
        if users[row["user"]]["country"] == "DE":
            stars[row["movie"]].append(int(row["rating"]))
    best = min((-mean(given), movie) for movie, given in stars.items() if len(given) >= 5)[1]
    assert ["DE", *best.split()] in [line.split()[:-2] for line in shown["join"].splitlines()]
    assert "price='n/a'" in shown["error"]
    assert ["free", "orders", "1"] in [line.split() for line in shown["trap"].splitlines()]
    assert sum(int(row["cents"]) for row in table("out/takings.tsv", "\t")) == 499 + 1250 + 325
    assert "7,00" in shown["trapped"]


def test_to_the_cluster(folder, cluster, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    shown = run_tutorial("to-the-cluster.ipynb")
    logs = table("sample_data/logs.csv")
    for name, least in (("errors", 400), ("server_errors", 500)):
        expected = Counter(row["url"] for row in logs if int(row["status"]) >= least)
        assert expected
        assert {r["url"]: int(r["errors"]) for r in table(f"out/{name}.tsv", "\t")} == expected
    assert "succeeded" in shown["jobs"]
    assert shown["test"] == "[('/a', 2, 1)]"


def test_the_kernel_has_the_magic_and_little_else(folder, monkeypatch):
    decoy = folder / "bin/python"
    decoy.parent.mkdir()
    decoy.symlink_to("/bin/false")
    monkeypatch.setenv("PATH", str(decoy.parent), prepend=os.pathsep)
    count = '%%scald\nRows([1], "n").debug("once")'
    hooks = "{name: len(calls) for name, calls in get_ipython().events.callbacks.items()}"
    hooks += ", len(get_ipython().Completer.custom_matchers)"
    cells = [
        f"import sys; [name for name in {HEAVY} if name in sys.modules], sys.prefix",
        count,
        hooks,
        "%reload_ext scaldbook\n%reload_ext scaldbook\n%load_ext scaldbook",
        count,
        hooks,
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, kernel_name="scaldbook").execute()
    shown = [list(map(text_of, cell.outputs)) for cell in notebook.cells]
    assert "".join(shown[0][0].split()) == "".join(repr(([], sys.prefix)).split())
    assert "once" in shown[1][0]
    assert shown[4:] == shown[1:3]


def test_a_kernel_for_another_environments_jupyter(command, folder, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(folder / "jupyter"))
    assert command("kernel", "--name", "work").code == 0
    spec = json.loads((folder / "jupyter/kernels/work/kernel.json").read_text())
    assert (spec["argv"][0], spec["display_name"]) == (sys.executable, "Scaldbook (work)")
    assert "--ext=scaldbook" in spec["argv"]
    assert command("kernel", "--name", "../elsewhere").code == 1


def test_help_imports_no_engine():
    command = [sys.executable, "-X", "importtime", "-m", "scaldbook", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "export" in done.stdout
    assert "argparse" in done.stderr
    assert "polars" not in done.stderr
