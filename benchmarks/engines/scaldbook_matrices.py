"""Scaldbook's matrices. They add up repeated cells of each input first."""

from benchmarks.engines.scaldbook import started
from scaldbook import Matrix, Parquet

__all__ = ["product", "started"]


def product(left: str, right: str) -> Matrix:
    a, b = (Parquet(path).to_matrix("row", "col", "value") for path in (left, right))
    return a @ b
