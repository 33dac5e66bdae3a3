"""What a peer's `show()` computes: the first rows of a job, which come back here to be checked."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.engines import RAY_DATA, Engine
from benchmarks.jobs import Job

ROWS = 20


@dataclass(frozen=True)
class Shown(Engine):
    def build(self, job: Job, folders: list[str]) -> Any:
        lazy = self._logs(*folders) if self.name == RAY_DATA.name else super().build(job, folders)
        return lazy.limit(ROWS)

    def _logs(self, requests: str) -> Any:
        """Ray Data at its best, with whole batches in place of functions of a row."""
        module = self.load()
        batches = module._requests(requests, "url", "status", "bytes")
        sections = batches.map_batches(_sections, batch_format="pyarrow", batch_size=None)
        return sections.groupby("section").aggregate(module.Sum("bytes", alias_name="bytes"))


def _sections(requests: pa.Table) -> pa.Table:
    failed = requests.filter(pc.field("status") >= 400)
    section = pc.list_element(pc.split_pattern(failed["url"], "/"), 1)
    return pa.table({"section": section, "bytes": failed["bytes"]})
