from contextlib import ExitStack

import pytest
from django.db import connections
from django.test import Client
from playwright.sync_api import expect, sync_playwright

from teams.actions import accounts
from tests.support.chromium import find_chromium

PATIENCE_MS = 90_000


@pytest.fixture(scope="module")
def served(stack):
    """The server that the browser visits. The tests in `pages/` have a lighter one."""
    return stack


@pytest.fixture(scope="module")
def chromium(served):
    """Playwright's event loop runs in this thread, and Django has to be told to allow queries."""
    expect.set_options(timeout=PATIENCE_MS)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=find_chromium(playwright))
        connections.close_all()


@pytest.fixture
def new_tab(chromium, served, console_errors):
    """`new_tab(user)` opens a blank tab in a browser of its own, in which that person is signed in.

    With None, nobody is. The test fails if any tab logs an error or asks another server.
    """

    def on_console(message):
        if message.type == "error":
            console_errors.append(message.text)

    def on_request(request):
        if not request.url.startswith(served.url):
            console_errors.append(f"asked for {request.url}")

    def new_tab(user):
        context = contexts.enter_context(chromium.new_context(base_url=served.url))
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", on_console)
        context.on("request", on_request)
        context.on("weberror", lambda failure: console_errors.append(str(failure.error)))
        if user:
            client = Client()
            client.force_login(user, "django.contrib.auth.backends.ModelBackend")
            cookies = client.cookies.values()
            context.add_cookies(
                [{"name": each.key, "value": each.value, "url": served.url} for each in cookies]
            )
        return context.new_page()

    with ExitStack() as contexts:
        yield new_tab
    assert console_errors == []


@pytest.fixture
def console_errors():
    return []


@pytest.fixture
def page(new_tab):
    """A blank tab in which the owner is signed in."""
    return new_tab(accounts.local_owner())
