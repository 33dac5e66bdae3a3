"""The examples in the docs and in the docstrings run, and links lead somewhere."""

import doctest
import importlib
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import scaldbook

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = [
    name
    for _, name, _ in pkgutil.walk_packages(scaldbook.__path__, "scaldbook.")
    if ">>> " in Path(importlib.util.find_spec(name).origin).read_text()
]
SESSION = """
import ast, sys
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()
for block in ast.literal_eval(sys.stdin.read()):
    if not shell.run_cell(block).success:
        sys.exit(1)
"""


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))


@pytest.mark.usefixtures("scratch", "cluster")
@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=lambda page: page.name)
def test_a_page_runs_as_one_session(page):
    blocks = repr(python_blocks(page))
    done = subprocess.run(
        [sys.executable, "-c", SESSION], input=blocks, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name):
    names = {public: getattr(scaldbook, public) for public in scaldbook.__all__}
    assert doctest.testmod(importlib.import_module(name), extraglobs=names).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
