import pytest

from tests.support.wires.server import WireServer
from tests.support.wires.strict import STRICT
from tests.support.wires.talk import Talk


@pytest.fixture(scope="module")
def _server():
    with WireServer(None) as server:
        yield server


@pytest.fixture
def talk_to(_server):
    """Gives a function that starts a talk with a server that is strict, whatever else it is."""
    talks = []

    def talk_to(api, tool_calls="native", *, streams=True, quirks=(), rules=()):
        replaced = [rule.instead_of for rule in rules]
        _server.rules = [*rules, *(rule for rule in STRICT if rule not in replaced)]
        _server.streams, _server.quirks = streams, quirks
        _server.requests, _server.refusals, _server.usages = [], [], []
        talks.append(Talk(_server, api=api, tool_calls=tool_calls))
        return talks[-1]

    yield talk_to
    for talk in talks:
        talk.close()
