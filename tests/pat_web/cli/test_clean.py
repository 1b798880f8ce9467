import pytest

from tests.support.experiments import ended, launch, run, write_problem
from tests.support.model_server import ModelServer, in_turn, use


@pytest.mark.heavy
def test_clean_frees_runs_that_have_ended_and_says_how_much(stack, tmp_path):
    problem = write_problem(tmp_path / "p")
    with ModelServer(in_turn(use("shell", command="head -c 3000000 /dev/zero > data"))) as server:
        first, second = (run(stack, problem, server, max_steps=1)["id"] for _ in range(2))
    live = launch(stack, problem, model={"name": "m", "base_url": server.model()["base_url"]})

    def files():
        return len(list(stack.data_dir.glob("workspaces/**/data")))

    for other, words in (
        (live, f"{live} has not ended. Stop it first"),
        (999, "no experiment 999"),
    ):
        refused = stack.pat("clean", first, other)
        assert (refused.returncode, words in refused.stderr, files()) == (2, True, 2)
    stack.api("POST", f"/api/experiments/{live}/stop")
    ended(stack, live)

    done = stack.pat("clean", first, second, first)
    assert done.stdout.splitlines() == [f"Experiment {pk}: Freed 3.0 MB." for pk in (first, second)]
    assert files() == 0
    assert (
        stack.pat("clean", first).stdout == f"Experiment {first}: It had no workspaces to free.\n"
    )
