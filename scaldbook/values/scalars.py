"""NumPy's scalars as Python's."""

from typing import Any

import numpy as np


def python_scalar(value: Any) -> Any:
    """As `item()`, which would turn a time in nanoseconds into an int. Others stay as they are."""
    if not isinstance(value, np.generic):
        return value
    if value.dtype.kind not in "Mm" or not isinstance(value.item(), int):
        return value.item()
    if (micros := value.astype(f"{value.dtype.kind}8[us]")) == value:
        return micros.item()
    import pandas as pd

    kind: Any = pd.Timestamp if value.dtype.kind == "M" else pd.Timedelta
    return kind(value)
