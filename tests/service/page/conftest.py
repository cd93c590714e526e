import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE = 60_000  # milliseconds

# plotly.js is refused its sheet for maps as it loads; nothing may be refused after that.
NOTE_REFUSALS = """addEventListener("DOMContentLoaded", () => setTimeout(() =>
    addEventListener("securitypolicyviolation", (event) => reportError(new Error(event.violatedDirective)))))"""


@pytest.fixture(scope="module")  # no wider: while Playwright runs, no other test can start an event loop
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("install chromium to test the page")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser):
    """A tab that fails its test on a script error, a breach of the policy or a request to any other origin."""
    faults, origins = [], set()
    with browser.new_context(viewport={"width": 1200, "height": 900}) as context:
        tab = context.new_page()
        tab.set_default_timeout(PATIENCE)
        tab.add_init_script(NOTE_REFUSALS)
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("request", lambda request: origins.add(request.url.split("/")[2]))
        yield tab
    assert not faults
    assert len(origins) == 1
