"""The files that ship beside the code: the widget's, the tutorial and the sample data."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def bundled(path: str) -> Path:
    """A path of the repository. A wheel has its copy inside the package."""
    in_wheel = _PACKAGE / "bundled"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE.parent) / path
