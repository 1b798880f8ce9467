import pytest

from inputs.faults import InputError
from teams.spec.schema import parse

MODEL = {"name": "m", "base_url": "http://127.0.0.1:8000/v1"}
GOOD = {"problem": "p", "time_limit": "1h30m", "model": MODEL, "arms": [{"team_size": 2}]}


def test_a_stored_spec_parses_to_itself():
    spec = parse(GOOD)
    assert spec.time_limit == 5400
    assert parse(spec.model_dump(mode="json", exclude_none=True)) == spec


@pytest.mark.parametrize("tail", ["", "/", "/chat/completions", "/responses/"])
def test_a_pasted_endpoint_is_cut_to_its_base(tail):
    spec = parse(GOOD | {"model": MODEL | {"base_url": MODEL["base_url"] + tail}})
    assert spec.model.base_url == MODEL["base_url"]


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"time_limit": None}, "time_limit", "required"),
        ({"time_limit": "9000h"}, "time_limit", "at most"),
        ({"model": None}, "model", "search"),
        ({"model": MODEL | {"contxt_window": 1}}, "model.contxt_window", "context_window"),
        ({"model": MODEL | {"base_url": "localhost:8000"}}, "model.base_url", "http"),
        ({"model": MODEL | {"base_url": "http://a:b@h/v1"}}, "model.base_url", "password"),
        ({"model": MODEL | {"api_key_env": "sk-123"}}, "model.api_key_env", "not the key"),
        ({"model": MODEL | {"params": {"n": 4}}}, "model.params", "must not set n"),
        ({"arms": []}, "arms", "not be empty"),
        ({"arms": [{"team_size": 1000, "teams": 11}]}, "arms", "11,000 agents"),
        ({"arms": [{"team_size": 2}, {"team_size": 2}]}, "arms[1].name", "taken"),
        ({"arms": [{"team_size": True}]}, "arms[0].team_size", "number"),
        ({"max_running_agents": 1}, "max_running_agents", "at least 2"),
        ({"target_score": float("nan")}, "target_score", "finite"),
    ],
)
def test_a_fault_names_its_field_and_what_is_allowed(change, field, words):
    with pytest.raises(InputError) as refusal:
        parse(GOOD | change)
    (fault,) = refusal.value.faults
    assert fault.field == field
    assert words in fault.message
    assert "sk-123" not in fault.message
