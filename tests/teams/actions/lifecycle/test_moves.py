import ast
import uuid
from pathlib import Path

import pytest
from django.db import IntegrityError, transaction
from django.db.models.functions import Now

import teams
from teams.actions.lifecycle.moves import AgentMove
from teams.models import Agent, Experiment, Team
from tests.support import records

ROOT = Path(teams.__file__).parents[1]
WRITES = {"update", "create", "get_or_create", "update_or_create", "fence", "replace"}


def status_writes(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in WRITES:
            yield from (node.lineno for each in node.keywords if each.arg == "status")
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield from [node.lineno] * (node.attr == "status")


def test_only_the_table_of_moves_writes_a_status():
    files = [*ROOT.glob("teams/**/*.py"), *ROOT.glob("pat_web/**/*.py")]
    writers = {file.name for file in files if list(status_writes(file.read_text()))}
    assert writers == {"moves.py", "replay.py", "past_work.py"}
    # The last two rewind rows in memory, for a replay's pages, where nothing is saved.
    for folder in ("queries", "web"):
        assert not [f for f in ROOT.glob(f"teams/{folder}/**/*.py") if ".save(" in f.read_text()]


def test_a_move_passes_over_a_row_that_is_not_where_it_starts(start, claim):
    claim(start((2, 1)))
    assert AgentMove.DISPATCH.apply(Agent.objects.all()) == 0
    assert AgentMove.TAKE_BACK.apply(Agent.objects.filter(number=1)) == 1
    assert [agent.status for agent in Agent.objects.all()] == ["dispatched", "running"]


def test_a_move_refuses_rows_whose_condition_postgres_would_not_check_again(db):
    with pytest.raises(AssertionError, match="subquery"):
        AgentMove.DISPATCH.apply(Agent.objects.filter(team__number=1))


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        (Experiment, {"status": "gone", "stop_reason": "error", "ended_at": Now()}),
        (Experiment, {"status": "finished", "stop_reason": "completed"}),
        (Experiment, {"status": "finished", "ended_at": Now()}),
        (Experiment, {"status": "paused"}),
        (Experiment, {"pause_reason": "person"}),
        (Experiment, {"status": "paused", "pause_reason": "person", "stop_reason": "stopped"}),
        (Experiment, {"status": "paused", "pause_reason": "model"}),
        (Team, {"status": "gone"}),
        (Team, {"status": "finished"}),
        (Team, {"ticked_at": Now()}),
        (Agent, {"status": "gone"}),
        (Agent, {"status": "running"}),
        (Agent, {"worker_id": uuid.UUID(int=1)}),
        (Agent, {"status": "finished", "ended_at": 1}),
        (Agent, {"status": "finished", "stop_reason": "stopped"}),
    ],
)
def test_the_database_refuses_a_state_that_no_move_makes(waiting_run, table, columns):
    with pytest.raises(IntegrityError), transaction.atomic():
        table.objects.update(**columns)


@pytest.fixture
def waiting_run(db):
    return records.experiment(records.arm(1, [records.QUEUED]), status="running")
