"""Small files are read together, with the rows and the errors that each gives alone."""

import random

import pytest

import scaldbook as sb
from scaldbook.formats import bundles
from scaldbook.formats.csv import head
from scaldbook.formats.csv.options import Options

ROWS = "".join(f"s{n},{n},{n / 2}\n" for n in range(40))
SPELLINGS = [
    f"shop,n,x\n{ROWS}",
    f"shop,n,x\n{ROWS}".replace("\n", "\r\n"),
    f"shop,n,x\n{ROWS}".replace("\n", "\r"),
    f"shop,n,x\n{ROWS}".replace(",", ", "),
    f"shop,n,x\n{ROWS}".replace(",", "|"),
    f"\ufeffshop,n,x\n{ROWS}".rstrip(),
    f"Sales\n\nshop,n,x\n{ROWS}\n\n",
    f"Sales,,\nshop,n,x\n{ROWS}",
    "shop,n,x\n" + ROWS.replace("\n", ",\n"),
    "x,n,shop\n0.5,7,a\n",
    'shop,n,x\n"a,\nb",1,2\n',
    "shop,n,x\n",
    "",
    f"shop,n,x\n{ROWS}a,1.5,1\n",
    f"shop,n,x\n{ROWS}a,007,1\n",
]
FAULTY = [
    f"shop,n,x\n{ROWS}a,1\n",
    f'shop,n,x\n{ROWS}"a,1,2\n',
    f'shop,n,x\n{ROWS}a",1,2\n',
    f"shop,n,x\n,(units),(kg)\n{ROWS}",
    f"shop,n,x\n{ROWS}Total,780,390\n",
    f"shop,m,x\n{ROWS}",
]


def outcome(folder, fields, trapped, tmp_path):
    pipe = sb.Csv(folder, path_field="file" if "file" in fields else None)
    trap, output = sb.JsonLine(tmp_path / "bad.jsonl"), sb.Parquet(tmp_path / "out")
    try:
        (pipe.trap(trap) if trapped else pipe).project(*fields).write(output).run()
    except sb.ReadError as error:
        return str(error)
    return output.collect(), trapped and (tmp_path / "bad.jsonl").read_text()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(30))
def test_together_is_as_one_by_one(seed, tmp_path, monkeypatch):
    pick, folder = random.Random(seed), tmp_path / "in"
    texts = [SPELLINGS[0], *pick.choices(SPELLINGS, k=8), *pick.choices(FAULTY, k=seed % 3)]
    texts[1:] = pick.sample(texts[1:], len(texts) - 1)
    folder.mkdir()
    for number, text in enumerate(texts):
        (folder / f"{number:02}.csv").write_bytes(text.encode())
    case = pick.sample(["shop", "n", "x", "file"], pick.randint(1, 3)), seed % 2 == 0
    found = outcome(folder, *case, tmp_path)

    monkeypatch.setattr(bundles, "_MOST_FILES", 1)
    monkeypatch.setattr(head, "_plain_head", lambda *_: None)
    head._remembered.cache_clear()
    assert found == outcome(folder, *case, tmp_path)


@pytest.mark.parametrize("tap", [sb.Csv, sb.JsonLine, sb.Parquet, sb.Avro])
def test_a_step_takes_many_small_files_in_one_batch(tap, tmp_path):
    rows = [(n % 50, n) for n in range(200)]
    sb.Rows(rows, ["key", "n"]).write(tap(tmp_path / "out"), partition_by="key").run()
    sizes = tap(tmp_path / "out").map_batches(lambda t: t.assign(size=len(t)), ["key", "n", "size"])
    found = sizes.collect()
    assert sorted((key, n) for key, n, _ in found) == sorted(rows)
    assert max(size for *_, size in found) > 20


def test_lines_keep_their_own_offsets(tmp_path):
    for name, text in {"a": "one\r\ntwo", "b": "", "c": "three\rfour\n"}.items():
        (tmp_path / name).write_bytes(text.encode())
    assert sb.TextLine(tmp_path).collect() == [(0, "one"), (5, "two"), (0, "three"), (6, "four")]


def test_an_error_has_its_whole_row(tmp_path):
    for n in range(9):
        (tmp_path / f"{n}.csv").write_text(f"name,n\nrow {n},{n - 6}\n")
    with pytest.raises(sb.StepError) as raised:
        sb.Csv(tmp_path).map_to(x=lambda n: 1 / n).collect()
    assert raised.value.row == {"name": "row 6", "n": 0}


def test_a_field_that_the_job_drops_still_settles_a_doubt(tmp_path):
    (tmp_path / "a.csv").write_text("start,end\n01/02/2024,25/02/2024\n")
    assert str(sb.Csv(tmp_path / "a.csv").project("start").collect()[0][0]) == "2024-02-01"


def test_a_plain_header_gives_what_a_full_look_would():
    pick, plain = random.Random(0), 0
    for _ in range(300):
        mark, end = pick.choice(",;\t|"), pick.choice(["\n", "\r\n"])
        odd = ["", " ", "(kg)", "Total", '"q"', "a,b", "a;b", "\r", "\n", " 5", "2024"]
        rows = [["id", "n", "x"]] + [["u", "7", "1.5"] for _ in range(pick.choice([1, 2, 5, 40]))]
        for _ in range(pick.randrange(3)):
            pick.choice(rows[:6])[pick.randrange(3)] = pick.choice(odd)
        data = (end.join(map(mark.join, rows)) + pick.choice([end, "", end + "z"])).encode()
        if found := head._plain_head(data, 3, True, Options()):
            full = head._Head(data, 3, True, Options())
            assert found == full.find_header(full.layout()), data
            plain += 1
    assert plain > 50
