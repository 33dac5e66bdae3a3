import os

import pytest

import scaldbook as sb
from benchmarks.servers import find_program
from scaldbook.dsl import unrun

SLOW = ("tests/ray/", "tests/oracle/", "tests/notebook/", "tests/scale/", "tests/test_")


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that several test processes end together."""
    items.sort(key=lambda item: not item.nodeid.startswith(SLOW))


@pytest.fixture(scope="session", autouse=True)
def scaldbook_home(tmp_path_factory):
    """Keep the tests' jobs and clusters apart from the user's."""
    home = tmp_path_factory.mktemp("scaldbook-home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCALDBOOK_HOME", str(home))
        for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):
            patch.delenv(name, raising=False)
        yield home


@pytest.fixture(scope="session")
def cluster(scaldbook_home):
    """Ask for this in a test that runs on Ray. All share one cluster, which the first run starts.

    Workers get the tests' `sys.path`, so they import a test's functions and classes by name.
    """
    from scaldbook.runners.ray import shutdown

    yield
    shutdown()


@pytest.fixture(scope="session", autouse=True)
def no_warning_of_unrun_sinks():
    """Many tests declare a sink and never run it, on purpose."""
    yield
    unrun.forget()


@pytest.fixture(scope="session", autouse=True)
def patient_previews():
    """More time than the busiest machine needs, so that no result depends on its load."""
    with sb.configure(preview_seconds=120):
        yield


@pytest.fixture(scope="session")
def program():
    """`program(name)` is its path. Without it the test skips or, in CI, fails."""

    def find(name):
        if not (found := find_program(name)):
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop(f"This test needs the program `{name}`, which .ci/run installs.")
        return found

    return find
