"""Where nobody can click: nbconvert, papermill and a terminal."""

import re
import socket
import subprocess
import sys

import nbformat
import papermill
import pytest
from nbconvert import HTMLExporter

import scaldbook as sb
from tests.notebook.kernel import plain
from tests.notebook.support import WORD_COUNT, assert_counts_were_written


def text_of(cell):
    return "\n".join(output.get("data", {}).get("text/plain", "") for output in cell.outputs)


@pytest.fixture
def refusing_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.usefixtures("cluster")
@pytest.mark.filterwarnings("ignore::DeprecationWarning:papermill")
def test_papermill_submits_keeps_the_report_and_stops_at_an_error(
    folder, monkeypatch, refusing_port
):
    monkeypatch.setenv("URL", f"postgresql://me:hunter2@127.0.0.1:{refusing_port}/db")
    cells = [
        "path = None",
        "%load_ext scaldbook",
        WORD_COUNT.replace("%%scald", "%%scald --submit").replace('"out/counts.tsv"', "path"),
        "%scald_jobs",
        "%%scald --local\nimport os\ncounts.write(Database(os.environ['URL'], 'counts'))",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "P", "language": "python"}
    notebook.cells[0].metadata.tags = ["parameters"]
    nbformat.write(notebook, "in.ipynb")
    with pytest.raises(papermill.PapermillExecutionError, match="WriteError"):
        papermill.execute_notebook(
            "in.ipynb", "out.ipynb", {"path": "out/counts.tsv"}, progress_bar=False
        )
    assert_counts_were_written(folder)
    saved = nbformat.read("out.ipynb", as_version=4)
    *_, submitted, listed, _ = (c for c in saved.cells if c.cell_type == "code")
    assert [set(output.data) for output in submitted.outputs] == [{"text/html", "text/plain"}] * 3
    assert "Wrote out/counts.tsv: 4,940 rows" in text_of(submitted)
    job = sb.jobs()[-1]
    assert job.id in text_of(listed)
    text = (folder / "out.ipynb").read_text()
    assert job.dashboard_token_file.read_text().strip() not in text
    assert "postgresql://me:***@" in text
    assert "hunter2" not in text

    assert "widgets" not in saved.metadata  # They would load scripts from the web.
    page, _ = HTMLExporter().from_notebook_node(saved)
    assert 'alt="A plan of 6 steps in 3 stages"' in page
    assert ">ALICE’S ADVENTURES IN WONDERLAND</td>" in page
    assert "Wrote out/counts.tsv" in page


def test_a_terminal_shows_text(folder):
    typed = f"%load_ext scaldbook\n{WORD_COUNT}\n\n\n%%scald --local\ncounts\n\n\nexit\n"
    command = [sys.executable, "-m", "IPython", "--simple-prompt", "--no-banner"]
    printed = plain(subprocess.check_output(command, input=typed, text=True))
    assert re.search(r"^the +1604$", printed, re.MULTILINE)
    assert "Plan: 6 steps in 3 stages" in printed
    assert '[Preview only] A full run creates Tsv("out/counts.tsv"). %%scald --submit' in printed
    assert "Running TextLine → flat_map" in printed
    assert "Wrote out/counts.tsv: 4,940 rows" in printed
    assert "<" not in printed
    assert_counts_were_written(folder)
