"""Typing, interrupting and debugging, in a real kernel."""

import pytest

from tests.notebook.kernel import plain
from tests.notebook.support import BIG, write_big_file
from tests.ray.support import until


def test_tab_and_shift_tab(kernel):
    chain = "%%scald\n(Csv('sample_data/users.csv')\n  .map(plus=lambda plan: plan)\n  "
    assert kernel.ask("complete", chain + ".filter(lambda pl|")["matches"] == ["plan", "plus"]
    assert kernel.ask("complete", chain + ".project('pl|')")["matches"] == ["plan", "plus"]
    assert "TextLine" in kernel.ask("complete", "%%scald\nText|")["matches"]
    for text, said in [
        (chain + ".filter(|", "Keep the rows on which the function is true"),
        (chain + ".group_by('plan').su|m", "the `Sum` of each field"),
        ("%%scald\nTs|v('a')", "Tab-separated values"),
        ("%%scald\nle|n('a')", "number of items"),
    ]:
        assert said in plain(kernel.ask("inspect", text)["data"]["text/plain"])


def test_await_runs_on_the_kernels_own_loop(kernel):
    kernel.run("import asyncio\nloop = asyncio.get_running_loop()\nfuture = loop.create_future()")
    ran = kernel.run(
        "%%scald\n"
        "loop.call_soon(future.set_result, 21)\n"
        "pipe = Rows([await future], 'n').map(m=lambda n: 2 * n).debug()\n"
        "await asyncio.sleep(0, pipe.collect())"
    )
    assert ran.texts[0].startswith("Debug, line 3")
    assert "compiled" in ran.texts[1]
    assert ran.texts[-1] == "[(21, 42)]"
    failed = kernel.run("%%scald\nx = 1\nawait asyncio.sleep(0) + 1", fails=True)
    assert "line 3" in failed.traceback
    assert "scaldbook" not in failed.traceback


@pytest.mark.parametrize(
    ("options", "said"), [("--seconds 3600", "preview"), ("--local --seconds 0.01", "run")]
)
def test_an_interrupt_stops_a_function_that_would_take_an_hour(kernel, folder, options, said):
    cell = kernel.start(
        f"%%scald {options}\n"
        "import time\n"
        "def slow(n):\n"
        "    if n == 500: open('far in', 'w').close()\n"
        "    time.sleep(7 if n >= 500 else 0.001)\n"
        "Rows(range(1000), 'n').map(m=slow).write(Tsv('slow.tsv'))"
    )
    until((folder / "far in").exists)
    kernel.interrupt()
    kernel.until(lambda: cell.has_ended)
    assert cell.traceback == f"KeyboardInterrupt: The {said} has stopped."
    assert not (folder / "slow.tsv").exists()


@pytest.mark.parametrize(
    ("step", "line"),
    [
        ("lambda text, n: 1 / n", "1 / n"),  # It is compiled.
        ("lambda text, n: json.loads(text)", "json.loads(text)"),
        ("lambda text, n: helper(text, n)", "return [1][1 - n]"),
    ],
)
def test_debug_opens_in_the_users_function(kernel, step, line):
    kernel.run("import json\ndef helper(text, n):\n    return [1][1 - n]")
    rows = "Rows([('1', 1), ('{', 0)], ['text', 'n'])"
    kernel.run(f"%%scald\n{rows}.map(x={step})", fails=True)
    printed = kernel.debug("p ('row', text, n)")
    assert "('row', '{', 0)" in printed
    assert any("->" in each and line in each for each in printed.splitlines())


def test_debug_after_an_ordinary_cell_and_with_pdb_on(kernel):
    pipe = "sb.Rows([1, 0], 'n').map(x=lambda n: 1 / n)"
    kernel.run(f"import scaldbook as sb\n{pipe}.collect()", fails=True)
    assert "('n', 0)" in kernel.debug("p ('n', n)")
    kernel.run("%pdb on")
    failed = kernel.run(f"%%scald\n{pipe}", fails=True, typing=["p ('n', n)", "quit"])
    kernel.run("%pdb off")
    assert "('n', 0)" in failed.printed


@pytest.mark.usefixtures("cluster")
def test_a_row_that_fails_on_ray_is_debugged_and_fixed_in_the_cell(kernel, folder):
    bad = write_big_file(folder)
    panel = kernel.panel(kernel.run(BIG))
    kernel.click(panel, "run", 1)
    kernel.until_state(panel, "failed")
    assert panel["run"]["can_debug"]
    assert str(bad) in panel["run"]["details"]

    assert f"id={bad}" in kernel.run(BIG, fails=True).traceback
    assert f"('row', {bad}, 0)" in kernel.debug("p ('row', id, qty)")

    fixed = kernel.run(BIG.replace("id / qty", "id / qty if qty else None"))
    assert "now passes" in fixed.texts[0]


@pytest.mark.usefixtures("cluster")
def test_debug_works_straight_after_submit_fails(kernel, folder):
    bad = write_big_file(folder)
    failed = kernel.run(BIG.replace("%%scald", "%%scald --submit"), fails=True)
    assert "line 3 of the cell" in failed.traceback
    assert f"id={bad}" in failed.traceback
    assert "ZeroDivisionError" not in kernel.panel(failed)["run"]["details"]  # It is shown once.
    assert f"('row', {bad}, 0)" in kernel.debug("p ('row', id, qty)")
