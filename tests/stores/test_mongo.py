import random
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from bson import Int64, ObjectId
from pymongo.collection import Collection
from pymongo.errors import AutoReconnect

import scaldbook as sb
from scaldbook import Mongo, PlanError, ReadError, Rows, StepError, WriteError
from scaldbook.formats.mongo import sink, source
from scaldbook.values.codec import to_rows
from tests.formats.support import assert_same, frame, shipped, write
from tests.stores.support import OPERATORS, check_pushdown, rows_of, run_until_killed, splits_of


@pytest.fixture
def tap(mongo_url, shop):
    return lambda name="t", *fields, **arguments: Mongo(mongo_url, name, *fields, **arguments)


def numbers(shop):
    return [document["n"] for document in shop.t.find().sort("_id")]


def test_splits_cover_ids_of_every_type(shop, tap):
    ids = [None, *range(100), *(f"{n:03}" for n in range(100)), {"a": 1}]
    ids += [ObjectId() for _ in range(100)]
    shop.t.insert_many([{"_id": id, "n": Int64(n)} for n, id in reversed(list(enumerate(ids)))])
    splits = splits_of(tap()._source(), 5)
    assert len(splits) >= 5
    assert_same(rows_of(splits), [(id, n) for n, id in enumerate(ids)])
    assert tap().count() == len(ids)
    shop.create_collection("v", viewOn="t", pipeline=[{"$match": {"n": 1}}])
    assert tap("v").collect() == tap("v").preview().rows == [(0, 1)]


def test_a_key_that_the_sample_lacks_is_not_dropped(shop, tap, monkeypatch):
    monkeypatch.setattr(source, "_SEARCHED_BYTES", 1000)
    shop.t.insert_many([{"_id": n, "n": n} for n in range(2000)])
    shop.t.update_one({"_id": 100}, {"$set": {"rare": "x"}})
    assert tap().fields == ("_id", "n")
    assert tap().preview().kind != "exact"
    with pytest.warns(UserWarning, match="`rare`"):
        assert tap().discard("_id").collect()[99:101] == [(99, None), (100, "x")]
    assert tap("t", ["rare", "a.b"]).collect()[100] == ("x", None)


def test_a_field_may_be_a_path(shop, tap):
    inner = [{"b": {"c": 1}}, [{"b": {"c": 2}}, {}], 3]
    shop.t.insert_many([*({"a": a} for a in inner), {"a.b.c": 4}])
    assert tap("t", ["a.b.c"]).collect() == [(1,), ([2, None],), (None,), (4,)]


def test_a_sample_is_small_spread_and_repeatable(shop, tap):
    shop.t.insert_many([{"_id": n} for n in range(20_000)])
    read = tap()._source()
    sample = read.sample(2**13)
    rows = to_rows(sample.frame)
    assert not sample.complete
    assert 100 < len(rows) < 2000
    assert rows == sorted(set(rows)) == to_rows(read.sample(2**13).frame)
    assert {n // 5000 for (n,) in rows} == {0, 1, 2, 3}
    before = read.version()
    shop.t.delete_one({})
    assert read.version() != before
    assert read.sample(2**20).complete


def test_a_pushed_filter_skips_only_what_python_would_drop(shop, tap):
    values = [None, 0, 1, 1.0, True, 2.5, float("nan"), "a", "1", [1], [], {"a": 1}, 2**53 + 1]
    rng = random.Random(0)
    shop.t.insert_many([{"a": a, "b": b} for a in values for b in values] + [{}])
    tests = [(f, op, v) for f in "ab" for op in OPERATORS for v in (1, True, 2.0**53, "a")]
    lists = [[test] for test in tests[:20]] + [rng.sample(tests, 2) for _ in range(10)]
    assert check_pushdown(tap("t", ["a", "b"]), lists) >= 10


def test_values_come_back_in_order(shop, tap):
    values = [None, "", True, 1, 2**63 - 1, float("nan"), b"\0", Decimal("1.10"), uuid.UUID(int=1)]
    values += [datetime(1900, 1, 1, 0, 0, 0, 1000, tzinfo=UTC), [1, [2**40]], {"a": {}}, ObjectId()]
    rows = [(value, "$n") for value in values]
    for mode, size in [("error", 1), ("replace", 99)]:
        write(tap(mode=mode), ["v", "s"], rows, part_rows=size)
        assert_same(tap().discard("_id").collect(), rows)
    assert shop.list_collection_names(filter={"name": {"$regex": "^_"}}) == []


@pytest.mark.parametrize(
    "value",
    [2**63, date.min, datetime(2024, 1, 1), datetime(2024, 1, 1, 0, 0, 0, 1, UTC), {1: 2}, [{1}]],
    ids=repr,
)
def test_values_that_would_change_are_refused(shop, tap, value):
    with pytest.raises(WriteError, match="`v` holds"):
        write(tap(), "v", [(value,)])
    assert "t" not in shop.list_collection_names()


def test_modes(shop, tap):
    Rows([], "n").write(tap()).run()
    assert tap().collect() == []
    failing = Rows([0], "n").map(n=lambda n: 1 // n)
    with pytest.raises(WriteError, match='mode="replace"'):
        failing.write(tap()).run()
    shop.t.create_index("n", unique=True)
    Rows([1, 2], "n").write(tap(mode="replace")).run()
    Rows([3], "n").write(tap(mode="append")).run()
    with pytest.raises(StepError):
        failing.write(tap(mode="replace")).run()
    assert sorted(numbers(shop)) == [1, 2, 3]
    assert "n_1" in shop.t.index_information()


@pytest.mark.parametrize(("mode", "at_once"), [("replace", 0), ("append", 0), ("append", 1000)])
def test_a_write_that_breaks_an_index_leaves_the_old_rows(shop, tap, monkeypatch, mode, at_once):
    monkeypatch.setattr(sink, "_TRANSACTION_ROWS", at_once)
    shop.t.insert_one({"_id": 7, "n": -1})
    shop.t.create_index("n", unique=True)
    with pytest.raises(WriteError, match="duplicate key"):
        Rows([*range(500), 0], "n").write(tap(mode=mode)).run()
    for repeated in (7, 8):
        rows = Rows([(6, 1), (repeated, 2), (repeated, 3)], ["_id", "n"])
        with pytest.raises(WriteError, match=r"`_id`|duplicate key"):
            rows.write(tap(mode=mode)).run()
    assert numbers(shop) == [-1]
    Rows([5], "n").write(tap(mode=mode)).run()
    assert numbers(shop) == [-1] * (mode == "append") + [5]


def test_a_reader_never_sees_part_of_a_small_append(shop, tap):
    shop.t.create_index("n", unique=True)
    with shop.t.watch() as changes:
        with pytest.raises(WriteError, match="duplicate key"):
            Rows([1, 2, 1], "n").write(tap(mode="append")).run()
        Rows([3, 4], "n").write(tap(mode="append")).run()
        first, second = next(changes), next(changes)
    assert (first["fullDocument"]["n"], second["fullDocument"]["n"]) == (3, 4)
    assert first["clusterTime"] == second["clusterTime"]


def test_a_retried_task_adds_no_rows_and_another_run_leaves_it_alone(shop, tap):
    output = tap(mode="replace")._sink().begin(("n",))
    shipped(output).write_part(0, [frame([(1,)], "n")])
    receipt = shipped(output).write_part(0, [frame([(1,)], "n")])
    Rows([0], "n").write(tap()).run()
    output.commit([receipt])
    assert numbers(shop) == [1]


def test_a_later_run_undoes_a_killed_append(shop, tap, mongo_url, monkeypatch):
    shop.t.insert_one({"n": -1})
    shop.t.create_index("n", unique=True)
    script = """
from scaldbook.formats.mongo import sink
sink._clear, sink._TRANSACTION_ROWS = die, 0
sb.Rows([1, 2, 1], "n").write(sb.Mongo(sys.argv[1], "t", mode="append")).run()
"""
    run_until_killed(script, mongo_url)
    staged = {"name": {"$regex": "^_"}}
    assert shop.list_collection_names(filter=staged)
    monkeypatch.setattr(sink, "_DEAD_AFTER_SECONDS", 0)
    with pytest.warns(UserWarning, match="did not finish. The 2 documents"):
        Rows([1], "n").write(tap(mode="append")).run()
    assert (sorted(numbers(shop)), shop.list_collection_names(filter=staged)) == ([-1, 1], [])


def test_an_append_whose_answer_is_lost_is_undone_so_that_its_job_can_run_again(
    shop, tap, monkeypatch
):
    def unanswered(*_):
        raise AutoReconnect("connection closed")

    shop.t.insert_one({"n": -1})
    monkeypatch.setattr(sink, "_TRANSACTION_ROWS", 0)
    monkeypatch.setattr(Collection, "delete_one", unanswered)
    with pytest.raises(WriteError, match="connection closed"):
        Rows([1, 2], "n").write(tap(mode="append")).run()
    assert numbers(shop) == [-1]


def test_a_collection_that_another_writer_has_just_made_is_not_replaced(shop, tap, monkeypatch):
    create = sink._create
    monkeypatch.setattr(sink, "_create", lambda *it: shop.t.insert_one({"n": 0}) and create(*it))
    with pytest.raises(WriteError, match="It exists"):
        Rows([1], "n").write(tap()).run()
    assert numbers(shop) == [0]
    shop.t.drop()
    Rows([1], "n").write(tap(mode="append")).run()
    assert sorted(numbers(shop)) == [0, 1]
    assert shop.list_collection_names(filter={"name": {"$regex": "^_"}}) == []


def test_a_job_may_not_write_its_input(shop, tap, mongo_url):
    shop.t.insert_one({"n": 1})
    shop.create_collection("v", viewOn="t", pipeline=[])
    same = Mongo(mongo_url.replace("127.0.0.1", "localhost"), "t", mode="append")
    for name in "tv":
        with pytest.raises(PlanError, match="the job's input"):
            tap(name).write(same).run()
    with sb.configure(partition_bytes=1):
        tap().write(tap("copy")).run()
    assert list(shop.copy.find()) == list(shop.t.find())


def test_missing_things(tap):
    with pytest.raises(ReadError, match="no such collection"):
        tap("nope").collect()
    with pytest.raises(PlanError, match="/database"):
        Mongo("mongodb://127.0.0.1", "t")
