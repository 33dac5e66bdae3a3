"""The example notebooks give what NetworkX, scikit-learn and pandas give."""

from collections import defaultdict
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans

from scaldbook.runners.keeping import caches
from tests.matrices.test_notebooks import notebook

__all__ = ["notebook"]


def test_pagerank(notebook):
    names, visited = notebook("pagerank"), defaultdict(list)
    for row in pd.read_csv("sample_data/logs.csv").sort_values("time", kind="stable").itertuples():
        visited[row.user].append(row.url)
    graph = nx.MultiDiGraph(move for urls in visited.values() for move in pairwise(urls))
    expected = pytest.approx(nx.pagerank(graph, tol=1e-12), abs=1e-6)
    assert dict(pd.read_csv("out/ranks.tsv", sep="\t").to_numpy()) == expected
    vector = dict(names["by_matrix"].collect())
    assert {page: rank / sum(vector.values()) for page, rank in vector.items()} == expected


def test_k_means(notebook):
    names = notebook("k-means")
    model = KMeans(4, init=names["blobs"][:4], n_init=1, tol=0).fit(names["blobs"])
    order = model.cluster_centers_[:, 0].argsort()
    assert np.array(sorted(names["centres"])) == pytest.approx(model.cluster_centers_[order])
    assert (order[pd.read_csv("out/clusters.csv")["cluster"]] == model.labels_).all()


def test_streaming_k_means(notebook):
    blobs = notebook("streaming-k-means")["blobs"]
    centres = pd.read_csv("out/centres.csv").to_numpy()
    cost = ((blobs[:, None] - centres) ** 2).sum(axis=2).min(axis=1).sum()
    assert cost == pytest.approx(KMeans(4, n_init=3, random_state=0).fit(blobs).inertia_, rel=0.01)


def test_log_mining(notebook):
    names = notebook("log-mining")
    logs = pd.read_csv("sample_data/logs.csv", parse_dates=["time"]).query("status >= 400")
    sections = logs["url"].str.split("/").str[1]
    assert dict(names["by_section"]) == sections.value_counts().to_dict()
    worst = logs[sections == sections.mode()[0]]
    expected = worst.groupby(worst["time"].dt.hour)["user"].agg(["size", "nunique"])
    assert pd.read_csv("out/errors_by_hour.csv").to_numpy().tolist() == (
        expected.reset_index().to_numpy().tolist()
    )
    assert not caches.local.entries()
