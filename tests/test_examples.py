"""Each example gives what plain Python gives, in this process and on Ray."""

import csv
import re
import runpy
import statistics
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
JOBS = {"components", "word_count"}  # tests/production runs these.
STREAMS = {"live_word_count", "top_hashtags"}  # tests/streams runs these.
SCRIPTS = [path for path in sorted(ROOT.glob("examples/*.py")) if path.stem not in JOBS | STREAMS]


def table(name):
    with (ROOT / "sample_data" / name).open(newline="") as file:
        return list(csv.DictReader(file))


def words_by_offset():
    offset = 0
    for line in (ROOT / "sample_data/alice.txt").read_bytes().splitlines(keepends=True):
        yield offset, re.findall("[a-z]+", line.decode().lower())
        offset += len(line)


def clicks_by_user():
    clicks = defaultdict(list)
    for row in table("logs.csv"):
        clicks[row["user"]].append((datetime.fromisoformat(row["time"]), row["url"]))
    return {user: sorted(clicks[user], key=lambda click: click[0]) for user in sorted(clicks)}


def selected_words():
    kinds = {"alice": "child", "queen": "card", "king": "card", "rabbit": "animal", "cat": "animal"}
    counts = Counter(word for _, words in words_by_offset() for word in words if word in kinds)
    return [(word, kinds[word], n) for word, n in counts.most_common()]


def inverted_index():
    index = defaultdict(list)
    for offset, words in words_by_offset():
        for word in set(words):
            index[word].append(offset)
    return sorted(index.items())


def sessions():
    rows = []
    for user, clicks in clicks_by_user().items():
        visits = [[clicks[0]]]
        for click in clicks[1:]:
            if click[0] - visits[-1][-1][0] > timedelta(minutes=30):
                visits.append([])
            visits[-1].append(click)
        rows += [(user, n, v[0][0], v[-1][0], len(v), v[0][1]) for n, v in enumerate(visits, 1)]
    return rows


def latest_row():
    plans = {row["user"]: row["plan"] for row in table("users.csv")}
    return [
        (user, plans[user], *max(clicks, key=lambda click: click[0]))
        for user, clicks in clicks_by_user().items()
    ]


def recommendations():
    stars = defaultdict(dict)
    for row in table("ratings.csv"):
        stars[row["movie"]][row["user"]] = int(row["rating"])
    rows = []
    for movie in sorted(stars):
        scores = {}
        for other in sorted(stars.keys() - {movie}):
            pairs = [(x, stars[other][u]) for u, x in stars[movie].items() if u in stars[other]]
            if len(pairs) >= 10:
                scores[other] = statistics.correlation(*zip(*pairs, strict=True))
        rows += [(movie, o, pytest.approx(score)) for o, score in Counter(scores).most_common(3)]
    return rows


@pytest.mark.parametrize("on", ["local", "ray"])
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_example(script, on, request, monkeypatch, capsys):
    if on == "ray":
        request.getfixturevalue("cluster")
    monkeypatch.chdir(ROOT)
    result = runpy.run_path(script, run_name="__main__")["result"]
    expected = globals()[script.stem]()
    assert expected
    assert result.collect(on) == expected
    assert str(expected[0][0]) in capsys.readouterr().out
