"""The cell, its button and its views, in JupyterLab and Notebook 7 in headless Chromium."""

import csv
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

import scaldbook as sb
from tests.notebook.lab import CHROMIUM_FLAGS, Notebook, serving
from tests.notebook.support import GATE, GATED, WORD_COUNT, assert_counts_were_written, true_counts

MARKUP = "<script>top.ran=1</script> $x$ $y$"
VIEWS = f"""
%load_ext scaldbook
import scaldbook as sb
pipe = sb.Rows([({MARKUP!r}, n) for n in range(25)], ['a "text"', "n"])
pipe = pipe.map(sum=lambda n: f"={{n}}+1")
display(pipe, pipe.plan().with_rows(), pipe.plot("histogram", "n"))
"""
PRIVATE = """%%scald
Rows([("ann", "terces"[::-1])], ["user", "password"]).discard("password")
"""
COMMAND = "([name, given]) => window.jupyterapp.commands.execute(name, given).then(() => null)"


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
    with browser.new_page(viewport={"width": 1200, "height": 1900}) as page:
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
    button(panel, "Next page").press("Enter")
    expect(panel).to_contain_text("Rows 11–20")
    button(panel, "Last page").click()
    expect(panel).to_contain_text("Rows 4,931–4,940")
    with page.expect_download() as download:
        button(panel, "Download CSV").click()
    header, *rows = csv.reader(download.value.path().read_text("utf-8-sig").splitlines())
    assert (header, rows[0]) == (["word", "n"], ["the", "1604"])
    assert [int(n) for _, n in rows] == sorted(true_counts().values(), reverse=True)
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


def reopen(page, name):
    no_kernel = {"shouldStart": False, "canStart": False}
    page.evaluate(COMMAND, ["docmanager:open", {"path": name, "kernelPreference": no_kernel}])
    expect(page.get_by_role("tabpanel", name=name).get_by_text("No Kernel")).to_be_visible()
    cell = page.get_by_role("tabpanel", name=name).locator(".jp-CodeCell").first
    expect(cell.locator("td").first).to_have_text(MARKUP)
    expect(cell.get_by_role("img", name="A histogram")).to_be_visible()
    return cell


def test_views_work_live_and_outlast_the_kernel(page, server):
    notebook = Notebook.of(page, server, "views", VIEWS, PRIVATE)
    cell = notebook.run(0)
    cell.get_by_text("Show 20 rows").press("Enter")
    expect(cell.locator("tbody tr:visible")).to_have_count(20)
    cell.get_by_role("button", name="Save SVG").focus()
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(cell.locator(".sb-inspector th")).to_have_text(['a "text" str', "n int", "+sum str"])

    private = notebook.run(1)
    expect(private.get_by_role("button", name="Run on Ray")).to_be_visible()
    private.locator(".sb-step").first.click()
    expect(private.locator(".sb-inspector td")).to_have_text(["ann", "secret"])

    page.evaluate(COMMAND, ["docmanager:save", {}])
    page.evaluate("window.jupyterapp.serviceManager.sessions.shutdownAll()")
    saved = nbformat.read(Path(server["root_dir"], "views.ipynb"), 4)
    assert ">ann<" in str(saved.cells[1])
    assert "secret" not in str(saved.cells[1]) + str(saved.metadata)
    saved.cells[0].source += "# A colleague's copy has no signature here."
    nbformat.write(saved, Path(server["root_dir"], "copy.ipynb"))

    page.goto(f"{server['url']}lab/workspaces/later?token={server['token']}")
    page.wait_for_function("window.jupyterapp")
    page.evaluate("() => jupyterapp.restored.then(() => null)")
    untrusted = reopen(page, "copy.ipynb")
    expect(untrusted.get_by_role("img", name="A plan of 2 steps")).to_be_visible()
    untrusted.get_by_text("Each step's fields and rows").click()
    untrusted.locator(".sb-item > summary").last.click()
    expect(untrusted.locator(".sb-item td", has_text="=0+1")).to_be_visible()

    trusted = reopen(page, "views.ipynb")
    trusted.locator(".sb-step").last.click()
    expect(trusted.locator(".sb-inspector td").nth(2)).to_have_text("=0+1")
    assert page.evaluate("top.ran") is None
