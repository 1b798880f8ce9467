"""A played worker has no process or thread. The lab tells it when to beat and when to work."""

import uuid
from contextlib import suppress
from unittest import mock

from teams.actions.ledger import spending
from teams.actions.lifecycle import endings, leases, recovery
from teams.actions.lifecycle.leases import LeaseLost
from teams.actions.scheduling import admission, clocks, workers
from teams.actions.scoring import evaluating, submissions
from teams.models import Agent, AgentStatus, Role, Worker
from teams.queries import capacity
from teams.runtime.agent.thread import AgentEnds
from teams.runtime.worker import heartbeat, held
from teams.spec.needs import Offer
from tests.support.lab.agents import PlayedAgent


class PlayedWorker:
    """One that is `silent` does nothing, and still believes that it holds its work."""

    role: Role

    def __init__(self, lab, number, slots, *, gpu):
        self.lab, self.slots, self.id = lab, slots, uuid.UUID(int=number)
        self.resources = {"gpu": ["0"]} if gpu else {}
        self.silent = self.draining = self.gone = False
        self.held = {}
        row = {"role": self.role, "slots": slots, "resources": self.resources}
        workers.join(Worker(id=self.id, host="lab", pid=1, **row))

    @property
    def has_room(self):
        return not self.draining and len(self.held) < self.slots

    def drain(self):
        self.draining = True
        workers.drain(self.id)

    def renew(self):
        if self.draining and not self.held:
            workers.leave(self.id)
            self.gone = True
        else:
            workers.beat(self.id, "")


class AgentWorker(PlayedWorker):
    role = Role.AGENTS

    def beat(self):
        """Keep the clocks of its agents, charge for their time, and give them the news."""
        if not self.held:
            return
        agents = [played.lease.agent for played in self.held.values()]
        clocks.tick({agent.team_id for agent in agents})
        for kind in dict.fromkeys(agent.kind for agent in agents):
            if spending.hourly_rate(kind):
                spending.charge_time(kind, Agent.objects.filter(worker_id=self.id, kind=kind))
        with mock.patch.object(held, "WORKER_ID", self.id):
            reports = heartbeat._reports()
        for pk, played in self.held.items():
            played.thread.update(reports.get(pk))
            if self.draining:
                played.thread.leave()

    def work(self):
        for played in list(self.held.values()):
            self._give_turn(played)
        if not self.has_room:
            return
        needs = {"team__experiment__problem__agent_resources__contained_by": list(self.resources)}
        offered = Agent.objects.filter(status=AgentStatus.DISPATCHED, **needs).order_by("pk")
        for pk in offered.values_list("pk", flat=True):
            if self.has_room and pk not in self.held and (lease := leases.claim(pk, self.id)):
                self.lab.leases.append(lease)
                self.held[pk] = PlayedAgent(lease, self.lab.model)
                self._give_turn(self.held[pk])

    def _give_turn(self, played):
        try:
            played.take_turn()
        except AgentEnds as ending:
            self.end(played, ending.reason)
        except LeaseLost:
            self.drop(played)

    def end(self, played, reason):
        with suppress(LeaseLost):
            if played.lease.agent.team.experiment.problem.at_deadline:
                submissions.leave_files(played.lease, {}, "")
            endings.end_agent(played.lease, reason)
            endings.wind_up(played.run_id)
            admission.admit()
        self.drop(played)

    def drop(self, played):
        pk = played.lease.agent.pk
        del self.held[pk]
        recovery.take_back_agents(Agent.objects.filter(pk=pk, worker_id=self.id))


class Scorer(PlayedWorker):
    """It claims an evaluation in one round, and gives the lab's judgement in the next."""

    role = Role.EVALUATIONS

    def beat(self):
        pass

    def work(self):
        if self.held:
            _, evaluation = self.held.popitem()
            evaluating.record_verdict(evaluation, self.lab.judgement)
        offer = Offer(self.resources)
        able = [pk for pk, needs in capacity.awaiting_scores().items() if offer.meets(needs)]
        if self.has_room and (evaluation := evaluating.claim(self.id, able)):
            self.lab.evaluations.append(evaluation)
            self.held[evaluation.pk] = evaluation
