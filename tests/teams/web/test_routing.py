import json
from contextlib import suppress

import pytest
from django.conf import settings
from django.test import Client
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from teams.actions import accounts
from teams.actions.messages import events
from tests.support.records import arm, experiment

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def cookie(stack):
    client = Client()
    client.force_login(accounts.local_owner())
    return f"{settings.SESSION_COOKIE_NAME}={client.session.session_key}"


def open_socket(stack, cookie, origin, path="/ws/teams/1"):
    address = stack.url.replace("http", "ws") + path
    return connect(address, origin=origin, additional_headers={"Cookie": cookie}, proxy=None)


def test_a_socket_needs_the_session_and_the_whole_origin(stack, cookie):
    other_origins = [
        None,
        "null",
        stack.url.replace("http", "https"),
        stack.url.replace("127.0.0.1", "localhost"),
        "http://127.0.0.1:1",
        "http://127.0.0.1",
    ]
    attempts = [(cookie, origin) for origin in other_origins]
    attempts += [("", stack.url), (cookie + "x", stack.url), (cookie, stack.url, "/ws/other")]
    for attempt in attempts:
        with pytest.raises(InvalidStatus, match="403"), open_socket(stack, *attempt):
            pass


def test_a_socket_hears_only_its_own_subject_and_outlasts_15_quiet_seconds(stack, cookie):
    team = experiment(arm(2, [1])).teams.get()
    with open_socket(stack, cookie, stack.url, f"/ws/teams/{team.pk}") as socket:

        def is_answered(number):
            socket.send(json.dumps({"number": number, "waits": True}))
            events.changed(events.group("team", team.pk + 1), events.group("agent", team.pk))
            with suppress(TimeoutError):
                return socket.recv(timeout=15)
            return False

        # The first ask is answered, and so is one more if the subscription was made after it.
        number = next(number for number in range(3) if not is_answered(number))
        events.changed(events.group("team", team.pk))
        assert socket.recv(timeout=60)[:4] == number.to_bytes(4)
