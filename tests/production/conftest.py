import shutil
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from scaldbook.cli import main

ROOT = Path(__file__).parents[2]


@dataclass
class Done:
    code: int
    out: str
    err: str


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with the examples and the sample data."""
    shutil.copytree(ROOT / "examples", tmp_path / "work")
    shutil.copytree(ROOT / "sample_data", tmp_path / "work/sample_data")
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    return tmp_path / "work"


@pytest.fixture
def command(folder, capsys, monkeypatch):
    """Runs `scaldbook ...` in this process, and gives what a shell would see."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*words):
        capsys.readouterr()
        try:
            code = main(list(map(str, words)))
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        return Done(1, out, err + code) if isinstance(code, str) else Done(code or 0, out, err)

    return run


@pytest.fixture
def script(folder):
    def write(text, name="job.py"):
        (folder / name).write_text("import scaldbook as sb\n" + textwrap.dedent(text))

    return write
