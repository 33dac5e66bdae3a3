"""No password appears in a plan, an output, an error, a log or a job record."""

import pickle
import re
import socket
import traceback

import pytest

import scaldbook as sb
from scaldbook import Database, Mongo, PlanError, ReadError, Rows, StepError, WriteError

WORD = "tr0ub" + "4dor"  # The start of the servers' password, however it is escaped.


def shown(error):
    return "".join(traceback.format_exception(error)) + repr(error) + repr(pickle.dumps(error))


@pytest.fixture(params=["postgres", "mongo"])
def store(request):
    if request.param == "postgres":
        return Database, request.getfixturevalue("postgres").url
    request.getfixturevalue("shop")
    return Mongo, request.getfixturevalue("mongo_url") + "?serverSelectionTimeoutMS=60000"


def test_plans_previews_and_reports(store):
    tap, url = store
    report = Rows([1], "n").write(tap(url, "a")).run()
    pipe = tap(url, "a").map(m=lambda n: n).write(tap(sb.Secret(url), "b"))
    views = [pipe.plan(), pipe.preview(), report]
    texts = [pipe.plan().dot, repr(tap(url, "a")), repr(pickle.dumps(pipe.node)), *map(str, views)]
    texts += [str(view._repr_mimebundle_()) for view in views]
    assert "ann:***@127.0.0.1" in texts[0]
    assert [text for text in texts if WORD in text] == []


@pytest.fixture
def closed_port():
    """It is held, so that another test's server cannot take it."""
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield unheard.getsockname()[1]


def test_errors(store, closed_port):
    tap, url = store
    wrong = url.replace("@127", "x@127")
    down = re.sub(r":\d+/", f":{closed_port}/", url).replace("=60000", "=50")
    # On a busy machine MongoDB's client may give up before it has tried.
    for bad, cause in [(wrong, "(?i)authentication failed"), (down, "refused|No servers found")]:
        with pytest.raises(ReadError, match=cause) as reading:
            tap(bad, "a").collect()
        with pytest.raises(WriteError, match=cause) as writing:
            Rows([1], "n").write(tap(bad, "a")).run()
        assert WORD not in shown(reading.value) + shown(writing.value)


@pytest.mark.parametrize("password", ["pa@ss-word", "pa/ss-word", "pa?ss-word", "pa%ss-word"])
def test_a_url_that_a_driver_would_misread_is_refused(password):
    for tap, scheme in [(Database, "postgresql"), (Database, "mysql"), (Mongo, "mongodb")]:
        with pytest.raises(PlanError) as error:
            tap(f"{scheme}://ann:{password}@127.0.0.1/shop", "a")
        assert "ss-word" not in str(error.value)


def test_a_url_in_place_of_the_table():
    assert "ss-word" not in repr(Database("users", "postgresql://ann:pass-word@db/shop"))


@pytest.mark.usefixtures("cluster", "shop")
def test_jobs_on_ray(postgres, mongo_url, scaldbook_home, tmp_path):
    """The script has the URLs in its own lines, which plans and errors quote."""
    postgres.run(f"CREATE TABLE a AS SELECT n FROM {postgres.numbers.format(2000)}")
    Rows(range(2001), "n").write(Database(tmp_path / "known.db", "k")).run()
    script = tmp_path / "job.py"
    script.write_text(
        f"source = Database({postgres.url!r}, 'a').map(m=lambda n: 1 // n)\n"
        f"for url, table in [({postgres.url!r}, 'a'), ({str(tmp_path / 'known.db')!r}, 'k')]:\n"
        "    known = Database(url, query=f'SELECT n FROM {table} WHERE n > :n', params={'n': 0})\n"
        "    source = source.join_with_tiny(known, on='n', how='semi')\n"
        f"good = source.write(Mongo({mongo_url!r}, 'b')).write(Database({postgres.url!r}, 'b'))\n"
        f"good = good.write(Database({str(tmp_path / 'c.db')!r}, 'c'))\n"
        f"bad = Mongo({mongo_url!r}, 'b', ['n']).map(m=lambda n: 1 // (n - 7))\n"
    )
    exec(compile(script.read_text(), str(script), "exec"), names := dict(vars(sb)))
    with sb.configure(partition_bytes=50_000):
        job = names["good"].submit()
    job.wait()
    expected = [(n, 1 // n) for n in range(1, 2001)]
    assert postgres.tap("b").collect() == Mongo(mongo_url, "b", ["n", "m"]).collect() == expected
    assert Database(tmp_path / "c.db", "c").collect() == expected
    with pytest.raises(StepError) as error:
        names["bad"].collect(on="ray")
    texts = [shown(error.value), job.logs(), repr(sb.jobs()), str(names["good"].plan().dot)]
    assert [text for text in texts if WORD in text] == []
    files = [path for path in scaldbook_home.rglob("*") if path.is_file()]
    assert any(job.id in str(path) for path in files)
    assert [path for path in files if WORD.encode() in path.read_bytes()] == []
