import csv
from collections import Counter
from pathlib import Path

import scaldbook as sb
from scaldbook.runners.preview import sample_plan

REPOSITORY = Path(__file__).parents[2]

WORD_COUNT = """%%scald
counts = (TextLine("sample_data/alice.txt")
    .flat_map(word=lambda line: line.lower().split())
    .debug()
    .group_by("word").aggregate(n=Count())
    .sort_by("n", reverse=True)
    .write(Tsv("out/counts.tsv")))"""


GATE = """
import os, time

def gate(value, kernel=os.getpid()):
    "On Ray, waits until a file named `open` exists."
    while os.getpid() != kernel and not os.path.exists("open"):
        time.sleep(0.05)
    return value
"""
GATED = "%%scald\nRows([1, 2], 'n').map(['n'], 'm', gate).write(Tsv('gated.tsv'))"


def true_counts():
    text = (REPOSITORY / "sample_data/alice.txt").read_text(encoding="utf-8")
    return Counter(text.lower().split())


def assert_counts_were_written(folder):
    with (folder / "out/counts.tsv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file, delimiter="\t")
    counts = [int(n) for _, n in rows]
    assert header == ["word", "n"]
    assert sorted((word, int(n)) for word, n in rows) == sorted(true_counts().items())
    assert counts == sorted(counts, reverse=True)


BIG = """%%scald
(Csv("big.csv")
    .map(unit=lambda id, qty: id / qty)
    .write(Tsv("units.tsv")))"""


def write_big_file(folder):
    """One row, which no preview samples, has a `qty` of 0. Gives its id."""
    ids = range(1_000_000, 1_400_000)
    path = folder / "big.csv"
    path.write_text("id,qty\n" + "".join(f"{id},1\n" for id in ids))
    node = sb.Csv(path).node
    bad = min(set(ids) - set(sample_plan([node])[node].frame["id"])) + 10
    path.write_text(path.read_text().replace(f"{bad},1", f"{bad},0"))
    return bad
