"""The client against a real `pat up`."""

import pytest

from pat import Client

SEARCH = {
    "problem": "circle-packing",
    "time_limit": "3m",
    "max_steps": 1,
    "arms": [{"team_size": 2, "harness": "search"}],
}


@pytest.fixture
def client(stack, monkeypatch):
    monkeypatch.setenv("PAT_DATA_DIR", str(stack.data_dir))
    with Client() as client:
        yield client


@pytest.mark.heavy
def test_a_script_launches_on_the_local_server_and_reads_the_best(client, tmp_path):
    run = client.launch(SEARCH)

    assert run.wait("4m").best.score > 2
    assert [row["score"] for row in run.scores()] == [run.best.score]
    assert run.best.submission in [row["id"] for row in run.submissions()]
    assert (run.download(tmp_path / "best") / "solution.json").is_file()
