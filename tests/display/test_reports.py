import pytest

import scaldbook as sb
from scaldbook.display.error import ErrorReport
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
    assert (second, step, row) == ("second line", "map(x=fail)", f"text={HOSTILE!r}")
    assert at.endswith(".map(x=fail).preview()")
    assert page.text.endswith("A <note>.")
    assert repr(report).endswith("Note: A <note>.")
