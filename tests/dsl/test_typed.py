"""Typed pipes against plain Python."""

import re
import subprocess
import sys
import textwrap
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import pytest

import scaldbook as sb
from scaldbook import Rows, TypedPipe


@dataclass
class Sale:
    item: str
    price: float
    qty: int = 1


class Visit(NamedTuple):
    page: str
    seconds: int


class Opaque:
    def __init__(self, content):
        self.content = content


PAIRS = [("a", 3), ("b", 1), (None, 5), ("a", 1), ("a", 2)]
OTHERS = [("a", "x"), ("c", "y"), (None, "z")]
parted = pytest.mark.usefixtures("partitioning")


def same(pipe, expected):
    return Counter(map(repr, pipe)) == Counter(map(repr, expected))


@parted
def test_verbs_on_values():
    pairs = TypedPipe.of(PAIRS)
    assert pairs.keys().collect() == [key for key, _ in PAIRS]
    assert pairs.swap().collect() == [pair[::-1] for pair in PAIRS]
    numbers = pairs.values()
    assert (numbers.filter(lambda n: n > 2) + numbers.filter_not(lambda n: n > 1)).collect() == [
        3,
        5,
        1,
        1,
    ]
    assert numbers.flat_map(range).limit(4).debug().collect() == [0, 1, 2, 0]
    assert same(numbers.distinct(), [1, 2, 3, 5])
    assert same(
        numbers.limit(2).cross(pairs.keys().limit(2)), [(n, k) for n in (3, 1) for k in "ab"]
    )
    shares = numbers.map_with_value(numbers.sum(), Fraction)
    assert shares.collect() == [Fraction(n, 12) for _, n in PAIRS]


@parted
@pytest.mark.parametrize("values", [[], [1, 2]])
def test_map_with_value_wants_one_value(values):
    with pytest.raises(sb.StepError, match="a pipe of one value"):
        TypedPipe.of([1]).map_with_value(TypedPipe.of(values), max).collect()


@parted
@pytest.mark.parametrize(
    ("verb", "of_values"),
    [
        (lambda groups: groups.size(), lambda ns: [len(ns)]),
        (lambda groups: groups.sum(), lambda ns: [sum(ns)]),
        (lambda groups: groups.min(), lambda ns: [min(ns)]),
        (lambda groups: groups.max(), lambda ns: [max(ns)]),
        (
            lambda groups: groups.map_values(str).reduce(str.__add__),
            lambda ns: ["".join(map(str, ns))],
        ),
        (lambda groups: groups.fold_left((), lambda t, n: (n, *t)), lambda ns: [tuple(ns[::-1])]),
        (lambda groups: groups.map_values(lambda n: None).to_list(), lambda ns: [[None] * len(ns)]),
        (lambda groups: groups.take(2), lambda ns: ns[:2]),
        (lambda groups: groups.map_value_stream(enumerate), enumerate),
        (lambda groups: groups.sort_by(abs).to_list(), lambda ns: [sorted(ns)]),
        (
            lambda groups: groups.sort_by(abs).map_values(lambda n: -n).take(1),
            lambda ns: [-min(ns)],
        ),
        (
            lambda groups: groups.sort_by(abs, reverse=True).take(2).to_list(),
            lambda ns: [sorted(ns)[:-3:-1]],
        ),
        (lambda groups: groups.sort_by(abs).map(tuple).group().to_list(), lambda ns: [sorted(ns)]),
    ],
)
def test_verbs_on_groups(verb, of_values):
    by_key = {key: [n for other, n in PAIRS if other == key] for key, _ in PAIRS}
    expected = [(key, value) for key, ns in by_key.items() for value in of_values(ns)]
    assert same(verb(TypedPipe.of(PAIRS).group()), expected)


@parted
def test_joins_of_groups():
    left, right = TypedPipe.of(PAIRS).group(), TypedPipe.of(OTHERS).group()
    inner = [("a", (n, "x")) for n in (3, 1, 2)]
    only_left, only_right = (
        [("b", (1, None)), (None, (5, None))],
        [("c", (None, "y")), (None, (None, "z"))],
    )
    assert same(left.join(right), inner)
    assert same(left.hash_join(right), inner)
    assert same(left.left_join(right), inner + only_left)
    assert same(left.right_join(right), inner + only_right)
    assert same(left.outer_join(right), inner + only_left + only_right)
    assert same(left.sum().join(right).size(), [("a", 1)])
    assert same(
        left.cogroup(right, lambda key, lefts, rights: [(lefts, rights)]),
        [("a", ([3, 1, 2], ["x"])), ("b", ([1], [])), ("c", ([], ["y"])), (None, ([5], ["z"]))],
    )
    assert TypedPipe.of([1, 2]).group_all().sum().collect() == [(None, 3)]


@parted
def test_records_become_columns_so_their_lambdas_compile():
    sales = Rows([(2.5, "tea"), (4.0, "jam")], ["price", "item"]).typed(Sale)
    visits = sales.filter(lambda sale: sale.price > 3).map(lambda sale: Visit(sale.item, sale.qty))
    pipe = visits.map(lambda visit: (visit.page, visit[1] * 2)).sum_by_key()
    assert sales.collect() == [Sale("tea", 2.5), Sale("jam", 4.0)]
    assert pipe.collect() == [("jam", 2)]
    assert [step.compiled for step in pipe.plan().steps] == [None, None, True, True, True, None]
    assert sales.to_pipe("qty", "item").collect() == [(1, "tea"), (1, "jam")]
    assert sales.to_pandas().columns.tolist() == ["item", "price", "qty"]


def test_a_record_is_made_by_its_own_constructor():
    @dataclass(kw_only=True)
    class Tagged:
        tags: list = field(default_factory=list)
        name: str

        def __post_init__(self):
            self.name += "!"

    (tagged,) = Rows(["a"], "name").typed(Tagged).map(lambda value: value).collect()
    assert (type(tagged), tagged.name, tagged.tags) == (Tagged, "a!", [])


@pytest.mark.parametrize("on", ["local", "ray"])
def test_any_picklable_value_comes_back_as_itself(on, request):
    if on == "ray":
        request.getfixturevalue("cluster")

    @dataclass(frozen=True)
    class Local:
        n: int

    values = [Local(1), (1, 2.5), {"a": {Local(2)}}, 2**80, None, Path("p"), Local, Opaque([1])]
    with sb.configure(partition_bytes=64):
        shuffled = TypedPipe.of(values).group_all().map_values(lambda value: value).to_list()
        ((_, back),) = shuffled.collect(on)
        counts = TypedPipe.of(range(40)).map(lambda n: (Local(n % 2), 1)).sum_by_key().collect(on)
    assert back[:-1] == values[:-1]
    assert list(map(type, back)) == list(map(type, values))
    assert back[-1].content == [1]
    assert dict(counts) == {Local(0): 20, Local(1): 20}


@parted
@pytest.mark.parametrize(
    ("values", "options", "text"),
    [
        ([Sale("tea", 2.5)], {}, "item,price,qty\ntea,2.5,1\n"),
        ([("a", 1), ("b", 2)], {}, "_1,_2\na,1\nb,2\n"),
        ([("a", 1)], {"fields": ["word", "n"], "header": True}, "word,n\na,1\n"),
        ([1, 2], {}, "value\n1\n2\n"),
        ([], {}, "value\n"),
    ],
)
def test_values_are_written_as_columns(tmp_path, values, options, text):
    TypedPipe.of(values).write(sb.Csv(tmp_path / "out.csv", **options)).run()
    assert (tmp_path / "out.csv").read_text() == text


@parted
def test_writing_calls_a_function_once_for_each_value(tmp_path):
    late = TypedPipe.of(range(50)).filter(lambda n: n > 40).map(lambda n: (n, n))
    steps = late.write(sb.Csv(tmp_path / "out.csv")).run().progress.steps
    assert [step.compiled_rows + step.python_rows for step in steps] == [50, 9]


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize("from_rows", [True, False])
def test_every_runner_takes_a_class_as_it_is_now(from_rows):
    limit = 100

    @dataclass
    class Hit:
        ms: int

        def is_slow(self):
            return self.ms > limit

    hits = Rows([20, 340], "ms").typed(Hit) if from_rows else TypedPipe.of([Hit(20), Hit(340)])
    slow = hits.filter(lambda hit: hit.is_slow()).map(lambda hit: hit.ms)
    for limit, expected in [(100, [340]), (15, [20, 340])]:  # noqa: B007 - `Hit` reads it.
        assert slow.preview().rows == slow.collect() == slow.collect("ray") == expected


def test_mypy_follows_the_types_along_a_chain(tmp_path):
    source = """
        from dataclasses import dataclass
        from scaldbook import Csv, TypedPipe

        @dataclass
        class Sale:
            item: str
            price: float

        words = TypedPipe.of(["a b"]).flat_map(lambda line: line.split())
        counts = words.map(lambda word: (word, 1)).sum_by_key()
        sales = Csv("sales.csv").typed(Sale).group_by(lambda sale: sale.item)
        reveal_type(words.collect())
        reveal_type(counts.swap().keys().collect())
        reveal_type(sales.map_values(lambda sale: sale.price).to_list().collect())
        reveal_type(counts.left_join(sales).values().collect())
        words.map(lambda word: word + 1)
    """
    (tmp_path / "job.py").write_text(textwrap.dedent(source))
    command = [sys.executable, "-m", "mypy", tmp_path / "job.py"]
    root = Path(sb.__file__).parents[1]
    output = subprocess.run(command, cwd=root, capture_output=True, text=True).stdout
    assert re.findall(r'Revealed type is "(.*)"', output.replace("builtins.", "")) == [
        "list[str]",
        "list[int]",
        "list[tuple[str, list[float]]]",
        "list[tuple[int, job.Sale | None]]",
    ]
    assert re.findall(r":(\d+): error", output) == ["17"]
