"""A mistake is named where it is made, in the user's terms."""

import pickle
import subprocess
import sys
import threading
import traceback

import pytest

import scaldbook as sb
from scaldbook import Count, Fold, PlanError, Reduce, Rows, StepError, Sum

SALES = Rows([("tea", 2, 3), ("jam", 5, 0)], ["item", "price", "qty"])
STOCK = Rows([("tea", 9)], ["item", "qty"])


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: SALES.map(total=lambda prise: prise),
        lambda: SALES.map("prise", "total", abs),
        lambda: SALES.flat_map(n=lambda prise: [prise]),
        lambda: SALES.filter(lambda prise: prise),
        lambda: SALES.flatten("prise"),
        lambda: SALES.project("prise"),
        lambda: SALES.discard("prise"),
        lambda: SALES.rename(cost="prise"),
        lambda: SALES.unique("prise"),
        lambda: SALES.unique_by("prise"),
        lambda: SALES.sort_by("prise"),
        lambda: SALES.unpivot(["prise"], "name", "value"),
        lambda: SALES.group_by("prise"),
        lambda: SALES.group_all().sort_by("prise"),
        lambda: SALES.group_all().sum("prise"),
        lambda: SALES.group_all().aggregate(n=Sum(lambda prise: prise)),
        lambda: SALES.group_all().aggregate(n=Count(where=lambda prise: prise)),
        lambda: SALES.group_all().scan("prise", "n", 0, max),
        lambda: SALES.group_all().pivot("item", "prise", ["tea"]),
        lambda: SALES.join(STOCK, left_on="prise", right_on="item"),
        lambda: STOCK.join(SALES, left_on="item", right_on="prise"),
        lambda: SALES.typed("item", "prise"),
    ],
)
def test_an_unknown_field_is_refused_on_its_line_with_the_nearest_name(mistake):
    with pytest.raises(PlanError, match=r"no field 'prise'\. Did you mean 'price'\?") as caught:
        mistake()
    assert caught.value.place.line == mistake.__code__.co_firstlineno
    assert "'item', 'price', 'qty'" in str(caught.value)


def test_the_line_is_the_step_s_own_in_a_long_chain():
    with pytest.raises(PlanError) as caught:
        (
            SALES.filter(lambda qty: qty > 0)  # The chain goes on.
            .sort_by("Price")
            .limit(1)
        )
    assert caught.value.place.text == '.sort_by("Price")'


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: SALES.map(lambda qty: qty), "Name the output"),
        (lambda: SALES.map(n=3), "Expected a function, but got 3"),
        (lambda: SALES.map(n=lambda *row: row), r"`\*row` cannot pick a field"),
        (lambda: SALES.map(n=str.upper), r"map\(inputs, outputs, fn\)"),
        (lambda: SALES.map(n=lambda price, qty=1: price), "`qty` has a default"),
        (lambda: SALES.map(["price", "qty"], "n", lambda a: a), "called with 2 arguments"),
        (lambda: SALES.flat_map(a=lambda qty: [], b=lambda qty: []), "takes one function"),
        (lambda: SALES.rename(price="qty"), "'price' would appear twice"),
        (lambda: SALES.rename(price="cost"), "The new name comes first"),
        (lambda: SALES.map("qty", "^.*$", abs), "cannot start with"),
        (lambda: SALES.rename({"qty": "n"}), r'rename\(new="old"\)'),
        (lambda: SALES.group_all().aggregate(Count()), r"aggregate\(n=Count"),
        (lambda: SALES.filter(lambda row: row["qty"]), "parameter names pick its fields"),
        (lambda: sb.Csv("sales.csv", header=False).collect(), r"(?s)needs names.*test_errors\.py"),
        (lambda: SALES.project(), "at least one field"),
        (lambda: SALES.sort_by(lambda qty: qty), "Expected the name of a field"),
        (lambda: SALES.sort_by("qty", reverse=[True, False]), "a flag for each"),
        (lambda: SALES.limit(-1), "0 or more"),
        (lambda: SALES.sample(10), "from 0 to 1"),
        (lambda: SALES + STOCK, "only some have 'price'"),
        (lambda: SALES.join(STOCK), "Both sides have 'item', 'qty'"),
        (lambda: SALES.join(STOCK, "item"), "'qty' would appear twice.*suffix"),
        (lambda: SALES.join(STOCK, "item", "full"), "`how` must be one of"),
        (lambda: SALES.join([("tea",)], "item"), "Rows"),
        (lambda: SALES.group_all().aggregate(n=Count), r"must be an aggregator such as Count\(\)"),
        (lambda: SALES.group_by("qty").sum("qty"), "'qty' would appear twice"),
        (lambda: SALES.write("out.csv"), "takes a tap"),
        (lambda: SALES.run(), "no sink to run"),
        (lambda: SALES.collect(on="spark"), '"local" or "ray"'),
        (lambda: sb.configure(preview_rows=0), "above 0"),
    ],
)
def test_a_wrong_call_says_what_to_do(mistake, message):
    with pytest.raises(PlanError, match=message):
        mistake()


def test_a_value_that_cannot_be_shipped_is_named_when_the_step_is_built():
    guard = threading.Lock()
    with pytest.raises(PlanError, match=r"(?s)guard.*per_worker"):
        SALES.filter(lambda qty: guard.locked())


def unit_price(price, qty):
    return price / qty


@pytest.mark.usefixtures("partitioning")
@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize("finish", [sb.Pipe.collect, sb.Pipe.preview])
def test_a_failed_step_gives_its_row_its_line_and_the_exception(finish, compile):
    pipe = SALES.map(each=lambda price, qty: unit_price(price, qty))
    with sb.configure(compile=compile), pytest.raises(StepError) as caught:
        finish(pipe)
    error = caught.value
    assert error.step == "map(each=lambda price, qty: unit_price(price, qty))"
    assert error.row == {"item": "jam", "price": 5, "qty": 0}
    assert isinstance(error.__cause__, ZeroDivisionError)
    assert "return price / qty" in str(error)
    shown = "".join(traceback.format_exception(error))
    assert "engine" not in shown


def test_an_error_survives_pickling_even_if_its_cause_does_not():
    class FussyError(Exception):
        def __init__(self, a, b):
            super().__init__(f"{a} and {b}")

    def fail(qty):
        raise FussyError(1, 2)

    with pytest.raises(StepError) as caught:
        SALES.filter(fail).collect()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), copy.row) == (str(caught.value), caught.value.row)
    assert "1 and 2" in str(copy.__cause__)


@pytest.mark.parametrize(
    ("pipe", "cause", "row"),
    [
        (SALES.flat_map(c=lambda item: item), "one row for each character", {"item": "tea"}),
        (SALES.flat_map(c=lambda qty: [1] if qty else None), "got None", {"item": "jam"}),
        (SALES.flat_map(c=lambda qty: (1 / q for q in [qty])), "by zero", {"item": "jam"}),
        (SALES.map("qty", ["a", "b"], lambda q: (q, q) if q else (q,)), "tuple of 2", {"qty": 0}),
        (
            SALES.flat_map("qty", ["a", "b"], lambda q: [(1, 2)] * 3 if q else [1]),
            "of 2",
            {"qty": 0},
        ),
        (SALES.map(n=lambda qty: next(iter(range(qty)))), "StopIteration", {"qty": 0}),
        (SALES.map(n=lambda qty: (q for q in [qty])), "cannot be pickled", {}),
        (SALES.group_all().sum("item"), "text is not a number", {"item": "tea"}),
        (SALES.group_all().aggregate(n=Reduce("qty", lambda a, b: a / b)), "by zero", {"qty": 0}),
        (SALES.group_by("item").aggregate(n=Fold("qty", 1, divmod)), "by zero", {"item": "jam"}),
        (SALES.group_all().scan("qty", "n", 1, lambda n, q: n / q), "by zero", {"item": "jam"}),
        (SALES.group_all().take_while(lambda qty: 1 / qty), "by zero", {"item": "jam"}),
        (
            SALES.group_all().map_stream("qty", "n", lambda qs: (1 / q for q in qs)),
            "by zero",
            {"qty": 0},
        ),
        (
            SALES.map(k=lambda item, qty: qty or item).sort_by("k"),
            "`k` has values such as 'jam' and 3",
            {},
        ),
        (SALES.map_batches(lambda table: table[["item"]]), r"fields=\[", {}),
    ],
)
def test_each_kind_of_step_names_the_row_that_it_failed_on(pipe, cause, row):
    with pytest.raises(StepError, match=cause) as caught:
        pipe.collect()
    assert caught.value.row.items() >= row.items()


def test_an_error_names_the_late_value_that_made_its_field_text(tmp_path):
    numbers = "".join(f"{n}\n" for n in range(300_000))
    (tmp_path / "n.csv").write_text(f"n\n{numbers}oops\n{numbers[:777_777]}")
    with pytest.raises(StepError) as caught:
        sb.Csv(tmp_path / "n.csv").group_all().sum("n").collect()
    assert "line 300002: `n` is 'oops'" in caught.value.__notes__[0]


def test_a_named_step_goes_by_its_name():
    with pytest.raises(StepError) as caught:
        SALES.map_to(each=unit_price).name("price of one").collect()
    assert caught.value.step == "price of one"


@pytest.mark.usefixtures("partitioning")
@pytest.mark.parametrize("how", ["inner", "left", "outer", "anti"])
@pytest.mark.parametrize("finish", [sb.Pipe.collect, sb.Pipe.preview])
def test_joining_text_to_numbers_names_both_fields(finish, how):
    codes, ids = Rows(map(str, range(20)), "code"), Rows(range(20), "id")
    with pytest.raises(
        PlanError, match=r"'code' on the left holds text.*'id' on the right holds num"
    ):
        finish(codes.join(ids, left_on="code", right_on="id", how=how))


def test_a_sink_may_not_overlap_a_source_or_another_sink(tmp_path):
    SALES.write(sb.Csv(tmp_path / "in" / "sales.csv")).run()
    with pytest.raises(PlanError, match="over the job's input"):
        sb.Csv(tmp_path / "in").write(sb.Csv(tmp_path / "in" / "sales.csv")).run()
    with pytest.raises(PlanError, match="over another sink"):
        sb.run(SALES.write(sb.Csv(tmp_path / "a.csv")), STOCK.write(sb.Csv(tmp_path / "a.csv")))
    assert not (tmp_path / "a.csv").exists()


@pytest.mark.parametrize(("ending", "warns"), [("", True), (".run()", False)])
def test_a_script_that_never_runs_its_sink_is_warned(tmp_path, ending, warns):
    script = tmp_path / "job.py"
    script.write_text(f'from scaldbook import *\nRows([1], "n").write(Csv("n.csv")){ending}\n')
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert ("job.py:2: UserWarning: Nothing was written" in done.stderr) == warns
    assert (tmp_path / "n.csv").exists() != warns
