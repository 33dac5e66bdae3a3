"""S3, against a real server on loopback."""

import gzip
import io
import pickle
import traceback
import uuid
from datetime import date
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

from scaldbook import Csv, DateRange, JsonLine, Parquet, Rows, TextLine
from scaldbook.errors import PlanError, ReadError, WriteError
from scaldbook.formats import listing, urls
from scaldbook.formats.base import Condition, Request
from scaldbook.formats.urls import Store
from scaldbook.values.codec import to_rows
from tests.caching.support import Calls
from tests.formats.s3 import READER, WRITER
from tests.formats.support import frame, names_in, read, write
from tests.streams.scripted import Scripted

FIELDS = ("n", "text")
ROWS = [(n, None if n % 7 == 0 else f'"é"\n{n},x') for n in range(60)]


@pytest.fixture
def here():
    return f"data/{uuid.uuid4().hex}"


def numbers(*values):
    return [(value,) for value in values]


@pytest.mark.parametrize(
    ("name", "tap"),
    [
        ("a.csv", Csv),
        ("a.csv.zst", Csv),
        ("csv", Csv),
        ("a.jsonl", JsonLine),
        ("a.parquet", Parquet),
        ("parquet", Parquet),
    ],
)
def test_what_is_written_reads_back_however_it_is_split(s3, here, name, tap):
    url = s3.url(f"{here}/{name}")
    write(tap(url), FIELDS, [(0, "replaced")])
    write(tap(url), FIELDS, ROWS[:40], part_rows=25)
    write(tap(url, mode="append"), FIELDS, ROWS[40:])
    assert read(tap(url)) == read(tap(url), 300) == ROWS
    assert to_rows(tap(url)._source().sample(10**6).frame) == ROWS
    assert len(s3.names(here)) == (1 if "." in name else 4)
    with pytest.raises(WriteError, match="exists"):
        write(tap(url, mode="error"), FIELDS, ROWS)


def test_a_path_names_the_same_files_as_on_a_disk(s3, here, save, tmp_path):
    names = [
        "a.txt",
        "b.log",
        "k=1/c.txt",
        "k=1/d/e.txt",
        "_tmp/f.txt",
        ".g.txt",
        "x [1]/h %41.txt",
    ]
    for name in names:
        save(name, name)
        s3.put(f"{here}/{name}", name)
    patterns = ["", "*", "*.txt", "?.log", "**/*.txt", "k=*/*.txt", "_tmp/*", "x [1]", "a.txt"]
    for pattern in patterns:
        assert read(TextLine(s3.url(f"{here}/{pattern}"))) == read(TextLine(tmp_path / pattern))
    assert read(TextLine(s3.url(f"{here}/a.txt"), path_field="file")) == [
        (0, "a.txt", f"s3://{here}/a.txt")
    ]
    assert read(TextLine(f"file://{tmp_path}/x%20[1]")) == [(0, names[-1])]


def test_a_stream_adds_parts_to_a_folder(s3, here):
    feed, out = Scripted("key", "n"), Parquet(s3.url(f"{here}/out"))
    for n in range(2):
        with feed.send(("01", n)).write(out, partition_by="key").start() as stream:
            stream.drain()
    assert out.collect() == [("01", 0), ("01", 1)]
    assert len(s3.names(here)) == 3


def test_dated_paths(s3, here):
    s3.put(f"{here}/day=2024-01-01/a.txt.gz", gzip.compress(b"one"))
    days, pattern = DateRange("2024-01-01", "2024-01-02"), s3.url(f"{here}/day=%Y-%m-%d")
    with pytest.raises(ReadError, match="no files for 2024-01-02"):
        read(TextLine(days.paths(pattern)))
    assert read(TextLine(days.paths(pattern, skip_missing=True))) == [(0, "one", date(2024, 1, 1))]


def test_parquet_fetches_only_the_groups_and_columns_that_it_needs(s3, here, monkeypatch):
    size = 40_000
    columns = {"n": range(size), "n.x": [{"y": [n]} for n in range(size)]}
    table = pa.table(columns | {"junk": [uuid.uuid4().hex for _ in range(size)]})
    pq.write_table(table, data := io.BytesIO(), row_group_size=size // 4)
    s3.put(f"{here}/a.parquet", data.getvalue())
    lengths, read_at = [], Store.read_at
    monkeypatch.setattr(
        Store, "read_at", lambda *given: lengths.append(given[3]) or read_at(*given)
    )
    tap, late = Parquet(s3.url(here)), [Condition("n", ">=", 35_000)]
    assert read(tap, fields=["n.x"], conditions=late) == [
        ({"y": [n]},) for n in range(30_000, size)
    ]
    assert sum(lengths) < len(data.getvalue()) / 4


def test_a_sample_fetches_little_of_a_large_file(s3, here, monkeypatch):
    s3.put(f"{here}/a.csv", data := "n\n" + "".join(f"{n:<99}\n" for n in range(300_000)))
    lengths, read_at = [], Store.read_at
    monkeypatch.setattr(
        Store, "read_at", lambda *given: lengths.append(given[3]) or read_at(*given)
    )
    found = Csv(s3.url(here))._source().sample(2**18).frame["n"].to_list()
    assert (found[0], found[-1], found == sorted(found)) == (0, 299_999, True)
    assert sum(lengths) < len(data) / 3


def test_a_file_that_is_replaced_is_neither_mixed_nor_stale(s3, here):
    s3.put(f"{here}/a.csv", "n\n1\n")
    source = Csv(s3.url(here))._source()
    version, splits = source.version(), source.splits(Request(("n",)), 100)
    s3.put(f"{here}/a.csv", "n\n2\n")
    assert source.version() != version
    assert to_rows(source.sample(100).frame) == numbers(2)
    s3.put(f"{here}/a.csv", "n\n33\n")
    with pytest.raises(ReadError, match="changed while"):
        list(splits[0].read())


class Killed(BaseException):
    pass


def killed_at(step, patch):
    """From that change to the store on, nothing more reaches it."""
    steps = count()
    for name in ("upload", "place", "delete", "delete_folder"):

        def change(*given, method=getattr(Store, name)):  # noqa: B008
            if next(steps) >= step:
                raise Killed
            return method(*given)

        patch.setattr(Store, name, change)


@pytest.mark.parametrize("earlier", [[], [(1, "a"), (2, "b")]])
def test_a_run_killed_at_any_request_leaves_the_old_output_or_the_new(s3, here, earlier):
    new, outcomes = [(3, "b"), (4, "c")], []
    whole = [*earlier[:1], *new]
    for step in count():
        folder = f"{here}/{step}/out"
        tap = Csv(s3.url(folder))
        if earlier:
            write(tap, FIELDS, earlier, partition_by=["text"])
        with pytest.MonkeyPatch.context() as patch:
            killed_at(step, patch)
            try:
                write(tap, FIELDS, new, partition_by=["text"])
                break
            except Killed:
                pass
        outcomes.append(rows := read(Csv(s3.url(f"{here}/{step}"), missing_ok=True)))
        assert rows in (earlier, whole)
        assert ("_SUCCESS" in s3.names(folder)) == bool(rows)
        one = read(Csv(s3.url(f"{folder}/text=b/*.csv"), missing_ok=True))
        assert one == [(n,) for n, text in rows if text == "b"]
        write(tap, FIELDS, new, partition_by=["text"])
        assert (read(tap), len(s3.names(folder))) == (whole, len(whole) + 1)
    assert (outcomes[0], outcomes[-1]) == (earlier, whole)


def test_a_commit_between_a_listing_and_its_manifest(s3, here, monkeypatch):
    tap, manifests = Csv(s3.url(here)), listing._manifests
    write(tap, ["n"], numbers(1, 2), part_rows=1)

    def late(*given):
        monkeypatch.undo()
        write(tap, ["n"], numbers(3, 4), part_rows=1)
        return manifests(*given)

    source = tap._source()
    monkeypatch.setattr(listing, "_manifests", late)
    assert read(source) == numbers(3, 4)


def test_the_last_run_to_begin_takes_over(s3, here):
    tap = Csv(s3.url(here))
    first = tap._sink().begin(("n",))
    receipts = [first.write_part(0, [frame(numbers(1), ["n"])]) for _ in "retried"[:2]]
    write(tap, ["n"], numbers(2))
    with pytest.raises(WriteError, match="Another run"):
        first.commit(receipts[1:])
    assert (read(tap), len(s3.names(here))) == (numbers(2), 2)


def test_files_of_others_are_refused_and_copied_parts_are_read(s3, here):
    write(Csv(s3.url(f"{here}/ours")), ["n"], numbers(1))
    part = s3.names(f"{here}/ours")[1]
    s3.system.copy_file(f"{here}/ours/{part}", f"{here}/theirs/{part}")
    with pytest.raises(WriteError, match="did not write"):
        write(Csv(s3.url(f"{here}/theirs")), ["n"], numbers(2))
    assert (s3.names(f"{here}/theirs"), read(Csv(s3.url(f"{here}/theirs")))) == ([part], numbers(1))


def test_parts_of_other_types_get_one_schema(s3, here):
    write(Parquet(s3.url(here)), ["n"], numbers(1))
    write(Parquet(s3.url(here), mode="append"), ["n"], numbers(None, 2.5), part_rows=1)
    assert pq.read_table(here, filesystem=s3.system)["n"].to_pylist() == [1.0, None, 2.5]


@pytest.mark.parametrize("sink", ["", "/a.csv", "/new"])
def test_writing_over_the_input_is_refused(s3, here, sink):
    s3.put(f"{here}/a.csv", "n\n1\n")
    with pytest.raises(PlanError, match="the job's input"):
        Csv(s3.url(here, READER)).write(Csv(s3.url(here + sink))).run()


@pytest.mark.parametrize(
    ("path", "keys", "writes", "message"),
    [
        ("absent/a.csv", WRITER, False, "bucket does not exist"),
        ("absent/out", WRITER, True, "bucket does not exist"),
        ("data/absent", WRITER, False, "No file matches"),
        ("data/ready", ("writer", "wr0ng-Secret-Key"), False, "denied|refused the keys"),
        ("data/ready", None, False, "no credentials"),
        ("data/out", READER, True, "lack permission"),
    ],
)
def test_errors_name_the_cause_and_no_key(s3, monkeypatch, path, keys, writes, message):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    tap = Csv(s3.url(path, keys))
    with pytest.raises(WriteError if writes else ReadError, match=message) as caught:
        Rows([1], "n").write(tap).run() if writes else tap.collect()
    assert f"s3://{path}" in str(caught.value)
    assert "Secret" not in "".join(traceback.format_exception(caught.value))


def test_a_job_on_ray_has_the_keys_and_shows_none(s3, here, cluster, scaldbook_home):
    write(Csv(s3.url(f"{here}/in")), FIELDS, ROWS, part_rows=30)
    pipe = Csv(s3.url(f"{here}/in", READER)).write(Parquet(s3.url(f"{here}/out")))
    pipe.submit().wait()
    assert Parquet(s3.url(f"{here}/out")).collect() == ROWS
    shown = f"{pipe.plan()}{pipe.plan().dot}".encode() + pickle.dumps(pipe.node.sink)
    records = [path for path in (scaldbook_home / "jobs").rglob("*") if path.is_file()]
    assert records
    for data in (shown, *map(Path.read_bytes, records)):
        assert b"r-Secret" not in data
        assert b"Secret+Key" not in data


@pytest.mark.parametrize("name", ["a.csv", "csv"])
def test_a_file_system_that_renames(tmp_path, monkeypatch, name):
    """HDFS needs a cluster, so Arrow's local file system stands in, making folders as HDFS does."""

    class Renaming(pyarrow.fs.LocalFileSystem):
        def copy_file(self, *_):
            raise AssertionError

    def upload(store, local, path, upload=Store.upload):
        assert "/_scaldbook" in path
        Path(store._key(path)).parent.mkdir(parents=True, exist_ok=True)
        upload(store, local, path)

    monkeypatch.setattr(urls, "_file_system", lambda _: Renaming())
    monkeypatch.setattr(Store, "upload", upload)
    tap = Csv(f"hdfs://127.0.0.1:8020{tmp_path}/{name}")
    for value in (1, 2):
        write(tap, ["n"], numbers(value))
    assert (read(tap), names_in(tmp_path)) == (numbers(2), [name])


@pytest.mark.parametrize(
    ("url", "path", "address"),
    [
        ("s3a://b//x/?.csv?region=r", "s3://b/x/?.csv", "s3://b/?region=r"),
        ("gs://anonymous@b/x/", "gs://b/x", "gs://anonymous@b/"),
        ("hdfs://host:8020/x/a@b", "hdfs://host:8020/x/a@b", "hdfs://host:8020/"),
        ("s3://id:a/b+cDEF%2Fg@b/x@y", "s3://b/x@y", "s3://id:a%2Fb%2BcDEF%2Fg@b/"),
        ("s3://id:12345/secret@b/x", "s3://b/x", "s3://id:12345%2Fsecret@b/"),
    ],
)
def test_urls(url, path, address):
    store, found = Store.parse(url)
    assert (found, getattr(store.address, "reveal", lambda: store.address)()) == (path, address)


@pytest.mark.parametrize("marker", ["", '{"committer": "magic"}'])
def test_our_parts_still_count_after_another_program_appends(s3, here, marker):
    write(Csv(s3.url(here)), ["n"], numbers(1))
    s3.put(f"{here}/part-00001-theirs.csv", "n\n2\n")
    s3.put(f"{here}/_SUCCESS", marker)
    assert read(Csv(s3.url(here))) == numbers(1, 2)


def test_a_snapshot_is_used_while_it_is_current_and_replaces_nothing_else(s3, tmp_path):
    calls = Calls(tmp_path / "calls")
    for n in (1, 1, 2):
        pipe = Rows([n], "n").map("n", "n", calls).snapshot(s3.url("data/snapshots/kept"))
        assert pipe.collect() == pipe.preview().rows == [(n,)]
    assert calls.take() == 2
    Rows([1], "n").write(Csv(s3.url("data/snapshots/mine"))).run()
    with pytest.raises(WriteError, match="a folder of its own"):
        Rows([1], "n").snapshot(s3.url("data/snapshots/mine")).count()
