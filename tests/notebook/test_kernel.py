"""Notebooks in a real kernel."""

import nbformat
from nbclient import NotebookClient
from nbconvert import HTMLExporter

from tests.notebook.support import REPOSITORY, WORD_COUNT, assert_counts_were_written


def text_of(cell):
    return "\n".join(output.get("data", {}).get("text/plain", "") for output in cell.outputs)


def test_the_tutorial(folder):
    notebook = nbformat.read(REPOSITORY / "examples/tutorial.ipynb", as_version=4)
    code = {cell.id: cell for cell in notebook.cells if cell.cell_type == "code"}
    assert not any(cell.outputs or cell.execution_count for cell in code.values())
    assert code["word-count"].source == WORD_COUNT

    NotebookClient(notebook).execute()
    assert "compiled" in text_of(code["word-count"])
    assert 'join(on="user")' in text_of(code["join"])
    assert "Python: `SequenceMatcher(" in text_of(code["python-step"])
    error = code["error"].outputs[-1]
    assert error.ename == "StepError"
    assert "line 3 of the cell" in error.evalue
    assert "free" in text_of(code["pandas"])
    assert not (folder / "out").exists()

    page, _ = HTMLExporter().from_notebook_node(notebook)
    assert page.count('class="sb-graph"') == 4
    assert "<td>ALICE’S ADVENTURES IN WONDERLAND</td>" in page


def test_submit_leaves_an_ordinary_report(folder, cluster):
    cells = ["%load_ext scaldbook", WORD_COUNT.replace("%%scald", "%%scald --submit")]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook).execute()
    assert_counts_were_written(folder)
    outputs = notebook.cells[1].outputs
    assert [set(output.data) for output in outputs] == [{"text/html", "text/plain"}] * 3
    assert outputs[-1].data["text/plain"].startswith("Wrote out/counts.tsv")
