import pytest

from inputs.faults import InputError
from teams.actions import accounts
from teams.planning import preflight
from teams.spec import schema
from tests.support.model_server import ModelServer, Raw, use
from tests.support.plans import plan_here


@pytest.fixture
def checked(db, problem):
    def checked(server, *others, max_cost):
        models = [server.model() | {"name": name} for name in ("first", *others)]
        arms = [{"name": model["name"], "team_size": 1, "model": model} for model in models]
        data = {"problem": problem, "time_limit": 60, "max_cost": max_cost, "arms": arms}
        return preflight.check(plan_here(schema.parse(data), accounts.local_owner()))

    return checked


def test_the_check_before_launch_stays_under_the_cap(checked):
    with ModelServer(lambda request: Raw(200, "not JSON")) as server:
        with pytest.raises(InputError, match="Not a JSON reply"):
            checked(server, max_cost=0.2)
        assert len(server.requests) == 2, "a third try could have passed the cap"


def test_a_cap_that_the_check_itself_could_pass_is_refused_before_any_call(checked):
    with ModelServer(lambda request: use("shell", command="echo ready")) as server:
        with pytest.raises(InputError, match=r"max_cost: must be at least \$0.16.*preflight"):
            checked(server, "second", max_cost=0.1)
        assert not server.requests
