"""Each task has its own copy of a captured random generator, and the copies must draw apart."""

import random

import numpy as np
import pytest

import scaldbook as sb
from tests.streams.scripted import Scripted

ROWS = 6000
NUMBERS = sb.Rows([(k, k % 50) for k in range(ROWS)], ["k", "g"])


class Noise:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def random(self):
        return self.rng.random()


@pytest.fixture(params=[random.Random, np.random.default_rng, np.random.RandomState, Noise])
def make(request):
    with sb.configure(partition_bytes=20_000):
        yield request.param


def test_partitions_and_steps_draw_apart_and_runs_alike(make):
    rng = make(1)
    pipe = NUMBERS.map(x=lambda: rng.random()).map_to(x=lambda x: x, y=lambda: rng.random())
    rows = pipe.collect()
    assert len({draw for row in rows for draw in row}) == 2 * ROWS
    assert pipe.collect() == rows
    assert rng.random() == make(1).random()


def test_one_partition_draws_as_python_does(make):
    rng, twin = make(1), make(1)
    pipe = sb.Rows(range(5), "k").map_to(x=lambda: rng.random())
    assert pipe.collect() == pipe.preview().rows == [(twin.random(),) for _ in range(5)]


def test_the_steps_of_a_preview_draw_apart(make):
    rng = make(1)
    pipe = sb.Rows(range(5), "k").map(x=lambda: rng.random()).map(y=lambda: rng.random())
    assert len({draw for row in pipe.preview().rows for draw in row[1:]}) == 10


def test_rounds_draw_apart(make):
    rng = make(1)
    start = sb.Rows([([],)], ["seen"])
    pipe = start.iterate(lambda rows: rows.map(seen=lambda seen: [*seen, rng.random()]), rounds=4)
    [(seen,)] = pipe.collect()
    assert len(set(seen)) == 4


def test_a_function_of_groups_starts_afresh_in_each_run(make):
    rng = make(1)
    groups = NUMBERS.group_by("g")
    for pipe in (
        groups.scan("k", "x", 0, lambda state, k: rng.random()),
        groups.map_stream("k", "x", lambda ks: [rng.random() for _ in ks]),
    ):
        draws = set(pipe.project("x").collect())
        assert len(draws) == ROWS
        assert set(pipe.project("x").collect()) == draws


def test_the_batches_of_a_stream_draw_apart():
    feed, rng = Scripted("n"), random.Random(1)
    with feed.map(x=lambda: rng.random()).start() as stream:
        for _ in range(5):
            feed.send((1,))
            stream.drain()
        assert len(set(stream.collect())) == 5
