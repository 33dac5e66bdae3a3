"""The jobs, and the plain Python that several engines share. Each engine has a function a job."""

import hashlib
import re
from dataclasses import dataclass, replace
from datetime import date, timedelta


@dataclass(frozen=True)
class Job:
    function: str
    inputs: tuple[str, ...]
    key: tuple[str, ...]
    """Fields that tell the result's rows apart."""
    sums: tuple[str, ...] = ()
    """Fields that may sum no values, which is 0 in Polars and None elsewhere."""
    writes: bool = False
    """Whether it ends in Parquet files, not in an Arrow table."""
    ordered: bool = False
    dirty: bool = False

    @property
    def name(self) -> str:
        return f"{self.function}-dirty" if self.dirty else self.function


CORE = (
    Job("words", ("text",), key=("word",)),
    Job("logs", ("requests",), key=("section",), sums=("bytes",)),
    Job("users", ("requests",), key=("user",), sums=("bytes",)),
    Job("join", ("lines", "orders"), key=("customer",)),
)
DIRTY = tuple(replace(job, dirty=True) for job in CORE)
UNCOMPILED = Job("uncompiled", ("few_requests",), key=("cohort",))
WIDE = (
    Job("regex", ("access_log",), key=("method", "status")),
    Job("dates", ("requests",), key=("day", "hour")),
    Job("top3", ("events",), key=("id",)),
    Job("sessions", ("events",), key=("user", "start")),
    Job("distinct", ("events",), key=("user", "product")),
    Job("sort", ("events",), key=("user", "time"), writes=True, ordered=True),
    Job("join3", ("lines", "orders", "customers"), key=("nation",)),
    Job("index", ("documents",), key=("word",), writes=True),
    Job("typed", ("text",), key=("word",)),
    Job("json", ("posts",), key=("id",), writes=True),
    UNCOMPILED,
)
JOBS = CORE + DIRTY + WIDE


@dataclass(frozen=True)
class Query(Job):
    """One of TPC-H's. Its function takes the text, then a folder for each table that it names."""

    number: int = 0

    @property
    def name(self) -> str:
        return f"Q{self.number}"


QUERIES = tuple(Query("query", (), (), number=number) for number in range(1, 23))

REQUEST = re.compile(r'^\S+ \S+ \S+ \[[^\]]+\] "([A-Z]+) \S+ [^"]+" (\d{3}) (\d+)')
"""The method, status and size in a line of a web server's log."""

SESSION_GAP = timedelta(minutes=30)
SHIPPED_SINCE = date(2022, 1, 1)


def cohort(user: str) -> int:
    """The user's place in an experiment, by a keyed hash that no engine has built in."""
    digest = hashlib.blake2b(user.encode(), digest_size=4, key=b"new-checkout").digest()
    return int.from_bytes(digest) % 100
