"""Whether a result equals the reference."""

import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.jobs import Job


class MismatchError(Exception):
    pass


def check(job: Job, result: pl.DataFrame, reference: pl.DataFrame) -> None:
    """Floats may differ by rounding, types in width, and rows in order unless the job sorts."""
    if sorted(result.columns) != sorted(reference.columns):
        raise MismatchError(f"The fields are {result.columns}, not {reference.columns}.")
    result = result.select(reference.columns)
    try:
        alike = result.cast(reference.schema)
        assert_frame_equal(alike.cast(result.schema), result, check_exact=True)  # Nothing was cut.
        assert_frame_equal(_arranged(job, alike), _arranged(job, reference), rel_tol=1e-9)
    except (AssertionError, pl.exceptions.PolarsError) as error:
        raise MismatchError(str(error)) from None


def _arranged(job: Job, frame: pl.DataFrame) -> pl.DataFrame:
    frame = frame.with_columns(pl.col(name).fill_null(0) for name in job.sums)
    return frame if job.ordered else frame.sort(job.key)
