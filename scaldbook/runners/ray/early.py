"""Runs a driver's module, once a worker has begun to import what tasks need.

The two then load Polars side by side. It is run as a file, so that nothing of ours comes first.
"""

import importlib
import logging
import sys
from typing import Any

import ray

_PATIENCE_SECONDS = 5


def warm_up() -> None:
    importlib.import_module("scaldbook.runners.ray.worker").warm_up()


def main(address: str, module: str, *arguments: str) -> None:
    ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    task: Any = ray.remote(warm_up)
    warm = task.options(num_cpus=0).remote()
    driver = importlib.import_module(module)
    ray.wait([warm], timeout=_PATIENCE_SECONDS)  # Or the first task would start a cold worker.
    driver.main(*arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
