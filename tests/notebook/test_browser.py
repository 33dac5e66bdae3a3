"""The cell and its button, in JupyterLab in headless Chromium."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import scaldbook as sb
from tests.notebook.lab import CHROMIUM_FLAGS, Notebook, serving
from tests.notebook.support import GATE, GATED, WORD_COUNT, assert_counts_were_written


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no `chromium` on PATH.")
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


def test_one_click_runs_the_tutorials_word_count(page, server):
    folder, jobs = Path(server["root_dir"]), len(sb.jobs())
    notebook = Notebook(page, server)
    notebook.run(0)
    cell = notebook.run(1)
    expect(cell.locator(".cm-content")).to_have_text(WORD_COUNT.replace("\n", ""))
    expect(cell.locator(".sb-graph .sb-compiled")).to_be_visible()
    result = cell.locator(".sb-section", has_text="Result")
    expect(result.locator("tbody tr:visible")).to_have_count(10)
    result.get_by_text("Show 20 rows").click()
    expect(result.locator("tbody tr:visible")).to_have_count(20)
    assert not (folder / "out").exists()

    cell.get_by_role("button", name="Run on Ray").dblclick()
    expect(cell.get_by_role("status")).to_have_text("Done")
    expect(cell.locator(".sb-panel")).to_contain_text("Wrote out/counts.tsv")
    assert_counts_were_written(folder)
    assert len(sb.jobs()) == jobs + 1


def test_the_kernel_is_free_while_a_job_runs_then_fails(page, server):
    markup = "<i>$x$</i> $y$"
    failing = GATED.replace(
        ".write", f".map(x=lambda m: m if not os.path.exists('open') else int({markup!r})).write"
    )
    cells = [f"%load_ext scaldbook\n{GATE}", failing, "6 * 7", f"%%scald\nRows([{markup!r}], 'x')"]
    notebook = Notebook.of(page, server, "failing", *cells)
    notebook.run(0)
    cell = notebook.run(1)
    status = cell.get_by_role("status")
    cell.get_by_role("button", name="Run on Ray").click()
    cell.get_by_role("button", name="Cancel").click()
    expect(status).to_contain_text("Cancelled")

    cell.get_by_role("button", name="Run again").click()
    expect(status).to_contain_text("Running Rows → map")
    expect(notebook.run(2).locator(".jp-OutputArea-output")).to_have_text("42")
    table = notebook.run(3).locator("td")
    expect(status).to_contain_text("Running")

    Path(server["root_dir"], "open").touch()
    expect(status).to_have_text("Failed")
    error = cell.get_by_role("alert")
    expect(error).to_contain_text(f"ValueError: invalid literal for int() with base 10: '{markup}'")
    expect(error).to_contain_text("line 2 of the cell")
    expect(error).to_contain_text("m=1")
    expect(table).to_have_text(markup)
