import operator
import pickle
import signal
import subprocess
import sys

from scaldbook.formats.base import Condition, Request
from scaldbook.values.codec import to_rows

OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
}


def rows_of(splits):
    batches = [batch for split in splits for batch in pickle.loads(pickle.dumps(split)).read()]
    return [row for batch in batches for row in to_rows(batch)]


def splits_of(source, count):
    return source.splits(Request(source.fields), max(1, source.size() // count))


def needed(rows, fields, conditions):
    """The rows that the filter keeps or raises on."""

    def is_needed(row):
        try:
            return all(OPERATORS[op](row[fields.index(f)], value) for f, op, value in conditions)
        except (TypeError, ArithmeticError):
            return True

    return list(filter(is_needed, rows))


def check_pushdown(tap, conditions_list):
    """No row that Python needs is skipped. Gives how many of the lists skipped some row."""
    source = tap._source()
    everything, skipping = rows_of(splits_of(source, 1)), 0
    for conditions in conditions_list:
        request = Request(source.fields, tuple(Condition(*each) for each in conditions))
        rows = rows_of(source.splits(request, 2**30))
        expected = needed(everything, source.fields, conditions)
        assert repr(needed(rows, source.fields, conditions)) == repr(expected), conditions
        skipping += len(rows) < len(everything)
    return skipping


def run_until_killed(script, *arguments):
    prelude = "import os, sys, scaldbook as sb\ndie = lambda *_, **__: os.kill(os.getpid(), 9)\n"
    command = [sys.executable, "-c", prelude + script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == -signal.SIGKILL, done.stderr
