import linecache
import runpy
import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from scaldbook.lambdas import source
from scaldbook.lambdas.function import capture
from tests.lambdas.checks import check, refusal


@pytest.fixture
def cell(tmp_path, monkeypatch):
    """Runs a cell in a real shell, and gives the value of `f`."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # A shell replaces it.
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell(config=config, ipython_dir=str(tmp_path))

    def run(text):
        shell.run_cell(text, store_history=True).raise_error()
        return shell.user_ns["f"]

    return run


def test_several_on_one_line(cell):
    functions = cell("é = 'é'; f = [lambda x: x + 1, lambda x: x + 1.0, lambda x: (é, x)]")
    texts = [capture(fn).text for fn in functions]
    assert texts == ["lambda x: x + 1", "lambda x: x + 1.0", "lambda x: (é, x)"]
    assert [check(fn, [1]) for fn in functions] == [[], [], []]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("f = (lambda n: lambda x: x + n)(1)", "lambda x: x + n"),
        ("f = [lambda x: x + n for n in (1, 2)][0]", "lambda x: x + n"),
        ("f = (\n  lambda x: (x\n     + 1)  # One more.\n)", "lambda x: (x\n   + 1)"),
        ("import math\nf = lambda x: math.floor(x)", "lambda x: math.floor(x)"),
        ("if 1:\n  import math\n  f = lambda x: math.floor(x)", "lambda x: math.floor(x)"),
        ("%xmode Plain\nf = lambda x: x", "lambda x: x"),
        ("import asyncio\nawait asyncio.sleep(0)\nf = lambda x: x", "lambda x: x"),
        (
            "@(lambda g: g)\ndef f(x: int = 1) -> int:\n  return x",
            "def f(x: int = 1) -> int:\n  return x",
        ),
        ("class A:\n  def g(x):\n    return x\nf = A.g", "def g(x):\n  return x"),
    ],
)
def test_found_in_a_cell(cell, text, expected):
    fn = cell(text)
    assert capture(fn).text == expected
    assert check(fn, [1]) == []


def test_retyping_gives_the_same_token(cell):
    first = capture(cell("import re\nN = 1\nf = lambda s: re.split(',', s)[N]"))
    assert capture(cell("\n\nf = (lambda s: re.split(',', s)[N])")).token == first.token
    assert capture(cell("N = 2")).token != first.token


def test_workers_compile_and_show_lines_of_a_cell(cell, elsewhere):
    function = capture(cell("def inverse(x):\n    return 1 / x\n\nf = lambda x: inverse(x)"))
    compiled, lines, cell_marks = elsewhere(
        function,
        """(
            evaluate(sent, [to_column([2])], 1, Goal.VALUE).column.to_list(),
            [(f.lineno, f.line) for f in traceback.extract_tb(failure(sent.call, 0).__traceback__)],
            traceback.linecache.cache[sent.call.__code__.co_filename][1],
        )""",
    )
    assert compiled == [0.5]
    assert lines[1:] == [(4, "f = lambda x: inverse(x)"), (2, "return 1 / x")]
    assert cell_marks is None


def test_missing_source_runs_as_python():
    fn = eval("lambda x: x + 1")
    assert "source" in refusal(fn, [1]).reason
    assert (capture(fn).call(1), capture(fn).text) == (2, "<lambda>")
    assert capture(fn).token != capture(eval("lambda x: x + 2")).token


@pytest.mark.parametrize("edited", ["x + 2", "x + 1.0", "x + True", "x - 1", "x + ("])
def test_changed_source_runs_as_python(tmp_path, edited):
    path = tmp_path / "job.py"
    path.write_text("f = lambda x: x + 1\n")
    fn = runpy.run_path(str(path))["f"]
    path.write_text(f"f = lambda x: {edited}\n")
    assert "has changed" in refusal(fn, [1]).reason
    assert capture(fn).call(1) == 2


def test_a_reloaded_file_is_read_again(tmp_path):
    path = tmp_path / "job.py"
    path.write_text("f = lambda x: x + 1\n")
    linecache.getlines(str(path))
    path.write_text("f = lambda x: x + 10\n")
    assert capture(runpy.run_path(str(path))["f"]).text == "lambda x: x + 10"


def test_a_large_file_is_parsed_once(tmp_path):
    path = tmp_path / "job.py"
    path.write_text("fs = [\n" + "".join(f"lambda x: x + {n},\n" for n in range(1000)) + "]")
    before = source._parse.cache_info().misses
    texts = [capture(fn).text for fn in runpy.run_path(str(path))["fs"]]
    assert texts == [f"lambda x: x + {n}" for n in range(1000)]
    assert source._parse.cache_info().misses == before + 1
