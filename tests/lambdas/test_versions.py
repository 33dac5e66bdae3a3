"""What later versions of Python add. Each program says whether its `fn` compiles."""

import subprocess
import sys

import pytest

import scaldbook as sb
from tests.lambdas.checks import refusal

GENERIC = """
def fn[T: int](x: T) -> T:
    return x + 1
"""
NESTED_QUOTES = """
fn = lambda x: f"{f"{x:{"0"}3}"!r:>{8}}|{x = }|{x:}"
"""
SHADOWED = """
n = 7
fn = lambda x: ([n for n in range(x)], n, [x for x in range(x)], x)
"""
DEFERRED_ANNOTATIONS = """
from dataclasses import dataclass

@dataclass
class Box:
    size: NotYetDefined

def fn(x: NotYetDefined) -> Box:
    def inner(y: Missing = 2) -> Missing:
        return x * y
    return Box(inner()).size
"""
PLACEHOLDER = """
from functools import Placeholder, partial
fn = partial(lambda a, b, c=0: (b, c, a), Placeholder, 2)
"""
TEMPLATE = """
fn = lambda x: t"{x}".values
"""


FORMS = {
    "shadowed": ((3, 11), SHADOWED, True),
    "generic": ((3, 12), GENERIC, True),
    "quotes": ((3, 12), NESTED_QUOTES, True),
    "annotations": ((3, 14), DEFERRED_ANNOTATIONS, True),
    "placeholder": ((3, 14), PLACEHOLDER, True),
    "template": ((3, 14), TEMPLATE, False),
}


@pytest.mark.parametrize("name", [name for name in FORMS if sys.version_info >= FORMS[name][0]])
def test_the_forms_that_this_python_has(name, tmp_path):
    _, program, compiles = FORMS[name]
    (path := tmp_path / "program.py").write_text(program)
    exec(compile(program, path, "exec"), scope := {"__name__": "__main__"})
    assert (refusal(fn := scope["fn"], [0, 3]) is None) == compiles
    assert sb.TypedPipe.of([3]).map(fn).collect() == [fn(3)]


def test_a_function_typed_at_the_prompt_has_its_source_where_python_keeps_it():
    typed = "from scaldbook.lambdas.function import capture\nprint(capture(lambda x: x + 1).text)\n"
    shown = subprocess.check_output([sys.executable, "-iq"], input=typed, text=True)
    assert shown == "lambda x: x + 1\n" or (shown == "<lambda>\n" and sys.version_info < (3, 14))
