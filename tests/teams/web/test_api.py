import pytest

from teams.models import Experiment
from tests.support.experiments import agents_of, answer, run
from tests.support.model_server import ModelServer, in_turn

SEARCH = {
    "problem": "circle-packing",
    "time_limit": "1m",
    "arms": [{"team_size": 1, "harness": "search"}],
}


def test_every_route_needs_a_token(stack):
    paths = stack.api("GET", "/api/openapi.json").json()["paths"]
    assert "/api/experiments/{id}/stop" in paths
    for path, methods in paths.items():
        for method in methods:
            for headers in ({}, {"Authorization": "Bearer pat_wrong"}):
                response = stack.api(method.upper(), path.replace("{id}", "1"), headers=headers)
                assert response.status_code == 401, path


def test_openapi_describes_the_body_of_a_launch(stack):
    launch = stack.api("GET", "/api/openapi.json").json()["paths"]["/api/experiments"]["post"]
    schema = launch["requestBody"]["content"]["application/json"]["schema"]
    assert "team_size" in schema["properties"]["arms"]["items"]["properties"]


@pytest.mark.parametrize(
    ("body", "field", "words"),
    [
        (SEARCH | {"time_limt": "1m"}, "time_limt", "time_limit"),
        (SEARCH | {"problem": "circle-pakcing"}, "problem", "circle-packing"),
        (SEARCH | {"arms": [{"team_size": 0, "harness": "search"}]}, "arms[0].team_size", "least"),
        (SEARCH | {"arms": [{"team_size": 1, "harness": "x"}]}, "arms[0].harness", "search"),
        (SEARCH | {"arms": [{"team_size": 1}], "model": "gone"}, "model", "not a saved model"),
        (SEARCH | {"target_score": 1e308}, "target_score", "within ±1e+100"),
        (SEARCH | {"name": "a\0b"}, "name", "control characters"),
        (b"{'problem'", "", "not valid JSON"),
        (b"[]", "", "JSON object"),
        (b" " * 1_000_001, "", "limit"),
    ],
    ids=range(10),
)
def test_a_bad_launch_names_its_field_and_starts_nothing(stack, body, field, words):
    before = Experiment.objects.count()
    response = stack.api("POST", "/api/experiments", body)
    assert response.status_code == 422
    (fault,) = response.json()["faults"]
    assert fault["field"] == field
    assert words in fault["message"]
    assert Experiment.objects.count() == before


def test_a_record_is_read_in_pages(stack, problem):
    with ModelServer(in_turn(answer(4))) as server:
        result = run(stack, problem, server, max_steps=3)
    steps = f"/api/agents/{agents_of(result)[0]['id']}/steps"

    page = stack.api("GET", f"{steps}?limit=1&offset=1").json()
    assert (page["count"], [step["number"] for step in page["items"]]) == (3, [2])
    assert stack.api("GET", f"{steps}?limit=0").json()["faults"][0]["field"] == "limit"
    best = stack.api("GET", f"/api/submissions/{result['best']['submission']}").json()
    assert (best["verdict"], best["score"], best["files"][0]["content"]) == ("valid", 4, "4")
    assert stack.api("GET", "/api/experiments").json()["items"][0]["id"] == result["id"]

    again = stack.api("POST", f"/api/experiments/{result['id']}/stop").json()
    assert (again["status"], again["stop_reason"]) == ("finished", "completed")


@pytest.mark.parametrize("path", ["experiments/0", "teams/0/posts", f"submissions/{10**30}"])
def test_what_does_not_exist_is_a_404(stack, path):
    assert stack.api("GET", f"/api/{path}").status_code == 404
