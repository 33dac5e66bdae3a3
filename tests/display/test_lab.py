"""The views in JupyterLab: live, then saved and opened with no kernel."""

import csv
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

from tests.notebook.lab import PATIENCE, Notebook, serving

MARKUP = "<script>top.ran=1</script> $x$ $y$"
VIEWS = f"""
import scaldbook as sb
pipe = sb.Rows([({MARKUP!r}, n) for n in range(25)], ['a "text"', "n"])
pipe = pipe.map(sum=lambda n: f"={{n}}+1")
display(pipe, pipe.plan().with_rows(), pipe.plot("histogram", "n"))
"""
RESULT = """
from scaldbook.notebook.result import ResultTable
ResultTable(pipe.trap(sb.Tsv("bad.tsv")).write(sb.Parquet("out")).submit().wait())
"""
PRIVATE = """%%scald
Rows([("ann", "terces"[::-1])], ["user", "password"]).discard("password")
"""
COMMAND = "([name, given]) => window.jupyterapp.commands.execute(name, given).then(() => null)"


@pytest.fixture(scope="module")
def server(cluster, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("lab")) as server:
        yield server


def reopen(page, name):
    no_kernel = {"shouldStart": False, "canStart": False}
    page.evaluate(COMMAND, ["docmanager:open", {"path": name, "kernelPreference": no_kernel}])
    expect(page.get_by_role("tabpanel", name=name).get_by_text("No Kernel")).to_be_visible()
    cell = page.get_by_role("tabpanel", name=name).locator(".jp-CodeCell").first
    expect(cell.locator("td").first).to_have_text(MARKUP)
    expect(cell.get_by_role("img", name="A histogram")).to_be_visible()
    return cell


def test_views_work_live_and_outlast_the_kernel(browser, server):
    page = browser.new_page(viewport={"width": 1100, "height": 1900})
    notebook = Notebook.of(page, server, "views", VIEWS, RESULT, "%load_ext scaldbook", PRIVATE)
    cell = notebook.run(0)
    cell.get_by_text("Show 20 rows").press("Enter")
    expect(cell.locator("tbody tr:visible")).to_have_count(20)
    cell.get_by_role("button", name="Save SVG").focus()
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(cell.locator(".sb-inspector th")).to_have_text(['a "text" str', "n int", "+sum str"])

    result = notebook.run(1)
    expect(result).to_contain_text("Rows 1–10")
    result.get_by_role("button", name="Next page").press("Enter")
    expect(result).to_contain_text("Rows 11–20")
    result.get_by_role("button", name="Last page").click()
    expect(result.locator("td.sb-number")).to_have_text(["20", "21", "22", "23", "24"])
    with page.expect_download() as download:
        result.get_by_role("button", name="Download CSV").click()
    rows = list(csv.reader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert rows == [['a "text"', "n", "sum"], *([MARKUP, str(n), f"'={n}+1"] for n in range(25))]

    notebook.run(2)
    private = notebook.run(3)
    expect(private.get_by_role("button", name="Run on Ray")).to_be_visible()
    private.locator(".sb-step").first.click()
    expect(private.locator(".sb-inspector td")).to_have_text(["ann", "secret"])

    page.evaluate(COMMAND, ["docmanager:save", {}])
    page.evaluate("window.jupyterapp.serviceManager.sessions.shutdownAll()")
    saved = nbformat.read(Path(server["root_dir"], "views.ipynb"), 4)
    assert ">ann<" in str(saved.cells[3])
    assert "secret" not in str(saved.cells[3]) + str(saved.metadata)
    saved.cells[0].source += "# A colleague's copy has no signature here."
    nbformat.write(saved, Path(server["root_dir"], "copy.ipynb"))

    page.close()
    page = browser.new_page(viewport={"width": 1100, "height": 1900})
    page.set_default_timeout(PATIENCE * 1000)
    page.goto(f"{server['url']}lab/workspaces/later?token={server['token']}")
    page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
    untrusted = reopen(page, "copy.ipynb")
    expect(untrusted.get_by_role("img", name="A plan of 2 steps")).to_be_visible()
    untrusted.get_by_text("Each step's fields and rows").click()
    untrusted.locator(".sb-item > summary").last.click()
    expect(untrusted.locator(".sb-item td", has_text="=0+1")).to_be_visible()

    trusted = reopen(page, "views.ipynb")
    trusted.locator(".sb-step").last.click()
    expect(trusted.locator(".sb-inspector td").nth(2)).to_have_text("=0+1")
    assert page.evaluate("top.ran") is None
