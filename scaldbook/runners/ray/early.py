"""Runs `job_driver`, once a worker has begun to import what tasks need.

The two then load Polars side by side.
"""

import logging
import sys
from typing import Any

import ray

from scaldbook.lazy import import_for_good

_PATIENCE_SECONDS = 5


def warm_up() -> None:
    import_for_good("scaldbook.runners.ray.worker").warm_up()


def main(address: str, folder: str) -> None:
    ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    task: Any = ray.remote(warm_up)
    warm = task.options(num_cpus=0).remote()
    driver = import_for_good("scaldbook.runners.ray.job_driver")
    ray.wait([warm], timeout=_PATIENCE_SECONDS)  # Or the first task would start a cold worker.
    driver.main(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
