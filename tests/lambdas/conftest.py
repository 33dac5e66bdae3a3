import pickle
import subprocess
import sys

import cloudpickle
import pytest


@pytest.fixture
def elsewhere(tmp_path):
    """Evaluate an expression of `sent` in a new process, which cannot import the tests."""

    def run(sent, expression):
        program = f"""
import pickle, sys, traceback
from scaldbook.lambdas.compiler import Goal, evaluate
from scaldbook.values.codec import to_column, to_values
sent = pickle.load(sys.stdin.buffer)
def failure(call, *arguments):
    try:
        call(*arguments)
    except Exception as error:
        return error
pickle.dump({expression}, sys.stdout.buffer)
"""
        done = subprocess.run(
            [sys.executable, "-c", program],
            input=cloudpickle.dumps(sent),
            capture_output=True,
            cwd=tmp_path,
        )
        assert done.returncode == 0, done.stderr.decode()
        return pickle.loads(done.stdout)

    return run
