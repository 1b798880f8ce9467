"""A story is a run that is stored bit by bit, so that a test can look at it on the way.

    story = Story()
    story.play(until=50)
    story.play(until=100)
    story.end()

Whatever comes after 50 s has the word LATER in its text, and a score of 9,000 or more.
"""

import random
from dataclasses import asdict
from datetime import timedelta
from decimal import Decimal

from django.db.models import F
from django.utils import timezone

from sandbox.files import File
from teams.models import Agent, Experiment, ProblemVersion, Step, ToolResult
from tests.support import records

MIDDLE, LIMIT = 50, 100
HOURLY = records.MODEL | {"price": records.MODEL["price"] | {"per_agent_hour": 36}}


class Story:
    def __init__(self, seed=0, scoring=None):
        arms = records.arm(2, [None], steps=0), records.arm(1, [None], steps=0)
        settings = {"time_limit": LIMIT, "max_cost": 50, "model": HOURLY, "network": ["a.test:443"]}
        self.run = records.experiment(*arms, status="running", **settings)
        self.runs = Experiment.objects.filter(pk=self.run.pk)
        self.agents = [*records.members(self.run), *records.members(self.run, arm=1)]
        self.rows = Agent.objects.filter(team__experiment=self.run)
        self.began = timezone.now() - timedelta(days=3, hours=1)
        self.chance, self.clock, self.posts = random.Random(seed), 0, []
        self.runs.update(created_at=self.began, started_at=self.began, cost=0)
        self.run.teams.update(started_at=self.began, elapsed=0)
        self.rows.update(cost=0)
        problem = ProblemVersion.objects.filter(pk=self.run.problem_id)
        problem.update(confirmations=1, **({"scoring": scoring} if scoring else {}))

    def play(self, until):
        for start in range(self.clock, until, 25):
            for agent in self.agents:
                self._work(agent, start + self.chance.uniform(1, 5) + 6 * agent.number)
            self._log("paused", start + 20)
        self.rows.update(cost=F("cost") + Decimal(until - self.clock) / 100)
        self.run.teams.update(elapsed=until)
        self.runs.update(cost=sum(self.rows.values_list("cost", flat=True)))
        self.clock = until

    def end(self):
        """Extend the run, confirm its bests, and end it with one agent stuck."""
        self.run.arms.update(time_limit=2 * LIMIT)
        self._log("extended", LIMIT - 1)
        ended = {"status": "finished", "worker_id": None, "ended_at": self.clock, "restarts": 2}
        self.rows.update(stop_reason="max_cost", **ended)
        self.rows.filter(number=2).update(stop_reason="stuck", detail="LATER it was stuck.")
        for team in self.run.teams.all():
            records.confirm(team.best_submission, 9_999)
        self.run.teams.update(status="finished", ended_at=self._date(self.clock))
        notes = {"detail": "LATER it ended.", "notes": "LATER notes", "archived": True}
        records.end(self.runs, stop_reason="max_cost", max_cost=9_876, **notes)
        self._log("finished", self.clock + 1)

    def _work(self, agent, at):
        later = at > MIDDLE
        word = "LATER idea" if later else "early idea"
        done = {
            "calls": [{"id": "1", "name": "bash", "arguments": "{}"}],
            "results": [asdict(ToolResult(word, seconds=1))],
        }
        step = records.step(agent, at, text=word, estimated=later, **done)
        Step.objects.filter(pk=step.pk).update(created_at=self._date(at))
        handed = records.submit(agent, 9_000 * later + self.chance.randint(1, 99), at + 1)
        records.submit(agent, None, at + 1, content=word)
        if agent.team.arm.has_forum:
            for post in self.posts[-2:]:
                records.read(agent, post, at + 1)
            files = {"notes.txt": File(word.encode())}
            self.posts.append(records.post(agent, at + 2, word, attach=handed, files=files))
        number = agent.network_requests.count() + 1
        request = {"host": "a.test", "path": word, "allowed": later}
        agent.network_requests.create(number=number, at=at, step=step.number, **request)
        lost = {"state": "lost", "cost": 1, "error_kind": "timeout", "detail": word}
        call = agent.calls.create(experiment=self.run, **lost)
        agent.calls.filter(pk=call.pk).update(created_at=self._date(at + 3))
        self.rows.filter(pk=agent.pk).update(cost=F("cost") + 1)

    def _log(self, kind, at):
        entry = self.run.log.create(kind=kind, detail="LATER" if at > MIDDLE else "early")
        self.run.log.filter(pk=entry.pk).update(created_at=self._date(at))

    def _date(self, at):
        return self.began + timedelta(seconds=at)
