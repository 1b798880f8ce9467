"""A real run goes through every kind of fault once, and its record is audited."""

import copy
import json

import pytest

from tests.support.faults import audit, trial
from tests.support.faults.model import ModelMishap
from tests.support.faults.system import SystemFault

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(900)]

ARMS = [{"team_size": 3}, {"team_size": 1, "teams": 2}]


@pytest.fixture(scope="module")
def survived(tmp_path_factory):
    faults = trial.schedule(1, len(SystemFault), len(ModelMishap))
    return trial.run(tmp_path_factory.mktemp("faults"), faults, ARMS, delay=0.3)


def test_nothing_is_lost_or_doubled_by_any_kind_of_fault(survived):
    assert audit.findings(survived) == []
    assert {incident.fault for incident in survived.incidents} == {*SystemFault, *ModelMishap}
    assert all(agent.marks and agent.submissions for agent in survived.record.agents)
    assert sum(bool(agent.posts and agent.reads) for agent in survived.record.agents) == 3


def forge_reply(agent):
    agent.steps[-1]["wire"] = json.dumps([{"role": "assistant", "content": "forged"}])


def charge_downtime(agent):
    for step in agent.steps:
        step["at"] = step["time"]


def lose_verdict(agent):
    agent.submissions[0] = (agent.submissions[0][0], "", None)


@pytest.mark.parametrize(
    ("doctor", "finding"),
    [
        (lambda agent: agent.steps.pop(2), "gap in its steps"),
        (lambda agent: agent.steps.append(agent.steps[0]), "recorded 2 times"),
        (forge_reply, "never sent"),
        (lambda agent: agent.steps[1]["results"][0].update(text="?"), "other than its history"),
        (lambda agent: agent.steps[1]["results"].clear(), "no result"),
        (lambda agent: setattr(agent, "steps", agent.steps[:3]), "no agent's history"),
        (lambda agent: agent.posts.pop(), "posts other than"),
        (lambda agent: agent.reads.append(1), "reads other than"),
        (lambda agent: agent.submissions.pop(), "submissions or verdicts"),
        (lose_verdict, "submissions or verdicts"),
        (lambda agent: agent.marks.append(agent.marks[0]), "twice"),
        (lambda agent: agent.marks.append("0"), "not in its record"),
        (lambda agent: agent.marks.clear(), "lost what command"),
        (lambda agent: setattr(agent, "stop_reason", "error"), "ended with 'error'"),
        (lambda agent: setattr(agent, "cost", 0), "not the sum"),
        (charge_downtime, "of downtime"),
    ],
)
def test_the_audit_finds_a_doctored_record(survived, doctor, finding):
    doctored = copy.deepcopy(survived)
    doctor(next(agent for agent in doctored.record.agents if agent.posts))
    assert any(finding in each for each in audit.findings(doctored))


def test_the_audit_finds_a_cost_below_the_bill(survived):
    doctored = copy.deepcopy(survived)
    doctored.bill = doctored.record.cost + 0.001
    assert any("below the bill" in each for each in audit.findings(doctored))
