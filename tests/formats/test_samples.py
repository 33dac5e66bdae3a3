import pytest

from scaldbook.dsl.taps import Csv, JsonLine, Parquet, Rows, TextLine
from scaldbook.formats.base import Request
from scaldbook.formats.blocks import TextFile
from scaldbook.values.codec import to_rows
from tests.formats.support import read, write

ROWS = [(n, f'"row"\n{n},x\n') for n in range(4000)]
FIELDS = ("n", "text")


@pytest.fixture(params=["a.csv", "csv", "a.jsonl", "a.parquet", "parquet", "a.txt", "rows"])
def source(request, tmp_path):
    name = request.param
    if name == "rows":
        return Rows(ROWS, FIELDS)._source()
    tap = {"csv": Csv, "jsonl": JsonLine, "parquet": Parquet, "txt": TextLine}[name.split(".")[-1]]
    write(tap(tmp_path / name), FIELDS[: 1 if tap is TextLine else 2], ROWS, part_rows=500)
    return tap(tmp_path / name)._source()


def test_a_sample_is_real_rows_from_all_over(source, small_scale):
    places = {row: at for at, row in enumerate(read(source))}
    sample = source.sample(source.size() // 4)
    found = [places[row] for row in to_rows(sample.frame)]
    assert found == sorted(set(found))
    assert len(ROWS) / 8 < len(found) < len(ROWS) / 2
    assert {at * 4 // len(ROWS) for at in found} == {0, 1, 2, 3}
    assert not sample.complete
    assert 0 < sample.bytes_read < sample.total_bytes
    assert to_rows(source.sample(source.size() // 4).frame) == to_rows(sample.frame)


def test_a_sample_is_complete_when_it_is_everything(source):
    rows = read(source)
    for budget in (1, source.size() // 2, source.size() - 1, source.size(), 10**9):
        sample = source.sample(budget)
        assert sample.frame.height
        assert sample.complete == (to_rows(sample.frame) == rows)
        assert sample.complete or budget < source.size()


def test_a_compressed_file_is_sampled_from_its_start(tmp_path):
    write(Csv(tmp_path / "a.csv.gz"), FIELDS, ROWS)
    source = Csv(tmp_path / "a.csv.gz")._source()
    rows = to_rows(source.sample(5000).frame)
    assert rows == ROWS[: len(rows)]
    assert 0 < len(rows) < 1000
    assert not source.sample(5000).complete
    assert source.sample(10**6).complete


def test_opening_planning_and_sampling_read_little(save, monkeypatch):
    row = '1,"two\nlines"\n'
    path = save("n,text\n" + row * 1_498_000 + "0.5,late\n" + row * 2000)
    sizes, chunks = [], TextFile.chunks

    def counted(*arguments):
        for chunk in chunks(*arguments):
            sizes.append(len(chunk))
            yield chunk

    monkeypatch.setattr(TextFile, "chunks", counted)
    source = Csv(path)._source()
    assert len(source.splits(Request(source.fields), 2**22)) == 6
    assert set(to_rows(source.sample(2**19).frame)) == {(1, "two\nlines"), (0.5, "late")}
    assert sum(sizes) < path.stat().st_size / 3
