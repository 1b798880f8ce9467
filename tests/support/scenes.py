"""Each scene brings a run to one state, and returns the writers that can meet there, by name.

A writer is called with its side, 0 or 1. On the two sides it acts for different agents or
evaluations, so that it can also race itself.
"""

from contextlib import suppress
from copy import copy
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

from django.contrib.auth.models import User
from django.db.models.functions import Now

from llm.model import ModelSpec
from llm.usage import Usage
from sandbox.files import File
from sandbox.network.proxy import Request
from sandbox.packages import Packages
from teams.actions import accounts, looks, saved_models
from teams.actions.ledger import calls, judge_calls, network, spending, steps
from teams.actions.lifecycle import (
    control,
    deleting,
    endings,
    extending,
    launch,
    leases,
    pausing,
    recovery,
)
from teams.actions.messages import log, posts
from teams.actions.scheduling import admission, clocks, decisions, patience
from teams.actions.scoring import evaluating, packages, rulings, submissions
from teams.actions.seats import calling, holding, serving
from teams.actions.workspaces import conversations, sources
from teams.models import Account, Agent, AgentStop, Evaluation, Experiment, LogKind, Team, Worker
from teams.models.agents import LEAD_ENDED
from teams.planning.judges import JudgePlan
from teams.queries import seats
from teams.spec import schema
from tests.support.experiments import write_problem
from tests.support.model_server import PRICE
from tests.support.plans import plan_here
from tests.support.playing import end_all, fresh, hand_in, pass_seconds, score_next
from verifiers.consulting import OUTAGE
from verifiers.readiness import ReadyProblem
from verifiers.verdict import Judgement, Verdict

TARGET = 10
DEADLINE = 'scoring = "deadline"'
HOURLY = {"input": 1, "output": 10, "per_agent_hour": 3.6}
SAID = conversations.Change("said", 0o100600, 0, 1, [(0, b"digest", b"Seven")])


class Stage:
    """A stage has one run, and makes the writers of that run."""

    def __init__(self, worker, claim, folder):
        self.worker, self.claim, self.folder = worker, claim, folder
        self.owner = accounts.local_owner()

    def plan(self, slug, problem_settings="", **settings):
        problem = write_problem(self.folder / slug, settings=f"{problem_settings} # {slug}")
        spec = {"problem": problem, "time_limit": 600, "model": "m", "arms": [{"team_size": 1}]}
        return plan_here(schema.parse(spec | settings), self.owner)

    def launch(self, team_size, teams, *, slots, model=(), arm=(), **settings):
        table = {"name": "m", "base_url": "http://127.0.0.1:9/v1", "price": HOURLY, **dict(model)}
        self.model = saved_models.save_model("m", ModelSpec.model_validate(table), "")
        Worker.objects.update(slots=slots)
        arms = [{"team_size": team_size, "teams": teams, **dict(arm)}]
        self.launched = self.plan("number", arms=arms, target_score=TARGET, **settings)
        self.run = launch.launch_all([self.launched])[0]
        return self.claim(self.run)

    def of_any_run(self, **extension):
        """Return what a person or the reconciler may do to the run in any state."""
        run = self.run
        return {
            "admission": lambda _: admission.admit(),
            "wind-up": lambda _: endings.wind_up(run.pk),
            "pause": lambda _: pausing.pause(run),
            "stop": lambda _: control.stop(run),
            "extend": lambda _: extending.extend(run, schema.Extension(**extension)),
        }

    def of_agents(self, held, reason=AgentStop.STUCK):
        """Return what may happen to the agents of two leases."""
        agents = Agent.objects.filter(pk__in=[lease.agent.pk for lease in held])
        files = {"answer.txt": File(b"7")}
        return {
            "take-back": lambda _: recovery.take_back_agents(agents),
            "end": lambda side: endings.end_agent(held[side], reason),
            "hand-in": lambda side: submissions.hand_in(held[side], 9, 0, files, ""),
            "post": lambda side: posts.post(
                held[side], str(side), "Seven", "", attach_best=True, files=files
            ),
            "reserve": lambda side: calls.reserve(held[side], Decimal("0.4")),
        }

    def of_heartbeats(self):
        teams, arm = list(self.run.teams.values_list("pk", flat=True)), self.run.arms.get()
        kind = arm.kinds.first()
        running = kind.agents.filter(status="running")
        return {
            "tick": lambda _: clocks.tick(teams),
            "charge time": lambda _: spending.charge_time(kind, running),
        }

    def of_scoring(self, handed_in, scores):
        """Begin two waiting evaluations, and return what may happen to them and their files."""
        begun = [evaluating.claim(self.worker.pk) for _ in scores]
        begun.sort(key=lambda each: -each.pk)  # so that it meets the other side's agent
        verdicts = [Judgement(Verdict.VALID, score) for score in scores]
        return {
            "verdict": lambda side: evaluating.record_verdict(begun[side], verdicts[side]),
            "ruling": self.ruling(handed_in),
        }

    def ruling(self, handed_in):
        as_a_view_reads_them = [fresh(submission) for submission in handed_in]
        ways = [rulings.disqualify_with_descendants, rulings.disqualify]
        return lambda side: ways[side](copy(as_a_view_reads_them[side]), self.owner, "No.")

    def claiming(self):
        waiting = Agent.objects.filter(status="dispatched").values_list("pk", flat=True).first()
        return lambda _: leases.claim(waiting, self.worker.pk)

    def finish(self, held, reason=AgentStop.TIME_LIMIT):
        end_all(held, reason)
        while Evaluation.objects.filter(progress="queued").exists():
            score_next(self.worker, 1)
            endings.wind_up(self.run.pk)


def queued(stage):
    """The run has never started, and a worker has just made room for one of its teams."""
    stage.launch(2, 2, slots=1)
    Worker.objects.update(slots=2)
    teams = list(stage.run.teams.order_by("pk"))
    study = [stage.plan("first"), stage.plan("second")]
    return stage.of_any_run(teams=1) | {
        "resume": lambda _: pausing.resume(stage.run),
        "delete": lambda _: deleting.delete(stage.run),
        "launch": lambda side: launch.launch_all(study[::-1] if side else study),
        "call-off": lambda side: control.call_off(teams[side]),
    }


def paused_in_the_queue(stage):
    stage.launch(1, 1, slots=0)
    pausing.pause(stage.run)
    Worker.objects.update(slots=1)
    return stage.of_any_run(teams=1) | {"resume": lambda _: pausing.resume(stage.run)}


def working(stage):
    """A team is at work under a cap that has room for one more call. Another team can start."""
    *held, caller = stage.launch(3, 2, slots=3, max_cost=1, max_steps=5)
    handed_in = [hand_in(lease, number) for number, lease in enumerate(held)]
    call = calls.reserve(caller, Decimal("0.4"))
    reply = steps.Reply(usage=Usage(output_tokens=30_000), call=call)
    stage.run.teams.filter(status="running").update(elapsed=5)
    Worker.objects.update(slots=6)
    writers = stage.of_any_run(time=60) | stage.of_agents(held) | stage.of_heartbeats()
    return (
        writers
        | stage.of_scoring(handed_in, [5, TARGET])
        | {
            "outage": lambda _: pausing.await_model(stage.run.pk, stage.model.pk, "It is down.", 1),
            "sources": lambda side: sources.store(
                held[side], handed_in[side], {"make.py": File(b"print(7)")}, ""
            ),
            "network": lambda side: network.end(
                held[side], network.begin(held[side], Request()), Request(sent=7)
            ),
            "conversation": lambda side: conversations.store(held[side], [SAID], [], 0, 1),
            "reply": lambda side: (
                steps.record_reply(held[0], 1, steps.Reply())
                if side
                else steps.record_reply(caller, 1, reply)
            ),
        }
    )


def nearly_spent(stage):
    """The next call or the next seconds reach the cap. Two agents are at their step limit."""
    held = stage.launch(2, 1, slots=2, max_cost=1, max_steps=1)
    for lease in held:
        call = calls.reserve(lease, Decimal("0.49"))
        steps.record_reply(lease, 1, steps.Reply(usage=Usage(output_tokens=48_500), call=call))
    Team.objects.update(elapsed=11)
    writers = stage.of_any_run(cost=10, steps=1) | stage.of_agents(held, AgentStop.MAX_STEPS)

    def start_up(side):
        run = held[side].agent.team.experiment
        log.record_once(run, LogKind.UNDERSIZED, "It is small.")
        packages.record_toolchain(run, Packages(platform="linux-64", conda={"gcc": f"{side}=0"}))

    own = {"grant": lambda _: calls.grant(stage.run.pk), "start-up": start_up}
    return writers | stage.of_heartbeats() | own


def judged(stage):
    """A judge has a call in flight for each of two evaluations. The cap has room for one more."""
    held = stage.launch(2, 1, slots=2, max_cost=1, model={"price": PRICE})
    Experiment.objects.update(**JudgePlan(stage.model, stage.model.tariff).columns())
    for number, lease in enumerate(held):
        hand_in(lease, number)
    begun = [evaluating.claim(stage.worker.pk) for _ in held]
    flying = [judge_calls.reserve(each, Decimal("0.2")) for each in begun]
    bill, down = judge_calls.Bill(Decimal("0.2")), Judgement(Verdict.ERROR, feedback=OUTAGE)

    def lose(_):
        recovery.take_back_evaluations(Evaluation.objects.all())
        judge_calls.abandon()

    def ask(side):
        with suppress(judge_calls.OverLimit):
            judge_calls.reserve(begun[side], Decimal("0.4"))

    return {
        "stop": lambda _: control.stop(stage.run),
        "reserve": stage.of_agents(held)["reserve"],
        "ask": ask,
        "settle": lambda side: judge_calls.settle(stage.run.pk, flying[side], bill),
        "lose": lose,
        "outage": lambda _: pausing.await_model(stage.run.pk, stage.model.pk, "It is down.", 0),
        "verdict": lambda side: evaluating.record_verdict(begun[side], down),
    }


def out_of_patience(stage):
    """One team's patience is over but for two verdicts. Nothing stands in the way of the other."""
    held = stage.launch(2, 2, slots=4, arm={"patience": 100}, max_steps=5)
    handed_in = [hand_in(lease, number) for number, lease in enumerate(held[:2])]
    Team.objects.update(elapsed=101)
    writers = stage.of_any_run(time=60) | stage.of_agents(held[2:]) | stage.of_heartbeats()
    return (
        writers
        | stage.of_scoring(handed_in, [3, 5])
        | {"patience": lambda _: patience.enforce(stage.run.pk)}
    )


def at_a_mark(stage):
    """Of two repeats of a fork, one can be decided, and the other awaits two verdicts."""
    arm = {"schedule": {"kind": "fork", "at": [0.25], "keep": 0.5}, "repeats": 2}
    held = stage.launch(1, 2, slots=4, arm=arm)
    ranked = [hand_in(lease, number) for number, lease in enumerate(held[2:])]
    for score in (1, 2):
        score_next(stage.worker, score)
    for number, lease in enumerate(held[:2], 2):
        hand_in(lease, number)
    Team.objects.update(elapsed=151)
    clocks.tick(stage.run.teams.values_list("pk", flat=True))
    writers = stage.of_any_run(time=60) | stage.of_agents(held[2:]) | stage.of_heartbeats()
    return (
        writers
        | stage.of_scoring(ranked, [3, 5])
        | {"decide": lambda _: decisions.make_due(stage.run.pk)}
    )


def seated(stage):
    """Two seats are held, with a call waiting in each. A third has ended at its step limit."""
    *held, ended = stage.launch(3, 1, slots=3, arm={"harness": "external"}, max_steps=1)
    steps.record_reply(ended, 1, steps.Reply())
    endings.end_agent(ended, AgentStop.MAX_STEPS)
    tickets = [seats.ticket(seats.token(lease.agent.seat)) for lease in held]
    for ticket in tickets:
        holding.take(ticket, "first.0")
        calling.queue(ticket, "submit", "{}", "waiting")

    def as_a_client(action, *arguments):
        def write(_):
            with suppress(holding.Refused):
                action(tickets[0], *arguments)

        return write

    return stage.of_any_run(steps=1) | {
        "end": stage.of_agents(held)["end"],
        "take": as_a_client(holding.take, "second.0"),
        "queue": as_a_client(calling.queue, "shell", "{}", "another"),
        "retry": as_a_client(calling.retry, "submit", "{}", "again", ()),
        "withdraw": as_a_client(calling.withdraw, "waiting"),
        "take call": lambda side: serving.take_call(held[side], 1),
        "brief": lambda side: serving.brief(held[side], ""),
        "new tokens": lambda _: holding.replace_tokens(Agent.objects.all()),
    }


def in_an_outage(stage):
    """The run waits for its model, which takes one call at a time. Another run wants its slots."""
    narrow = {"max_concurrent_calls": 1, "price": PRICE}
    *held, dropped = stage.launch(3, 1, slots=3, model=narrow)
    handed_in = [hand_in(lease, number) for number, lease in enumerate(held)]
    recovery.take_back_agents(Agent.objects.filter(pk=dropped.agent.pk))
    launch.launch_all([stage.plan("other")])
    run, model = stage.run, stage.model
    pausing.await_model(run.pk, model.pk, "It is down.", 1)
    Experiment.objects.filter(pk=run.pk).update(retry_at=Now() - timedelta(hours=1))
    writers = stage.of_any_run(time=60) | stage.of_agents(held) | stage.of_heartbeats()
    return (
        writers
        | stage.of_scoring(handed_in, [TARGET, 5])
        | {
            "claim": stage.claiming(),
            "resume": lambda _: pausing.resume(run),
            "outage": lambda _: pausing.await_model(run.pk, model.pk, "It is still down.", 1),
            "model is back": lambda _: pausing.model_is_back(run.pk, model.pk),
            "nobody tries": lambda _: pausing.resume_if_untried(run.pk),
        }
    )


def without_its_lead(stage):
    """A lead has ended at its step limit. Two members are about to follow. One is dropped."""
    arm = {"topology": "orchestrated"}
    lead, *held, dropped = stage.launch(
        4, 1, slots=4, arm=arm, max_steps=1, problem_settings=DEADLINE
    )
    steps.record_reply(lead, 1, steps.Reply())
    endings.end_agent(lead, AgentStop.MAX_STEPS)
    recovery.take_back_agents(Agent.objects.filter(pk=dropped.agent.pk))
    return stage.of_any_run(steps=1) | {
        "claim": stage.claiming(),
        "end": lambda side: endings.end_agent(held[side], AgentStop.MAX_STEPS, LEAD_ENDED),
        "hand-in": stage.of_agents(held)["hand-in"],
    }


def at_its_deadline(stage):
    """Only the last files count. One team has been scored, and the other waits to be wound up."""
    early, late = stage.launch(1, 2, slots=2, problem_settings=DEADLINE)
    pass_seconds(stage.run, 1)
    handed_in = [hand_in(lease, number) for number, lease in enumerate([early, late])]
    stage.finish([early])
    endings.end_agent(late, AgentStop.TIME_LIMIT, "The test ended it.")
    return stage.of_any_run(time=60) | {"ruling": stage.ruling(handed_in)}


def stopping(stage):
    """The end is decided, one agent is dropped and one team is queued, and two agents must end."""
    *held, dropped = stage.launch(3, 2, slots=3)
    handed_in = [hand_in(lease, number) for number, lease in enumerate(held)]
    recovery.take_back_agents(Agent.objects.filter(pk=dropped.agent.pk))
    control.stop(stage.run)
    writers = stage.of_any_run(time=60) | stage.of_agents(held, AgentStop.STOPPED)
    return writers | stage.of_scoring(handed_in, [3, 5]) | {"claim": stage.claiming()}


def scored_late(stage):
    """The run has ended without waiting for three verdicts. A frozen worker wakes."""
    held = stage.launch(2, 1, slots=2)
    handed_in = [hand_in(lease, number) for number, lease in enumerate([*held, held[0]])]
    end_all(held)
    endings.wind_up(stage.run.pk, overdue=True)
    writers = stage.of_any_run(time=60) | stage.of_agents(held)
    return (
        writers
        | stage.of_scoring(handed_in, [3, 5])
        | {
            "take-back": lambda _: recovery.take_back_evaluations(Evaluation.objects.all()),
            "claim": lambda _: evaluating.claim(stage.worker.pk),
            "delete": lambda _: deleting.delete(stage.run),
        }
    )


def finished(stage):
    """The run is over. Its owner's quota has room to extend it or to launch another, not both."""
    held = stage.launch(2, 1, slots=2, max_cost=1)
    handed_in = [hand_in(lease, number) for number, lease in enumerate(held)]
    stage.finish(held)
    member = User.objects.create_user("member")
    Account.objects.create(user=member, launches=True, quota=1.5)
    Experiment.objects.update(owner=member)
    again = replace(stage.launched, owner=member, start=handed_in[0].blob_id)
    corrected = ReadyProblem(stage.plan("corrected").problem, 0)
    return stage.of_any_run(time=60) | {
        "ruling": stage.ruling(handed_in),
        "rescoring": lambda _: rulings.rescore(stage.run, corrected),
        "delete": lambda _: deleting.delete(stage.run),
        "launch": lambda _: launch.launch_all([again]),
        "look": lambda _: looks.record(member, stage.run),
    }


SCENES = [
    queued,
    paused_in_the_queue,
    working,
    nearly_spent,
    judged,
    out_of_patience,
    at_a_mark,
    seated,
    in_an_outage,
    without_its_lead,
    at_its_deadline,
    stopping,
    scored_late,
    finished,
]
