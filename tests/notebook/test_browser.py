"""The cell and its button, in JupyterLab and Notebook 7 in headless Chromium."""

from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import scaldbook as sb
from tests.notebook.lab import CHROMIUM_FLAGS, Notebook, serving
from tests.notebook.support import GATE, GATED, WORD_COUNT, assert_counts_were_written


@pytest.fixture(scope="module")
def browser(program):
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="module")
def server(browser, cluster, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("lab")) as server:
        yield server


@pytest.fixture
def page(browser, server):
    """It must ask nothing of any other server, and our scripts must not fail."""
    with browser.new_page(viewport={"width": 1200, "height": 1600}) as page:
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error.stack))
        yield page
    assert [url for url in requests if not url.startswith((server["url"], "blob:", "data:"))] == []
    assert [stack for stack in errors if "blob:" in stack] == []


def button(cell, name):
    return cell.get_by_role("button", name=name, exact=True)


def status(cell):
    return cell.get_by_role("group", name="Run panel").get_by_role("status").first


def test_one_click_runs_the_tutorials_word_count_and_the_notebook_keeps_it(page, server):
    folder, jobs = Path(server["root_dir"]), len(sb.jobs())
    notebook = Notebook(page, server)
    notebook.run(0)
    cell = notebook.run(1)
    expect(cell.locator(".cm-content")).to_have_text(WORD_COUNT.replace("\n", ""))
    panel = cell.get_by_role("group", name="Run panel")
    expect(panel).to_contain_text('Creates Tsv("out/counts.tsv")')
    expect(cell.get_by_text("Preview only")).to_be_hidden()
    assert not (folder / "out").exists()

    button(cell, "Run on Ray").dblclick()
    expect(status(cell)).to_have_text("Done")
    expect(panel).to_contain_text("Wrote out/counts.tsv")
    expect(panel).to_contain_text('Replaces Tsv("out/counts.tsv")')
    assert_counts_were_written(folder)
    assert len(sb.jobs()) == jobs + 1
    panel.get_by_role("button", name="Next").click()
    expect(panel).to_contain_text("11–20")
    job = sb.jobs()[-1]
    expect(panel.get_by_role("link", name="Ray dashboard")).to_have_attribute(
        "href", job.dashboard_url
    )

    def assert_it_shows_without_a_panel():
        expect(panel).to_be_hidden()
        expect(cell.locator(".sb-stand-in").get_by_text("Wrote out/counts.tsv")).to_be_visible()
        expect(cell.get_by_text("26,444 in full").first).to_be_visible()

    notebook.restart_kernel()
    assert_it_shows_without_a_panel()
    notebook.save_and_reload()
    noise = cell.get_by_text("Error displaying widget")
    expect(noise).to_be_attached()
    expect(noise).to_be_hidden()
    assert_it_shows_without_a_panel()
    saved = (folder / "tutorial.ipynb").read_text()
    assert job.id in saved
    assert job.dashboard_token_file.read_text().strip() not in saved
    assert server["token"] not in saved


def test_the_keyboard_a_busy_kernel_and_a_reload_in_notebook_7(page, server):
    folder, markup = Path(server["root_dir"]), "<i>$x$</i> $y$"
    step = f"lambda m: os.path.exists('open') and (print({markup!r}) or int({markup!r}))"
    failing = GATED.replace(".write", f".map(x={step}).write")
    busy = "print('busy')\nwhile not os.path.exists('free'): time.sleep(0.05)"
    cells = [f"%load_ext scaldbook\n{GATE}", failing, busy]
    notebook = Notebook.of(page, server, "failing", *cells, app="notebooks")
    notebook.run(0)
    cell = notebook.run(1)
    expect(button(cell, "Run on Ray")).to_be_visible()
    notebook.start(2)
    expect(notebook.cell(2).locator(".jp-OutputArea-output")).to_have_text("busy")

    button(cell, "Run on Ray").press("Enter")
    button(cell, "Cancel").press("Space")
    expect(status(cell)).to_contain_text("Cancelled")
    expect(button(cell, "Run again")).to_be_focused()
    page.keyboard.press("Enter")
    expect(status(cell)).to_contain_text("Running Rows → map")
    expect(notebook.cell(2).locator(".jp-InputPrompt")).to_have_text("[*]:")

    (folder / "free").touch()
    expect(notebook.cell(2).locator(".jp-InputPrompt")).to_have_text("[3]:")
    notebook.save_and_reload()
    expect(status(cell)).to_contain_text("Running Rows → map")
    expect(cell.locator("[data-run=running]").first).to_be_visible()
    (folder / "open").touch()
    expect(status(cell)).to_have_text("Failed")
    error = cell.get_by_role("alert")
    expect(error).to_contain_text(f"ValueError: invalid literal for int() with base 10: '{markup}'")
    expect(error).to_contain_text("line 2 of the cell")
    expect(error.get_by_role("row", name="m int")).to_contain_text("1")
    button(cell, "Logs").press("Enter")
    expect(cell.get_by_role("region", name="log")).to_contain_text(markup)


def test_tab_and_looking_further(page, server):
    slow = "Rows(range(80), 'number').filter(lambda number: time.sleep(0.01) or number == 79)"
    slow += ".insert(null=None)"
    cells = ["%load_ext scaldbook\nimport time", f"%%scald --seconds 0.1\n{slow}.project('nu"]
    notebook = Notebook.of(page, server, "slow", *cells)
    notebook.run(0)
    editor = notebook.cell(1).locator(".cm-content")
    editor.click()
    page.keyboard.press("Control+End")
    page.keyboard.press("Tab")
    fields = page.locator(".jp-Completer-item:visible", has_text="field")
    expect(fields).to_contain_text(["null", "number"])
    fields.last.click()
    expect(editor).to_contain_text("project('number")
    page.keyboard.type("')")
    cell = notebook.run(1)
    expect(cell).to_contain_text("The preview ran out of time.")

    notebook.save_and_reload()
    cell.get_by_role("button", name="Look further").click()
    expect(cell.locator(".sb-panel-found").get_by_text("Result", exact=True)).to_be_visible()
