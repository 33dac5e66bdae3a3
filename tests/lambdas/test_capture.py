import dataclasses
import enum
import functools
import importlib
import operator
import pickle
import random
import sqlite3
import sys
import threading
import xml.dom.minidom
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cloudpickle
import pytest

from scaldbook.errors import PlanError
from scaldbook.lambdas.function import capture, capture_classes
from scaldbook.lambdas.per_worker import per_worker
from scaldbook.values.codec import to_column
from tests.lambdas.checks import check

RATE = 2
LOCK = threading.Lock()


def scaled(x):
    return x * RATE


def locked(x):
    with LOCK:
        return x


def test_rebinding_and_mutation_change_nothing(monkeypatch):
    offset, table, extra = 1, {"a": [10]}, [100]
    fn = lambda x, more=extra: scaled(x) + offset + table["a"][0] + more[0]
    function = capture(fn)
    monkeypatch.setitem(globals(), "RATE", 3)
    offset, table["a"][0], extra[0] = 0, 0, 0
    assert (function.call(1), fn(1)) == (113, 3)
    assert check(function, [1]) == []


def test_calls_never_touch_the_users_objects():
    seen, count = [], 0

    def note(x):
        nonlocal count
        count += 1
        seen.append(x)
        return count, len(seen)

    function = capture(note)
    assert [function.call(0), function.call(0)] == [(1, 1), (2, 2)]
    assert (seen, count) == ([], 0)
    assert function.renewed().call(0) == (1, 1)


@pytest.mark.parametrize("size", [0, 50_000])
def test_equal_values_stay_apart_and_aliases_stay_together(size):
    a, b = [0] * size, [0] * size
    alias = a
    assert capture(lambda: (a is b, a is alias)).call() == (False, True)


def test_cycles_and_cached_helpers(elsewhere):
    @functools.cache
    def fib(n):
        return n if n < 2 else fib(n - 1) + fib(n - 2)

    handlers = {}
    handlers["down"] = lambda n: handlers["down"](n - 1) if n > 10 else fib(n)
    assert elsewhere(capture(lambda n: handlers["down"](n)), "sent.call(12)") == 55


def test_a_large_value_is_held_once():
    large = {n: str(n) for n in range(20_000)}
    functions = [capture(lambda k, n=n: (large, n)) for n in range(10)]
    functions += [capture(large.get), capture(functools.partial(operator.getitem, large))]
    assert len(cloudpickle.dumps(functions)) < 1.2 * len(pickle.dumps(large))
    assert functions[0].call(0)[0] is functions[1].call(0)[0] is not large
    large[0] = "changed"
    assert (capture(large.get).call(0), functions[-1].call(0)) == ("changed", "0")


def test_the_token_follows_content():
    def make(limit, helper):
        return capture(lambda x: helper(x) > limit).token

    same = make(1, lambda x: x + 1)
    assert same == make(1, lambda x: x+1)  # fmt: skip
    others = [make(1.0, lambda x: x + 1), make(1, lambda x: x + 2), make(1, abs)]
    assert len({same, *others}) == 4


def test_the_token_covers_a_class_and_its_code():
    class Rule:
        def apply(self, x):
            return x

    fn = lambda x: Rule().apply(x)
    before = capture(fn).token
    assert capture(fn).token == before
    Rule.apply = lambda self, x: -x
    assert capture(fn).token != before


@pytest.mark.parametrize(
    ("fn", "text"),
    [
        (lambda x: x + 1, "lambda x: x + 1"),
        (scaled, "def scaled(x):\n    return x * RATE"),
        (str.lower, "str.lower"),
        (operator.itemgetter(1), "operator.itemgetter(1)"),
        (functools.partial(scaled), "partial(scaled, ...)"),
    ],
)
def test_text(fn, text):
    assert capture(fn).text == text


@pytest.mark.parametrize("wrap", [lambda thing: thing, lambda thing: {"deep": [thing]}])
def test_what_cannot_be_shipped_is_named(wrap, tmp_path):
    path = tmp_path / "file"
    path.touch()
    connection = sqlite3.connect(":memory:")
    with path.open() as reading, path.open("rb") as binary, path.open("w") as writing:
        for thing in (threading.Lock(), connection, reading, binary, writing, (x for x in "")):
            culprit = wrap(thing)
            helper = lambda: culprit  # noqa: B023
            with pytest.raises(PlanError, match=r"`culprit`.*per_worker") as raised:
                capture(lambda x: helper())  # noqa: B023
            assert raised.value.place.file == __file__
    connection.close()


def test_a_class_attribute_that_cannot_be_shipped_is_named():
    class Store:
        lock = threading.Lock()

    with pytest.raises(PlanError, match=r"`Store\.lock`"):
        capture(lambda: Store())


def test_cached_properties_travel(elsewhere):
    class Lazy:
        @functools.cached_property
        def answer(self):
            return 42

    assert elsewhere(capture(lambda: Lazy().answer), "sent.call()") == 42


def test_an_attribute_named_like_a_global_is_not_captured():
    assert capture(lambda x: x.LOCK).text == "lambda x: x.LOCK"


def test_a_modules_function_that_needs_its_lock_is_imported():
    assert capture(locked).call is locked


def test_a_value_that_cannot_be_rebuilt_is_refused():
    class PickyError(Exception):
        def __init__(self, a, b):
            super().__init__(a)

    error = PickyError(1, 2)
    with pytest.raises(PlanError, match="cannot rebuild"):
        capture(lambda: error)


def test_a_librarys_shared_state_is_not_copied():
    draw = random.random
    assert capture(lambda: draw).call() is draw


def test_the_users_modules_are_captured_too(tmp_path_factory, monkeypatch, elsewhere):
    folder = tmp_path_factory.mktemp("modules")
    (folder / "shop_rules.py").write_text("TAX = 2\ndef taxed(x):\n    return x * TAX\n")
    monkeypatch.syspath_prepend(folder)
    rules = importlib.import_module("shop_rules")
    monkeypatch.setitem(sys.modules, "shop_rules", rules)
    fn = lambda x: rules.taxed(x) + rules.TAX
    function = capture(fn)
    rules.TAX = 3
    assert function.token != capture(fn).token
    assert check(function, [10]) == []
    assert function.call(10) == elsewhere(capture(function.call), "sent.call(10)") == 22


def test_submodules_are_imported_on_workers(elsewhere):
    function = capture(lambda text: xml.dom.minidom.parseString(text).firstChild.tagName)
    assert elsewhere(function, "sent.call('<a/>')") == "a"


def test_local_classes_stay_themselves_and_untouched():
    @dataclasses.dataclass
    class Point:
        x: int

        def double(self):
            return Point(2 * self.x)

    attributes = dict(vars(Point))
    function = pickle.loads(cloudpickle.dumps(capture(lambda x: Point(x).double())))
    assert function.call(1) == Point(2)
    assert all(vars(Point)[name] is value for name, value in attributes.items())


def test_workers_read_records_as_the_class_that_functions_see(elsewhere):
    class Size(enum.Enum):
        BIG = 1

    class Point(NamedTuple):
        x: int

        def size(self):
            return Size(self.x)

    rows = [Point(1)]
    holder = capture_classes(rows)
    test = capture(lambda p: isinstance(p, Point) and p.size() is Size.BIG)
    assert elsewhere((to_column(rows), test), "sent[1].call(*to_values(sent[0]))") is True
    assert elsewhere((to_column(rows), holder), "repr(to_values(sent[0]))") == "[Point(x=1)]"


def test_per_worker_makes_one_object_for_each_thread(elsewhere):
    first, second = per_worker(threading.Lock), per_worker(threading.Lock)
    functions = [capture(lambda: first()), capture(lambda: [first()][0])]
    assert functions[0].call() is functions[1].call() is first() is not second()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(functions[0].call).result() is not first()
    assert elsewhere(functions, "sent[0].call() is sent[1].call()") is True


def test_per_worker_keeps_what_its_factory_saw():
    address = "first"
    handle = per_worker(lambda: [address])
    address = "second"
    assert handle() == ["first"]
