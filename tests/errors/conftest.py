import pytest

import scaldbook as sb
from scaldbook.runners import witnesses


@pytest.fixture(params=["whole", "split", "ray"])
def on(request):
    """Where to run, with the input in one partition or in many."""
    if request.param == "ray":
        request.getfixturevalue("cluster")
    with sb.configure(partition_bytes=2**30 if request.param == "whole" else 256):
        yield "ray" if request.param == "ray" else "local"


@pytest.fixture(autouse=True)
def no_failures_yet(monkeypatch):
    monkeypatch.setattr(witnesses, "_known", {})
    monkeypatch.setattr(witnesses, "_settled", set())
