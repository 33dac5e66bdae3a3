"""A stream in a cell: in a terminal's shell, behind a real kernel's panel, and in a browser."""

import re
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import scaldbook as sb
from scaldbook.formats.feeds import tcp
from tests.notebook.conftest import cell, folder, kernel, shared_kernel, shell  # noqa: F401
from tests.notebook.lab import CHROMIUM_FLAGS, Notebook, serving
from tests.streams.feeds import LineServer, until

# ruff: noqa: F811

COUNTS = """%%scald
counts = (Watch(TextLine("in"))
    .flat_map(word=lambda line: line.split())
    .group_by("word").size("n")"""
TOP = COUNTS + '.sort_by("n", reverse=True))'
STORED = COUNTS + '.sum_into(Store("counts")))'
RUNNING = "import scaldbook; print(len(scaldbook.streams()))"


def add(folder, text):
    (folder / "in").mkdir(exist_ok=True)
    with (folder / "in/log").open("a") as file:
        file.write(text)


def words(markup):
    return " ".join(re.sub(r"(?s)<style>.*?</style>|<[^>]*>", " ", markup).split())


def test_a_preview_takes_a_glimpse_once_and_edits_reuse_it(cell, monkeypatch):
    connected = tcp._connected

    def greeted(*given):
        connection = connected(*given)
        server.accept().sendall(b"a b\na\n")
        return connection

    monkeypatch.setattr(tcp, "_connected", greeted)
    with LineServer() as server:
        lines = f"%%scald --seconds 0.5\nSocket{server.address}"
        first = cell(f"{lines}.flat_map(word=lambda line: line.split())")
    assert "Result [real] 3 rows from a glimpse of the feed" in first.texts[0]
    assert "%%scald --local runs it until you interrupt it" in first.texts[-1]
    assert "[real] 1 row" in cell(f"{lines}.filter(lambda line: 'b' in line)").texts[0]
    edited = cell(f"{lines}.group_all().size()")
    assert "[sampled] 1 row from a glimpse of the feed; values will change" in edited.texts[0]
    assert not sb.streams()


def test_a_preview_of_a_quiet_feed_says_so_and_writes_nothing(cell, folder):
    add(folder, "")
    assert "Nothing came from Watch" in cell(STORED.replace("\n", " --seconds 0.1\n", 1)).texts[0]
    add(folder, "a\n")
    assert "[sampled] 1 row" in cell(STORED).texts[0]
    assert not (folder / "counts").exists()


def test_running_any_cell_again_stops_the_stream_that_its_code_started(cell, folder):
    add(folder, "a\n")
    code = "import scaldbook as sb\nsb.Watch(sb.TextLine('in')).write(sb.Tsv('out')).start()"
    first, second = cell(code).value, cell(code).value
    assert (first.status, sb.streams()) == ("stopped", [second])
    cell("'another cell'")
    second.drain().stop()
    assert sb.Tsv("out").collect() == [(0, "a")]


def test_start_stop_and_a_rerun(kernel, folder):
    add(folder, "a b a\n")
    panel = kernel.panel(shown := kernel.run(STORED, cell_id="words"))
    assert panel["intent"]["where"] == "in this kernel"
    for _ in range(2):  # A click may be heard twice.
        kernel.click(panel, "run", 1)
    kernel.until(lambda: "a 2" in words(panel["run"]["details"]))
    add(folder, "a <i>\n")
    caught_up = r"2 rows \S+ rows/s 0 B behind.* a 3"
    kernel.until(lambda: re.match(caught_up, words(panel["run"]["details"])))
    assert "<i>" not in panel["run"]["details"]
    assert kernel.run(RUNNING).printed == "1\n"

    kernel.click(panel, "cancel", 1)
    kernel.until(lambda: shown.texts[-2].startswith("[Stopped]"))
    assert re.search(r"\na +3\n", shown.texts[-2] + "\n")
    kernel.until(lambda: panel["intent"]["deeds"][0]["verb"] == "Goes on")
    add(folder, "a\n")
    kernel.click(panel, "run", 2)
    kernel.until(lambda: "a 4" in words(panel["run"]["details"]))

    kernel.run(STORED, cell_id="words")
    assert kernel.run(RUNNING).printed == "0\n"
    assert dict(sb.Store(folder / "counts").collect()) == {"a": 4, "b": 1, "<i>": 1}


def test_a_cell_that_starts_its_stream_gets_a_panel_with_stop(kernel, folder):
    add(folder, "a\n")
    panel = kernel.panel(kernel.run(f"{TOP}.start()"))
    kernel.until(lambda: "a 1" in words(panel["run"]["details"]))
    assert not panel["intent"]
    kernel.click(panel, "cancel", 1)
    kernel.until_state(panel, "cancelled")
    assert kernel.run("print(counts.status)").printed == "stopped\n"


def test_local_runs_until_an_interrupt_or_an_error(kernel, folder):
    add(folder, "1\n")
    code = "%%scald --local\nWatch(TextLine('in')).map(n=lambda line: int(line))"
    panel = kernel.panel(waiting := kernel.start(code))
    kernel.until_state(panel, "running")
    kernel.interrupt()
    kernel.until(lambda: waiting.has_ended)
    assert (waiting.error, panel["run"]["status"]) == (None, "Stopped")

    kernel.until_state(kernel.panel(failing := kernel.start(code)), "running")
    add(folder, "x\n")
    kernel.until(lambda: failing.has_ended)
    assert "invalid literal for int()" in failing.traceback


def test_a_terminal_prints_the_figures_and_then_the_table(cell, folder):
    add(folder, "a b a\n")
    stopper = threading.Thread(target=lambda: until(sb.streams)[0].drain().stop())
    stopper.start()
    ran = cell(TOP.replace("\n", " --local\n", 1))
    stopper.join()
    assert re.match(
        r"\[Stopped\].*\n1 rows?\nResult: 2 rows so far\n(?s:.*)\na +2\n", ran.texts[-1]
    )


@pytest.mark.parametrize(
    ("plot", "drawn"),
    [
        ('"bar", "size"', "1 2 3 1"),
        ('"line", "offset", "size"', "3 0 0 4"),
        ('"histogram", "size"', "2 0"),
    ],
)
def test_a_plot_is_drawn_live(plot, drawn, kernel, folder):
    add(folder, "a\nb\nccc\n")
    code = f"%%scald\nWatch(TextLine('in')).map(size=lambda line: len(line)).plot({plot})"
    panel = kernel.panel(kernel.run(code))
    kernel.click(panel, "run", 1)
    kernel.until(lambda: "from the latest 3 rows" in words(panel["run"]["details"]))
    assert f"3 rows {drawn}" in words(panel["run"]["details"])
    kernel.click(panel, "cancel", 1)
    kernel.until_state(panel, "cancelled")


def test_in_jupyterlab(program, tmp_path):
    with serving(tmp_path) as server, sync_playwright() as playwright:
        add(home := Path(server["root_dir"]), "tea jam tea\n")
        browser = playwright.chromium.launch(
            executable_path=program("chromium"), args=CHROMIUM_FLAGS
        )
        notebook = Notebook.of(browser.new_page(), server, "live", "%load_ext scaldbook", TOP)
        notebook.run(0)
        panel = notebook.run(1).get_by_role("group", name="Run panel")
        panel.get_by_role("button", name="Start").click()
        expect(panel.get_by_role("row", name="tea 2")).to_be_visible()
        add(home, "tea\n")
        expect(panel.get_by_role("row", name="tea 3")).to_be_visible()
        expect(panel).to_contain_text("rows/s")
        panel.get_by_role("button", name="Stop").click()
        expect(panel.get_by_role("status")).to_have_text("Stopped")
        expect(panel.get_by_role("button", name="Start again")).to_be_focused()
