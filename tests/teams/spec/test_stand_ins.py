from itertools import combinations

import pytest

from inputs.faults import InputError
from teams.spec.stand_ins import check_in_full

WRONG = ("time_limit", "model", "seed", "max_running_agents", "max_cost")
WRONG_IN_AN_ARM = ("team_size", "teams", "harness", "time_limit", "name", "members", "schedule")


def named(data):
    with pytest.raises(InputError) as refused:
        check_in_full(data, lambda spec: spec)
    return sorted(fault.field for fault in refused.value.faults)


def test_a_stand_in_is_never_blamed_for_a_fault_of_its_own():
    places = [(None, key) for key in WRONG]
    places += [(arm, key) for arm in (0, 1) for key in WRONG_IN_AN_ARM]
    for pair in combinations(places, 2):
        arms = [
            {"team_size": 1, "harness": "search", "time_limit": 60},
            {"team_size": 1, "name": "other", "time_limit": 60},
        ]
        data = {"problem": "p", "model": "m", "max_running_agents": 1, "arms": arms}
        for arm, key in pair:
            (data if arm is None else arms[arm])[key] = -1
        assert named(data) == sorted(key if at is None else f"arms[{at}].{key}" for at, key in pair)


def test_a_file_is_told_of_a_missing_limit_beside_a_wrong_value():
    data = {"problem": "p", "arms": [{"team_size": 0}]}
    assert named(data) == ["arms[0].team_size", "model", "time_limit"]


def test_a_misspelt_key_is_not_also_missed():
    assert named({"problem": "p", "time_limt": 60, "arms": [{"team_size": 1}]}) == ["time_limt"]
    data = {"problem": "p", "model": "m", "arms": [{"team_size": 1, "time_limt": 60}]}
    assert named(data) == ["arms[0].time_limt"]


@pytest.mark.parametrize(
    "data", [None, [], {}, {"arms": 1}, {"arms": [1]}, {"arms[3]": 1, "arms": []}]
)
def test_what_is_no_experiment_is_refused(data):
    assert named(data)
