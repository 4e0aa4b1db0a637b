"""The machine's Chromium under Playwright, able to reach loopback only."""

import contextlib
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.harness.service import HOST

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextlib.contextmanager
def launch():
    if not CHROMIUM:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        rules = f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}, EXCLUDE localhost"
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[rules, "--disable-smooth-scrolling"])
        yield browser
        browser.close()
