import inspect

import pytest

from scaldbook.lambdas.compiler import Goal
from scaldbook.lambdas.function import capture
from scaldbook.values.codec import to_column
from tests.lambdas.checks import check, refusal
from tests.lambdas.everyday import EVERYDAY, FIELDS

RUN_AS_PYTHON = [
    "def collatz_steps",
    "urlparse(url)",
    "hashlib.md5",
    "json.loads",
    r'r"(\w)\1"',
    "Counter(",
    "def running_total",
]


def goal_of(fn):
    return Goal.ITEMS if inspect.isgeneratorfunction(fn) else Goal.VALUE


def test_at_least_nine_in_ten_compile():
    refused = [
        fn
        for fn, fields in EVERYDAY
        if refusal(fn, *(FIELDS[name] for name in fields), goal=goal_of(fn))
    ]
    assert len(EVERYDAY) == 150
    assert len(refused) == len(RUN_AS_PYTHON) <= 15
    for fn, part in zip(refused, RUN_AS_PYTHON, strict=True):
        assert part in capture(fn).text


COMPILED = [
    pytest.param(fn, fields, id=text.partition("\n")[0])
    for fn, fields in EVERYDAY
    if not any(part in (text := capture(fn).text) for part in RUN_AS_PYTHON)
]


@pytest.mark.parametrize(("fn", "fields"), COMPILED)
def test_is_python_with_no_fallback_on_ordinary_rows(fn, fields):
    columns = [to_column(FIELDS[name]) for name in fields]
    assert check(fn, *columns, goal=goal_of(fn)) == []
    assert check(fn, *columns, goal=Goal.TRUTH) == []
    assert check(fn, *(column.clear() for column in columns), goal=goal_of(fn)) == []


@pytest.mark.parametrize(("fn", "fields"), COMPILED)
def test_a_missing_value_costs_only_its_own_row(fn, fields):
    columns = [to_column([None, *FIELDS[name]]) for name in fields]
    assert check(fn, *columns, goal=goal_of(fn)) in ([], [0])
    check(fn, *([None, None] for _ in fields), goal=goal_of(fn))
