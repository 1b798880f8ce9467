"""These functions check what must be true of the stored runs whenever no writer is at work."""

from collections import Counter

from django.db.models import F

from teams.actions.lifecycle import endings, pausing, recovery
from teams.actions.lifecycle.moves import AgentMove
from teams.actions.scheduling import admission, decisions
from teams.actions.scoring import evaluating
from teams.models import (
    Account,
    Agent,
    AgentStop,
    Arm,
    Call,
    Decision,
    Evaluation,
    Experiment,
    JudgeCall,
    Submission,
    Team,
)
from teams.models.submissions import DISQUALIFIED, UNSCORED, standing
from teams.queries import descendants, quotas
from tests.support.playing import hand_back_leavers
from verifiers.verdict import Judgement, Verdict

DEAREST_CALL = 0.5  # the most dollars that a test reserves at once
MOST_ROUNDS = 10


class Record:
    """A record holds the rows of all runs, as they were when it was made."""

    def __init__(self):
        self.runs = Experiment.objects.in_bulk()
        self.arms = Arm.objects.in_bulk()
        self.teams = Team.objects.in_bulk()
        self.agents = Agent.objects.in_bulk()
        self.submissions = list(Submission.objects.order_by("pk"))
        self.evaluations = list(Evaluation.objects.exclude(progress="done").order_by("pk"))
        self.calls = list(Call.objects.filter(state__in=Call.PENDING).order_by("pk"))
        self.decisions = list(Decision.objects.all())
        self.judge_calls = list(JudgeCall.objects.all())

    def statuses(self):
        """Return all that decides how the runs can go on, in a form that a set can hold."""
        return (
            *((run.status, run.stop_reason, run.pause_reason) for run in _in_order(self.runs)),
            *(row.status for rows in (self.teams, self.agents) for row in _in_order(rows)),
            *(evaluation.progress for evaluation in self.evaluations),
        )

    def check(self):
        self._check_statuses()
        self._check_reasons()
        self._check_schedules()
        self._check_scores()
        self._check_money()

    def _check_statuses(self):
        for team in self.teams.values():
            run = self.runs[team.experiment_id]
            assert run.live or team.status in Team.ENDED, "an ended run has a live team"
            if team.status in Team.ACTIVE:
                assert run.status != "queued", "a queued run has an active team"
        for agent in self.agents.values():
            team = self.teams[agent.team_id]
            if agent.status != "finished":
                assert team.status in Team.LIVE, "an ended team has a live agent"
            if agent.status == "queued":
                assert team.status == "queued", "an active team has a queued agent"
        for call in self.calls:
            assert self.agents[call.agent_id].status == "running", "nobody waits for a call"

    def _check_reasons(self):
        for run in self.runs.values():
            if run.stop_reason == "stopped" and not run.rescorings:
                assert run.stop_requested, "a stopped run may wait for a scorer that is not there"
            if run.stop_reason == "max_cost":
                kept = "kept for the judge" in run.detail
                left = run.max_cost - float(run.cost)
                assert kept or left < DEAREST_CALL, "the cap was not reached"
            if run.target_score and run.stop_reason in ("", *Experiment.AT_TARGET):
                reached = (run.best_score or 0) >= run.target_score
                assert reached == (run.stop_reason == "target_score"), "the target is misjudged"
        for agent in self.agents.values():
            if self.teams[agent.team_id].stop_reason:
                continue
            assert agent.stop_reason != AgentStop.NO_GAIN, "an agent has a reason of no team's"
            if agent.stop_reason == AgentStop.MAX_STEPS:
                limit = self.arms[self.teams[agent.team_id].arm_id].max_steps
                at_limit = [agent]
                if agent.followed_teammates:
                    at_limit = [a for a in self.agents.values() if a.team_id == agent.team_id]
                assert any(a.step_count >= limit for a in at_limit), "an extension missed an agent"

        for team in (team for team in self.teams.values() if team.stop_reason == "no_gain"):
            until = team.patience_from + self.arms[team.arm_id].patience
            own = [each for each in self.submissions if each.team_id == team.pk]
            assert all(each.verdict or each.at > until for each in own), "a hand-in was not awaited"

    def _check_schedules(self):
        standings = [each for decision in self.decisions for each in decision.standings]
        retired = sorted(pk for pk, team in self.teams.items() if team.stop_reason == "retired")
        assert retired == sorted(s.team for s in standings if not s.kept), "a team lacks evidence"
        added = sorted(pk for pk, team in self.teams.items() if team.lane)
        assert added == sorted(s.replaced_by for s in standings if s.replaced_by), "a stray team"
        for team in self.teams.values():
            assert not (team.waiting_since and team.ticked_at), "a clock runs at a mark"

    def _check_scores(self):
        best = {}
        scored = [submission for submission in self.submissions if submission.score is not None]
        for submission in sorted(scored, key=lambda each: (-each.score, each.pk)):
            team = self.teams[submission.team_id]
            for holder in (self.agents[submission.agent_id], team, self.runs[team.experiment_id]):
                best.setdefault(holder, (submission.score, submission.pk))
        for holder in (*self.agents.values(), *self.teams.values(), *self.runs.values()):
            stored = holder.best_score, holder.best_submission_id
            assert stored == best.get(holder, (None, None)), f"{holder} has the wrong best"
        for run in self.runs.values():
            banned = descendants.covering(standing(run.rulings.all()))
            for each in self.submissions:
                if self.teams[each.team_id].experiment_id == run.pk:
                    out = each.pk in banned and each.verdict not in ("", UNSCORED)
                    assert out == (each.verdict == DISQUALIFIED), "a verdict ignores the rulings"
        tries = Counter((each.submission_id, each.seed) for each in self.evaluations)
        assert set(tries.values()) <= {1}, "an evaluation was queued twice"

    def _check_money(self):
        in_flight = [call for call in self.calls if call.state == "open"]
        for run in self.runs.values():
            agents = [
                a for a in self.agents.values() if self.teams[a.team_id].experiment_id == run.pk
            ]
            by_agents = sum(agent.cost for agent in agents)
            assert run.cost == by_agents + run.judge_cost, "a cost is not the sum of its parts"
            judged = [call for call in self.judge_calls if call.experiment_id == run.pk]
            teams = [team for team in self.teams.values() if team.experiment_id == run.pk]
            billed = sum(call.cost for call in judged)
            assert billed == sum(t.judge_cost for t in teams), "a judge's call is miscounted"
            own = [call for call in self.calls if call.experiment_id == run.pk]
            assert all(c.funded for c in own if c.state == "open"), "a call has no money"
            reserved = sum(call.reserved for call in own if call.funded)
            reserved += sum(call.reserved for call in judged if call.in_flight)
            assert run.promised == reserved, "a reservation is miscounted"
            assert not run.max_cost or run.cost + reserved <= run.max_cost, "a cap is passed"
        at_gate = Counter(call.gate for call in in_flight)
        for call in in_flight:
            assert not call.gate_width or at_gate[call.gate] <= call.gate_width, (
                "a model is crowded"
            )
        if any(run.rescorings for run in self.runs.values()):
            return  # a run that is scored again counts with its cap, though it can spend nothing
        for account in Account.objects.exclude(quota=None).select_related("user"):
            assert quotas.committed(account.user) <= account.quota, "a quota is passed"


def play_to_the_end(worker):
    """Do the work of the workers and the reconciler until every run has ended, and stop none."""
    live = Experiment.objects.filter(status__in=Experiment.LIVE)
    pending = Evaluation.objects.filter(progress__in=Evaluation.PENDING)
    for run in live.filter(status="paused"):
        pausing.resume(run)
    recovery.take_back_evaluations(pending)
    for call in Call.objects.filter(state__in=Call.PENDING):
        freed = call.reserved if call.funded else 0
        Experiment.objects.filter(pk=call.experiment_id).update(promised=F("promised") - freed)
        call.delete()
    for _ in range(MOST_ROUNDS):
        admission.admit()
        admitted = Agent.objects.filter(team__in=Team.objects.filter(status__in=Team.ACTIVE))
        AgentMove.CLAIM.apply(admitted, worker_id=worker.pk)
        AgentMove.END.apply(admitted, stop_reason=AgentStop.STUCK, ended_at=1)
        hand_back_leavers()
        while evaluation := evaluating.claim(worker.pk):
            evaluating.record_verdict(evaluation, Judgement(Verdict.VALID, 1))
        for pk in live.values_list("pk", flat=True):
            decisions.make_due(pk)
            endings.wind_up(pk)
        if not live.exists() and not pending.exists():
            return
    raise AssertionError("a run can't end")


def _in_order(rows):
    return [rows[pk] for pk in sorted(rows)]
