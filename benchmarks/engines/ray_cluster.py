"""The Ray that Daft and Ray Data run on."""

from collections.abc import Iterator
from contextlib import contextmanager

import ray

from benchmarks.engines import CORES


@contextmanager
def ray_cluster() -> Iterator[None]:
    """A new cluster, never one that is already running."""
    with ray.init(address="local", num_cpus=CORES, include_dashboard=False):
        yield
