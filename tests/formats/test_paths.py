from datetime import date
from pathlib import Path

import pytest

from scaldbook.dsl.taps import Csv, JsonLine, Parquet, TextLine
from scaldbook.errors import PlanError, ReadError
from scaldbook.formats.base import Condition
from scaldbook.formats.location import overlaps
from tests.formats.support import read


def lines(path, **options):
    return [line for (line,) in read(TextLine(path, **options), fields=["line"])]


@pytest.fixture
def folder(save, tmp_path, monkeypatch):
    """The current folder. Each file in it holds its own name."""
    for name in ["b.txt", "a.txt", "c.log", "sub/d.txt", "_SUCCESS", ".e.txt", "_tmp/f.txt"]:
        save(name, f"work [1]/in/{name}")
    monkeypatch.chdir(tmp_path / "work [1]")
    return tmp_path / "work [1]"


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("in", ["a.txt", "b.txt", "c.log", "sub/d.txt"]),
        ("in/*", ["a.txt", "b.txt", "c.log", "sub/d.txt"]),
        ("in/[ab].txt", ["a.txt", "b.txt"]),
        ("**/*.txt", ["a.txt", "b.txt", "sub/d.txt"]),
        (["in/b.txt", Path("in/a.txt"), "in/?.txt"], ["a.txt", "b.txt"]),
        ("in/_SUCCESS", ["_SUCCESS"]),
        ("in/_tmp/*", ["_tmp/f.txt"]),
    ],
)
def test_what_a_path_names(folder, path, names):
    assert lines(path) == names


def test_a_path_is_fixed_when_the_tap_is_built(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    taps = TextLine("in/a.txt"), TextLine("~/in/a.txt")
    monkeypatch.chdir("in")
    assert [read(tap) for tap in taps] == [[(0, "a.txt")]] * 2
    assert taps[0]._source().label == 'TextLine("in/a.txt")'
    assert taps[0]._source().token == taps[1]._source().token


@pytest.mark.parametrize("tap", [TextLine, Csv, JsonLine, Parquet])
def test_no_match(tmp_path, tap):
    for path in (tmp_path, tmp_path / "gone", tmp_path / "*.gone"):
        with pytest.raises(ReadError, match="missing_ok"):
            read(tap(path))
        assert read(tap(path, missing_ok=True)) == []
        assert tap(path, missing_ok=True)._source().sample(100).complete


def test_files_are_listed_again(folder):
    source = TextLine("in/sub")._source()
    version = source.version()
    assert source.version() == version
    (folder / "in/sub/e.txt").write_text("new")
    assert source.version() != version
    assert read(source) == [(0, "sub/d.txt"), (0, "new")]


def test_a_link_that_leads_back_up(folder):
    (folder / "in/sub/loop").symlink_to(folder / "in/sub")
    assert lines("in/sub") == ["sub/d.txt"]


def test_folders_and_paths_become_fields(save, tmp_path):
    first = save("n\n1\n", "top=0/year=2023/day=2023-01-02/code=07/a.csv")
    save("n\n2\n", "top=0/year=2024/day=__HIVE_DEFAULT_PARTITION__/code=a%2Fb/a.csv")
    tap = Csv(tmp_path / "top=0", path_field="file")
    assert tap._source().fields == ("n", "year", "day", "code", "file")
    assert read(tap)[0] == (1, 2023, date(2023, 1, 2), "07", str(first))
    assert read(tap, fields=["code", "day"])[1] == ("a/b", None)
    assert read(tap, fields=["n"], conditions=[Condition("year", ">", 2023)]) == [(2,)]
    assert len(read(tap, conditions=[Condition("day", ">", date(2020, 1, 1))])) == 2
    with pytest.raises(PlanError, match="`year`"):
        read(Csv(tmp_path, path_field="year"))


@pytest.mark.parametrize(
    ("sink", "other", "expected"),
    [
        ("in/a.txt", "in/a.txt", True),
        ("in", "in/a.txt", True),
        ("in/new", "in", True),
        ("in/new.txt", "in/*.txt", True),
        ("in/new", "in/*", True),
        ("in/new", "in/*/*.txt", True),
        ("in/deep/new.txt", "**/*.txt", True),
        ("link/a.txt", "in", True),
        ("in/a.txt", "linked", True),
        ("in/sub/../a.txt", "in/a.txt", True),
        ("in2", "in", False),
        ("in/new.tsv", "in/*.txt", False),
        ("in/new.tsv", "**/*.txt", False),
        ("in/new", "in/*.txt", False),
    ],
)
def test_overlaps(folder, sink, other, expected):
    (folder / "link").symlink_to("in")
    (folder / "linked").mkdir()
    (folder / "linked/a.txt").symlink_to(folder / "in/a.txt")
    assert overlaps(str(folder / sink), str(folder / other)) is expected


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: TextLine("ftp://host/key"), "not ftp://"),
        (lambda: TextLine(3), "path"),
        (lambda: TextLine([]), "empty"),
        (lambda: TextLine("a", mode="overwrite"), "mode"),
        (lambda: TextLine("a", encoding="utf-9"), "encoding"),
        (lambda: TextLine("*.txt")._sink(), "one file"),
        (lambda: Csv("a", separator="::"), "separator"),
        (lambda: Csv("a", ["x", "x"]), "twice"),
        (lambda: Csv("a", types={"x": list}), "`x`"),
        (lambda: Csv("a", header=0), "header"),
        (lambda: Csv("a", header=False)._source(), "fields="),
        (lambda: Csv("a", quote=None)._sink(), "for reading"),
    ],
)
def test_bad_arguments(build, message):
    with pytest.raises(PlanError, match=message):
        build()


def test_a_misspelt_name_is_told_the_nearest(tmp_path):
    for name in ("users.csv", "day-01.csv"):
        (tmp_path / name).write_text("a\n1\n")
    with pytest.raises(ReadError, match=r"Did you mean users\.csv\?"):
        read(Csv(tmp_path / "user.csv"))
    with pytest.raises(ReadError, match="missing_ok=True"):
        read(Csv(tmp_path / "day-02.csv"))
