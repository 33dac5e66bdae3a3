import pytest

import scaldbook as sb
from scaldbook.runners.keeping import caches
from tests.caching.support import Calls
from tests.notebook.conftest import cell, folder, shell

__all__ = ["cell", "folder", "shell"]


@pytest.fixture(autouse=True)
def no_caches_left():
    yield
    caches.local.forget(caches.local.entries())


@pytest.fixture
def calls(tmp_path):
    return Calls(tmp_path / "calls")


@pytest.fixture(params=[2**30, 64], ids=["whole", "split"])
def partitioning(request):
    with sb.configure(partition_bytes=request.param):
        yield
