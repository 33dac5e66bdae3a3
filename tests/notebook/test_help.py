"""`?`, for every public name. tests/test_docs.py runs the examples."""

import inspect
from functools import cached_property

import pytest

import scaldbook as sb
from scaldbook.notebook.editing.inspection import verb_at
from scaldbook.notebook.options import FLAGS

BETWEEN_LAYERS = {"after", "beacon", "lines", "lowered", "markup", "node", "show"}


def public_names():
    for name in sb.__all__:
        yield name
        if inspect.isclass(kind := getattr(sb, name)):
            ours = [base for base in kind.__mro__ if base.__module__.startswith("scaldbook.")]
            for member, value in (item for base in ours for item in vars(base).items()):
                is_code = inspect.isroutine(value) or isinstance(value, property | cached_property)
                if is_code and not member.startswith("_") and member not in BETWEEN_LAYERS:
                    yield f"{name}.{member}"


def test_every_public_name_shows_an_example_without_an_import(shell):
    names = set(public_names())
    assert {"Csv", "Csv.map", "Group.sum", "Pipe.fields", "run", "JobHandle.status"} <= names
    shown = {name: shell.object_inspect(name)["docstring"] for name in names}
    assert sorted(name for name, text in shown.items() if ">>> " not in (text or "")) == []


def test_a_class_does_not_lean_on_its_bases_example():
    classes = [name for name in sb.__all__ if inspect.isclass(getattr(sb, name))]
    assert [name for name in classes if ">>> " not in (getattr(sb, name).__doc__ or "")] == []


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ("Csv?", "Comma-separated values"),
        ("sb.Mean?", "The sum over the count"),
        ("flat_map?", "A row for each item"),
        ("%%scald\nCount?", "How many rows"),
        ("Count = len\nCount?", "number of items in a container"),
        ("map?", "Make an iterator"),
        ("%run?", "Run the named file"),
        ("debug?", "Activate the interactive debugger"),
        ("nothing?", "not found"),
    ],
)
def test_a_question_mark(cell, question, said):
    ran = cell(question)
    assert said in ran.printed + "".join(ran.texts)


def test_the_magic_explains_each_option(cell):
    ran = cell("%%scald?")
    assert all(flag in ran.printed + "".join(ran.texts) for flag in FLAGS)


@pytest.mark.parametrize(
    ("text", "verb"),
    [
        ("(Rows([], 'a').map(b=lambda a: a)\n  .fil|ter(f))", "Pipe.filter"),
        ("Rows([], 'a').group_by('a').sum(|", "Group.sum"),
        ("Rows([], 'a').typed().map(|)", "TypedPipe.map"),
        ("Rows([], 'a').group_all().aggregate(n=Cou|nt())", None),
        ("Rows([], 'a').group_all().aggregate(n=Count(|))", None),
        ("', '.join(|)", None),
    ],
)
def test_the_verb_at_the_cursor(text, verb):
    found = verb_at(text.replace("|", ""), text.index("|"), {})
    assert found == (verb and f"scaldbook.{verb}")
