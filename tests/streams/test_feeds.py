"""Feeds in whole streams: the examples, the command, and Kafka from end to end."""

import re
import runpy
import shutil
import signal
import subprocess
import sys
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import nbformat
import pytest

import scaldbook as sb
from scaldbook.cli import main
from tests.formats import s3
from tests.streams.feeds import PATIENCE, LineServer, MockCluster, Reading, until

ROOT = Path(__file__).parents[2]
WORD_COUNT = ROOT / "examples/live_word_count.py"
MINUTE = timedelta(minutes=1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "texts").mkdir()
    return tmp_path / "texts"


def words_in(folder):
    texts = (path.read_text(encoding="utf-8").lower() for path in folder.iterdir())
    return Counter(word for text in texts for word in re.findall("[a-z]+", text))


def stored():
    return dict(sb.Store("counts").collect())


def test_top_hashtags():
    example = runpy.run_path(ROOT / "examples/top_hashtags.py", run_name="__main__")
    posts = [post for minute in range(60) for post in example["posts_of"](minute)]
    counts = defaultdict(Counter)
    for post in posts:
        time = datetime.fromisoformat(post["time"])
        start = time.replace(minute=time.minute // 5 * 5, second=0)
        for end in start + 5 * MINUTE, start + 10 * MINUTE:
            counts[end].update(post["text"].split()[1:])
    expected = [
        (end, tag, n)
        for end in sorted(counts)
        for tag, n in sorted(counts[end].items(), key=lambda pair: (-pair[1], pair[0]))[:3]
    ]
    assert example["top"] == expected
    assert sorted(example["top_hashtags"](sb.Rows(posts)).collect()) == sorted(expected)


def test_one_word_count_as_a_batch_job_and_then_as_a_stream_that_ctrl_c_stops(folder, capsys):
    command = ["run", str(WORD_COUNT), "--input", "texts", "--store", "counts"]
    shutil.copy(ROOT / "sample_data/alice.txt", folder)
    main(command)
    assert stored() == words_in(folder)

    (folder / "a").write_text("Alice drains\n")
    main([*command, "--follow", "--drain"])
    assert stored() == words_in(folder)
    assert "Stopped after 1 row." in capsys.readouterr().out

    following = [sys.executable, "-m", "scaldbook", *command, "--follow"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(following, **pipes) as process:
        try:
            assert process.stderr.readline().startswith("Streaming. Ctrl-C stops it")
            (folder / "b").write_text("Alice follows\n")
            until(lambda: "follows" in stored())
        finally:
            process.send_signal(signal.SIGINT)
        printed, said = process.communicate(timeout=PATIENCE)
    assert (process.returncode, printed) == (0, "Stopped after 2 rows.\n")
    assert "Traceback" not in said
    assert stored() == words_in(folder)


def test_a_streaming_job_is_tested_on_rows():
    job = runpy.run_path(WORD_COUNT)["LiveWordCount"]
    test = sb.JobTest(job).arg("input", "in").arg("store", "counts").arg("follow")
    result = test.source(sb.Watch(sb.TextLine("in")), ["a b", "a"]).run()
    assert sorted(result.sink(sb.Store("counts"))) == [("a", 2), ("b", 1)]


def test_a_cell_that_streams_into_a_store_exports_as_a_job(folder):
    (folder / "a").write_text("x\nx\n")
    code = "%%scald\nWatch(TextLine('texts')).group_by('line').size().sum_into(Store('counts'))"
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), "live.ipynb")
    main(["export", "live.ipynb", "-o", "live.py"])
    main(["run", "live.py", "--drain"])
    assert stored() == {"x": 2}


def test_from_topic_to_topic_in_windows_across_a_restart():
    with MockCluster() as kafka:
        kafka.do("topic_create", "in", 2, 1)

        def send(minutes):
            given = ({"value": "x", "partition": n % 2, "timestamp": 60_000 * n} for n in minutes)
            kafka.send("in", given)

        windows = sb.Kafka("in", kafka.servers).window("time", 10 * MINUTE)
        counts = windows.group_by("window_end").size("value").rename(time="window_end")
        written = counts.write(out := sb.Kafka("out", kafka.servers))
        for minutes in range(10, 35), range(35, 61):
            send(minutes)
            with written.start() as stream:
                assert stream.drain(PATIENCE).progress.late == 0
        with Reading(out) as reading:
            ends = [datetime.fromtimestamp(600 * n, UTC) for n in range(2, 7)]
            assert sorted(reading.drain()) == [(None, "10", end) for end in ends]


def test_a_sockets_bad_line_goes_to_the_trap():
    with LineServer() as server:
        lines = sb.Socket(*server.address).trap(sb.JsonLine("bad.jsonl"))
        with lines.write(sb.TextLine("good.txt")).start() as stream:
            server.accept().sendall(b"a\n\xff\nb\n")
            assert stream.drain(PATIENCE).progress.trapped == 1
    assert Path("good.txt").read_text() == "a\nb\n"
    assert "not valid UTF-8" in Path("bad.jsonl").read_text()


def test_a_folder_in_an_object_store(program, tmp_path):
    with s3.running(program("weed"), tmp_path) as server:
        url = server.url("data/in")
        with Reading(sb.Watch(sb.Csv(url), ["n"])) as reading:
            for number in range(2):
                sb.Rows([number], "n").write(sb.Csv(url, mode="append")).run()
                assert reading.drain() == [(number,)]
        with Reading(sb.Watch(sb.Csv(url), ["n"]), reading.marks) as again:
            assert again.drain() == []
