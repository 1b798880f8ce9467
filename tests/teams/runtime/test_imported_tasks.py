import pytest

from tests.support.experiments import run, teams_of
from tests.support.model_server import ModelServer, Say, call, in_turn
from tests.support.tasks import OPENEVOLVE, write_task


@pytest.mark.heavy
def test_an_experiment_runs_on_a_peers_folder_as_it_is(stack, tmp_path):
    task = write_task(tmp_path / "guess", OPENEVOLVE)
    better = call("write_file", path="initial_program.py", content="def guess(): return 21")
    with ModelServer(in_turn(Say([better, call("submit")]), Say([call("finish")]))) as server:
        result = run(stack, str(task), server)
    assert [team["score"] for team in teams_of(result)] == [42]
