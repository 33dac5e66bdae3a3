import pytest

from scaldbook.formats import blocks, kinds, text_source
from tests.formats import s3 as s3_server


@pytest.fixture
def save(tmp_path):
    """Save text or bytes under a name in the test's folder, and give the path."""

    def save(content, name="data"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def small_scale(monkeypatch):
    """Treat a file of a few kilobytes as one of gigabytes: sample it, and guess at its cuts."""
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 256)
    monkeypatch.setattr(blocks, "_PEEK_BYTES", 64)
    monkeypatch.setattr(text_source, "GLIMPSE_BYTES", 64)
    monkeypatch.setattr(kinds, "_MANY", 4)


@pytest.fixture(scope="module")
def s3(program, tmp_path_factory):
    with s3_server.running(program("weed"), tmp_path_factory.mktemp("weed")) as server:
        yield server
