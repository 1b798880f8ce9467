"""In a trial, a member with a quota runs two arms on one mock provider's model."""

import csv
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from benchmarks.bill.providers import PROVIDERS
from benchmarks.bill.server import Account, serving
from tests.support import experiments
from tests.support.stack import Stack

ROOT = Path(__file__).parents[2]
LEAST_HIT_RATE = 0.9
CENT = 0.01
# Only the pages save a model, so this does what they do. It prints the member's token.
SET_UP = """
import json, sys
from llm.model import ModelSpec
from pat_web.local import database
name, quota, models = json.loads(sys.argv[1])
with database():
    from teams.actions import accounts, saved_models
    for label, settings in models.items():
        saved_models.save_model(label, ModelSpec(**settings), None)
    member = accounts.save_person(accounts.Person(name=name, quota=quota), new=True)
    print(accounts.issue_token(member))
"""


@dataclass(frozen=True)
class Size:
    agents: int = 20
    steps: int = 200
    growth: int = 1_500  # the tokens that a step adds to its context


@dataclass(frozen=True)
class Trial:
    provider: str
    cap: float  # which is also the member's quota
    account: Account
    result: dict[str, Any]
    reported: float  # the sum of the teams' costs in the report, and of the check before launch
    overdraft_refused: bool  # whether the member was refused a cap of a cent more than is left

    @property
    def billed(self) -> float:
        return float(self.account.dollars)

    @property
    def hit_rate(self) -> float:
        return self.account.cached / self.account.read

    @property
    def steps(self) -> int:
        return sum(agent["steps"] for agent in experiments.agents_of(self.result))

    @property
    def misses(self) -> list[str]:
        """List what went wrong with the money."""
        checks = {
            "the record is not the bill": abs(self.result["cost"] - self.billed) < CENT / 2,
            "the report is not the bill": abs(self.reported - self.billed) < CENT / 2,
            "the bill is over the cap": self.billed <= self.cap,
            "the member could pass their quota": self.overdraft_refused,
            "the provider refused a request": not self.account.refusals,
        }
        return [miss for miss, holds in checks.items() if not holds]


def add_problem(stack: Stack) -> str:
    """Add a problem that members may launch, and return its slug."""
    done = stack.pat("problems", "add", experiments.write_problem(stack.folder / "billed"))
    assert done.returncode == 0, done.stderr
    return "billed"


def run(stack: Stack, problem: str, provider: str, size: Size, cap: float) -> Trial:
    mock = PROVIDERS[provider]()
    with serving(mock, size.agents, size.growth) as server:
        name = f"{provider}-{server.server_port}"
        models = {f"{name}-{n}": m | {"base_url": server.url} for n, m in enumerate(mock.models)}
        member = {"Authorization": f"Bearer {_set_up(stack, name, cap, models)}"}
        arms = [{"name": label, "model": label, "team_size": size.agents // 2} for label in models]
        spec = {"problem": problem, "time_limit": "4h", "max_steps": size.steps, "arms": arms}
        launch = stack.api("POST", "/api/experiments", spec | {"max_cost": cap}, headers=member)
        assert launch.status_code == 201, launch.text
        result = experiments.ended(stack, launch.json()["id"], timeout=3_600)
        over = {"max_cost": cap - float(server.account.dollars) + CENT, "preflight": False}
        again = stack.api("POST", "/api/experiments", spec | over, headers=member)
    refused = again.status_code == 422 and "quota" in again.text
    return Trial(provider, cap, server.account, result, _reported(stack, result["id"]), refused)


def _set_up(stack: Stack, member: str, quota: float, models: dict[str, Any]) -> str:
    command = [sys.executable, "-c", SET_UP, json.dumps([member, quota, models])]
    return subprocess.check_output(command, env=stack.env, cwd=ROOT, text=True).strip()


def _reported(stack: Stack, experiment: int) -> float:
    """Add up the run's cost as `pat report` gives it for its export."""
    archive, folder = stack.folder / f"{experiment}.zip", stack.folder / f"report-{experiment}"
    archive.write_bytes(stack.api("GET", f"/api/experiments/{experiment}/export").content)
    done = stack.pat("report", archive, "--output", folder)
    assert done.returncode == 0, done.stderr
    with (folder / "scores.csv").open(encoding="utf-8-sig") as table, ZipFile(archive) as export:
        check = json.loads(export.read("experiment.jsonl"))["preflight_cost"]
        return float(check) + sum(float(row["cost"]) for row in csv.DictReader(table))
