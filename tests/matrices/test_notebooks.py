"""The example notebooks give what NetworkX and scikit-learn give."""

import csv
import re
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

import nbformat
import networkx as nx
import numpy as np
import pytest
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity

from tests.matrices.support import cells
from tests.notebook.support import REPOSITORY


@pytest.fixture
def notebook(cell, shell):
    """Runs one, with its sinks, and gives its names."""

    def run(name):
        for each in nbformat.read(REPOSITORY / f"examples/{name}.ipynb", as_version=4).cells:
            if each.cell_type == "code":
                writes = ".write(" in each.source
                cell(each.source.replace("%%scald", "%%scald --local") if writes else each.source)
        return shell.user_ns

    return run


def table(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.endswith(".tsv") else ","))


def test_out_degree(notebook):
    names, visited = notebook("out-degree"), defaultdict(list)
    for row in sorted(table("sample_data/logs.csv"), key=lambda row: row["time"]):
        visited[row["user"]].append(row["url"])
    moves = Counter(move for urls in visited.values() for move in pairwise(urls))
    graph = nx.DiGraph((*move, {"weight": count}) for move, count in moves.items())
    written = {row["page"]: int(row["degree"]) for row in table("out/out_degree.tsv")}
    assert written == {page: degree for page, degree in graph.out_degree if degree}
    chances = nx.to_numpy_array(nx.stochastic_graph(graph))
    assert names["two_moves"].to_scipy(graph, graph)[0].toarray() == pytest.approx(
        chances @ chances
    )


def test_item_similarity(notebook):
    names, stars = notebook("item-similarity"), defaultdict(dict)
    for row in table("sample_data/ratings.csv"):
        stars[row["movie"]][row["user"]] = int(row["rating"]) - 3
    expected = cosine_similarity(DictVectorizer().fit_transform(stars.values()))
    assert names["similarity"].to_scipy(stars, stars)[0].toarray() == pytest.approx(expected)
    assert [(row["movie"], row["other"]) for row in table("out/similar_films.tsv")] == [
        (movie, list(stars)[other])
        for movie, scores in sorted(zip(stars, expected, strict=True))
        for other in np.argsort(-scores)[1:4]
    ]


def test_tf_idf(notebook):
    names, passages, offset = notebook("tf-idf"), defaultdict(list), 0
    for line in Path("sample_data/alice.txt").read_bytes().splitlines(keepends=True):
        passages[offset // 10_000] += re.findall("[a-z]+", line.decode().lower())
        offset += len(line)
    model = TfidfVectorizer(analyzer=list, smooth_idf=False).fit(passages.values())
    model.idf_ = model.idf_ - 1  # scikit-learn adds 1, to keep the words that are everywhere.
    expected, words = model.transform(passages.values()), model.get_feature_names_out()
    assert abs(names["weights"].to_scipy(passages, words)[0] - expected).max() < 1e-12
    written = [float(row["weight"]) for row in table("out/keywords.tsv")]
    assert written == pytest.approx(-np.sort(-expected.toarray())[:, :3].ravel())
    scores = expected @ np.isin(words, ["mock", "turtle", "soup"])
    assert cells(names["best"]) == pytest.approx({n: scores[n] for n in np.argsort(-scores)[:3]})
