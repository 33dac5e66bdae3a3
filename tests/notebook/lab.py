"""JupyterLab, started by `scaldbook demo` and driven in headless Chromium."""

import contextlib
import json
import os
import re
import subprocess
import sys

import nbformat
from playwright.sync_api import expect

from scaldbook.runners.ray import files

PATIENCE = 120
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
LAB_OPTIONS = [
    "--ip=127.0.0.1",
    "--LabApp.expose_app_in_browser=True",
    "--JupyterNotebookApp.expose_app_in_browser=True",
    "--LabApp.extension_manager=readonly",  # The default one asks PyPI.
]
SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false"},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},  # Draw every cell.
    "@jupyterlab/completer-extension/manager": {"providerTimeout": PATIENCE * 1000},
    "@jupyterlab/apputils-extension/themes": {"adaptive-theme": True},
}
IS_READY = """() => {
    const session = window.jupyterapp?.shell.currentWidget?.sessionContext;
    return session?.isReady && session.kernelDisplayStatus === "idle"
        && !document.querySelector("#jupyterlab-splash");
}"""

expect.set_options(timeout=PATIENCE * 1000)


@contextlib.contextmanager
def serving(scratch):
    """Gives the server's record. It works in `scratch / "demo"`, with none of the user's set-up."""
    folders = {
        "IPYTHONDIR": "ipython",
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
    }
    for plugin, settings in SETTINGS.items():
        file = scratch / "settings" / f"{plugin}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(settings))
    command = [sys.executable, "-m", "scaldbook", "demo", "--no-browser", "--dir", scratch / "demo"]
    variables = os.environ | {name: str(scratch / folder) for name, folder in folders.items()}
    log = scratch / "server.log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            [*command, "--", *LAB_OPTIONS], env=variables, stdout=output, stderr=output
        ) as server,
    ):
        try:
            record = scratch / "runtime" / f"jpserver-{server.pid}.json"
            files.wait_until(lambda: _is_written(record) or server.poll() is not None, PATIENCE)
            assert record.exists(), log.read_text()
            yield json.loads(record.read_text())
        finally:
            server.terminate()


def _is_written(record):
    return record.exists() and record.read_text().rstrip().endswith("}")


class Notebook:
    """A notebook that is open in a page."""

    def __init__(self, page, server, path=""):
        self.page = page
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(f"{server['url']}{path}?token={server['token']}")
        page.wait_for_function(IS_READY)

    @classmethod
    def of(cls, page, server, name, *cells, app="lab/workspaces/{name}/tree"):
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, f"{server['root_dir']}/{name}.ipynb")
        return cls(page, server, f"{app.format(name=name)}/{name}.ipynb")

    def cell(self, index):
        return self.page.locator(".jp-Notebook:visible .jp-CodeCell").nth(index)

    def start(self, index):
        self.cell(index).locator(".jp-InputPrompt").click()
        self.page.keyboard.press("Control+Enter")

    def run(self, index):
        """Runs a code cell to its end, and gives it."""
        self.start(index)
        expect(self.cell(index).locator(".jp-InputPrompt")).to_have_text(re.compile(r"\[\d+\]"))
        return self.cell(index)

    def save_and_reload(self):
        self.page.evaluate("() => jupyterapp.shell.currentWidget.context.save()")
        self.page.reload()
        self.page.wait_for_function(IS_READY)

    def restart_kernel(self):
        self.page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
