"""A batch is what one run of one arm left in the database, in a form that is kept as a file."""

from collections import defaultdict
from typing import Any, Self

from pydantic import BaseModel

from benchmarks.performance.system import System
from teams.analysis.schedules import Curve
from tests.support import experiments


class HandIn(BaseModel, frozen=True):
    step: int
    at: float
    score: float


class TeamRecord(BaseModel, frozen=True):
    id: int
    repeat: int
    steps: int  # of all its members
    retired: bool
    hand_ins: list[HandIn]  # the valid ones


class Batch(BaseModel, frozen=True):
    problem: str
    arm: dict[str, Any]
    seed: int
    sign: int  # which makes a higher score the better one
    failed_moves: int  # which timed out or crashed
    unscored: int  # hand-ins that got no verdict, or whose scorer failed
    teams: list[TeamRecord]

    @classmethod
    def read(cls, pat: System, run: int, arm: dict[str, Any]) -> Self:
        """Read a run that has ended."""
        result = experiments.result(pat, run)
        if result["status"] != "finished":
            raise SystemExit(f"Run {run} is {result['status']}: {result['detail']}\n{pat.log()}")
        of_run = f"JOIN teams_team t ON t.id = team_id WHERE t.experiment_id = {run}"
        [(failed_moves,)] = pat.query(f"""
            SELECT count(*) FROM teams_step s JOIN teams_agent a ON a.id = s.agent_id {of_run}
            AND s.results @> '[{{"failed": true}}]'""")
        hand_ins, unscored = defaultdict(list), 0
        for team, step, at, score, verdict in pat.query(
            f"SELECT t.id, step_number, at, score, verdict FROM teams_submission {of_run}"
        ):
            unscored += verdict not in ("valid", "invalid")
            if score is not None:
                hand_ins[team].append(HandIn(step=step, at=at, score=score))
        teams = pat.query(f"""
            SELECT t.id, t.repeat, sum(step_count), t.stop_reason = 'retired'
            FROM teams_agent {of_run} GROUP BY t.id ORDER BY t.number""")
        return cls(
            problem=result["problem"],
            arm=arm,
            seed=result["seed"],
            sign=-1 if result["direction"] == "minimize" else 1,
            failed_moves=failed_moves,
            unscored=unscored,
            teams=[
                TeamRecord(
                    id=pk, repeat=repeat, steps=steps, retired=retired, hand_ins=hand_ins[pk]
                )
                for pk, repeat, steps, retired in teams
            ],
        )

    @property
    def repeats(self) -> list[list[TeamRecord]]:
        numbers = sorted({team.repeat for team in self.teams})
        return [[team for team in self.teams if team.repeat == number] for number in numbers]

    def curve(self, team: TeamRecord, *, in_steps: bool = True) -> Curve:
        return Curve.of(
            (each.step if in_steps else each.at, self.sign * each.score) for each in team.hand_ins
        )
