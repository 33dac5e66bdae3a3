"""`scaldbook run` and `scaldbook jobs`."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import termios
from collections import Counter
from contextlib import suppress

import pytest

import scaldbook as sb
from scaldbook.runners.ray.files import wait_until

COMMAND = [sys.executable, "-m", "scaldbook"]
WORDS = ["word_count.py", "--input", "sample_data/alice.txt", "--output", "out.tsv"]
PATIENCE = 200

STUCK = """
    import pathlib, time

    def stick(n):
        pathlib.Path("started").touch()
        while True:
            time.sleep(0.05)

    class Stuck(sb.Job):
        def build(self, args):
            return sb.Rows([1], "n").map(m=stick).write(sb.Tsv("out.tsv"))
"""


def word_counts(folder):
    words = Counter(re.findall("[a-z]+", (folder / "sample_data/alice.txt").read_text().lower()))
    return sorted(words.items(), key=lambda pair: (-pair[1], pair[0]))


def as_tsv(counts):
    return "".join(f"{word}\t{n}\n" for word, n in [("word", "n"), *counts])


def test_a_local_run(command, folder):
    done = command("run", *WORDS, "--skip", "the", "and", "--local", "--min_count=50")
    counts = [(w, n) for w, n in word_counts(folder) if n >= 50 and w not in ("the", "and")]
    assert (done.code, done.err) == (0, "")
    assert (folder / "out.tsv").read_text() == as_tsv(counts)
    assert done.out.startswith(f"Wrote out.tsv: {len(counts)} rows")


def test_a_local_run_imports_only_the_parts_that_it_uses(folder):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "run", *WORDS]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = re.findall(r"\| +([\w.]+)$", said, re.MULTILINE)
    assert {"polars", "scaldbook.runners.scheduler"} <= set(imported)
    unused = (
        r"(ray|pandas|IPython|sqlglot|graphviz|http|scaldbook\.(queries|notebook|display\.dot"
        r"|formats\.(feeds|database|mongo|avro)|runners\.(preview|ray\.record|streams\.passes)))\b"
    )
    assert [name for name in imported if re.match(unused, name)] == []


def test_help_needs_no_arguments(command):
    done = command("run", "word_count.py", "--help")
    assert done.code == 0
    assert "Counts the words of a text." in done.out
    assert re.search(r"--input VALUE +a text file, a folder or a glob \(required\)", done.out)
    assert re.search(r"--min-count VALUE +leave out rarer words \(default: 1\)", done.out)


def test_the_plan_writes_nothing(command, folder):
    done = command("run", *WORDS, "--plan")
    assert (done.code, done.err) == (0, "")
    assert 'write(Tsv("out.tsv"))' in done.out
    assert not (folder / "out.tsv").exists()


@pytest.mark.parametrize("verb", ["run", "submit"])
def test_a_dry_run_stops_sinks_that_the_script_runs_itself(command, script, folder, verb):
    job = f"""
        class Eager(sb.Job):
            def build(self, args):
                rows = sb.Rows([1], "n").trap(sb.Null()).collect()
                sb.Rows(rows, ["n"]).write(sb.Tsv("out.tsv")).{verb}()
    """
    script(job)
    done = command("run", "job.py", "--plan")
    assert (done.code, 'write(Tsv("out.tsv"))' in done.out) == (0, True)
    script(job + "    Eager().run()")
    for option in ("--plan", "--help"):
        done = command("run", "job.py", option)
        assert (done.code, "as it is loaded" in done.err) == (2, True)
    assert not (folder / "out.tsv").exists()


def test_no_message_shows_a_password(command, script):
    url = "postgresql://ann:pass-word@db/shop"
    script(f"""
        class Load(sb.Job):
            def build(self, args):
                int(args.optional("url", "{url}"))
    """)
    for words in [[], ["--help"], [url], ["--url", url, "more"], ["--local", url]]:
        done = command("run", "job.py", *words)
        assert "ann:***@db" in done.out + done.err
        assert "pass-word" not in done.out + done.err


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ([*WORDS, "--min-cuont", "3"], 2, "no argument --min-cuont. Did you mean --min-count?"),
        ([*WORDS, "--loc"], 2, "no argument --loc."),
        ([*WORDS, "--local", "extra"], 2, "'extra'"),
        ([*WORDS, "--skip", "a", "--local", "extra"], 2, "'extra'"),
        (WORDS[:1], 2, "needs --input, --output."),
        ([*WORDS, "--local", "--ray"], 2, "not allowed with"),
        ([*WORDS, "--detach"], 2, "needs --ray"),
        (["components.py", "--ray", "--detach"], 2, "cannot run a job with `next` or `yield`"),
        (["absent.py"], 2, "There is no script absent.py"),
        (["tutorial.ipynb"], 2, "scaldbook export tutorial.ipynb"),
        (["latest_row.py"], 2, "has no subclass of scaldbook.Job"),
        (["word_count.py:Other"], 2, "word_count.py:WordCount"),
        ([], 2, "name the job's script"),
        (["word_count.py", "--input", "absent", "--output", "out.tsv"], 1, "No file matches"),
    ],
)
def test_refusals(command, folder, words, code, message):
    done = command("run", *words)
    assert (done.code, done.out) == (code, "")
    assert message in done.err
    assert not (folder / "out.tsv").exists()


@pytest.mark.parametrize(
    ("line", "option", "message"),
    [
        ("rows.map(m=lambda n: 1 / n)", "--local", r"ZeroDivisionError(?s:.*)line 6(?s:.*)n=0"),
        ("rows.map(m=lambda n: 1 / n)", "--plan", "ZeroDivisionError"),
        ("rowz", "--local", r'call last\):\n  File ".*job.py", line 6, in build\n'),
        ("rows +* 1", "--local", r'^  File ".*job.py", line 6\n'),
    ],
)
def test_a_failure_names_the_users_line(command, script, line, option, message):
    script(f"""
        class Broken(sb.Job):
            def build(self, args):
                rows = sb.Rows([1, 0], "n")
                return ({line}).write(sb.Null())
    """)
    done = command("run", "job.py", option)
    assert done.code == 1
    assert re.search(message, done.err)


def test_the_head_of_a_chain_is_the_scripts_job(command, script):
    script("""
        class Last(sb.Job):
            def build(self, args):
                return sb.Csv("a.csv").write(sb.Csv("b.csv"))

        class First(sb.Job):
            def build(self, args):
                return sb.Rows([1], "n").write(sb.Csv("a.csv"))

            def next(self, args, report):
                return Last()

        if __name__ == "__main__":
            raise SystemExit(9)
    """)
    assert re.findall(r"Wrote (\S+):", command("run", "job.py").out) == ["a.csv", "b.csv"]
    assert re.findall(r"Wrote (\S+):", command("run", "job.py:Last").out) == ["b.csv"]


def test_a_terminal_gets_a_bar(folder):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    with subprocess.Popen([*COMMAND, "run", *WORDS], stdout=subprocess.PIPE, stderr=theirs) as run:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # noqa: PTH123
            while more := terminal.read(4096):
                shown += more
        assert run.stdout.read().startswith(b"Wrote out.tsv")
    assert re.search(rb"\d+% \|", shown)
    assert run.returncode == 0


@pytest.mark.parametrize(
    ("where", "number"), [("--local", signal.SIGTERM), ("--ray", signal.SIGINT)]
)
def test_an_interrupt_cancels(folder, script, cluster, where, number):
    script(STUCK)
    (folder / "out.tsv").write_text("old")
    before = set(folder.iterdir())
    with subprocess.Popen([*COMMAND, "run", "job.py", where], stderr=subprocess.PIPE) as run:
        wait_until(lambda: (folder / "started").exists() or run.poll() is not None, PATIENCE)
        run.send_signal(number)
        said = run.stderr.read().decode()
    assert run.returncode == 128 + number, said
    assert (folder / "out.tsv").read_text() == "old"
    assert set(folder.iterdir()) - before == {folder / "started"}
    if where == "--ray":
        assert sb.attach(said.split()[1]).status == "cancelled"


def test_a_run_on_ray_and_what_jobs_says_of_it(command, script, folder, cluster):
    (folder / "neighbour.py").write_text(
        "def double(n):\n    print('doubling')\n    return 2 * n\n"
    )
    script("""
        from dataclasses import dataclass
        from neighbour import double

        @dataclass(frozen=True)
        class Pair:
            n: "int"
            twice: "int"

        class Pairs(sb.Job):
            def build(self, args):
                pairs = sb.TypedPipe.of(range(30)).map(lambda n: Pair(n, double(n)))
                return pairs.write(sb.Csv("pairs.csv"))
    """)
    done = command("run", "job.py", "--ray")
    assert (done.code, done.out.splitlines()[0]) == (0, "Wrote pairs.csv: 30 rows")
    job = done.err.split()[1]
    assert re.search(rf"^{job} +succeeded .*pairs\.csv", command("jobs").out, re.MULTILINE)
    assert command("jobs", "status", job).out.startswith("succeeded\n")
    assert command("jobs", "logs", job).out.count("doubling") == 30
    assert "Pair(n, double(n))" in command("jobs", "plan", job).out
    assert command("jobs", "wait", job).out == done.out
    shown = command("jobs", "result", job, "--rows", "3").out
    assert re.findall(r"^ *(\d+) +(\d+)$", shown, re.MULTILINE) == [
        ("0", "0"),
        ("1", "2"),
        ("2", "4"),
    ]
    rows = map(json.loads, command("jobs", "result", job, "--json").out.splitlines())
    assert list(rows) == [{"n": n, "twice": 2 * n} for n in range(30)]
    assert command("jobs", "cancel", job).code == 1


def test_a_detached_job(command, script, cluster):
    script(STUCK)
    job = command("run", "job.py", "--ray", "--detach").out.strip()
    assert command("jobs", "wait", job, "--timeout", "0.1").code == 124
    assert command("jobs", "cancel", job).code == 0
    for action in ("wait", "result"):
        done = command("jobs", action, job)
        assert (done.code, "was cancelled" in done.err) == (1, True)


def test_a_failure_on_ray(command, script, cluster):
    script("""
        class Broken(sb.Job):
            def build(self, args):
                return sb.Rows([0], "n").map(m=lambda n: 1 / n).write(sb.Null())
    """)
    done = command("run", "job.py", "--ray")
    assert (done.code, "ZeroDivisionError" in done.err) == (1, True)
    assert re.match("failed\n(?s:.*)row +n=0", command("jobs", "status", done.err.split()[1]).out)


def test_an_unknown_job(command):
    done = command("jobs", "status", "nothing")
    assert (done.code, "no job 'nothing'" in done.err) == (1, True)
