"""How much a stream reads at a time, and how fast it goes."""

import time
from collections import deque

_BATCH_SECONDS = 1.0
_HEAVY_SECONDS = 0.05  # Less work than this is done sooner than it is handed out.
_FIRST_BYTES, _LEAST_BYTES, _SLOT_BYTES, _MOST_BYTES = 2**20, 2**14, 2**25, 2**28
_GROWTH = 16
_RATE_SECONDS = 5


class Pace:
    """A backlog is taken in batches of a bounded size, which each last a second at most."""

    def __init__(self, partition_bytes: int, slots: int) -> None:
        self._most = min(_MOST_BYTES, min(partition_bytes, _SLOT_BYTES) * slots)
        self.bytes = min(self._most, _FIRST_BYTES)
        self._heavy_bytes = _FIRST_BYTES / 2
        self._counts = deque([(time.monotonic(), 0)])

    def is_heavy(self, size: int) -> bool:
        return size >= self._heavy_bytes

    def took(self, size: int, seconds: float) -> None:
        """A small batch says little, as most of its cost is fixed."""
        if 2 * size >= min(self.bytes, _FIRST_BYTES) or (size and seconds > _BATCH_SECONDS):
            speed = size / seconds
            wanted = max(_LEAST_BYTES, min(_GROWTH * size, int(speed * _BATCH_SECONDS)))
            self.bytes, self._heavy_bytes = min(self._most, wanted), speed * _HEAVY_SECONDS

    def rate(self, rows: int) -> float:
        """Takes the rows that have come since the last call."""
        now, counts = time.monotonic(), self._counts
        counts.append((now, counts[-1][1] + rows))
        while len(counts) > 2 and counts[1][0] < now - _RATE_SECONDS:
            counts.popleft()
        return (counts[-1][1] - counts[0][1]) / max(now - counts[0][0], 1e-3)
