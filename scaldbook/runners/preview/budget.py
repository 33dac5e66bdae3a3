"""What a preview may spend."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

SAMPLE_BYTES = 2**20
"""What is read of each source before any search."""

MOST_BYTES, MOST_ROWS = 2**25, 2**20
"""The most that one step, or one search, keeps."""

CHUNK_BYTES = 2**23
"""What a search reads at a time."""

THOROUGH_BYTES = 2**27
"""A join searches all of a side that is no larger, even once it has matches to show."""

_GRACE = 0.05
_SEARCHING = 0.85


def now() -> float:
    return time.monotonic()


@dataclass
class Budget:
    seconds: float
    rows: int  # How many a step should have to show.
    started: float = field(default_factory=lambda: now())
    joins_left: int = 0
    _promised: float = -math.inf
    _cap: float = math.inf

    def for_step(self) -> float:
        """When a step that starts now must end. A quick one finishes even past the deadline."""
        return max(self.started + self.seconds, now() + _GRACE)

    def for_search(self) -> float:
        """When searches must end, which leaves the steps some time for what they found."""
        return max(self._promised, min(self._cap, self.started + self.seconds * _SEARCHING))

    @contextmanager
    def promising(self, seconds: float) -> Iterator[None]:
        """Inside it searches have that long, whatever is left."""
        before, self._promised = self._promised, max(self._promised, now() + seconds)
        try:
            yield
        finally:
            self._promised = before

    @contextmanager
    def halved(self) -> Iterator[None]:
        """Inside it searches have half of their time."""
        before, self._cap = self._cap, (now() + self.for_search()) / 2
        try:
            yield
        finally:
            self._cap = before

    def fair_share(self) -> float:
        """When a search that has rows to show should make way for the joins after it."""
        moment = now()
        return moment + (self.for_search() - moment) / (1 + self.joins_left)
