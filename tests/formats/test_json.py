import json
import random

import pytest

from scaldbook.dsl.taps import JsonLine
from scaldbook.errors import ReadError
from scaldbook.values.codec import to_rows
from tests.formats.support import SPLIT_SIZES, assert_same, read, read_every_way

ODD = [
    None,
    True,
    1,
    1.0,
    -0.0,
    2**63,
    10**30,
    1e300,
    5e-324,
    float("nan"),
    "1",
    "\ud800",
    "😀\0\n",
]
ODD += [[], [1, 2.5], [None], [[1]], {}, {"y": 1, "x": "a"}, {"x": "a"}, {"x": 1, "y": 2, "z": 3}]


def as_python_reads(lines, fields):
    return [tuple(map(json.loads(line).get, fields)) for line in lines if line.strip()]


@pytest.mark.parametrize("seed", range(6))
def test_values_are_those_of_json_loads(save, seed):
    rng = random.Random(seed)
    lines = []
    for _ in range(60):
        row = {
            "n": rng.randrange(-(2**63), 2**63),
            "x": rng.uniform(-1, 1) * 10 ** rng.randint(-20, 20),
            "é*": rng.choice(["2024-01-01", 'a"b\\', "é😀", "", "\0\u2028"]),
            "list": [rng.choice([1, None]) for _ in range(rng.randrange(3))],
            "dict": {"x": "a", "y": rng.choice([1, None])},
        }
        row = {key: rng.choice(ODD) if rng.random() < 0.08 else v for key, v in row.items()}
        row = {key: value for key, value in row.items() if rng.random() < 0.9}
        lines += [json.dumps(row, separators=[(",", ":"), (", ", ": ")][seed % 2])]
        lines += [" "] * (rng.random() < 0.05)
    tap = JsonLine(save("\r\n".join(lines)))
    fields = tap._source().fields
    assert set(fields) == {"n", "x", "é*", "list", "dict"}
    assert_same(read_every_way(tap), as_python_reads(lines, fields))
    assert_same(read(tap, 500, ["dict", "n"]), as_python_reads(lines, ["dict", "n"]))
    assert len(read(tap, 500, [])) == 60


def test_floats_are_read_to_the_last_bit(save):
    rng = random.Random(0)
    numbers = [
        f"{rng.randrange(10 ** rng.randint(1, 17))}.{rng.randrange(10 ** rng.randint(1, 17))}"
        + rng.choice(["", f"e{rng.randint(-99, 99)}"])
        for _ in range(5000)
    ]
    lines = [f'{{"x":{number}}}' for number in numbers]
    assert_same(read(JsonLine(save("\n".join(lines)))), as_python_reads(lines, ["x"]))


def test_a_repeated_key_keeps_its_last_value(save):
    assert read(JsonLine(save('{"a":1}\n{"a":1,"a":2}\n'))) == [(1,), (2,)]


def test_a_late_key_is_a_field(save, small_scale):
    rows = '{"a":1}\n' * 500
    assert read(JsonLine(save(rows + '{"a":2,"b":3}\n' + rows)))[499:501] == [(1, None), (2, 3)]


@pytest.mark.parametrize(
    "bad",
    ['{"a":1,"b":2,}', '{"a":1 "b":2}', '{"a":1', "[1]", '{"a":1}{"a":2}', '{"a":1,"b":"\t"}'],
)
@pytest.mark.parametrize("fields", [None, ["a"], []])
def test_invalid_json_names_its_line(save, bad, fields):
    path = save('{"a":1,"b":2}\n\n' + bad + '\n{"a":1,"b":2}\n')
    for target in SPLIT_SIZES:
        with pytest.raises(ReadError, match="line 3: "):
            read(JsonLine(path, ["a", "b"]), target, fields)


@pytest.mark.parametrize("depth", [300, 100_000])
def test_nesting_past_the_limit(save, depth):
    with pytest.raises(ReadError, match="limit of 200"):
        read(JsonLine(save('{"a":' + "[" * depth + "]" * depth + "}")))


def test_one_array(save):
    rows = [{"a": number, "b": {"c": [number]}} for number in range(50)] + [{"late": 1}]
    tap = JsonLine(save("\ufeff" + json.dumps(rows, indent=2)))
    expected = [(row.get("a"), row.get("b"), row.get("late")) for row in rows]
    assert read_every_way(tap) == expected
    assert to_rows(tap._source().sample(10**6).frame) == expected
    with pytest.raises(ReadError, match="line 3: "):
        read(JsonLine(save('[\n{"a":1},\n{"a":}]')))


@pytest.mark.parametrize("seed", range(4))
def test_an_array_is_read_in_blocks(save, small_scale, seed):
    rng = random.Random(seed)
    pieces = ["a", "é", ",", "]", "[", "}", "{", '"', "\\", "\n"]

    def text():
        return "".join(rng.choices(pieces, k=rng.randrange(5)))

    rows = [{"a": text(), "b": [{text(): rng.choice(ODD)}] * rng.randrange(3)} for _ in range(80)]
    tap = JsonLine(save(json.dumps(rows, indent=[None, 1][seed % 2]) + "\r\n" * seed))
    assert_same(read(tap, 100), [(row["a"], row["b"]) for row in rows])
    sample = tap._source().sample(300)
    assert not sample.complete
    assert 0 < sample.frame.height < len(rows)


def test_an_array_that_was_cut_short_anywhere_is_refused(save):
    text = '[{"a":"]"},\n {"a":[1]} ]'
    assert read(JsonLine(save(text))) == [("]",), ([1],)]
    assert read(JsonLine(save(" [ ]\n"), ["a"])) == []
    for broken in [
        *(text[:length] for length in range(1, len(text))),
        text + text,
        text[:-1] + "}",
    ]:
        with pytest.raises(ReadError, match="array"):
            read(JsonLine(save(broken), ["a"]))
