import io
import math
import random
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import fastavro
import pandas as pd
import pytest

from scaldbook import Avro, Null, PlanError, ReadError, Rows, WriteError
from scaldbook.formats.avro import blocks
from scaldbook.formats.containers import sink
from scaldbook.values.codec import to_rows
from tests.formats.support import assert_same, read, read_every_way, write


def record(name, **types):
    fields = [{"name": field, "type": type} for field, type in types.items()]
    return {"type": "record", "name": name, "fields": fields}


def logical(type, name, **others):
    return {"type": type, "logicalType": name, **others}


def save(path, schema, records, **options):
    with path.open("wb") as stream:
        fastavro.writer(stream, schema, records, **options)
    return path


def by_fastavro(path):
    with path.open("rb") as stream:
        return [tuple(row.values()) for row in fastavro.reader(stream)]


def numbers(path, count, **options):
    rows = [{"n": n, "s": f"row {n}"} for n in range(count)]
    return save(path, record("R", n="long", s="string"), rows, **options)


SCALARS = [
    ("boolean", [True, False]),
    ("int", [0, -(2**31), 2**31 - 1]),
    ("long", [-(2**63), 2**63 - 1]),
    ("float", [0.5, math.inf]),
    ("double", [0.1, math.nan]),
    ("string", ["", "é\0😀"]),
    ("bytes", [b"", b"\xff"]),
    ({"type": "enum", "symbols": ["A", "B"]}, ["A", "B"]),
    ({"type": "fixed", "size": 2}, [b"\0\0", b"ab"]),
    (logical("int", "date"), [date(1, 1, 1), date(9999, 12, 31)]),
    (logical("int", "time-millis"), [time(23, 59, 59, 999000)]),
    (logical("long", "time-micros"), [time(1, 2, 3, 4)]),
    (logical("long", "timestamp-millis"), [datetime(1900, 1, 1, 0, 0, 0, 1000, UTC)]),
    (logical("long", "timestamp-micros"), [datetime(2024, 1, 1, 0, 0, 0, 1, UTC)]),
    (logical("long", "local-timestamp-micros"), [datetime(2024, 1, 1, 0, 0, 0, 1)]),
    (logical("bytes", "decimal", precision=38, scale=2), [Decimal("-1.28"), Decimal("0.00")]),
    (logical("fixed", "decimal", precision=9, scale=1, size=4), [Decimal("-0.1"), Decimal("2.5")]),
    (logical("long", "unheard-of"), [7]),
]
IRREGULAR = [
    ("null", [None]),
    (["long", "string", "null"], [1, "1", None]),
    (logical("bytes", "decimal", precision=50, scale=0), [Decimal(10**45)]),
]


def random_type(rng, leaves, depth):
    """A schema, and what makes a value of it."""
    shape = rng.choice(["leaf", "leaf", "array", "map", "record"] if depth else ["leaf"])
    name = f"N{rng.getrandbits(40)}"
    if shape == "leaf":
        schema, values = rng.choice(leaves)
        named = isinstance(schema, dict) and schema["type"] in ("enum", "fixed")
        schema, make = schema | {"name": name} if named else schema, lambda: rng.choice(values)
    else:
        (a, one), (b, other) = (random_type(rng, leaves, depth - 1) for _ in range(2))
        schema, make = {
            "array": ({"type": "array", "items": a}, lambda: [one() for _ in rng.choice(KEYS)]),
            "map": ({"type": "map", "values": a}, lambda: {k: one() for k in rng.choice(KEYS)}),
            "record": (record(name, a=a, b=b), lambda: {"a": one(), "b": other()}),
        }[shape]
    if schema == "null" or isinstance(schema, list) or rng.random() < 0.4:
        return schema, make
    return rng.sample(["null", schema], 2), lambda: make() if rng.random() < 0.7 else None


KEYS = ["", "a", "ab", "b c"]


@pytest.mark.parametrize("seed", range(40))
def test_random_schemas_read_as_fastavro_reads_them_and_write_back(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(sink, "BLOCK_BYTES", 10**6 if seed % 2 else 100)
    rng = random.Random(seed)
    irregular = seed % 8 == 0
    types = {f: random_type(rng, SCALARS + IRREGULAR * 4 * irregular, 3) for f in "xyz"}
    rows = [{f: make() for f, (_, make) in types.items()} for _ in range(12)]
    schema = record("R", **{f: type for f, (type, _) in types.items()})
    path = save(tmp_path / "in.avro", schema, rows, sync_interval=40)
    expected = by_fastavro(path)
    assert_same(read(Avro(path), 2000), expected)
    assert_same(read(Avro(path), fields="zx"), [(z, x) for x, _, z in expected])
    if not irregular:
        write(Avro(copy := tmp_path / "out.avro"), "xyz", expected, part_rows=6, batch_rows=3)
        assert_same(by_fastavro(copy), expected)
        assert_same(read(Avro(copy)), expected)


def test_schemas_with_names_and_without_a_record(tmp_path):
    tree = record("a.Tree", n="int", kids={"type": "array", "items": "Tree"})
    leaf = {"n": 2, "kids": []}
    assert read(Avro(save(tmp_path / "a", tree, [{"n": 1, "kids": [leaf]}]))) == [(1, [leaf])]
    twice = record("a.R", p=record("P", x="int"), q=["null", "P"], id=logical("string", "uuid"))
    row = {"p": {"x": 1}, "q": {"x": 2}, "id": str(uuid.UUID(int=1))}
    assert read(Avro(save(tmp_path / "b", twice, [row]))) == [tuple(row.values())]
    bare = Avro(save(tmp_path / "c", "string", ["a"]))
    assert (bare.fields, bare.collect()) == (("value",), [("a",)])


def test_an_array_in_blocks_that_give_their_size(tmp_path):
    schema, sync = record("R", a={"type": "array", "items": "long"}), bytes(range(16))
    data = bytes([3, 4, 2, 4, 2, 6, 0])  # -2 items in 2 bytes, then 1 item.
    path = tmp_path / "a.avro"
    path.write_bytes(b"".join([blocks.header(schema, "null"), sync, *blocks.block(1, data, sync)]))
    assert read(Avro(path)) == by_fastavro(path) == [([1, 2, 3],)]


@pytest.mark.parametrize("codec", [None, "snappy", "deflate", "bzip2", "xz"])
def test_codecs_both_ways(tmp_path, codec):
    path = numbers(tmp_path / "in.avro", 20, codec=codec or "null", sync_interval=50)
    rows = read_every_way(Avro(path))
    write(Avro(copy := tmp_path / "out.avro", compression=codec), "ns", rows, part_rows=7)
    assert rows == by_fastavro(path) == by_fastavro(copy)
    assert fastavro.reader(io.BytesIO(copy.read_bytes())).codec == (codec or "null")


@pytest.mark.parametrize("name", ["out", "out.avro"])
def test_batches_of_different_types_get_one_schema(tmp_path, name):
    paris = datetime(2024, 7, 1, tzinfo=ZoneInfo("Europe/Paris"))
    rows = [
        (None, 1, Decimal("1.5"), [], {"a": 1}, paris, timedelta(-1, 0, 1), pd.Timestamp(1)),
        ("", 0.5, Decimal("0.25"), [None], {"b c": 2}, None, None, None),
        ("a", None, None, [1], {}, paris.astimezone(UTC), timedelta(0), None),
    ]
    for sizes in ({}, {"part_rows": 1}, {"batch_rows": 1}):
        write(Avro(tmp_path / name, compression="zstd"), "abcdefgh", rows, **sizes)
        assert read(Avro(tmp_path / name)) == rows
    write(Avro(tmp_path / name, mode="append"), "hgfedcba", [rows[0][::-1]])
    assert read(Avro(tmp_path / name)) == [*rows, rows[0]]
    files = [*tmp_path.glob("out/*.avro"), *tmp_path.glob("*.avro")]
    assert len({str(fastavro.reader(io.BytesIO(f.read_bytes())).writer_schema) for f in files}) == 1


@pytest.mark.parametrize(
    "values",
    [[1, "a"], [2**64], [2**60 + 1, 0.5], [{1: 2}], [{}, [1]], [uuid.UUID(int=1)]],
    ids=repr,
)
def test_values_that_would_change_are_refused(tmp_path, values):
    for part_rows in (1, 2):
        with pytest.raises(WriteError, match="`v`"):
            write(Avro(tmp_path / "out.avro"), "v", [(value,) for value in values], part_rows)
    assert list(tmp_path.iterdir()) == []


def test_other_refusals(tmp_path):
    with pytest.raises(WriteError, match="cannot name a field `a b`"):
        Rows([1], "a b").write(Avro(tmp_path / "out")).run()
    with pytest.raises(WriteError, match="types or metadata would change"):
        write(Avro(numbers(tmp_path / "a.avro", 1), mode="append"), "ns", [(1, "a")])
    with pytest.raises(PlanError, match="`compression`"):
        Avro("a", compression="zip")


def test_folders(tmp_path):
    Rows([], ["k", "n"]).write(Avro(tmp_path / "empty")).run()
    assert (Avro(tmp_path / "empty").fields, Avro(tmp_path / "empty").count()) == (("k", "n"), 0)
    Rows([(1, "a"), (2, "b")], ["n", "k"]).write(Avro(tmp_path / "out"), partition_by="k").run()
    save(tmp_path / "out/k=b/z.avro", record("R", late="long"), [{"late": 3}])
    assert Avro(tmp_path / "out").filter(lambda k: k == "b").collect() == [
        (2, None, "b"),
        (None, 3, "b"),
    ]


def test_a_sample_is_small_spread_and_repeatable(tmp_path):
    source = Avro(numbers(tmp_path / "a.avro", 20_000, sync_interval=2000))._source()
    sample = source.sample(2**14)
    rows = to_rows(sample.frame)
    assert not sample.complete
    assert 100 < len(rows) < 2000
    assert rows == sorted(set(rows)) == to_rows(source.sample(2**14).frame)
    assert {n // 5000 for n, _ in rows} == {0, 1, 2, 3}
    whole = source.sample(2**20)
    assert (whole.complete, whole.frame.height) == (True, 20_000)


@pytest.mark.parametrize("fields", [None, ["flag"], []])
@pytest.mark.parametrize("count", [0, 4, 6])
@pytest.mark.parametrize("type", ["long", ["long", "string"]])
def test_a_block_with_a_wrong_count_of_rows(tmp_path, type, count, fields):
    schema = record("Row", flag="boolean", n=type)
    path = save(tmp_path / "a.avro", schema, [{"flag": True, "n": 7}] * 5)
    assert len(read(Avro(path), fields=fields)) == 5
    data = path.read_bytes()
    start = data.index(data[-16:]) + 16
    (path := tmp_path / "b.avro").write_bytes(data[:start] + blocks.long(count) + data[start + 1 :])
    with pytest.raises(ReadError, match="cannot be read as Avro"):
        read(Avro(path), fields=fields)


def test_a_file_that_is_cut_short_or_damaged(tmp_path):
    path = numbers(tmp_path / "a.avro", 30, codec="snappy", sync_interval=80)
    data, rows = path.read_bytes(), by_fastavro(path)
    for end in range(0, len(data), 7):
        if not data[:end].endswith(data[-16:]):
            (cut := tmp_path / f"{end}.avro").write_bytes(data[:end])
            with pytest.raises(ReadError, match="cannot be read as Avro"):
                read(Avro(cut))
    path.write_bytes(data[:-20] + bytes(4) + data[-16:])
    with pytest.raises(ReadError, match="checksum"):
        read(Avro(path))
    with pytest.warns(UserWarning, match="trap"):
        kept = Avro(path).trap(Null()).collect()
    assert 20 < len(kept) < 30
    assert kept == rows[: len(kept)]
