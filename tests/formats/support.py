"""Drives sources and sinks as the engine does, with a trip through pickle at each hand-over."""

import pickle

import polars as pl

from scaldbook.formats.base import Request, RereadError
from scaldbook.values.codec import to_column, to_rows

WHOLE = 2**26
SPLIT_SIZES = (1, 23, 400, WHOLE)


def shipped(value):
    return pickle.loads(pickle.dumps(value))


def source_of(tap):
    return tap._source() if hasattr(tap, "_source") else tap


def read(tap, target=WHOLE, fields=None, conditions=(), notes=None):
    source = source_of(tap)
    request = Request(source.fields if fields is None else tuple(fields), tuple(conditions))
    while True:
        try:
            rows = []
            for split in source.splits(request, target):
                batches = list(shipped(split).read())
                assert batches
                for batch in batches:
                    assert tuple(batch.columns) == request.fields
                    rows += to_rows(batch)
            return rows
        except RereadError as error:
            reread = shipped(error)
        assert reread.token == source.token != reread.source.token
        source = reread.source
        if notes is not None:
            notes.append(reread.note)


def read_every_way(tap, **arguments):
    """The rows, which must not depend on how the input is split."""
    results = [read(tap, target, **arguments) for target in SPLIT_SIZES]
    for result in results:
        assert_same(result, results[-1])
    return results[-1]


def assert_same(actual, expected):
    """Unlike `==`, this tells 1 from 1.0 and True, and takes NaN for NaN."""
    assert list(map(repr, actual)) == list(map(repr, expected))


def frame(rows, fields):
    return pl.DataFrame({f: to_column([row[at] for row in rows]) for at, f in enumerate(fields)})


def write(tap, fields, rows, part_rows=10**9, batch_rows=10**9, partition_by=()):
    sink = tap._sink().partitioned(tuple(partition_by)) if partition_by else tap._sink()
    output = sink.begin(tuple(fields))
    try:
        receipts = []
        for index, part in enumerate(pieces(rows, part_rows)):
            batches = [frame(batch, fields) for batch in pieces(part, batch_rows)]
            receipts.append(shipped(shipped(output).write_part(index, iter(batches))))
    except BaseException:
        output.abort()
        raise
    output.commit(receipts)


def pieces(rows, size):
    return [rows[start : start + size] for start in range(0, max(1, len(rows)), size)]


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())
