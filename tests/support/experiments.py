"""These functions write a tiny problem, and launch experiments on it."""

from contextlib import suppress

import psycopg

from tests.support.model_server import Say, call
from tests.support.waiting import wait_for

SCORER = """
import json
text = open("/submission/answer.txt").read()
if text.strip() == "crash":
    raise SystemExit("the secret label is 42")
try:
    print(json.dumps({"score": float(text.split()[0])}))
except (ValueError, IndexError):
    print(json.dumps({"valid": False, "feedback": "not a number"}))
"""


def write_problem(folder, direction="maximize", *, settings="", scorer=SCORER):
    """Write a problem whose score is the number in answer.txt, and return its path as text."""
    (folder / "starter").mkdir(parents=True)
    floor = 0 if direction == "maximize" else 1000
    (folder / "problem.toml").write_text(
        f'title = "Name a number"\ndirection = "{direction}"\nfloor = {floor}\n'
        f'solution = ["answer.txt"]\n{settings}\n[score]\ncommand = "python -S score.py"\n'
    )
    (folder / "statement.md").write_text("Write a number in answer.txt.")
    (folder / "starter" / "answer.txt").write_text("1" if direction == "maximize" else "999")
    (folder / "score.py").write_text(scorer)
    return str(folder)


def answer(text):
    return Say([call("write_file", path="answer.txt", content=str(text)), call("submit")])


def launch(stack, problem, server=None, **settings):
    """Launch a run and return its id. By default it has one solo agent and four minutes."""
    spec = {"problem": problem, "time_limit": "4m", "preflight": False, "arms": [{"team_size": 1}]}
    if server:
        spec["model"] = server.model()
    response = stack.api("POST", "/api/experiments", spec | settings)
    assert response.status_code == 201, response.text
    return response.json()["id"]


def result(stack, experiment_id):
    return stack.api("GET", f"/api/experiments/{experiment_id}").json()


def ended(stack, experiment_id, timeout=270):
    """Wait for the run to end, and return its result.

    Each result takes the processor from the run, so this watches the run's row where it can.
    """
    if url := stack.env.get("DATABASE_URL"):
        live = "SELECT 1 FROM teams_experiment WHERE id = %s AND ended_at IS NULL"
        with suppress(psycopg.OperationalError), psycopg.connect(url, autocommit=True) as database:
            wait_for(lambda: not database.execute(live, [experiment_id]).rowcount, timeout, 0.1)
    return wait_for(
        lambda: (now := result(stack, experiment_id))["ended_at"] and now, timeout, every=0.4
    )


def run(stack, problem, server=None, **settings):
    return ended(stack, launch(stack, problem, server, **settings))


def teams_of(result):
    return [team for arm in result["arms"] for team in arm["teams"]]


def agents_of(result):
    return [agent for team in teams_of(result) for agent in team["agents"]]


def steps_of(stack, agent):
    return stack.api("GET", f"/api/agents/{agent['id']}/steps?limit=1000").json()["items"]
