"""The cell, in a real IPython shell."""

import re
import socket
import subprocess
import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell

import scaldbook as sb
from scaldbook.formats import location
from scaldbook.runners.preview import sampler
from tests.notebook.support import WORD_COUNT, assert_counts_were_written, true_counts


def test_the_word_count(cell, shell, folder):
    ran = cell(WORD_COUNT)
    debug, result, button = ran.texts
    assert debug.startswith(f"Debug, line 4 [exact] {true_counts().total():,} rows")
    assert result.startswith(f"Result [exact] {len(true_counts()):,} rows")
    assert result.splitlines()[4].split() == ["the", str(true_counts()["the"])]
    assert "26,444 rows]\n       compiled" in result
    assert 'alt="A plan of 6 steps' in ran.bundles[1]["text/html"]
    assert button.startswith('[Preview only] A full run creates Tsv("out/counts.tsv").')
    assert shell.user_ns["counts"].fields == ("word", "n")
    assert not (folder / "out").exists()


def test_a_preview_starts_no_ray(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("SCALDBOOK_HOME", str(tmp_path / "home"))
    code = f"""
import sys, IPython, psutil
shell = IPython.InteractiveShell.instance()
shell.run_cell("%load_ext scaldbook").raise_error()
shell.run_cell({WORD_COUNT!r}).raise_error()
print("ray" in sys.modules, psutil.Process().children())
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "Plan: 6 steps in 3 stages" in printed
    assert printed.endswith("False []\n")
    assert not (tmp_path / "home").exists()


def test_reloading_is_harmless(cell, shell):
    def hooks():
        lists = shell.Completer.custom_matchers, shell.input_transformers_post
        return [len(each) for each in (*lists, *shell.events.callbacks.values())]

    loaded = hooks()
    cell("%%scald\nnumbers = Rows([1], 'n')")
    cell("%reload_ext scaldbook\n%reload_ext scaldbook")
    sb.load_ipython_extension(shell)
    assert hooks() == loaded
    assert cell("%%scald\nnumbers.debug()").titles == ["Debug, line 2", "Result"]

    cell("%unload_ext scaldbook")
    assert sum(hooks()) == sum(loaded) - 4
    assert "not found" in cell("Csv?").printed
    assert "not found" in cell("%%scald\n1", fails=True).printed


def test_an_ipython_without_the_private_hook_loses_only_the_help(cell, monkeypatch):
    cell("%unload_ext scaldbook")
    monkeypatch.delattr(InteractiveShell, "_object_find")
    monkeypatch.delattr(InteractiveShell.instance(), "_object_find")
    cell("%load_ext scaldbook")
    assert cell("%%scald\nRows([1], 'n')").titles == ["Result"]


def test_a_cell_lists_its_files_once_for_its_tables_and_plan(cell, monkeypatch):
    cell("%%scald\nusers = Csv('sample_data/users.csv').limit(5)")
    listings, list_files = [], location.list_files
    monkeypatch.setattr(location, "list_files", lambda *at: listings.append(at) or list_files(*at))
    assert "Plan: 4 steps" in cell("%%scald\nusers.debug().project('plan')").texts[1]
    assert len(listings) == 1


def test_await(cell):
    ran = cell("%%scald\nimport asyncio\nRows([await asyncio.sleep(0, 7)], 'n').limit(1).count()")
    assert (ran.titles, ran.value) == (["Result"], 1)


def test_seconds_hold_for_one_cell(cell):
    body = "import time\nRows(range(20), 'n').filter(lambda n: time.sleep(0.01) or n == 19)"
    cell("import scaldbook as sb\nsb.configure(preview_seconds=0.01)")
    assert "[exact] 1 row" in cell(f"%%scald --seconds 100  # a comment\n{body}").texts[0]
    assert "ran out of time" in cell(f"%%scald\n{body.replace('19', '18')}").texts[0]


# Names


def test_the_users_names_win(cell, shell):
    cell("Count = 'mine'")
    assert cell("%%scald\nCount, sb.Count").value == ("mine", sb.Count)
    assert shell.user_ns["Count"] == "mine"


def test_builtins_win(cell):
    cell("import builtins\nbuiltins.Sum = 'built in'")
    assert cell("%%scald\nSum").value == "built in"


def test_names_serve_functions_that_are_called_later(cell, shell):
    cell("%%scald\ndef one(): return Rows([1], 'n')\ntotal = lambda: Sum('n')")
    cell("rows = one().group_all().aggregate(total=total()).collect()")
    assert shell.user_ns["rows"] == [(1,)]
    assert "run" not in shell.user_ns
    assert shell.run_line_magic("who_ls", "") == ["one", "rows", "total"]


# What shows


def test_only_this_cells_debugs_show(cell):
    cell("%%scald\nold = Rows([1], 'n').debug('old')")
    ran = cell("%%scald\nnew = old.debug('new')\nnew.limit(1).debug('last').name('named')")
    assert ran.titles == ["new", "last", "Result"]


def test_a_note_shows_once(cell):
    ran = cell("%%scald\nRows([1], 'n').filter(lambda n: n > 1).debug().limit(1)")
    assert ["leaves no rows" in text for text in ran.texts] == [True, False, False]


def test_debugs_in_loops_and_functions_show(cell):
    ran = cell("%%scald\ndef peek(n): Rows([n], 'n').debug(f'of {n}')\nfor n in range(3): peek(n)")
    assert ran.titles == ["of 0", "of 1", "of 2", "Result"]


@pytest.mark.parametrize(
    ("body", "last"),
    [
        ("Csv('sample_data/users.csv')", "u001"),
        ("users = Csv('sample_data/users.csv')", "u001"),
        ("a = Rows(['first'], 'x').limit(1)\nb = Rows(['second'], 'x').limit(1)", "second"),
        ("a = Rows(['first'], 'x').limit(1)\nb = Rows(['second'], 'x').limit(1)\na", "first"),
        ("TypedPipe.of(['ab']).map(str.upper)", "AB"),
    ],
)
def test_the_result(cell, body, last):
    result, _ = cell(f"%%scald\n{body}").texts
    assert result.splitlines()[4].split()[0] == last


@pytest.mark.parametrize("body", ["x = 1", "# nothing", "out = Tsv('out/new.tsv')", "1 + 1;"])
def test_a_cell_with_nothing_to_show(cell, body):
    ran = cell(f"%%scald\n{body}")
    assert (ran.texts, ran.printed) == ([], "")


def test_a_last_value_displays_as_usual(cell):
    assert cell("%%scald\nRows([1, 2], 'n').limit(5).count() * 21").printed == "Out[1]: 42\n"


def test_a_pipe_displays_itself_in_any_cell(cell):
    assert "Preview [exact] 1 row" in cell("import scaldbook as sb\nsb.Rows([1], 'n')").printed


def test_lambdas_are_found_in_the_cell(cell, shell):
    cell(
        "%%scald\n\n\n%pwd\n"
        "pipe = Rows([3], 'n').map(a=lambda n: n + 1, b=lambda n: n * 2).filter(lambda a: a > 0)"
    )
    _, mapped, filtered = shell.user_ns["pipe"].plan().steps
    assert mapped.label == "map(a=lambda n: n + 1, b=lambda n: n * 2)"
    assert (mapped.compiled, filtered.compiled, filtered.place.line) == (True, True, 5)
    assert shell.user_ns["pipe"].collect() == [(3, 4, 6)]


def test_a_loop_of_pipes_takes_linear_work(cell, monkeypatch):
    visits, digest = [], sampler.digest
    monkeypatch.setattr(sampler, "digest", lambda *parts: visits.append(1) or digest(*parts))
    ran = cell("%%scald\npipe = Rows([0], 'n')\nfor _ in range(300): pipe = pipe.project('n')")
    assert "301 steps" in ran.texts[0]
    assert 301 <= len(visits) <= 6 * 301


def test_a_loop_of_sinks_compares_only_neighbours(cell, monkeypatch):
    compared = []
    monkeypatch.setattr(
        "scaldbook.runners.overlaps.overlaps", lambda *paths: compared.append(paths)
    )
    ran = cell("%%scald\nfor n in range(200): Rows([n], 'n').write(Tsv(f'{n}.tsv'))")
    assert len(compared) == 199
    assert 'Tsv("5.tsv") and 44 more; writes Tsv("50.tsv")' in ran.texts[-1]


# Errors


def test_an_error_stops_the_cell_at_its_statement(cell, shell):
    ran = cell(
        "%%scald\n"
        "pipe = (Rows([1, 0], 'n').debug('before')\n"
        "    .map(x=lambda n: 1 / n).debug('after'))\n"
        "reached = True",
        fails=True,
    )
    assert isinstance(ran.error.__cause__, ZeroDivisionError)
    assert ran.titles == ["before", "Before the error"]
    assert "failed: ZeroDivisionError" in ran.texts[1]
    assert len(ran.texts) == 2
    assert "reached" not in shell.user_ns
    assert ran.printed.splitlines()[1:] == [
        "  step  map(x=lambda n: 1 / n)",
        "  at    line 3 of the cell: .map(x=lambda n: 1 / n).debug('after'))",
        "  row   n=0",
    ]


def test_an_unknown_field_still_shows_the_debugs_before_it(cell):
    ran = cell("%%scald\nRows([1], 'name').debug('before').project('nmae')", fails=True)
    assert isinstance(ran.error, sb.PlanError)
    assert ran.titles == ["before"]
    assert "line 2 of the cell" in ran.printed


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("x = 1\nx + nope", "NameError"),
        ("x = 1\ny = = 2", "SyntaxError"),
        ("x = 1\nreturn x", "SyntaxError"),
        ("x = 1\n  y = 2", "IndentationError"),
    ],
)
def test_pythons_errors_show_only_the_cell(cell, body, said):
    printed = cell(f"%%scald\n{body}", fails=True).printed
    assert said in printed
    assert "In[1], line 3" in printed
    assert body.splitlines()[-1].strip() in printed
    assert "scaldbook" not in printed
    assert "run_cell_magic" not in printed


@pytest.mark.parametrize("above", ["\n\n", "\n%%time\n"])
def test_lines_above_the_magic_count(cell, above):
    ran = cell(f"{above}%%scald\nRows([0], 'n').map(x=lambda n: 1 / n)", fails=True)
    assert "line 4 of the cell" in ran.printed


def test_a_syntax_error_runs_no_statement(cell, shell):
    cell("%%scald\nreached = True\nbreak", fails=True)
    assert "reached" not in shell.user_ns


def test_an_error_that_the_sample_may_have_caused_stops_nothing(cell, shell, folder):
    (folder / "big.txt").write_text("a line\n" * 500_000)
    ran = cell(
        "%%scald --local\n"
        "total = TextLine('big.txt').group_all().size().map(x=lambda size: 1 / (size // 500_000))\n"
        "total = total.write(Tsv('total.tsv'))"
    )
    assert ran.texts[0].startswith("StepError: ZeroDivisionError")
    assert sum("the full run may not fail" in text for text in ran.texts) == 1
    assert sb.Tsv("total.tsv").collect() == [(500_000, 1.0)]
    assert cell("%%scald\ntotal.limit(1)").texts[-1].startswith("[Preview only]")


def test_a_sink_over_the_input_is_refused_before_any_click(cell):
    path = "'sample_data/users.csv'"
    ran = cell(f"%%scald\nCsv({path}).write(Csv({path}))", fails=True)
    assert "would write over the job's input" in ran.printed


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--sumbit", "does not take `--sumbit`. Did you mean --submit?"),
        ("local", "Did you mean --local?"),
        ("--submit --local", "--local: not allowed with --submit"),
        ("Rows([1], 'n')", "Code starts on the next line"),
        ("--seconds", "--seconds: expected one"),
        ("--seconds soon", "expected a number above 0, not `soon`"),
        ("--seconds=-1", "above 0"),
        ("--seconds inf", "above 0"),
    ],
)
def test_a_wrong_option(cell, shell, options, said):
    printed = cell(f"%%scald {options}\nreached = True", fails=True).printed
    assert said in printed
    assert "It takes --submit" in printed
    assert "reached" not in shell.user_ns


# Full runs in this process


def test_local_runs_the_sinks(cell, shell, folder):
    ran = cell(WORD_COUNT.replace("%%scald", "%%scald --local"))
    assert_counts_were_written(folder)
    assert f"\nWrote out/counts.tsv: {len(true_counts()):,} rows" in ran.texts[-1]
    assert "Running TextLine → flat_map" in ran.printed
    assert "Last run" in str(shell.user_ns["counts"].plan())


def test_local_with_no_sink_shows_the_result(cell):
    report = cell("%%scald --local\nTypedPipe.of(range(50)).map(lambda n: (n, -n))").texts[-1]
    assert "in this process\nResult: 50 rows\n _1   _2" in report


def test_local_fails_the_cell(cell, folder):
    (folder / "taken.tsv").write_text("old")
    ran = cell("%%scald --local\nRows([1], 'n').write(Tsv('taken.tsv', mode='error'))", fails=True)
    assert isinstance(ran.error, sb.WriteError)
    assert (folder / "taken.tsv").read_text() == "old"


def test_a_full_run_needs_a_pipe(cell):
    assert "nothing to run" in cell("%%scald --local\nx = 1", fails=True).printed


@pytest.mark.parametrize(
    ("body", "written"),
    [
        ("old.limit(1)", []),
        ("old.limit(1).write(Tsv('new.tsv'))", ["new.tsv"]),
        ("old.limit(1).write(Tsv('old.tsv')).name('again')", ["old.tsv"]),
        ("for name in 'ab': old.write(Tsv(f'{name}.tsv'))\nold.limit(0)", ["a.tsv", "b.tsv"]),
        ("old", ["old.tsv"]),
    ],
)
def test_a_cell_writes_its_own_sinks_and_says_so(cell, folder, body, written):
    cell("%%scald\nold = Rows([1, 2], 'n').write(Tsv('old.tsv'))")
    writes, _, spares = cell(f"%%scald\n{body}").texts[-1].partition("does not write")
    assert re.findall(r"\w+\.tsv", writes) == written
    assert ("old.tsv" in spares) == ("old.tsv" not in written)
    cell(f"%%scald --local\n{body}")
    assert sorted(file.name for file in folder.glob("*.tsv")) == written


def test_a_trap_covers_its_statement_and_stays_with_its_pipe(cell, folder):
    ran = cell(
        "%%scald\n"
        "kept = Rows([1, 0], 'n').map(x=lambda n: 1 / n).debug().trap(Tsv('bad.tsv'))\n"
        "other = Rows([1], 'n').limit(1)\n"
        "kept"
    )
    assert ran.texts[0].startswith("Debug, line 2 [exact] 1 row")
    assert 'computes the whole result; creates Tsv("bad.tsv")' in ran.texts[-1]
    assert "Result: 1 row" in cell("%%scald --local\nkept.project('x')").texts[-1]
    (folder / "bad.tsv").unlink()
    cell("%%scald --local\nkept.write(Tsv('good.tsv'))")
    assert sb.Tsv("good.tsv").collect() == [(1, 1.0)]
    assert sb.Tsv("bad.tsv").project("row").collect() == [('{"n": 0}',)]


def test_a_preview_does_not_need_its_sink(cell):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/db"
        body = f"Rows([1], 'n').write(Database('{url}', 't'))"
        ran = cell(f"%%scald\n{body}")
        assert "A full run may fail to write Database(" in ran.texts[-1]
        assert "hunter2" not in repr(ran.bundles)
        assert isinstance(cell(f"%%scald --local\n{body}", fails=True).error, sb.WriteError)


def test_how_to_look_further_shows_once(cell):
    slow = "Rows(range(400), 'n').filter(lambda n: time.sleep(0.01) or n < 0)"
    ran = cell(f"%%scald --seconds 0.05\nimport time\n{slow}.debug().project('n')")
    assert ["To look further" in text for text in ran.texts] == [True, False, False]
