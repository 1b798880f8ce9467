"""A real agent works on each wire, with a server that is sloppy and strict at once."""

import itertools
import json

import pytest
from django.db import connection

from teams.actions.lifecycle import recovery
from teams.models import Agent
from teams.runtime import prompts
from tests.support.experiments import run, write_problem
from tests.support.wires import sloppy, sloppy_streams
from tests.support.wires.said import Said, calling
from tests.support.wires.server import APIS, WireServer
from tests.support.wires.strict import STRICT

QUIRKS = [
    sloppy.every_value_as_text,
    sloppy.arguments_encoded_twice,
    sloppy.a_token_in_the_name,
    sloppy.empty_ids,
    sloppy.always_a_plain_stop,
    sloppy_streams.one_index_for_all,
    sloppy_streams.usage_inside_the_choice,
    sloppy_streams.no_items_in_the_last_event,
    sloppy_streams.blocks_never_stop_and_share_an_index,
    sloppy_streams.carriage_returns,
    sloppy_streams.characters_split_between_chunks,
]
STEPS = 12


@pytest.mark.heavy
@pytest.mark.parametrize("api", APIS)
def test_an_agent_gets_its_work_done_through_a_resume_and_a_compaction(stack, tmp_path, api):
    numbers = itertools.count()
    asks_for_a_summary = json.dumps(prompts.render("summarise", words=1))[1:25]

    def script(request):
        if asks_for_a_summary in json.dumps(request.body):
            return Said(text="I count upwards.", thinking="In short?")
        if (number := next(numbers)) == 3:
            recovery.take_back_agents(Agent.objects.filter(status="running"))
            connection.close()
        command = f"echo {number} é > answer.txt; seq {number} 700"
        calls = [calling("shell", command=command, timeout=200), calling("submit")]
        return Said(calls, thinking=f"Now {number}.")

    with WireServer(script, quirks=QUIRKS, rules=STRICT) as server:
        model = server.model(api=api, context_window=10_000, max_output_tokens=1_000)
        result = run(stack, write_problem(tmp_path / "number"), model=model, max_steps=STEPS)

    agent = Agent.objects.get(team__experiment=result["id"])
    steps = list(agent.steps.all())
    results = [result for step in steps for result in step.tool_results]
    compactions = sum(step.compaction for step in steps)
    assert server.refusals == []
    assert agent.stop_reason == "max_steps"
    assert compactions >= 1
    assert len(server.requests) == STEPS + 1  # The reply to the worker that lost the agent is lost.
    assert [result.failed for result in results] == [False] * 2 * (STEPS - compactions)
    assert result["best"]["score"] == next(numbers) - 1
    assert not any(step.estimated for step in steps)
