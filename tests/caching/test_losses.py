"""Caches and loops on a real cluster that loses its nodes."""

from tests.caching import losses
from tests.scale.test_faults import play

__all__ = ["play"]


def test_a_cache_is_rebuilt_when_its_node_is_lost(play, calls):
    rows = [[(sum(range(5000)),)], [(5000,)]]
    filled, reused = (rows, [0, 0], 5), (rows, [0, 0], 0)
    # Ray makes the steady rows again. The random ones come out otherwise, so their run restarts.
    assert play(losses.losing_caches, calls) == (filled, reused, (rows, [0, 1], 5), reused)


def test_a_loop_is_exact_though_it_loses_its_state(play):
    assert play(losses.losing_a_loop_s_state) == (1, [(id, 4 * (id % 7)) for id in range(500)])
