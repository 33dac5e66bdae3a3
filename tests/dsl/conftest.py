import pytest

import scaldbook as sb


@pytest.fixture(params=[2**30, 16], ids=["whole", "split"])
def partitioning(request):
    with sb.configure(partition_bytes=request.param):
        yield
