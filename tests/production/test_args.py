import re
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

import scaldbook as sb
from scaldbook.dsl.job import parameters


@pytest.mark.parametrize(
    ("line", "read", "value"),
    [
        ("--n 007", lambda a: a.required("n"), "007"),
        ("--n -5", lambda a: a.required("n", type=int), -5),
        ("--n=--x", lambda a: a.required("n"), "--x"),
        ("--n=a=b", lambda a: a.required("n"), "a=b"),
        ("--n=", lambda a: a.optional("n", "x"), ""),
        ("--a_b 1", lambda a: a.required("a-b"), "1"),
        ("--n 1.10", lambda a: a.optional("n", type=Decimal), Decimal("1.10")),
        ("--n 2", lambda a: a.optional("n", 0.5), 2.0),
        ("--n 2025-03-01", lambda a: a.optional("n", date.min), date(2025, 3, 1)),
        ("--n False", lambda a: a.optional("n", True), False),
        ("--n", lambda a: a.optional("n", False), True),
        ("", lambda a: a.optional("n"), None),
        ("--n a b --m --n c", lambda a: a.list("n"), ["a", "b", "c"]),
        ("--n no", lambda a: a.boolean("n"), False),
        ("--n 2024-02-28 2024-03-01", lambda a: [d.day for d in a.dates("n")], [28, 29, 1]),
    ],
)
def test_values(line, read, value):
    found = read(sb.Args.parse(line.split()))
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("line", "read", "message"),
    [
        ("x", None, "'x' follows no name"),
        ("", lambda a: a.required("n"), "The job needs --n."),
        ("--n", lambda a: a.required("n"), "--n takes one value, but has none"),
        ("--n a --n b", lambda a: a.optional("n"), "--n takes one value, but has 'a' 'b'"),
        ("--n 2.5", lambda a: a.optional("n", 1), "--n takes a whole number, not '2.5'"),
        ("--n x", lambda a: a.required("n", type=complex), "--n cannot be 'x'"),
        ("--n in.csv", lambda a: a.boolean("n"), "--n takes true or false, not 'in.csv'"),
        ("--n 2025-02-30", lambda a: a.dates("n"), "--n: "),
        ("--n", lambda a: a.dates("n"), "--n: "),
        ("--n 2025-03-02 2025-03-01", lambda a: a.dates("n"), "--n: "),
    ],
)
def test_refusals(line, read, message):
    with pytest.raises(sb.ArgumentError, match=re.escape(message)):
        read(sb.Args.parse(line.split()))


def test_python_values_read_as_their_command_line_would():
    days = sb.DateRange("2025-03-01", "2025-03-03")
    args = sb.Args(path=Path("a/b"), off=False, none=None, days=days, day=date(2025, 3, 1))
    assert (args.required("path"), args.boolean("off"), args.optional("none", 3)) == (
        "a/b",
        False,
        3,
    )
    assert (list(args.dates("days")), len(args.dates("day"))) == (list(days), 1)
    assert "a/b" not in repr(args)


def read_input(prefix, given):
    return given.required("input", help="the rows")


class Base(sb.Job):
    def build(self, args):
        return args.optional("base", 1 + 1)

    def sink(self, *, options):
        return options.required("output")


class Follower(sb.Job):
    def build(self, arguments):
        arguments.dates("days")


class Maybe(sb.Job):
    def build(self, args):
        args.required("url")


class Everything(Base):
    def build(self, args):
        read_input("", args), self.sink(options=args), super().build(args)
        if args.boolean("strict"):
            args.required("limit")
        return lambda word: word in args.list("skip")

    def next(self, args, report):
        return Follower()


class Optional(Base):
    def next(self, args, report):
        if not args.boolean("publish"):
            return None
        return Maybe()


def test_arguments_are_found_wherever_args_goes():
    declared = parameters(Everything)
    assert declared.complete
    assert {flag: each.is_needed for flag, each in declared.found.items()} == {
        "--input": True,
        "--output": True,
        "--base": False,
        "--strict": False,
        "--limit": False,
        "--skip": False,
        "--days": True,
    }
    assert (declared.found["--input"].help, declared.found["--base"].default) == (
        "the rows",
        "1 + 1",
    )
    assert not parameters(Optional).found["--url"].is_needed


class Computed(sb.Job):
    def build(self, args):
        values = [args.required(f"{side}-input") for side in ("left", "right")]
        return sb.Rows(values, "value").write(sb.Csv("out.csv"))


class Stored(sb.Job):
    def build(self, args):
        self.given = args
        return sb.Rows([self.given.required("left-input")], "value").write(sb.Csv("out.csv"))


@pytest.mark.parametrize("job", [Computed, Stored])
def test_names_worked_out_at_run_time_are_checked_before_the_run(job, folder):
    assert not parameters(job).complete
    given = {"left_input": "l"} | ({"right_input": "r"} if job is Computed else {})
    with pytest.raises(sb.ArgumentError, match="no argument --extra"):
        job().run(sb.Args(**given, extra=1))
    with pytest.raises(sb.ArgumentError, match=r"needs --left-input\. It was given --left-inptu"):
        job().run(sb.Args(left_inptu="l"))
    assert not (folder / "out.csv").exists()
    assert job().run(sb.Args(**given)).written[0].rows == len(given)


def test_a_misspelling_is_refused_before_build_does_any_work():
    class Eager(sb.Job):
        def build(self, args):
            pytest.fail(args.optional("threshold", "It was built."))

    with pytest.raises(
        sb.ArgumentError, match=r"no argument --treshold\. Did you mean --threshold"
    ):
        Eager().run(sb.Args(treshold=1))


def test_what_a_later_job_needs_is_asked_for_before_the_first_runs():
    with pytest.raises(sb.ArgumentError, match=r"needs --days\."):
        Everything().run(sb.Args(input="a", output="b"))


@pytest.mark.parametrize("default", [Decimal(1), Path("out")])
def test_a_value_has_the_type_of_its_default(default):
    assert sb.Args(x="0.10").optional("x", default) == type(default)("0.10")


def test_a_list_as_a_default_takes_several_values():
    args = sb.Args(sizes={3}, skip="the")
    assert (args.optional("sizes", [1, 2]), args.optional("skip", [])) == ([3], ["the"])


class Inner(sb.Job):
    def build(self, args):
        return sb.Rows(range(args.required("rows", type=int)), "n").write(sb.Null())


def test_a_job_may_use_another_with_arguments_of_its_own():
    class Outer(sb.Job):
        def build(self, args):
            return Inner().build(sb.Args(rows=2 * args.optional("pairs", 2)))

    assert Outer().run().written[0].rows == 4
    with pytest.raises(sb.PlanError, match="not a dict"):
        Outer().run({"pairs": 1})
