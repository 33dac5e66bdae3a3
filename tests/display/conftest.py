import pytest
from playwright.sync_api import sync_playwright

from tests.notebook.lab import CHROMIUM_FLAGS


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=CHROMIUM_FLAGS)
