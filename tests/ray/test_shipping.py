"""What goes to a remote cluster, and how it is reached, with no cluster."""

import importlib
import io
import pickle
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import metadata

import cramjam
import polars as pl
import pytest

import scaldbook as sb
from scaldbook.formats.null import NullSink
from scaldbook.plan.graph import walk
from scaldbook.runners.local import LocalBackend
from scaldbook.runners.ray import destination, pickling
from scaldbook.runners.ray.remote import connection, disks, inputs, modules, shipment, start
from scaldbook.runners.ray.remote.endpoint import Endpoint, MissingError
from scaldbook.runners.ray.remote.uses import Uses
from scaldbook.runners.run import Run
from scaldbook.runners.scheduler import execute
from scaldbook.values.frames import from_ipc
from tests.formats import s3
from tests.ray.support import output_of, start_script, write_files


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.setenv("SCALDBOOK_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(connection, "_chosen", "ambient")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    before = set(sys.modules)
    yield tmp_path
    for name in set(sys.modules) - before:
        if name.partition(".")[0] in ("shapes", "units", "helpers"):
            del sys.modules[name]


def shipped(pipe, whole=()):
    uses = Uses(Run.of([pipe.node]))
    return sorted(modules.users_files([*uses.required, *uses.possible], whole)), uses.required


def test_a_class_in_the_rows_ships_its_module_and_all_that_it_imports(folder):
    write_files(
        folder,
        {
            "shapes/__init__.py": "from .flat import Square",
            "shapes/flat.py": """
                import json, numpy
                class Square:
                    def area(self):
                        import units.metric
            """,
            "shapes/solid.py": "",
            "shapes/table.csv": "",
            "shapes/.env": "",
            "units/metric.py": "from . import imperial",
            "units/imperial.py": "from . import metric",
            "notes.py": "",
        },
    )
    pipe = sb.Rows([importlib.import_module("shapes").Square()], "shape")
    needed = ["shapes/__init__.py", "shapes/flat.py", "units/imperial.py", "units/metric.py"]
    assert shipped(pipe)[0] == needed
    assert shipped(pipe, ["shapes"])[0] == sorted([*needed, "shapes/solid.py", "shapes/table.csv"])
    with pytest.raises(sb.ClusterError, match="'nothing', which cannot be imported"):
        shipped(pipe, ["nothing"])


def test_a_function_needs_what_it_uses_and_not_what_its_module_imports(folder):
    write_files(
        folder,
        {
            "helpers.py": """
                import duckdb, numpy
                def root(n):
                    import yaml
                    try:
                        import ujson
                    except ImportError:
                        pass
                    return numpy.sqrt(n)
            """
        },
    )
    pipe = sb.Rows([4], "helpers").map("helpers", "r", importlib.import_module("helpers").root)
    files, required = shipped(pipe)
    assert (files, sorted(required)) == ([], ["numpy", "yaml"])


def here_and_carried(pipe, folder):
    """What a run gives from its files, and then from a copy of it, once the files are gone."""

    def attempt(run):
        try:
            outcome = execute(run, LocalBackend())
        except sb.ScaldbookError as error:
            return str(error)
        progress = outcome.progress
        return outcome.collected[0].rows(), progress.notes, progress.trapped, progress.rows

    run = Run.of([pipe.node])
    pickled = pickling.dumps(inputs.carrying(run, disks.sort_inputs(run, ())[0]))
    here = attempt(run)
    for file in folder.glob("*.*"):
        file.unlink()
    return here, attempt(pickle.loads(pickled))


NUMBERS = "".join(f"{n},{n % 7}\n" for n in range(100_000))
LATE_TEXT = f"n,k\n{NUMBERS}0,many\n{NUMBERS}"
RAGGED = f"n,k\n{NUMBERS}1,2,3\n{NUMBERS}"


@pytest.mark.parametrize(
    ("text", "build"),
    [
        (LATE_TEXT, lambda rows: rows.group_by("k").size().sort_by("size", "k")),
        (LATE_TEXT, lambda rows: rows.group_all().sum("n")),
        (RAGGED, lambda rows: rows.group_all().sum("n")),
        (RAGGED, lambda rows: rows.trap(sb.Null()).group_all().sum("n")),
        ("n,k\n1,a\n0,b\n", lambda rows: rows.map(m=lambda n: 1 // n)),
        ("n,k\n1,a\n0,b\n", lambda rows: rows.project("n") + rows.map_to(n=lambda k: k)),
        ("n,k\n", lambda rows: rows),
    ],
    ids=["widened", "unused", "unreadable", "trapped", "failing", "twice", "empty"],
)
def test_a_carried_input_gives_what_its_file_gives(folder, text, build):
    (folder / "in.csv").write_text(text)
    here, carried = here_and_carried(build(sb.Csv("in.csv")), folder)
    assert carried == here


@pytest.mark.parametrize("keep", [lambda rows: rows, sb.Pipe.cache], ids=["plain", "cached"])
def test_fields_and_folders_that_a_job_does_not_read_stay_here(folder, keep):
    write_files(
        folder, {"days/d=1/a.csv": "n,card\n1,4111\n", "days/d=2/a.csv": "n,card\n2,5500\n"}
    )
    pipe = keep(sb.Csv("days")).filter(lambda d: d == 1).project("n")
    run = Run.of([pipe.node])
    run = inputs.carrying(run, disks.sort_inputs(run, ())[0])
    [recording] = walk(run.roots)[0].source._recordings
    batches = [batch for split in recording.splits for batch in split.events]
    held = [from_ipc(bytes(cramjam.zstd.decompress(batch))).to_dicts() for batch in batches]
    assert held == [[{"n": 1, "d": 1}]]
    assert execute(run, LocalBackend()).collected[0].rows() == [(1,)]


def test_a_job_with_no_sink_gets_the_rows_that_its_debug_shows(folder):
    (folder / "in.csv").write_text("n\n1\n2\n")
    run = Run.of([sb.Csv("in.csv").debug().filter(lambda n: n > 1).node])
    driven = inputs.carrying(run, disks.sort_inputs(run, ())[0]).into(NullSink())
    assert execute(driven, LocalBackend()).debugged[0].head.rows() == [(1,), (2,)]


def test_an_error_on_a_carried_input_shows_the_fields_that_were_shipped(folder):
    (folder / "in.csv").write_text("n,k,card\n1,a,4111\n0,b,5500\n")
    run = Run.of([sb.Csv("in.csv").map(m=lambda n: 1 // n).project("k", "m").node])
    with pytest.raises(sb.StepError) as raised:
        execute(inputs.carrying(run, disks.sort_inputs(run, ())[0]), LocalBackend())
    assert raised.value.row == {"n": 0, "k": "b"}


def test_a_snapshot_may_narrow_what_is_asked_of_a_carried_input(folder):
    (folder / "in.csv").write_text("n,k\n1,5\n2,6\n3,7\n")
    some = sb.Csv("in.csv").filter(lambda n: n > 1)
    kept = some.snapshot("kept")
    kept.count()
    both = kept.project("n") + some.filter(lambda n: n < 3).project("n")
    here, carried = here_and_carried(both, folder)
    assert carried[0] == here[0] == [(2,), (3,), (2,)]


def test_one_reader_of_a_carried_input_does_not_fail_on_the_field_of_another(folder):
    (folder / "in.csv").write_text("n,k\n1,2\n2,x\n3,4\n")
    ns, ks = (sb.Csv("in.csv", types={"k": int}) for _ in "nk")
    both = ns.project("n") + ks.map_to(n=lambda k: k).trap(sb.Null())
    here, carried = here_and_carried(both, folder)
    assert carried == here
    assert here[0] == [(1,), (2,), (3,), (2,), (4,)]


def test_a_carried_input_does_not_fail_on_a_folder_that_the_filter_skips(folder):
    write_files(folder, {"days/d=1/a.csv": "n\n1\n", "days/d=2/a.csv": "n\nx\n"})
    first = sb.Csv("days", types={"n": int}).filter(lambda d: d == 1)
    here, carried = here_and_carried(first, folder)
    assert carried == here
    assert here[0] == [(1, 1)]


def test_a_carried_input_may_gain_a_field(folder):
    lines = '{"n": 1}\n' * 200_000
    (folder / "in.jsonl").write_text(lines + '{"n": 2, "late": 3}\n' + lines)
    here, carried = here_and_carried(sb.JsonLine("in.jsonl").filter(lambda n: n == 2), folder)
    assert carried == here
    assert here[0] == [(2, 3)]


def test_a_carried_input_is_held_compressed(folder):
    pl.DataFrame({"text": ["x" * 500] * 20_000}).write_parquet("in.parquet")
    pipe = sb.Parquet("in.parquet")
    run = inputs.carrying(Run.of([pipe.node]), {pipe.node.source.token})
    assert len(pickling.dumps(run)) < 100_000


def test_the_smallest_inputs_are_shipped_and_the_rest_must_be_the_same_there(folder, monkeypatch):
    write_files(folder, {"small.txt": "a\n", "logs/1.txt": "b\n" * 20, "logs/2.txt": "c\n" * 20})
    monkeypatch.setattr(inputs, "MOST_BYTES", 50)
    small = sb.TextLine("small.txt")
    tokens, needs = disks.sort_inputs(Run.of([(sb.TextLine("logs") + small).node]), ())
    assert tokens == {small.node.source.token}
    write_files(folder, {"logs/1.txt": "b\n" * 30, "logs/2.txt": "d\n" * 20})
    [problem] = [problem for need in needs for problem in need.problems()]
    assert "2.txt is another file than yours" in problem


def test_every_local_output_is_checked_and_no_other(folder):
    pipe = sb.Rows([1], "n").trap(sb.JsonLine("bad.jsonl")).write(sb.Null())
    pipe = pipe.write(sb.Database(f"sqlite:///{folder}/out.db", "numbers")).write(sb.Tsv("out"))
    paths = [output.path for output in disks.outputs(Run.of([pipe.node]), (), "id")]
    assert paths == [str(folder / name) for name in ("bad.jsonl", "out.db", "out")]


def test_a_small_sqlite_table_is_carried(folder):
    table = f"sqlite:///{folder}/in.db", "numbers"
    sb.Rows([1, 2], "n").write(sb.Database(*table)).run()
    here, carried = here_and_carried(sb.Database(*table), folder)
    assert carried == here
    assert here[0] == [(1,), (2,)]


def test_a_node_says_what_it_may_not_do_in_a_store(program, folder):
    with s3.running(program("weed"), folder) as server:
        server.put("data/in.txt", "line\n")
        pipe = sb.TextLine(server.url("data/in.txt", s3.READER))
        pipe = pipe.write(sb.Tsv(server.url("data/allowed")))
        pipe = pipe.write(sb.Tsv(server.url("data/denied.tsv", s3.READER)))
        needs = disks.stores(Run.of([pipe.node]), ())
        [problem] = [problem for need in needs for problem in need.problems()]
        assert re.search(r"denied\.tsv.* cannot be written: Access is denied", problem)
        assert server.names("data") == ["in.txt", "ready"]
        server.system.delete_file("data/in.txt")
        assert "cannot be read" in next(needs[0].problems())


def test_each_lacking_requirement_is_named_with_its_cure():
    pins = {"polars>=999": "polars==999", "no-such-thing": "no-such-thing==1", "numpy": "numpy==2"}
    [problem] = start.unmet(pins)
    assert f"polars>=999 (it has {metadata.version('polars')}), no-such-thing (not" in problem
    assert 'runtime_env={"pip": ["polars==999", "no-such-thing==1"]}' in problem
    assert start.unmet(shipment._requirements()) == []


def test_a_node_imports_none_of_the_packages_that_the_check_leaves_out():
    code = """
        import sys, scaldbook.api, scaldbook.runners.ray.remote.job_driver
        print(*sys.modules)
    """
    imported = set(output_of(start_script(code)).lower().split())
    assert imported & shipment.NOT_FOR_NODES == {"ray"}


@pytest.fixture
def open_cluster():
    """A stand-in for a dashboard with no authentication, which refuses any token."""
    seen = []

    class Dashboard(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path, dict(self.headers)))
            self.send_response(401 if "Authorization" in self.headers else 200)
            self.end_headers()
            pages = {"/api/version": b'{"ray_version": "2"}', "/wiki/api/version": b"<html>"}
            self.wfile.write(pages.get(self.path, b""))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Dashboard) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}", seen
        server.shutdown()


def test_a_cluster_that_asks_for_no_token_gets_none(open_cluster, monkeypatch):
    address, seen = open_cluster
    monkeypatch.setenv("RAY_AUTH_TOKEN", "for-another-cluster")
    sb.connect(f"{address}/", headers={"X-Team": "data"})
    assert "for-another-cluster" not in repr(seen)
    assert seen[0][1]["X-Team"] == "data"
    with pytest.raises(sb.ClusterError, match="does not answer as Ray Jobs does"):
        sb.connect(f"{address}/wiki")
    assert destination() == f"the Ray cluster at {address}"


def test_an_empty_download_is_a_missing_file(open_cluster):
    with pytest.raises(MissingError):
        Endpoint(open_cluster[0]).download("node", "progress.json", io.BytesIO())


def test_what_is_too_large_to_upload_is_refused_and_leaves_nothing(
    open_cluster, folder, monkeypatch
):
    address, seen = open_cluster
    monkeypatch.setattr(shipment, "MOST_UPLOAD_BYTES", 20_000)
    sb.connect(address)
    with pytest.raises(sb.ClusterError, match=r"its Rows .* accepts 100 MiB"):
        sb.Rows([hash(str(n)) for n in range(10_000)], "n").write(sb.Tsv("out.tsv")).submit()
    (folder / "side").write_bytes(bytes(30_000))
    side = sb.cached_file("side")
    with pytest.raises(sb.ClusterError, match="cached files"):
        sb.Rows([1], "n").map(size=lambda n: side.path.stat().st_size).submit()
    assert (sb.jobs(), len(seen)) == ([], 1)
    assert sorted(path.name for path in folder.iterdir()) == ["home", "side"]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"address": "ray://127.0.0.1:10001"}, "such as http://head:8265"),
        ({"address": "http://ada:pw@127.0.0.1:8265"}, r"ada:\*\*\*@.* no password"),
        ({"address": "http://127.0.0.1:port"}, "such as http://head:8265"),
        ({"address": None}, "takes an address"),
        ({"env": ["NO_SUCH_VARIABLE"]}, "NO_SUCH_VARIABLE in `env` is not set"),
        ({"shared": "data"}, "absolute path"),
        ({"runtime_env": {"working_dir": "."}}, "sets `working_dir` itself"),
    ],
)
def test_connect_refuses_bad_arguments(open_cluster, arguments, says):
    address, seen = open_cluster
    with pytest.raises(sb.ClusterError, match=says):
        sb.connect(**{"address": address} | arguments)
    assert (seen, connection.is_connected()) == ([], False)


def test_ray_address_must_be_a_jobs_address_unless_it_is_overruled(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "auto")
    assert sb.Rows([1], "n").collect() == [(1,)]
    with pytest.raises(sb.ClusterError, match=r"RAY_ADDRESS is 'auto'.*disconnect"):
        sb.Rows([1], "n").submit()
    sb.disconnect()
    assert (connection.current(), "private" in destination()) == (None, True)
