"""A launch stores an experiment with all its arms, teams and agents, which then wait for slots."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial

from django.db import transaction

from forum.models import Forum
from inputs.faults import Fault, InputError
from sandbox.protocol import ProgressCallback, SandboxError, silent
from teams.actions import locks
from teams.actions.checks.exchange import NoWorker
from teams.actions.ledger import quotas
from teams.actions.messages import events
from teams.actions.scheduling import admission, marks
from teams.actions.scoring.versions import store_version
from teams.analysis.warning import RunWarning
from teams.models import Agent, Arm, Blob, Experiment, Seat, Team
from teams.models.agents import LEAD
from teams.planning import caps, idle, preflight
from teams.planning.plans import Outline, Plan, complete, refusal
from teams.spec.schema import SEAT_WAIT
from verifiers.readiness import Checker

SMALLEST_SUM = Decimal("1e-12")  # dollars, as the tables hold them
TREES = (
    "alder birch cedar dogwood elm fir ginkgo hazel ironwood juniper kauri larch maple nutmeg oak "
    "pine quince rowan spruce teak umbrella viburnum willow xylosma yew zelkova"
)


class Watcher:
    """A watcher is told how a launch goes on, and calls it off by raising InputError."""

    def preparing(self, done: int, slug: str, faults: Sequence[Fault]) -> None:
        """So many problems of a study are ready or refused, and this one is next."""

    def stored(self, experiments: Sequence[Experiment], warnings: Sequence[RunWarning]) -> None:
        """This is the last thing in the transaction that stores the runs."""


def check_and_launch(
    outlines: Sequence[Outline],
    checker: Checker,
    progress: ProgressCallback = silent,
    watcher: Watcher | None = None,
) -> tuple[list[Experiment], tuple[RunWarning, ...]]:
    """Launch all of these or none, and return them with the warnings of their check.

    They share their models, so one check does for all. It is made once a problem is ready, so that
    nobody waits for the rest to hear of a wrong key. This raises InputError or SandboxError.
    """
    caps.require_cap(outlines)
    watcher = watcher or Watcher()
    plans: list[Plan] = []
    trials = Decimal(0)  # what judge models have cost for the starters
    try:
        for plan in _completed(outlines, checker, progress, watcher):
            trials += plan.judge_cost
            plans.append(plan if plans else preflight.check(plan, len(outlines)))
        warnings = (*plans[0].preflight_warnings, *caps.warnings(plans[0]), *idle.warnings(plans))
        stored = partial(watcher.stored, warnings=warnings)
        return launch_all(_sharing_the_check(plans), stored), warnings
    except (InputError, SandboxError) as error:
        failed = isinstance(error, preflight.FailedCheck) and error.cost
        if cost := (failed or (plans[0].preflight_cost if plans else 0)) + trials:
            quotas.charge_check(outlines[0].owner, cost)
        raise


def _completed(
    outlines: Sequence[Outline], checker: Checker, progress: ProgressCallback, watcher: Watcher
) -> Iterator[Plan]:
    """Yield each plan until one is refused. The rest are still tried, to name all that fail."""
    if len(outlines) == 1:
        yield complete(outlines[0], checker, progress)
        return
    faults: list[Fault] = []
    for index, outline in enumerate(outlines):
        slug = outline.problem.slug
        watcher.preparing(index, slug, faults)
        progress(f"Checking {slug} ({index + 1} of {len(outlines)})")
        try:
            plan = complete(outline, checker, progress)
        except NoWorker:
            raise
        except SandboxError as error:
            faults.append(refusal(index, slug, Fault("", str(error))))
        except InputError as error:
            faults += [refusal(index, slug, fault) for fault in error.faults]
        else:
            if not faults:
                yield plan
            elif plan.judge_cost:
                quotas.charge_check(outline.owner, plan.judge_cost)
    if faults:
        raise InputError(faults)


def _sharing_the_check(plans: Sequence[Plan]) -> list[Plan]:
    """Divide the check's cost, so that the first problem has as much of its cap as the others."""
    share, rest = divmod(plans[0].preflight_cost / SMALLEST_SUM, len(plans))
    return [
        replace(plan, preflight_cost=(share + (rest if plan is plans[0] else 0)) * SMALLEST_SUM)
        for plan in plans
    ]


def launch_all(
    plans: Iterable[Plan], stored: Callable[[list[Experiment]], None] = lambda _: None
) -> list[Experiment]:
    """Store all of the plans or none of them, and start the teams that there is room for."""
    with transaction.atomic():
        locks.take(locks.Lock.LAUNCH)
        experiments = [_create(plan) for plan in plans]
        for experiment in experiments:
            for arm in experiment.arms.all():
                add_teams(arm, _first_teams(arm))
            quotas.enforce(experiment)
            events.experiment_changed(experiment.pk)
        stored(experiments)
    admission.admit()
    for experiment in experiments:
        experiment.refresh_from_db()
    return experiments


def _first_teams(arm: Arm) -> list[Team]:
    """Number the teams repeat by repeat, so that if they go in waves, whole repeats end first."""
    return [
        Team(number=before + 1, repeat=before // arm.teams_per_repeat + 1)
        for before in range(arm.team_count)
    ]


def add_teams(arm: Arm, teams: Sequence[Team], marks_passed: int = 0) -> None:
    """Store these new teams in the arm, each with its forum and its agents."""
    forums = Forum.objects.bulk_create(Forum() for _ in teams)
    for team, forum in zip(teams, forums, strict=True):
        team.experiment_id, team.arm, team.forum = arm.experiment_id, arm, forum
        marks.set_first(arm, team, marks_passed)
    Team.objects.bulk_create(teams)
    first = LEAD if arm.orchestrated else 1
    kinds = [kind for kind in arm.kinds.all() for _ in range(kind.count)]
    agents = Agent.objects.bulk_create(
        Agent(team=team, kind=kind, number=number, name=_agent_name(number))
        for team in teams
        for number, kind in enumerate(kinds, first)
    )
    Seat.objects.bulk_create(Seat(agent=agent) for agent in agents if agent.kind.external)


def _agent_name(number: int) -> str:
    if number == LEAD:
        return "lead"
    names = TREES.split()
    lap, place = divmod(number - 1, len(names))
    return f"{names[place]}-{lap + 1}" if lap else names[place]


def _create(plan: Plan) -> Experiment:
    spec, problem = plan.spec, plan.problem
    if plan.judge:
        plan.judge.require_cap(spec, problem, checks=plan.preflight_cost, trial=plan.judge_cost)
    version = store_version(problem, plan.floor, problem.slug)
    # Storing the version has shared BLOBS, so a solution that is here now stays.
    if plan.start and not Blob.objects.filter(pk=plan.start).exists():
        raise InputError("has just been deleted with its run", field="start_from")
    packages = problem.packages.model_dump() if problem.packages else None
    experiment = Experiment.objects.create(
        name=spec.name or "",
        study=spec.study or "",
        owner=plan.owner,
        problem=version,
        launched_problem=version,
        packages=packages,
        launched_packages=packages,
        start_id=plan.start,
        spec=spec.model_dump(mode="json", exclude_none=True),
        seed=spec.seed or 0,
        target_score=spec.target_score,
        max_cost=spec.max_cost,
        max_running_agents=spec.max_running_agents,
        max_submissions=spec.max_submissions,
        submission_interval=spec.submission_interval,
        finish_by=spec.finish_by,
        webhook=spec.webhook or "",
        cost=plan.preflight_cost + plan.judge_cost,
        preflight_cost=plan.preflight_cost,
        judge_cost=plan.judge_cost,
        judged=int(bool(plan.judge_cost)),
        **(plan.judge.columns() if plan.judge else {}),
    )
    for index, arm in enumerate(plan.arms):
        schedule = arm.spec.schedule
        stored = experiment.arms.create(
            index=index,
            name=arm.spec.label,
            team_size=arm.spec.team_size,
            team_count=arm.spec.launched_teams,
            repeats=arm.spec.repeats,
            schedule=schedule and schedule.model_dump(mode="json", exclude_none=True),
            schedule_limit=(arm.max_steps or arm.time_limit) if schedule else None,
            topology=arm.spec.topology,
            time_limit=arm.time_limit,
            max_steps=arm.max_steps,
            cpus=arm.spec.cpus,
            memory=arm.spec.memory,
            patience=arm.spec.patience,
            seat_wait=(arm.spec.seat_wait or SEAT_WAIT) if arm.spec.has_seats else None,
            policy=arm.spec.departures(),
        )
        for place, kind in enumerate(arm.kinds):
            if kind.model and kind.model.pk is None:
                kind.model.save()
            stored.kinds.create(
                index=place,
                count=kind.spec.count,
                harness=kind.spec.harness,
                saved_model=kind.model,
                model_config=kind.model.config if kind.model else None,
                prices=kind.tariff.model_dump(mode="json") if kind.model else None,
                command=kind.spec.command,
                program=kind.spec.program and kind.spec.program.model_dump(mode="json"),
            )
    return experiment
