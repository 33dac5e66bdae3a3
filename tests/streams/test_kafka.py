"""Kafka, through the real client, on librdkafka's mock cluster."""

import ctypes
import json
import pickle
import re
import uuid
from datetime import UTC, datetime, timedelta

import confluent_kafka
import pytest
from confluent_kafka import KafkaError

import scaldbook as sb
from scaldbook import credentials
from scaldbook.formats.feeds.kafka import cursor, sink, survey
from scaldbook.formats.feeds.kafka.merge import Merge, Partition
from scaldbook.runners.ray.remote import disks
from scaldbook.runners.run import Run
from tests.streams.feeds import PATIENCE, MockCluster, Reading, until

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)
PRODUCE, FETCH, OFFSET_COMMIT, FIND_COORDINATOR = 0, 1, 8, 10


def at(seconds):
    return int(NOON.timestamp() + seconds) * 1000


def values(rows):
    return [row[1] for row in rows]


@pytest.fixture(scope="module")
def kafka():
    with MockCluster(brokers=2) as cluster:
        cluster.elect_controller()
        yield cluster


@pytest.fixture
def topic(kafka):
    kafka.do("topic_create", name := uuid.uuid4().hex, 3, 1)
    return name


def test_a_clusters_nodes_check_that_they_reach_the_topic(kafka, topic):
    def problems(name):
        run = Run.of([sb.Kafka(name, kafka.servers).node])
        return [problem for need in disks.stores(run, ()) for problem in need.problems()]

    assert problems(topic) == []
    kafka.set_error("absent", KafkaError.UNKNOWN_TOPIC_OR_PART)
    assert "cannot be read" in problems("absent")[0]


def test_keys_values_times_and_tombstones(kafka, topic):
    given = [("k", "é"), (None, ""), ("k", None)]
    kafka.send(
        topic, [{"key": k, "value": v, "timestamp": at(0), "partition": 1} for k, v in given]
    )
    tap = sb.Kafka(topic, kafka.servers, partition_field="p", offset_field="o")
    with Reading(tap) as reading:
        assert reading.drain() == [(*pair, NOON, 1, at) for at, pair in enumerate(given)]
        assert reading.cursor.lag() == (0, "messages")


def test_bytes_that_are_not_text(kafka, topic):
    kafka.send(topic, [b"a", b"\xff", {"key": b"\xfe", "value": b"c", "partition": 0}])
    with Reading(sb.Kafka(topic, kafka.servers), fields=["value"]) as reading:
        assert reading.drain() == [("a",), ("c",)]
    ((error, record),) = reading.rejected
    assert "value at offset 1 of partition 0 is not valid utf-8" in str(error)
    assert record["value"] == b"\xff"
    with Reading(sb.Kafka(topic, kafka.servers, encoding=None)) as reading:
        assert values(reading.drain()) == [b"a", b"\xff", b"c"]


def test_a_backlog_comes_in_order_of_time_in_small_reads_across_restarts(kafka, topic, monkeypatch):
    monkeypatch.setattr(cursor, "_LEAST_HELD_BYTES", 20_000)
    monkeypatch.setattr(cursor, "_HELD_BYTES", 0)
    monkeypatch.setattr(cursor, "_AT_ONCE", 50)
    count, tap = 1500, sb.Kafka(topic, kafka.servers, options={"fetch.wait.max.ms": 5})
    kafka.send(
        topic, [{"value": str(n), "partition": n % 3, "timestamp": at(n)} for n in range(count)]
    )
    with Reading(tap) as reading:
        first = reading.until(bool, most=1000)
        assert len(first) < 20
        assert reading.cursor.lag() == (count - len(first), "messages")
        first += reading.until(lambda rows: len(rows) > 600, most=10_000)
        assert max(its.held_bytes for its in reading.cursor._partitions.values()) < 35_000
    with Reading(tap, reading.marks) as again:
        assert values(first + again.drain()) == list(map(str, range(count)))


def test_a_message_from_the_future_does_not_hold_its_partition_back(kafka, topic):
    times = [at(10**10 if n == 2 else n) for n in range(8)]
    kafka.send(
        topic, [{"value": str(n), "partition": n % 2, "timestamp": t} for n, t in enumerate(times)]
    )
    with Reading(sb.Kafka(topic, kafka.servers)) as reading:
        assert [value for value in values(reading.drain()) if value != "2"] == list("0134567")


def test_where_it_starts(kafka, topic):
    kafka.send(topic, [{"value": str(n), "partition": 0, "timestamp": at(n)} for n in range(3)])
    with Reading(sb.Kafka(topic, kafka.servers, start="latest")) as reading:
        assert reading.drain() == []
    kafka.send(topic, ["3"])
    with Reading(sb.Kafka(topic, kafka.servers, start="latest"), reading.marks) as reading:
        assert values(reading.drain()) == ["3"]


def test_a_start_in_time_is_asked_of_the_cluster(kafka, topic, monkeypatch):
    """The mock finds no offset by time, so its answer for one partition is given here."""
    kafka.send(topic, ["0", "1", "2", {"value": "old", "partition": 1}])
    offsets = cursor.Client.offsets

    def by_time(client, partitions, when):
        return {0: 1, 1: -1, 2: -1} if when == at(0) else offsets(client, partitions, when)

    monkeypatch.setattr(cursor.Client, "offsets", by_time)
    with Reading(sb.Kafka(topic, kafka.servers, start=NOON.replace(tzinfo=None))) as reading:
        assert values(reading.drain()) == ["1", "2"]


def test_a_new_partition_is_read_from_its_beginning(kafka, topic, monkeypatch):
    """The mock cannot add a partition, so the last one is hidden for a while."""
    describe, shown = survey.Client.describe, [0, 1]
    monkeypatch.setattr(survey.Client, "describe", lambda self: (describe(self)[0], shown.copy()))
    kafka.send(topic, [{"value": "new", "partition": 2}])
    tap = sb.Kafka(topic, kafka.servers, start="latest")
    with Reading(tap) as reading:
        assert reading.drain() == []
        before = dict(reading.marks)
        shown.append(2)
        assert values(reading.drain()) == ["new"]
    with Reading(tap, before) as restarted:
        assert values(restarted.drain()) == ["new"]


def test_messages_that_expired_unread_are_never_skipped_in_silence(kafka, topic):
    kafka.send(topic, ["a"])
    with Reading(sb.Kafka(topic, kafka.servers)) as reading:
        reading.drain()
    for value in "bcd":
        kafka.send(topic, [value])
    kafka.do("partition_delete_records", topic, 0, ctypes.c_int64(3))
    loss = "Offsets 1 to 2 of partition 0 were deleted"
    with (
        Reading(sb.Kafka(topic, kafka.servers), reading.marks) as strict,
        pytest.raises(sb.ReadError, match=loss),
    ):
        strict.drain()
    with (
        Reading(sb.Kafka(topic, kafka.servers, skip_lost=True), reading.marks) as lenient,
        pytest.warns(UserWarning, match=loss),
    ):
        assert values(lenient.drain()) == ["d"]


def test_a_partition_that_lost_its_end_is_refused_or_not_read_twice(kafka, topic):
    kafka.send(topic, ["a"])
    with Reading(tap := sb.Kafka(topic, kafka.servers)) as reading:
        reading.drain()
    marks = {name: re.sub("^1", "7", mark) for name, mark in reading.marks.items()}
    loss = "lost messages before offset 7"
    with Reading(tap, marks) as strict, pytest.raises(sb.ReadError, match=loss):
        strict.until(bool)
    with Reading(sb.Kafka(topic, kafka.servers, skip_lost=True), marks) as lenient:
        with pytest.warns(UserWarning, match=f"{loss}.* from offset 1"):
            assert lenient.until(lambda _: lenient.marks == reading.marks) == []
        kafka.send(topic, ["b"])
        assert values(lenient.drain()) == ["b"]


def test_a_topic_that_is_made_anew_is_not_read_from_the_old_offsets(kafka, topic):
    kafka.send(topic, ["old"])
    strict, lenient = (sb.Kafka(topic, kafka.servers, skip_lost=it) for it in (False, True))
    with Reading(strict) as stopping, Reading(lenient) as going:
        assert stopping.drain() == going.drain() != []
        marks = going.marks
        kafka.do("topic_delete", topic)
        kafka.do("topic_create", topic, 3, 1)
        kafka.send(topic, ["a", "b"])
        with pytest.raises(sb.ReadError, match="made anew"):
            stopping.drain()
        with pytest.warns(UserWarning, match="made anew"):
            assert values(going.drain())[-2:] == ["a", "b"]
    with pytest.raises(sb.ReadError, match="made anew"):
        Reading(strict, marks)
    with pytest.warns(UserWarning, match="made anew"), Reading(lenient, marks) as restarted:
        assert values(restarted.drain()) == ["a", "b"]
    assert restarted.marks == going.marks


def test_errors_that_pass_or_that_are_the_groups_fail_no_stream():
    with MockCluster() as kafka:
        kafka.send("t", ["a"])
        kafka.fail_requests(FIND_COORDINATOR, *[KafkaError.INVALID_GROUP_ID] * 10)
        kafka.fail_requests(FETCH, KafkaError.REQUEST_TIMED_OUT)
        tap = sb.Kafka("t", kafka.servers, options={"fetch.error.backoff.ms": 10})
        with Reading(tap) as reading:
            assert values(reading.drain()) == ["a"]


def test_a_drain_gets_past_the_markers_of_transactions(kafka, topic):
    producer = kafka.producer(**{"transactional.id": topic})
    producer.init_transactions(PATIENCE)
    for value in "ab":
        producer.begin_transaction()
        kafka.send(topic, [value], producer)
        producer.commit_transaction(PATIENCE)
    with Reading(sb.Kafka(topic, kafka.servers, offset_field="offset")) as reading:
        assert [(row[1], row[3]) for row in reading.drain()] == [("a", 0), ("b", 2)]
        assert reading.cursor.lag().amount == 0
    assert sorted(mark.split()[0] for mark in reading.marks.values()) == ["0", "0", "4"]


def test_a_drain_gets_past_an_aborted_transaction_at_the_end(kafka, topic, monkeypatch):
    add = Merge.add

    def hiding(merge, messages):  # As the client does when a real broker lists the aborted ones.
        return add(merge, [each for each in messages if each.value() != b"aborted"])

    monkeypatch.setattr(Merge, "add", hiding)
    producer = kafka.producer(**{"transactional.id": topic})
    producer.init_transactions(PATIENCE)
    for value, end in ("a", producer.commit_transaction), ("aborted", producer.abort_transaction):
        producer.begin_transaction()
        kafka.send(topic, [value], producer)
        end(PATIENCE)
    with Reading(tap := sb.Kafka(topic, kafka.servers)) as reading:
        assert values(reading.drain()) == ["a"]
        assert reading.cursor.lag().amount == 0
    monkeypatch.undo()
    kafka.send(topic, ["b"])
    with Reading(tap, reading.marks) as reading:
        assert values(reading.drain()) == ["b"]


def test_the_gaps_of_a_compacted_topic_are_no_loss():
    """The mock does not compact."""
    merge = Merge()
    merge.partitions[0] = its = Partition(0, 0)
    merge.add(confluent_kafka.Message(partition=0, offset=n, value=b"v") for n in (2, 7, 7, 30))
    assert [message[2] for message in merge.take([], 100)] == [2, 7]
    assert its.given == 8
    assert [message[2] for message in merge.take([], 100)] == [30]


def test_it_waits_for_a_broker_that_is_down():
    with MockCluster() as kafka:
        kafka.send("t", ["a"])
        tap = sb.Kafka("t", kafka.servers, options={"reconnect.backoff.max.ms": 100})
        with Reading(tap) as reading:
            assert values(reading.drain()) == ["a"]
            kafka.do("broker_set_down", 1)
            has_ended = reading.cursor.end()
            reading.until(lambda _: reading.cursor.trouble)
            assert not has_ended()
            with pytest.raises(sb.ReadError, match=r"No broker answers: .*Connection refused"):
                tap.preview()
            with pytest.raises(sb.WriteError, match="No broker answers"):
                sb.Rows(["x"], "value").write(tap).run()
            kafka.do("broker_set_up", 1)
            kafka.send("t", ["b"])
            assert values(reading.drain()) == ["b"]
            assert not reading.cursor.trouble


def test_a_topic_that_is_not_there(kafka, topic):
    kafka.set_error(topic, KafkaError.UNKNOWN_TOPIC_OR_PART)
    with pytest.raises(sb.ReadError, match="Unknown topic"):
        sb.Kafka(topic, kafka.servers).preview()


@pytest.mark.parametrize("refusals", [0, 2])
def test_a_group_hears_of_commits_and_not_of_previews(kafka, topic, refusals):
    kafka.send(topic, ["a", "b"])
    tap = sb.Kafka(topic, kafka.servers, options={"group.id": topic})
    observer = confluent_kafka.Consumer({"bootstrap.servers": kafka.servers, "group.id": topic})

    def committed():
        return observer.committed([confluent_kafka.TopicPartition(topic, 0)], PATIENCE)[0].offset

    assert values(tap.preview(seconds=PATIENCE).rows) == ["a", "b"]
    assert committed() == confluent_kafka.OFFSET_INVALID
    kafka.fail_requests(OFFSET_COMMIT, *[KafkaError.INVALID_COMMIT_OFFSET_SIZE] * refusals)
    with Reading(tap) as reading:
        reading.drain()
        until(lambda: committed() == 2)
        kafka.send(topic, ["c"])
        reading.drain()
    assert committed() == 3
    observer.close()


def test_a_sink_writes_what_the_tap_reads(kafka, topic):
    rows = [(f"k{n % 7}", str(n) if n % 50 else None, NOON + timedelta(0, n)) for n in range(2000)]
    with sb.configure(partition_bytes=4000):
        sb.Rows(rows, ["key", "value", "time"]).write(tap := sb.Kafka(topic, kafka.servers)).run()
    with Reading(tap) as reading:
        assert reading.drain() == rows
    places = {(message.key(), message.partition()) for message in kafka.messages(topic)}
    assert len(places) == 7


def test_other_rows_go_as_json_and_one_field_as_it_is(kafka, topic):
    sb.Rows([("é", 2, NOON)], ["word", "n", "time"]).write(
        sb.Kafka(topic, kafka.servers, key="word", options={"transactional.id": topic})
    ).run()
    sb.Rows([b"\xff", 7], "raw").write(sb.Kafka(topic, kafka.servers)).run()
    found = {message.value(): message.key() for message in kafka.messages(topic)}
    assert found.pop(b"\xff") is found.pop(b"7") is None
    ((value, key),) = found.items()
    assert (json.loads(value), key) == (
        {"word": "é", "n": 2, "time": NOON.isoformat()},
        "é".encode(),
    )


def test_a_job_that_fails_sends_nothing(kafka, topic):
    numbers = sb.Rows(range(1000), "n").map_to(value=lambda n: 1 / (999 - n))
    with sb.configure(partition_bytes=500), pytest.raises(sb.StepError):
        numbers.write(sb.Kafka(topic, kafka.servers)).run()
    assert kafka.messages(topic) == []


def test_a_job_that_fails_while_it_sends_aborts_its_transaction(kafka, topic, monkeypatch):
    deliver = sink._Sender._deliver

    def failing(sender, messages):
        deliver(sender, messages)
        raise OSError("The spool is gone")

    monkeypatch.setattr(sink._Sender, "_deliver", failing)
    tap = sb.Kafka(topic, kafka.servers, options={"transactional.id": topic})
    with pytest.raises(OSError, match="The spool is gone"):
        sb.Rows(["a"], "value").write(tap).run()
    with Reading(sb.Kafka(topic, kafka.servers)) as reading:
        reading.drain()
    ends = sorted(mark.split()[0] for mark in reading.marks.values())
    assert ends == ["0", "0", "2"]  # The message, and the marker that ends its transaction.


def test_a_message_that_is_not_delivered_fails_the_job(kafka, topic):
    tap = sb.Kafka(topic, kafka.servers)
    kafka.fail_requests(PRODUCE, KafkaError.TOPIC_AUTHORIZATION_FAILED)
    with pytest.raises(sb.WriteError, match="authorization failed"):
        sb.Rows(["a"], "value").write(tap).run()
    with pytest.raises(sb.WriteError, match="999,965 bytes is too large"):
        sb.Rows(["a", "b" * 999_965], "value").write(tap).run()
    sb.Rows(["c" * 999_964], "value").write(tap).run()
    assert [message.value()[:1] for message in kafka.messages(topic)] == [b"c"]
    with pytest.raises(sb.WriteError, match="`time` must be a datetime"):
        sb.Rows([("a", "noon")], ["value", "time"]).write(tap).run()


def test_secrets_stay_out_of_plans_and_errors(kafka, topic):
    tap = sb.Kafka(topic, kafka.servers, options={"sasl.password": "open-sesame-77", "bad": 1})
    secret = "open-" + "sesame-77"
    for node in tap.node, sb.Rows([1], "n").write(tap).node:
        pickled = pickle.dumps(node)
        assert secret.encode() not in pickled
        assert list(credentials.named_in(pickled).values()) == [secret]
    with pytest.raises(sb.ReadError, match='No such configuration property: "bad"'):
        tap.preview()
    with pytest.raises(sb.PlanError, match=r"ssl\.key\.password") as refused:
        sb.Kafka("t", "", options={"ssl.key.password": "only-here"}, start="now")
    assert "only-" + "here" not in str(refused.value)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"servers": ""}, "`servers` must be"),
        ({"servers": "ann:pw@host:9092"}, "A password goes in `options`"),
        ({"start": "now"}, "`start` must be"),
        ({"options": {"enable.auto.commit": True}}, "cannot be set"),
        ({"offset_field": "key"}, "named twice"),
    ],
)
def test_bad_arguments(arguments, said):
    with pytest.raises(sb.PlanError, match=said):
        sb.Kafka(**{"topic": "t", "servers": "127.0.0.1:1"} | arguments)
