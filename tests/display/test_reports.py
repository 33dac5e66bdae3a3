import re

import pytest

import scaldbook as sb
from scaldbook.display.error import ErrorReport
from scaldbook.display.progress import ProgressReport, time_left
from scaldbook.runners.outcome import Progress, StageProgress
from tests.display.support import HOSTILE, parsed


def test_a_report_has_sinks_rows_and_stages(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    numbers = sb.Rows(range(30), "n")
    report = sb.run(numbers.write(sb.Tsv("out/<all>.tsv")), numbers.limit(1).write(sb.Null()))
    text, page = repr(report), parsed(report)
    assert "Wrote out/<all>.tsv: 30 rows" in text
    assert "Null(): 1 row" in text
    assert page.texts("b") == ["Wrote out/<all>.tsv", "Null()", "Stages"]
    assert page.texts("td")[:20] == list(map(str, range(20)))
    for stage in report.progress.stages:
        assert stage.label in text
        assert stage.label in page.texts("td")


def fail(text):
    raise ValueError(f"{text}\x07\nsecond line")


def test_an_error_report_has_the_step_the_line_and_the_row():
    with pytest.raises(sb.StepError) as raised:
        sb.Rows([HOSTILE], "text").map(x=fail).preview()
    raised.value.add_note("A <note>.")
    report = ErrorReport(raised.value)
    page = parsed(report)
    assert page.texts("script") == []
    assert page.texts("b") == [rf"StepError: ValueError: {HOSTILE}\x07"]
    assert page.texts("dt") == ["step", "at", "in", "row"]
    second, step, at, _, row = page.texts("dd")
    assert (second, step, row) == ("second line", "map(x=fail)", f"text str{HOSTILE!r}")
    assert at.endswith(".map(x=fail).preview()")
    assert page.text.endswith("A <note>.")
    assert repr(report).endswith("Note: A <note>.")


def test_an_errors_row_starts_with_the_fields_that_the_step_names():
    with pytest.raises(sb.StepError) as raised:
        sb.Rows([("", None, 0)], ["a", "b", "n"]).map(x=lambda n: 1 / n).preview()
    page = parsed(ErrorReport(raised.value))
    assert page.texts("th") == ["n int", "a str", "b "]
    assert page.texts("td") == ["0", "''", "None"]


def test_a_report_has_counters_traps_and_debug_rows(tmp_path):
    seen = sb.counter("<seen>")

    def inverse(n):
        seen.add(500)
        return 1 / n

    pipe = sb.Rows([0, 2, 4], "n").map(x=inverse).trap(sb.Tsv(tmp_path / "bad.tsv"))
    report = pipe.debug("halves").write(sb.Tsv(tmp_path / "out.tsv")).run()
    total = f"{report.counters['<seen>']:,}"
    assert total in ("1,000", "1,500")
    for text in (repr(report), parsed(report).text):
        assert total in text.partition("<seen>")[2]
        assert "caught 1 row. The commonest error: ZeroDivisionError" in text
        assert re.search(r"Trapped in \S+bad.tsv:? 1 row", text)
        assert "0.25" in text.partition("halves")[2]


@pytest.mark.parametrize(
    ("seconds", "fraction", "words"),
    [
        (1, 0.5, ""),
        (100, 0.0, ""),
        (100, 1.0, ""),
        (10, 0.99, "about 5 s left"),
        (58, 0.5, "about 1 min left"),
        (600, 0.1, "about 1 h 30 min left"),
    ],
)
def test_time_left(seconds, fraction, words):
    progress = Progress((StageProgress("Csv", 1, 4, 10, seconds),), fraction=fraction)
    assert time_left(progress) == words
    assert repr(ProgressReport(progress, running=True)).startswith(words.capitalize() or "stage")
    assert "left" not in repr(ProgressReport(progress))


def test_a_traceback_in_a_note_keeps_its_lines():
    error = sb.ClusterError("The driver failed.")
    error.add_note("Traceback:\n  in <module>\n")
    assert parsed(ErrorReport(error)).texts("pre") == ["Traceback:\n  in <module>"]
    assert repr(ErrorReport(error)).splitlines()[1:] == ["Note: Traceback:", "  in <module>"]
