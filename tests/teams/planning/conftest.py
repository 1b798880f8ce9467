import pytest

from teams.actions import accounts
from teams.planning import plans
from teams.spec import schema


@pytest.fixture
def outlined(db, problem):
    def outlined(*arms, price=None, **settings):
        """By default, an agent works for 12 hours, and each hour costs a dollar."""
        price = {"per_agent_hour": 1} if price is None else price or None
        model = {"name": "m", "base_url": "http://127.0.0.1:9/v1", "price": price}
        tables = [{"team_size": 1} | arm for arm in arms]
        data = {"time_limit": "12h", "model": model, "arms": tables} | settings
        data |= {} if "problems" in data else {"problem": data.get("problem", problem)}
        return plans.outline_all(schema.parse(data), accounts.local_owner())

    return outlined
