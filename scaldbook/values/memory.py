"""What helps the allocator with a batch's arrays."""

import functools

import numpy as np


@functools.cache
def reuse_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones for the next batch.

    Until then it gives each back to the system, and page faults take up to half of the time.
    """
    np.empty(24 * 2**20, np.uint8)
