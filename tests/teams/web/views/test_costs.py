import pytest

from llm.model import ModelSpec
from pat_web.cli import following, progress
from teams.actions import saved_models
from teams.models import Agent, Experiment, Step
from teams.queries import results
from teams.queries.privacy import Clearance

NOWHERE = {"base_url": "http://127.0.0.1:9/v1", "api_key_env": None}
SONNET = {"provider": "anthropic", "name": "claude-sonnet-4-5"} | NOWHERE
UNLISTED = {"provider": "openai", "name": "not-out-yet"} | NOWHERE


def test_a_hosted_model_with_no_price_is_never_shown_as_free(browser, store):
    run, other = store((1, 1), model=UNLISTED), store((1, 1), model=UNLISTED)
    agent = Agent.objects.get(team__experiment=run)
    Step.objects.create(agent=agent, number=1, at=1, input_tokens=9)
    Agent.objects.update(step_count=1)
    pages = (
        f"/experiments/{run.pk}",
        f"/teams/{agent.team_id}",
        f"/agents/{agent.pk}",
        "/experiments",
    )
    for address in (*pages, f"/compare?run={run.pk}&run={other.pk}"):
        page = browser.get(address).text
        assert "Unknown" in page, address
        assert "$0.00" not in page, address
    result = results.result(run.pk, Clearance.PUBLIC)
    team = result.arms[0].teams[0]
    assert (result.cost, team.cost, team.agents[0].cost) == (None, None, None)
    assert result.unpriced_models == ["not-out-yet"]
    assert "$" not in progress._line(result) + following._cost(result)


def test_the_cost_of_a_run_that_has_such_a_model_is_a_lower_bound(browser, store):
    run = store(arms=[{"team_size": 1, "model": m, "name": m["name"]} for m in (SONNET, UNLISTED)])
    Experiment.objects.update(cost=3)
    assert "≥ $3.00" in browser.get(f"/experiments/{run.pk}").text


@pytest.mark.parametrize(
    ("steps", "cached", "warned"), [(10, 20_000, True), (10, 90_000, False), (2, 0, False)]
)
def test_health_shows_the_cache_hit_rate_and_warns_of_a_poor_one(
    browser, store, steps, cached, warned
):
    run = store((1, 2), model=SONNET)
    Agent.objects.update(step_count=steps, input_tokens=100_000, cached_tokens=cached)
    page = browser.get(f"/experiments/{run.pk}").text
    assert f"{cached // 1_000}%" in page.partition("Cache hit rate")[2]
    assert ("any proxy must pass cache_control on" in page) == warned
    result = results.result(run.pk, Clearance.PUBLIC)
    assert (result.arms[0].cache_hit_rate, len(result.warnings)) == (cached / 100_000, warned)


def test_the_form_proposes_a_cap_for_a_dear_run(browser, form_values):
    saved_models.save_model("m", ModelSpec(name="m", price={"per_agent_hour": 1}, **NOWHERE), None)
    sent = form_values(browser.get("/launch")) | {"time_limit": "10h", "preflight": "false"}
    assert 'data-cap="180"' in browser.post("/launch/estimate", sent).text
    refused = browser.post("/launch", sent)
    assert (refused.status_code, form_values(refused)["max_cost"]) == (422, "180")
    assert not Experiment.objects.exists()


def test_the_models_pages_show_the_tables_prices(browser):
    model = saved_models.save_model("m", ModelSpec(**SONNET), None)
    page = " ".join(browser.get("/models").text.split())
    assert "$3 in, $0.3 cached, $15 out" in page
    assert "above 200,000 tokens" in page
    assert 'placeholder="3.75"' in browser.get(f"/models/{model.pk}").text
    typed = {"provider": "anthropic", "name": "claude-sonnet-4-5", "price.input": "2"}
    for more, write in (({}, "3.75"), ({"price.output": "9"}, "2.5")):
        assert browser.post("/models/prices", typed | more).json()["rates"]["cache_write"] == write
