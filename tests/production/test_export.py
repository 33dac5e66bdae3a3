"""An exported script writes what its notebook's cells write."""

import re
import textwrap

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tests.notebook.support import assert_counts_were_written


def tagged(tag, source):
    return new_code_cell(source, metadata={"tags": [tag]})


@pytest.fixture
def export(command):
    def run(*cells, name="my notes.ipynb"):
        made = [new_code_cell(textwrap.dedent(c)) if isinstance(c, str) else c for c in cells]
        nbformat.write(new_notebook(cells=made), name)
        return command("export", name, "-o", "job.py", "--force")

    return run


@pytest.fixture
def written(export, command, folder):
    """The lines that the cells' script writes to out.txt."""

    def run(*cells, words=()):
        for done in (export(*cells), command("run", "job.py", *words)):
            assert done.code == 0, done.err
        return (folder / "out.txt").read_text().splitlines()

    return run


def writing(expression):
    return (
        f'%%scald\nRows([0], "n").map_to(v=lambda n: repr({expression})).write(TextLine("out.txt"))'
    )


def test_the_tutorial(command, folder):
    assert command("export", "tutorial.ipynb", "-o", "job.py").code == 0
    assert command("run", "job.py").code == 0
    assert_counts_were_written(folder)


def test_only_what_the_job_depends_on_is_kept(written, folder):
    assert written(
        "%load_ext scaldbook\n%matplotlib inline\n!echo hello",
        new_markdown_cell("Words"),
        "import math, re\nimport unwanted.plots",
        "def shout(text):\n    return text.upper() + MARK  # Defined later.",
        "# The mark.\nMARK = '!'; unread = 0\ntext = unwanted.x",
        "stop = {'a'}\nstop",
        "stop.add('b')",
        "print(stop)\ndisplay(len(stop))\nunused = 1 / 0",
        tagged("raises-exception", "%%scald\n1 / 0"),
        writing("(shout('hi'), sorted(stop), math.floor(2.5))"),
        "stop.clear()\nthis is not Python",
    ) == ["('HI!', ['a', 'b'], 2)"]


@pytest.mark.parametrize(
    ("cells", "expression", "value"),
    [
        (['text = """a\n  b\n"""\nmore = f"""{1}\n {2}"""'], "text + more", "a\n  b\n1\n 2"),
        (["k = 1", "def bump():\n    global k\n    k += 1", "bump()"], "k", 2),
        (["d = {}", "def fill(to):\n    to[1] = 2", "_ = fill(to=d)"], "d", {1: 2}),
        (["d = [[]]", "def f(a):\n    for b in a:\n        b.append(1)", "_ = f(d)"], "d", [[1]]),
        (
            ["class C:\n    def load(self):\n        self.n = 1", "c = C()", "_ = c.load()"],
            "c.n",
            1,
        ),
        (["seen = []", "def note(x):\n    seen.append(x)", "_ = note(3)"], "seen", [3]),
        (
            ["d = {}", "for k in 'ab':\n    d[k] = 1", "d['c'] = 2\ndel d['a']"],
            "d",
            {"b": 1, "c": 2},
        ),
        (["xs = [2, 1]", "import heapq\nheapq.heapify(xs)"], "xs", [1, 2]),
        (["xs = [1]", "same = xs", "same.append(2)"], "xs", [1, 2]),
        (["n0 = 1", "n0 += 2"], "n0", 3),
        (["max = max(1, 2)"], "max", 2),
        (["from math import *"], "floor(e)", 2),
        (["from __future__ import annotations", "def f(x: int): return x"], "f(1)", 1),
        (["args, self, sb, Count = 1, 2, 3, 4"], "args + self + sb + Count", 10),
        (["%%time\nx = 5", "%time y = 6"], "x + y", 11),
        (["import random\nrandom.seed(1)\nx = random.randrange(10**6)"], "x", 140891),
        (["class K:\n    size = 3\n    def twice(self): return 2 * K.size"], "K().twice()", 6),
        (["import sys\nsys.path.append('lib')", "from exported_help import SEVEN"], "SEVEN", 7),
        (["with open('made', 'w') as f:\n    f.write('x')", "x = open('made').read()"], "x", "x"),
    ],
)
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_python_keeps_its_meaning_inside_build(written, folder, cells, expression, value):
    (folder / "lib").mkdir()
    (folder / "lib/exported_help.py").write_text("SEVEN = 7")
    assert written(*cells, writing(expression)) == [repr(value)]


def test_a_cell_reads_what_an_earlier_one_wrote(written, folder):
    assert written(
        'def save(pipe, name):\n    return pipe.write(Csv(name, mode="append"))',
        '%%scald --local\nfirst = save(Rows([1, 2], "n"), "a.csv")',
        '%%scald\nfor n in (1, 2):\n    first.limit(n).write(Csv(f"{n}.csv"))',
        '%%scald\n(Csv("1.csv") + Csv("2.csv") + first).write(TextLine("out.txt"))',
    ) == ["1", "1", "2", "1", "2"]
    assert (folder / "a.csv").read_text() == "n\n1\n2\n"


def test_the_parameters_cell_gives_the_arguments(written):
    cells = [
        tagged("parameters", 'top = 3  # Rows.\nname = "it\'s"\nfast = True\nsizes = [1, 2]'),
        writing("(top, name, fast, sizes)"),
    ]
    assert written(*cells) == [repr((3, "it's", True, [1, 2]))]
    words = ["--top", "5", "--name", "x", "--fast", "no", "--sizes", "7"]
    assert written(*cells, words=words) == [repr((5, "x", False, [7]))]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["x = 1"], "has no %%scald cell"),
        (["x = 1", "\n%%scald\n\nRows(gone)"], "cell 2, line 4: No cell .* defines `gone`"),
        (["\nx = !ls", writing("x")], "cell 1, line 2: The job depends on this magic"),
        (["%cd data", writing("1")], "cell 1, line 1: The job depends on this magic"),
        (["y = 1\nx = (", writing("x")], "cell 1, line 2: .* tag the cell `skip-export`"),
    ],
)
def test_what_cannot_be_exported(export, folder, cells, message):
    done = export(*cells)
    assert (done.code, bool(re.search(message, done.err))) == (1, True), done.err
    assert not (folder / "job.py").exists()


@pytest.mark.parametrize(
    "running", ["write(Tsv(path)).submit().wait()", "sum_into(Store(path)).run()"]
)
def test_a_plain_cell_that_runs_a_sink_stays(export, folder, running):
    assert export('path = "first"', f"Rows([1], 'n').{running}", writing("1")).code == 0
    assert running in (folder / "job.py").read_text()


def test_a_notebook_with_no_sink_gets_a_note(export):
    assert "No cell has a sink" in export('%%scald\nRows([1], "n")').err


def test_a_files_name_stays_text(export, command):
    assert export(writing("1"), name='1 """ + 1 \\ x"').code == 0
    assert command("run", "job.py").code == 0


def test_files_are_not_replaced_unasked(command, folder):
    before = {file: file.read_bytes() for file in folder.glob("*.*")}
    assert "--force" in command("export", "tutorial.ipynb", "-o", "sessions.py").err
    assert command("export", "tutorial.ipynb", "-o", "tutorial.ipynb", "--force").code == 1
    assert "not a Jupyter notebook" in command("export", "sessions.py").err
    assert before == {file: file.read_bytes() for file in folder.glob("*.*")}


def test_queries_get_the_variables_that_they_name(written, folder):
    lines = written(
        "import polars as pl\nPrices = pl.DataFrame({'item': ['té', 'jam'], 'price': [2, 5]})",
        "least = 3\nunused = cheap = 1 / 0",
        "def shout(text):\n    return text.upper()",
        "%%scald --sql dear --dialect spark\n"
        "with cheap as (select * from prices where price < :least)\n"
        "select shout(item) as `item` from cheap where item <> '\\\\'",
        "text = 'from dear'\nsb.sql(text.upper()).preview()",
        "%%scald\ndef again(rows):\n    return sql(f'from rows limit {least}',)\n"
        "again(sb.sql(text)).write(TextLine('out.txt'))",
    )
    assert lines == ["TÉ"]
    assert "unused" not in (folder / "job.py").read_text()


def test_a_query_whose_names_are_not_in_the_source_is_refused(export):
    done = export("%%scald\nrows = Rows([1], 'n')\nsql(' '.join(['from', 'rows']))")
    assert done.code != 0
    assert "cell 1, line 3" in done.err
    assert "by keyword" in done.err


def test_another_function_called_sql_is_left_alone(written):
    own = "rows = 1\ndef sql(text):\n    return len(text)"
    assert written(own, writing("sql('from rows')")) == ["9"]
