"""A run gives what it would if fields and types had been found from the whole input."""

import polars as pl
import pytest

import scaldbook as sb
from scaldbook import Csv, JsonLine, Null, Parquet
from scaldbook.errors import ReadError
from scaldbook.formats import listing
from scaldbook.formats.json import source as json_source
from scaldbook.formats.paths import File
from scaldbook.runners import rereads
from tests.formats.support import assert_same

pytestmark = pytest.mark.filterwarnings("ignore:.*(sample|also has|did not show)")


@pytest.fixture
def hiding(save, small_scale, monkeypatch):
    """JSON lines with these in their middle, where no sample looks."""
    monkeypatch.setattr(json_source, "SEARCHED_BYTES", 100)
    monkeypatch.setattr(json_source, "_SAMPLED_BYTES", 100)
    rows = '{"a":1,"b":2}\n' * 100
    return lambda *lines: JsonLine(save(rows + rows.join(lines) + rows))


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (lambda p: p, {"a": 0, "b": None, "c": 3}),
        (lambda p: p.discard("b").rename(z="a"), {"z": 0, "c": 3}),
        (lambda p: p.map(b=lambda a: a + 1).sort_by("a"), {"a": 0, "b": 1, "c": 3}),
        (lambda p: p.project("a", "b"), {"a": 0, "b": None}),
        (lambda p: p.group_by("a").size(), {"a": 0, "size": 1}),
    ],
)
def test_a_late_key_goes_where_it_would_have_gone(hiding, tmp_path, steps, expected):
    tap = hiding('{"a":0,"c":3}\n')
    assert tap.fields == ("a", "b")
    pipe = steps(tap.filter(lambda a: a == 0))
    assert pipe.to_polars().to_dicts() == [expected]
    report = pipe.write(Parquet(tmp_path / "out")).run()
    assert "line 101: `c`" in str(report)
    assert pl.read_parquet(tmp_path / "out/*.parquet").to_dicts() == [expected]


@pytest.mark.parametrize(
    "steps", [lambda p: p.unique(), lambda p: p.typed(), lambda p: p + p.project("a", "b")]
)
def test_a_step_that_cannot_take_a_late_key_says_so(hiding, steps):
    with pytest.raises(ReadError, match=r"`c`.*\('a', 'b', 'c'\)"):
        steps(hiding('{"c":3}\n')).collect()


def test_a_trap_and_a_debug_take_a_late_key(hiding, tmp_path):
    pipe = hiding('{"a":0,"c":3}\n{\n').debug().trap(JsonLine(tmp_path / "bad"))
    pipe.write(JsonLine(tmp_path / "out.jsonl")).run()
    assert JsonLine(tmp_path / "out.jsonl").collect()[100] == (0, None, 3)
    assert JsonLine(tmp_path / "bad").count() == 1


def test_many_late_keys_cost_few_restarts(hiding):
    tap = hiding(*(f'{{"k{n}":1}}\n' for n in range(9)))
    assert tap.to_polars().width == 11
    assert str(tap.write(Null()).run()).count("did not have") == 2


def test_a_preview_tells_of_a_late_key(hiding):
    assert "`c`" in " ".join(hiding('{"c":3}\n').preview().notes)


def test_a_column_that_only_one_of_many_parquet_files_has(tmp_path):
    for n in range(70):
        pl.DataFrame({"n": [n]} | ({"late": [1]} if n == 11 else {})).write_parquet(
            tmp_path / f"{n:02}"
        )
    tap = Parquet(tmp_path)
    assert tap.fields == ("n",)
    assert tap.to_polars().drop_nulls().rows() == [(11, 1)]


def test_a_limit_sees_the_types_of_the_whole_input(save, small_scale, monkeypatch):
    path = save("n\n" + "1\n" * 3000 + "0.5\n" + "1\n" * 3000)
    with sb.configure(partition_bytes=300):
        assert_same(Csv(path).limit(1).collect(), [(1.0,)])
        monkeypatch.setattr(rereads, "CHECKED_BYTES", 100)
        assert "come from a sample" in str(Csv(path).limit(1).write(Null()).run())
        assert "sample" not in str(Csv(path, types={"n": float}).limit(1).write(Null()).run())


@pytest.mark.parametrize("tap", [Csv, JsonLine, Parquet])
def test_a_preview_of_many_files_opens_few_and_is_never_stale(tmp_path, monkeypatch, tap):
    def saved(n):
        frame = pl.DataFrame({"n": [n]})
        {Csv: frame.write_csv, JsonLine: frame.write_ndjson, Parquet: frame.write_parquet}[tap](
            tmp_path / "0000"
        )
        return (tmp_path / "0000").read_bytes()

    data = saved(1)
    for n in range(1, 1000):
        (tmp_path / f"{n:04}").write_bytes(data)
    opened, listed, reading, walk = set(), [], File.reading, listing._local_files
    monkeypatch.setattr(File, "reading", lambda file: opened.add(file.path) or reading(file))
    monkeypatch.setattr(listing, "_local_files", lambda path: listed.append(path) or walk(path))
    pipe = tap(tmp_path)
    assert pipe.preview().rows[0] == (1,)
    assert (len(opened) < 150, len(listed)) == (True, 2)
    saved(2)
    assert pipe.preview().rows[0] == (2,)
