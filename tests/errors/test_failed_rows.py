"""A row that fails deep in a full run is shown whole, and comes back into the preview."""

import itertools
import subprocess
import sys
import traceback

import pytest

import scaldbook as sb
from scaldbook import Csv, Null, Rows
from scaldbook.runners import witnesses
from scaldbook.runners.ray import files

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
    assert "the input may have changed since" in divided(copy).preview().notes[-1]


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


def about_the_row(pipe):
    return [note for note in pipe.preview().notes if "full run" in note]


def test_the_same_failure_on_a_new_input_raises_again(orders, tmp_path):
    copy = tmp_path / "orders.csv"
    copy.write_text(orders.read_text())
    failure_of(divided(copy))
    copy.write_text(orders.read_text() + "0,u0,6/3,new\n")
    failure_of(divided(copy))
    with pytest.raises(sb.StepError):
        divided(copy).preview()


def test_a_second_row_with_the_same_error_comes_back_too(orders):
    def job(*bad):
        return Csv(orders).map(q=lambda id: 1 / (id not in bad))

    failure_of(job(BAD))
    failure_of(job(BAD + 1))
    for bad in (BAD, BAD + 1):
        with pytest.raises(sb.StepError) as raised:
            job(bad).preview()
        assert raised.value.row["id"] == bad


def test_an_earlier_step_of_the_same_sort_is_not_said_to_be_the_fix(orders):
    ratios = Csv(orders).typed("ratio").map(lambda ratio: int(ratio[-1]))
    failure_of(ratios.map(lambda b: 6 // b))
    assert about_the_row(ratios) == []
    (note,) = about_the_row(ratios.map(lambda b: b and 6 // b).map(str))
    assert note.endswith("gives value=0.")


def test_the_row_takes_either_branch_of_a_union(orders):
    rows = parsed(orders)
    failure_of(divided(orders))
    both = rows.filter(lambda id: id % 2 == 0) + rows.filter(lambda id: id % 2 == 1)
    with pytest.raises(sb.StepError):
        both.map(q=lambda a, b: a / b).preview()


def test_a_group_is_not_blamed_once_it_is_part_of_another(orders):
    def job(rows):
        return rows.group_by("key").aggregate(q=sb.Fold("id", 0, lambda q, id: q or 1 / (id - BAD)))

    keyed = Csv(orders).map(key=lambda id: id == BAD)
    failure_of(job(keyed))
    assert job(keyed.insert(key=False)).preview().kind == "sampled"


def test_a_row_made_by_an_older_class_is_dropped(orders, monkeypatch):
    cell = {"__name__": "__main__"}
    exec("class Fix:\n    def of(b): return b\ndef fixed(b): return Fix.of(b)", cell)
    monkeypatch.setattr(sys.modules["__main__"], "Fix", cell["Fix"], raising=False)
    job = parsed(orders).map(b=cell["fixed"]).group_by("id").min("b").map(q=lambda b: 1 / b)
    failure_of(job)
    exec("Fix.of = lambda b: b or 1", cell)
    assert job.preview().rows
    assert job.group_all().sum("q").collect()


def test_the_row_goes_through_an_unchanged_step_once(orders, tmp_path):
    def noted(id):
        if id == BAD:
            with (tmp_path / "calls").open("a") as calls:
                calls.write("x")

    failure_of(divided(orders))
    for n in range(3):
        assert about_the_row(parsed(orders).map(x=noted).map(q=lambda a, n=n: n))
    assert (tmp_path / "calls").read_text() == "x"


def test_a_step_that_is_endless_on_the_row_is_stopped(orders):
    failure_of(divided(orders))
    endless = parsed(orders).flat_map(n=lambda b: [b] if b else itertools.count())
    assert "than this preview has" in about_the_row(endless)[0]


def saved_rows():
    return list(files.home("").glob("failed-rows-*/*"))


def test_a_damaged_file_is_passed_over(orders, tmp_path, monkeypatch):
    monkeypatch.setenv("SCALDBOOK_HOME", str(tmp_path))
    witnesses.remember(failure_of(divided(orders)), on_disk=True)
    witnesses._known.clear()
    with pytest.raises(sb.StepError):
        divided(orders).preview()
    (path,) = saved_rows()
    for damaged in (path.read_bytes()[:200], b"", b"cgone\nWitness\n."):
        path.write_bytes(damaged)
        assert divided(orders).preview().rows
        assert divided(orders).limit(1).collect()


def test_a_home_that_cannot_be_written_loses_only_the_file(orders, tmp_path, monkeypatch):
    (tmp_path / "home").touch()
    monkeypatch.setenv("SCALDBOOK_HOME", str(tmp_path / "home"))
    witnesses.remember(failure_of(divided(orders)), on_disk=True)
    with pytest.raises(sb.StepError):
        divided(orders).preview()


def test_a_row_with_a_secret_is_neither_printed_nor_saved(orders, tmp_path, monkeypatch):
    monkeypatch.setenv("SCALDBOOK_HOME", str(tmp_path))
    key = sb.Secret("correct-horse-battery")
    urls = parsed(orders).map(url=lambda id: "x" * 90 + key.reveal() + "x" * 200)
    error = failure_of(urls.group_by("id", "url").min("b").map(q=lambda b: 1 / b))
    assert "correct" not in str(error)
    witnesses.remember(error, on_disk=True)
    assert saved_rows() == []


def test_a_new_limit_may_stop_before_the_row(orders):
    failure_of(divided(orders))
    assert divided(orders).limit(3).preview().rows == divided(orders).limit(3).collect()
    job = Csv(orders).map(q=lambda id: 1 / (id - BAD - 5)).limit(ROWS - 1)
    failure_of(job)
    with pytest.raises(sb.StepError):
        job.preview()


def test_a_function_of_batches_is_not_blamed_for_a_batch_of_one(orders):
    failure_of(divided(orders))
    assert Csv(orders).map_batches(lambda table: table.iloc[[0, 1]]).preview().rows


@pytest.fixture
def late_text(orders, tmp_path):
    """The ids seem to be numbers, but one that is not in the sample is text."""
    path = tmp_path / "late.csv"
    path.write_text(orders.read_text().replace("\n391234,", "\nunknown,"))
    assert Csv(path).project("id").preview().rows[0] == (0,)
    return path


def test_a_preview_takes_the_types_that_the_failed_run_found(late_text):
    witnesses.remember(failure_of(Csv(late_text).map(n=lambda id: id - 1)), on_disk=True)
    witnesses._known.clear()
    preview = Csv(late_text).map_to(n=lambda id: id.zfill(2)).preview()
    assert preview.rows[0] == ("00",)
    assert "`id` is 'unknown', so the field is text" in preview.notes[0]


def test_a_value_of_a_type_that_has_widened_since_raises_nothing(late_text):
    with sb.configure(partition_bytes=2**30):
        assert failure_of(divided(late_text).project("q")).row["id"] == BAD
    assert not Csv(late_text).filter(lambda id: id == "none").preview(seconds=600).rows
    assert Csv(late_text).map_to(n=lambda id: id.zfill(2)).preview().rows[0] == ("00",)
    with pytest.raises(sb.StepError, match="ZeroDivisionError"):
        divided(late_text).preview()
