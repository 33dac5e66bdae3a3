"""What a stream reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self

from scaldbook.formats.feed import Lag
from scaldbook.plan.time_windows import EPOCH, MICROSECOND


@dataclass(frozen=True)
class StreamProgress:
    """As of the last commit. The counts go on from those of earlier runs of the stream."""

    rows: int = 0
    """How many rows the feeds have given."""

    batches: int = 0

    rate: float = 0.0
    """Rows a second, over the last few seconds."""

    lag: Lag | None = None
    """What the feeds have that is yet to be read, if they can tell."""

    late: int = 0
    """The rows that came after a window of theirs had closed."""

    trapped: int = 0

    closed_until: int | None = field(default=None, repr=False)

    state_rows: int = 0
    """The groups, and the rows of open windows, that it holds outside its stores."""

    trouble: str = ""
    """What keeps a feed from reading for now."""

    counters: Mapping[str, float] = field(default_factory=dict)

    drains: int = field(default=0, repr=False)
    """How often a job's driver has caught up with the feeds' ends."""

    @property
    def watermark(self) -> datetime | None:
        """The event time up to which windows have closed. A time with no zone counts as UTC."""
        if self.closed_until is None:
            return None
        return (EPOCH + self.closed_until * MICROSECOND).replace(tzinfo=UTC)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """Undoes `dataclasses.asdict` and a trip through JSON."""
        return cls(**{**saved, "lag": saved["lag"] and Lag(*saved["lag"])})
