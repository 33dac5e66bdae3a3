"""The button's Python half and `--submit`, on Ray. Setting `asked` is what a click does."""

import signal
import threading

import pytest

import scaldbook as sb
from tests.notebook.support import GATE, GATED
from tests.ray.support import until

pytestmark = pytest.mark.usefixtures("cluster")


def test_cancel_then_run_again_with_the_cells_settings(cell, folder):
    cell(GATE)
    with sb.configure(compile=False):
        panel = cell(GATED.replace(".write", ".map(k=lambda n: n + 1).write")).panel
    jobs = len(sb.jobs())

    panel.set_state({"asked": 1})
    panel.set_state({"asked": 1})
    until(lambda: panel.status.startswith("Running Rows → map"))
    assert len(sb.jobs()) == jobs + 1
    panel.set_state({"asked_to_cancel": 1})
    with pytest.raises(sb.ClusterError, match="was cancelled"):
        panel.wait()
    assert panel.state == sb.attach(panel.job_id).status == "cancelled"
    assert not (folder / "gated.tsv").exists()

    (folder / "open").touch()
    panel.set_state({"asked": 2})
    report = panel.wait()
    assert (panel.state, panel.details) == ("succeeded", report.to_html())
    assert sb.Tsv("gated.tsv").collect() == [(1, 1, 2), (2, 2, 3)]
    assert [step.compiled_rows for step in report.progress.steps] == [0, 0]
    assert sb.Rows([1], "n").map(k=lambda n: n + 1).plan().steps[1].compiled


def test_a_job_that_cannot_be_submitted_says_why(cell, folder, monkeypatch):
    panel = cell("%%scald\nRows([1], 'n')").panel
    monkeypatch.setenv("SCALDBOOK_HOME", str(folder / "sample_data/alice.txt"))
    panel.set_state({"asked": 1})
    assert panel.state == "failed"
    assert "alice.txt" in panel.details


def test_submit_fails_the_cell(cell):
    ran = cell(
        "%%scald --submit\n"
        "import os\n"
        "kernel = os.getpid()\n"
        "Rows([7], 'n').map(x=lambda n: n / (os.getpid() == kernel))",
        fails=True,
    )
    assert isinstance(ran.error.__cause__, ZeroDivisionError)
    assert "line 4 of the cell" in ran.printed
    assert "row   n=7" in ran.printed


def test_interrupting_submit_leaves_the_job_running_with_buttons(cell, folder):
    cell(GATE)
    jobs = len(sb.jobs())

    def interrupt():
        until(lambda: [job.status for job in sb.jobs()[jobs:]] == ["running"])
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt).start()
    ran = cell(GATED.replace("%%scald", "%%scald --submit"), fails=True)
    assert isinstance(ran.error, KeyboardInterrupt)
    assert ran.panel.has_buttons
    (folder / "open").touch()
    assert ran.panel.wait().written[0].rows == 2
