"""Retakes docs/cell.png: `python -m tests.notebook.screenshot`."""

import os
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

import scaldbook as sb
from tests.notebook.lab import CHROMIUM_FLAGS, Notebook, serving
from tests.notebook.support import REPOSITORY, WORD_COUNT

TIDY = ".jp-cell-toolbar, .jp-Collapser, .jp-InputPrompt, .jp-OutputPrompt { visibility: hidden }"


def main(scratch):
    with sync_playwright() as playwright, serving(scratch) as server:
        chromium = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1130, "height": 1900})
        started = "%load_ext scaldbook\nimport scaldbook\nscaldbook.Rows([1], 'n').submit().wait()"
        notebook = Notebook.of(page, server, "cell", started, WORD_COUNT)
        page.evaluate("() => jupyterapp.shell.collapseLeft()")
        notebook.run(0)
        cell = notebook.run(1)
        cell.get_by_role("button", name="Run on Ray").click()
        expect(cell.get_by_role("button", name="Download CSV")).to_be_visible()
        expect(cell.locator(".sb-panel-deeds")).to_contain_text("Replaces")
        page.mouse.move(0, 0)
        left, box = (
            cell.locator(".jp-InputArea-editor").bounding_box()["x"] - 6,
            cell.bounding_box(),
        )
        clip = box | {"x": left, "width": box["x"] + box["width"] - left}
        page.screenshot(path=REPOSITORY / "docs/cell.png", clip=clip, style=TIDY)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SCALDBOOK_HOME"] = f"{scratch}/home"
        try:
            main(Path(scratch))
        finally:
            sb.shutdown()
