import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.chromium import find_chromium

PATIENCE_MS = 90_000


@pytest.fixture(scope="module")
def chromium(stack):
    """Playwright's event loop runs in this thread, so Django refuses queries here: use the API."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(playwright))


@pytest.fixture(scope="module")
def owners_session(chromium, stack):
    """The link works once, so a module's tests share the cookies that it gave."""
    with chromium.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        tab = context.new_page()
        tab.goto(stack.sign_in_url)
        tab.get_by_role("button", name="Sign in").click()
        expect(tab.get_by_role("link", name="owner", exact=True)).to_be_visible()
        return context.storage_state()


@pytest.fixture
def console_errors():
    return []


@pytest.fixture
def page(chromium, stack, owners_session, console_errors):
    """A signed-in tab. The test fails if any tab logs an error or asks another server."""

    def on_console(message):
        if message.type == "error":
            console_errors.append(message.text)

    def on_request(request):
        if not request.url.startswith(stack.url):
            console_errors.append(f"asked for {request.url}")

    with chromium.new_context(base_url=stack.url, storage_state=owners_session) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", on_console)
        context.on("request", on_request)
        context.on("weberror", lambda failure: console_errors.append(str(failure.error)))
        tab = context.new_page()
        tab.goto("/")
        yield tab
    assert console_errors == []
