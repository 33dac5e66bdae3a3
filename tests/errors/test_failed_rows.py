"""A row that fails deep in a full run is shown whole, and comes back into the preview."""

import subprocess
import sys
import traceback

import pytest

import scaldbook as sb
from scaldbook import Csv, Null, Rows

ROWS, BAD = 400_000, 123_457


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    path = tmp_path_factory.mktemp("orders") / "orders.csv"
    lines = (f"{n},u{n % 50},{'1/0' if n == BAD else '6/3'},note {n}\n" for n in range(ROWS))
    path.write_text("id,user,ratio,note\n" + "".join(lines))
    return path


def parsed(orders):
    return Csv(orders).map(["ratio"], ["a", "b"], lambda ratio: tuple(map(int, ratio.split("/"))))


def divided(orders):
    return parsed(orders).map(q=lambda a, b: a / b)


def failure_of(pipe, on="local"):
    with pytest.raises(sb.StepError) as raised:
        pipe.write(Null()).run(on)
    return raised.value


WHOLE_ROW = {"id": BAD, "user": "u7", "ratio": "1/0", "note": f"note {BAD}", "a": 1, "b": 0}


@pytest.mark.parametrize("on", ["local", "ray"])
def test_the_error_has_the_fields_that_the_run_did_not_read(orders, on, cluster):
    assert divided(orders).preview().kind == "real"
    error = failure_of(divided(orders).group_all().sum("q"), on)
    assert error.row == WHOLE_ROW
    assert f"id={BAD}" in str(error)
    assert "a / b" in error.place.text
    assert isinstance(error.__cause__, ZeroDivisionError)

    with pytest.raises(sb.StepError) as raised:
        divided(orders).preview()
    assert raised.value.row == WHOLE_ROW
    *_, innermost = traceback.extract_tb(raised.value.__cause__.__traceback__)
    assert (innermost.name, innermost.filename) == ("<lambda>", __file__)


@pytest.mark.parametrize(
    ("fix", "said"),
    [
        (lambda rows: rows.map(q=lambda a, b: a / b if b else -1), "now passes: `map` gives q=-1."),
        (lambda rows: rows.filter(lambda b: b).map(q=lambda a, b: a / b), "is now filtered out."),
        (lambda rows: rows.map(q=lambda a, b: a / b).trap(Null()), "now goes to the trap."),
        (lambda rows: rows.insert(b=2).map(q=lambda a, b: a / b), "gives q=0.5."),
    ],
)
def test_a_fix_is_seen_to_work_until_it_has_been_run(orders, fix, said):
    failure_of(divided(orders).project("q"))
    fixed = fix(parsed(orders))
    (note,) = [note for note in fixed.preview().notes if "full run" in note]
    assert note.startswith("The row on which a full run failed (ZeroDivisionError: division by")
    assert note.endswith(said)
    assert not Csv(orders).project("id").preview().notes
    fixed.project("q").write(Null()).run()
    assert not [note for note in fixed.preview().notes if "full run" in note]
    with pytest.raises(sb.StepError):
        divided(orders).preview()


def test_a_row_that_fails_after_a_shuffle_comes_back(orders):
    def job(fn):
        return parsed(orders).group_by("id").min("b").map(q=fn)

    assert failure_of(job(lambda b: 1 / b)).row == {"id": BAD, "b": 0}
    with pytest.raises(sb.StepError) as raised:
        job(lambda b: 1 / b).preview()
    assert not raised.value.uncertain
    assert "gives q=0." in job(lambda b: b and 1 / b).preview().notes[-1]


def test_a_group_that_fails_comes_back(orders):
    def job(fn):
        return parsed(orders).group_by("user").aggregate(q=sb.Fold("b", 0, fn))

    assert failure_of(job(lambda q, b: q + 3 // b)).row == {"user": "u7", "b": 0}
    with pytest.raises(sb.StepError, match="ZeroDivisionError"):
        job(lambda q, b: q + 3 // b).preview()
    assert "gives user='u7', q=7999." in job(lambda q, b: q + (b > 0)).preview().notes[-1]


def test_mending_the_file_lifts_the_error(orders, tmp_path):
    copy = tmp_path / "orders.csv"
    copy.write_text(orders.read_text())
    failure_of(divided(copy))
    copy.write_text(orders.read_text().replace("1/0", "10/1"))
    assert "the input has changed since" in divided(copy).preview().notes[-1]


def test_the_failed_function_is_not_called_again(on, tmp_path):
    def fails(n):
        if n == 77:
            with (tmp_path / "calls").open("a") as calls:
                calls.write("x")
            raise KeyError(n)

    error = failure_of(Rows([(n, -n) for n in range(200)], ["n", "m"]).map_to(x=fails), on)
    assert error.row == {"n": 77, "m": -77}
    assert (tmp_path / "calls").read_text() == "x"


SCRIPT = """
import sys
from scaldbook import Csv, StepError
pipe = Csv(sys.argv[1]).map(q=lambda ratio: 1 / int(ratio[-1]))
try:
    if sys.argv[2] == "submit":
        job = pipe.project("q").submit()
        while job.status != "failed":
            assert job.status in ("pending", "running")
            __import__("time").sleep(0.1)
    else:
        pipe.preview()
except StepError as error:
    print(error.row["id"])
"""


@pytest.mark.usefixtures("cluster")
def test_a_jobs_failed_row_reaches_the_preview_of_a_new_process(orders, tmp_path):
    (script := tmp_path / "job.py").write_text(SCRIPT)
    said = [
        subprocess.check_output([sys.executable, script, orders, verb], text=True)
        for verb in ("preview", "submit", "preview")
    ]
    assert said == ["", "", f"{BAD}\n"]
