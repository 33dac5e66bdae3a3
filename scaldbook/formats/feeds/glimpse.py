"""What a preview sees of a feed: a few seconds of it, which are kept for the edits that follow."""

import threading
import time
import uuid
from collections.abc import Hashable, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from cachetools import TTLCache

from scaldbook.formats.base import Reject, Request, Sample, Split
from scaldbook.formats.feed import Feed
from scaldbook.formats.frames import filled
from scaldbook.settings import current
from scaldbook.values.merge import concat_frames

_BYTES = 2**20
_STEP_SECONDS = 0.1
_KEPT_SECONDS = 300
_EMPTY_KEPT_SECONDS = 1  # One cell asks several times.


@dataclass
class _Glimpse:
    splits: list[Split]
    allowed: float
    """The seconds that it had. With more, a preview looks again."""

    ended: float = field(default_factory=time.monotonic)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def size(self) -> int:
        return sum(split.size for split in self.splits)

    def serves(self, seconds: float) -> bool:
        is_fresh = self.splits or time.monotonic() - self.ended < _EMPTY_KEPT_SECONDS
        return bool(is_fresh) and (seconds <= self.allowed or self.size >= _BYTES)


_kept: TTLCache[Hashable, _Glimpse] = TTLCache(32, _KEPT_SECONDS)
_lock = threading.Lock()


class GlimpsedFeed(Feed):
    """Its sample comes from a cursor of its own, which starts afresh and commits nothing."""

    def _state(self) -> Hashable:
        """What the sample depends on, beside the token."""
        return None

    def version(self) -> str:
        return self._glimpse(current().preview_seconds).id

    def sample(self, budget_bytes: int) -> Sample:
        return self._sample(None)

    def sample_past_errors(self, budget_bytes: int, reject: Reject) -> Sample:
        return self._sample(reject)

    def notes(self, fields: Sequence[str]) -> tuple[str, ...]:
        if (glimpse := self._glimpse()).splits:
            return ()
        return (
            f"Nothing came from {self.label} in {glimpse.allowed:g} s. Run this again, or wait "
            "longer: `preview(seconds=30)` or `%%scald --seconds 30`.",
        )

    def _sample(self, reject: Reject | None) -> Sample:
        glimpse = self._glimpse()
        frames = [
            frame
            for split in glimpse.splits
            for frame in (split.read_past_errors(reject) if reject else split.read())
        ]
        frame = concat_frames(frames or [filled({}, self.fields, 0)])
        return Sample(frame, glimpse.size, glimpse.size, complete=False)

    def _glimpse(self, seconds: float | None = None) -> _Glimpse:
        """With no `seconds`, the one whose id `version` gave."""
        key = self.token, self._state()
        with _lock:
            kept = _kept.get(key)
        if kept and (seconds is None or kept.serves(seconds)):
            return kept
        taken = self._look(seconds or current().preview_seconds)
        with _lock:
            _kept[key] = taken
        return taken

    def _look(self, seconds: float) -> _Glimpse:
        """A feed that keeps its past need not be waited for, once some of that has been read."""
        splits, size = list[Split](), 0
        with closing(self.open(Request(self.fields), {})) as cursor:
            deadline, has_ended = time.monotonic() + seconds, cursor.end()
            while size < _BYTES and (left := deadline - time.monotonic()) > 0:
                chunk = cursor.read(_BYTES - size, min(left, _STEP_SECONDS))
                new = [split for some in chunk.partitions.values() for split in some]
                splits += new
                size += sum(split.size for split in new)
                if self.replays and splits and has_ended():
                    break
        return _Glimpse(splits, seconds)
