import pickle
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from scaldbook.runners.ray import frames
from scaldbook.runners.ray.channel import Channel
from scaldbook.values.codec import to_column
from tests.ray.support import output_of, start_script

LONG = "a text too long to fit in a view"
COLUMNS = {
    "ints": pl.Series([1, None]),
    "wide ints": pl.Series([2**100, None], dtype=pl.Int128),
    "narrow floats": pl.Series([1.5, None], dtype=pl.Float32),
    "text": pl.Series([LONG, None]),
    "bytes": pl.Series([LONG.encode(), None]),
    "nulls": pl.Series([None, None]),
    "lists of nulls": pl.Series([[None], []]),
    "lists of text": pl.Series([[LONG, None], None]),
    "arrays": pl.Series([[1, 2], None], dtype=pl.Array(pl.Int8, 2)),
    "categories": pl.Series(["b", "a"], dtype=pl.Categorical),
    "enums": pl.Series(["a", None], dtype=pl.Enum(["b", "a", "c"])),
    "decimals": pl.Series([Decimal("1.50"), None]),
    "dates": pl.Series([date(2020, 1, 2), None]),
    "times": pl.Series([time(1, 2, 3), None]),
    "zoned": pl.Series([datetime(2020, 1, 2, tzinfo=UTC), None]),
    "durations": pl.Series([timedelta(days=1), None]),
    "dicts": pl.Series([{"a": None, "b": LONG}, None]),
    "odd keys": pl.Series([{"": 1, "a\0b": 2}, None]),
    "no keys": pl.Series([{}, {}]),
    "tuples": to_column([(1, LONG), None]),
    "numbers": to_column([1, 2.5]),
    "objects": to_column([{1}, "a"]),
    "": pl.Series([1, 2]),
}


def cross(frame):
    """The frame as another process gets it from Ray, and how many bytes that took."""
    buffers = []
    data = pickle.dumps(frames.pack(frame), protocol=5, buffer_callback=buffers.append)
    buffers = [bytes(buffer.raw()) for buffer in buffers]
    return frames.unpack(pickle.loads(data, buffers=buffers)), len(data) + sum(map(len, buffers))


@pytest.mark.parametrize("height", [0, 2, 20_000])
@pytest.mark.parametrize("name", COLUMNS)
def test_every_type_comes_back_the_same(name, height):
    column = COLUMNS[name].gather([row % 2 for row in range(height + 3)])
    frame = pl.DataFrame({name: column}).slice(3)
    back, _ = cross(frame)
    assert back.schema == frame.schema
    assert back.rows() == frame.rows()


def test_a_frame_with_no_columns_keeps_its_height():
    assert cross(pl.DataFrame(height=100_000))[0].shape == (100_000, 0)


@pytest.mark.parametrize("keep", [10, 5_000])
@pytest.mark.parametrize(
    "nest", [lambda text: text, pl.struct, pl.concat_list], ids=["flat", "struct", "list"]
)
@pytest.mark.parametrize(
    "take", [lambda frame, n: frame.slice(7, n), lambda frame, n: frame.sample(n, seed=0)]
)
def test_a_part_leaves_the_rest_of_its_text_behind(take, nest, keep):
    whole = pl.select(text=nest(pl.format(LONG + "{}", pl.int_range(200_000))))
    part = take(whole, keep)
    back, size = cross(part)
    assert_frame_equal(back, part)
    assert size < 2_000 + 200 * keep


def test_a_large_frame_is_not_copied():
    frame = pl.select(n=pl.int_range(100_000))
    back = frames.unpack(frames.pack(frame))
    assert back["n"].to_numpy().ctypes.data == frame["n"].to_numpy().ctypes.data


def test_a_channel_carries_large_frames_and_notices_a_hang_up():
    frame = pl.select(n=pl.int_range(500_000), text=pl.format(LONG + "{}", pl.int_range(500_000)))
    one, other = socket.socketpair()
    with one, other, ThreadPoolExecutor() as pool:
        receiver = Channel(other)
        assert not receiver.poll()
        pool.submit(Channel(one).send, ("outcome", frame))
        assert_frame_equal(receiver.receive()[1], frame)
        one.close()
        with pytest.raises(ConnectionError):
            receiver.receive()


def test_threads_can_pack_the_same_frame():
    code = """
        import faulthandler, polars as pl
        from concurrent.futures import ThreadPoolExecutor
        from scaldbook.runners.ray import frames
        faulthandler.dump_traceback_later(20, exit=True)  # A deadlock would hold the GIL.
        shared = [pl.select(n=pl.int_range(height)) for height in (2, 100_000)]
        with ThreadPoolExecutor(4) as pool:
            print(len(list(pool.map(frames.pack, shared * 1000))))
    """
    assert output_of(start_script(code)) == "2000"
