import pytest
from playwright.sync_api import expect, sync_playwright

from harness.web import chromium

expect.set_options(timeout=20_000)


# Playwright holds the thread's event loop, so it must be gone before other modules' tests.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield chromium(playwright)


@pytest.fixture
def page(browser):
    """It fails its test on any exception, alert or breach of the security policy."""
    context = browser.new_context(viewport={"width": 1400, "height": 900})
    page, problems = context.new_page(), []

    def answer(dialog):
        if dialog.type != "beforeunload":
            problems.append(dialog.message)
        dialog.accept()

    page.on("pageerror", problems.append)
    page.on("dialog", answer)
    page.on("console", lambda said: "Policy" in said.text and problems.append(said.text))
    yield page
    context.close()
    assert problems == []
