import builtins
import shutil
import sys
from dataclasses import dataclass

import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

import scaldbook as sb
from tests.notebook.kernel import running
from tests.notebook.support import REPOSITORY


@dataclass
class Ran:
    """What a cell did."""

    bundles: list
    printed: str
    error: BaseException | None
    value: object

    @property
    def texts(self):
        return [bundle["text/plain"] for bundle in self.bundles]

    @property
    def titles(self):
        return [text.partition(" [")[0] for text in self.texts if text[0] != "["]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, which holds the sample data."""
    shutil.copytree(REPOSITORY / "sample_data", tmp_path / "work/sample_data")
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    return tmp_path / "work"


@pytest.fixture
def shell(folder, monkeypatch):
    """A fresh IPython. What it changes in the process is put back."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setattr(sys, "path", list(sys.path))
    before = {module: set(vars(module)) for module in (sys, builtins)}
    config = Config(HistoryManager={"enabled": False}, InteractiveShell={"colors": "nocolor"})
    shell = InteractiveShell.instance(config=config)
    shell.run_line_magic("load_ext", "scaldbook")
    with sb.configure():
        yield shell
    InteractiveShell.clear_instance()
    for module, names in before.items():
        for name in vars(module).keys() - names:
            delattr(module, name)


@pytest.fixture
def cell(shell):
    """Runs a cell, and raises its error unless one is expected."""

    def run(text, fails=False):
        with capture_output() as captured:
            result = shell.run_cell(text, store_history=True)
        error = result.error_before_exec or result.error_in_exec
        if not fails:
            result.raise_error()
        assert fails == (error is not None)
        bundles = [output.data for output in captured.outputs]
        return Ran(bundles, (captured.stdout + captured.stderr).lstrip(), error, result.result)

    return run


@pytest.fixture(scope="module")
def shared_kernel(tmp_path_factory):
    with running(tmp_path_factory.mktemp("kernel")) as kernel:
        kernel.run("%load_ext scaldbook")
        yield kernel


@pytest.fixture
def kernel(shared_kernel, folder):
    """It has no names from an earlier test, and works in `folder`."""
    shared_kernel.run(f"%reset -f\n%cd -q {folder}")
    return shared_kernel
