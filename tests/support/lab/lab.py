"""The lab plays a whole deployment in one thread, through the real actions and the reconciler.

Nothing is committed in it, so every message to a worker is lost, and workers look for their work.
"""

from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace
from unittest import mock

from django.utils import timezone

from inputs.faults import InputError
from teams.actions import accounts, locks
from teams.actions.lifecycle import launch
from teams.actions.scheduling import admission
from teams.models import Experiment
from teams.planning import plans
from teams.runtime.worker import reconcile
from teams.spec import schema
from tests.support.experiments import write_problem
from tests.support.lab import database
from tests.support.lab.agents import Model
from tests.support.lab.workers import AgentWorker, Scorer
from verifiers.verdict import Judgement, Verdict

# Each of these problems is also scored on the GPU.
PROBLEMS = {
    "gpu": 'agent.resources = ["gpu"]',
    "plain": "confirm.repeats = 0",
    "deadline": 'agent.resources = ["gpu"]\nscoring = "deadline"',
}


def write_problems(folder):
    for name, settings in PROBLEMS.items():
        write_problem(folder / name, settings=settings)
        with (folder / name / "problem.toml").open("a") as file:
            file.write('resources = ["gpu"]\n')
    return folder


class Lab:
    """A lab begins with one GPU worker for agents and one GPU scorer. `close` undoes it all."""

    def __init__(self, problems, gpu_slots):
        self._problems = problems
        self._exits = ExitStack()
        self.close = self._exits.close
        self._advance = self._exits.enter_context(database.instrumented())
        # The reconciler would only log a step that fails.
        self._patch(reconcile, "_attempt", lambda step, *arguments: step(*arguments))
        admissions_locks = vars(locks) | {"take_runs": self._take_runs_for_admission}
        self._patch(admission, "locks", SimpleNamespace(**admissions_locks))
        self.overtaking = []  # actions that will arrive in the middle of the next admission
        self.model = Model()
        self.judgement = Judgement(Verdict.VALID, 1)
        self.owner = accounts.local_owner()
        self.workers, self.leases, self.evaluations = [], [], []
        self.add_worker(gpu_slots, gpu=True)
        self.add_scorer()

    def add_worker(self, slots, *, gpu):
        self.workers.append(AgentWorker(self, len(self.workers), slots, gpu=gpu))

    def add_scorer(self):
        self.workers.append(Scorer(self, len(self.workers), 1, gpu=True))

    def awake(self, kind=object):
        return [w for w in self.workers if isinstance(w, kind) and not w.silent and not w.gone]

    def at_work(self):
        """List each agent that a worker is running, with that worker."""
        return [(w, played) for w in self.awake(AgentWorker) for played in w.held.values()]

    def runs(self):
        return list(Experiment.objects.order_by("pk"))

    def launch(self, problem, arms, patience, per_agent_hour, max_concurrent_calls, **settings):
        """Launch a run, with no check of its problem. Each arm is (team size, teams)."""
        model = {
            "name": "m",
            "base_url": "http://127.0.0.1:9/v1",
            "price": {"input": 1, "output": 10, "per_agent_hour": per_agent_hour},
            "max_concurrent_calls": max_concurrent_calls,
        }
        tables = [{"team_size": size, "teams": teams, "patience": patience} for size, teams in arms]
        spec = {"problem": str(self._problems / problem), "model": model, "arms": tables, "seed": 1}
        outline = plans.outline(schema.parse(spec | settings), self.owner)
        return launch.launch_all([plans.Plan(**vars(outline), floor=0)])[0]

    def play_round(self, seconds):
        """Let time pass. Then each worker beats, each works, and the reconciler makes a pass."""
        self._advance(seconds)
        for worker in self.awake():
            worker.renew()
        for worker in self.awake():
            worker.beat()
        for worker in self.awake():
            worker.work()
        reconcile.reconcile()

    @contextmanager
    def deserted(self):
        """Silence every worker for the block, and then go back to the moment before it."""
        now = timezone.now()
        with database.undone(), mock.patch.multiple(self, workers=[], overtaking=[]):
            yield
        self._advance((now - timezone.now()).total_seconds())

    def _take_runs_for_admission(self, ids):
        """Admission has chosen its teams and holds no run's lock, so others could commit here."""
        while self.overtaking:
            with suppress(InputError):
                self.overtaking.pop()()
        locks.take_runs(ids)

    def _patch(self, module, name, value):
        self._exits.enter_context(mock.patch.object(module, name, value))
