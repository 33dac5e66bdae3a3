"""The panel's Python half, in a real kernel."""

import queue
from types import SimpleNamespace

import pytest

import scaldbook as sb
from scaldbook.notebook.launch import Launch
from scaldbook.runners.outcome import Progress
from tests.notebook.support import GATE, GATED

SLOW = """%%scald --seconds 0.05
import time
Rows(range(40), 'n').filter(lambda n: time.sleep(0.01) or n == 39).debug()"""


def deeds(panel):
    return [f"{deed['verb']} {deed['what']}" for deed in panel["intent"]["deeds"]]


@pytest.mark.usefixtures("cluster")
def test_run_cancel_and_run_again_while_the_kernel_is_busy(kernel, folder):
    kernel.run(GATE + "import scaldbook as sb\nbefore = sb.configure(compile=False)")
    steps = ".map(k=lambda n: n + 1).filter(lambda n: not print('saw', n))"
    cell = kernel.run(GATED.replace(".write", f"{steps}.write"))
    panel, jobs = kernel.panel(cell), len(sb.jobs())
    assert deeds(panel) == ['Creates Tsv("gated.tsv")']
    assert panel["intent"]["where"] == "a private Ray cluster on this machine"
    busy = kernel.start(
        "before.__exit__()\nprint('busy', flush=True)\n"
        "while not os.path.exists('free'): time.sleep(0.05)"
    )
    kernel.until(lambda: busy.printed)

    kernel.click(panel, "run", 1)
    kernel.click(panel, "run", 1)
    kernel.until(lambda: panel["run"]["status"].startswith("Running Rows → "))
    kernel.until(lambda: f"%scald_jobs {panel['job']['id']}" in cell.texts[1])
    kernel.click(panel, "cancel", 1)
    kernel.until_state(panel, "cancelled")
    assert sb.attach(panel["job"]["id"]).status == "cancelled"
    assert not (folder / "gated.tsv").exists()

    (folder / "open").touch()
    kernel.click(panel, "run", 2)
    kernel.until(lambda: deeds(panel) == ['Replaces Tsv("gated.tsv")'])
    assert sb.Tsv("gated.tsv").collect() == [(1, 1, 2), (2, 2, 3)]
    assert "saw 2" in panel["job"]["log"]
    job = sb.attach(panel["job"]["id"])
    assert [step.compiled_rows for step in job.progress.steps] == [0, 0, 0]  # As the cell was set.
    assert panel["job"]["dashboard"] == job.dashboard_url
    assert job.dashboard_token_file.read_text().strip() not in repr([panel, cell])

    assert not busy.has_ended
    (folder / "free").touch()
    kernel.run("pass")  # The kernel has now had each click a second time.
    assert len(sb.jobs()) == jobs + 2
    kernel.until(lambda: "in full" in cell.texts[0])  # The outputs change after the panel.
    assert "Wrote gated.tsv: 2 rows" in cell.texts[1]


@pytest.mark.usefixtures("cluster")
def test_a_job_outlives_an_interrupt_and_its_cell_and_is_found_again(kernel, folder):
    kernel.run(GATE)
    cell = kernel.start(GATED.replace("%%scald", "%%scald --submit"), cell_id="gated")
    first = kernel.panel(cell)
    kernel.until_state(first, "running")
    kernel.interrupt()
    kernel.until(lambda: cell.has_ended)
    job = first["job"]["id"]
    assert cell.traceback == f"KeyboardInterrupt: The job goes on: %scald_jobs {job}"

    assert kernel.panel(kernel.run(GATED, cell_id="gated"))["intent"]["earlier"] == [job]
    assert first["is_closed"]
    listed = kernel.run("%scald_jobs")
    assert listed.texts[0].splitlines()[2].split()[:2] == [job, "running"]
    (folder / "open").touch()
    kernel.until_state(kernel.panel(listed), "succeeded")
    for name in (job[-6:], "last"):
        plan, summary, _ = kernel.run(f"%scald_jobs {name}").texts
        assert "gate" in plan
        assert "Wrote gated.tsv: 2 rows" in summary
    assert "There is no job `nope`" in kernel.run("%scald_jobs nope").printed


def test_it_notices_a_target_that_appears(kernel, folder):
    sinks = "Tsv('a.tsv'), Tsv('b.tsv', mode='append'), Tsv('c.tsv', mode='error')"
    panel = kernel.panel(kernel.run(f"%%scald\nfor sink in {sinks}: Rows([1], 'n').write(sink)"))
    assert deeds(panel) == ['Creates Tsv("a.tsv"), Tsv("b.tsv") and Tsv("c.tsv")']
    for name in "abc":
        (folder / f"{name}.tsv").write_text("n\n0\n")
    kernel.click(panel, "refresh")
    kernel.until(lambda: len(deeds(panel)) > 1)
    assert deeds(panel) == [
        'Will refuse to write over Tsv("c.tsv")',
        'Replaces Tsv("a.tsv")',
        'Appends to Tsv("b.tsv")',
    ]


def test_a_kernel_without_the_private_hook_hears_clicks_in_their_turn(kernel, folder):
    kernel.run("from ipykernel.comm.comm import BaseComm\nhook = BaseComm._reply_subshell_for")
    kernel.run("del BaseComm._reply_subshell_for")
    panel = kernel.panel(kernel.run("%%scald\nRows([1], 'n').write(Tsv('a.tsv'))"))
    (folder / "a.tsv").write_text("n\n0\n")
    kernel.click(panel, "refresh")
    kernel.until(lambda: deeds(panel) == ['Replaces Tsv("a.tsv")'])
    kernel.run("BaseComm._reply_subshell_for = hook")


def test_a_job_that_cannot_be_submitted_says_why(kernel, folder, scaldbook_home):
    panel = kernel.panel(kernel.run("%%scald\nRows([1], 'n')"))
    kernel.run(f"%env SCALDBOOK_HOME={folder}/sample_data/alice.txt")
    kernel.click(panel, "run", 1)
    kernel.until_state(panel, "failed")
    kernel.run(f"%env SCALDBOOK_HOME={scaldbook_home}")
    assert "alice.txt" in panel["run"]["details"]


def look_to_the_end(kernel, panel):
    while panel["further"]["seconds"]:
        number = panel["further"]["looks"] + 1
        kernel.click(panel, "look", number)
        kernel.until(lambda number=number: panel["further"]["looks"] == number)


def test_looking_further_redraws_the_tables(kernel):
    cell = kernel.run(SLOW)
    panel = kernel.panel(cell)
    assert panel["further"]["seconds"] == 0.25
    assert "--seconds" in cell.texts[0]
    look_to_the_end(kernel, panel)
    assert cell.texts[0].startswith("Debug, line 3 [exact] 1 row")
    assert cell.texts[1].startswith("Result [exact] 1 row")


def test_looking_further_may_find_an_error(kernel):
    panel = kernel.panel(kernel.run(SLOW.replace("n == 39", "1 / (n - 39) > 0")))
    look_to_the_end(kernel, panel)
    assert "ZeroDivisionError" in panel["further"]["found"]


def test_a_cluster_that_is_out_of_reach_does_not_end_the_run():
    record = SimpleNamespace(has_ended=lambda: False)
    job = SimpleNamespace(status="failed", record=record, error=sb.ClusterError("No answer."))
    job.progress, job.seconds = Progress(), 1
    launch, seen = Launch(), queue.Queue()
    launch.attach(job)
    assert (launch.standing.is_busy, launch.standing.error) == (True, job.error)
    launch.listen(seen.put)
    job.status = "running"
    running = next(each for each in iter(seen.get, None) if each.state == "running")
    launch.let_go()
    assert running.error is None
