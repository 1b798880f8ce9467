"""An extension adds time, money, steps or teams to a run. Agents that a limit ended go on."""

from collections.abc import Callable, Iterator
from decimal import Decimal

from django.db import transaction
from django.db.models import Exists, F, Max, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from inputs.faults import Fault, InputError, faults_in
from inputs.quantities import format_duration
from inputs.schemas import validate
from teams.actions import locks
from teams.actions.ledger import quotas
from teams.actions.lifecycle import control, starting
from teams.actions.lifecycle.launch import add_teams
from teams.actions.lifecycle.moves import AgentMove, ExperimentMove, TeamMove
from teams.actions.messages import log
from teams.actions.scheduling import admission, clocks, dispatch
from teams.actions.scoring import ranking
from teams.actions.seats import holding
from teams.models import (
    Agent,
    AgentStop,
    Arm,
    Decision,
    Evaluation,
    Experiment,
    ExperimentStop,
    LogKind,
    Submission,
    Team,
)
from teams.models.submissions import UNSCORED
from teams.models.teams import clock, max_steps, time_limit
from teams.planning import caps, schedules
from teams.spec.schema import MAX_AGENTS, Extension


def read(experiment: Experiment, given: object) -> Extension:
    """Check what was asked for. If it is refused, so is whatever `extend` would refuse in it."""
    try:
        return validate(Extension, given)
    except InputError as error:
        if not isinstance(given, dict):
            raise
        wrong = {"", *(fault.field for fault in error.faults)}
        known = Extension.model_fields.keys() - wrong
        rest = validate(Extension, {name: given[name] for name in given.keys() & known})
        more = [] if "arm" in wrong else _faults(experiment, rest)
        raise InputError(error.faults + [f for f in more if f.field not in wrong]) from None


def extend(
    experiment: Experiment, extension: Extension, stored: Callable[[], None] = lambda: None
) -> None:
    """Extend the experiment, or raise InputError and change nothing.

    `stored` is the last thing in the transaction.
    """
    with transaction.atomic():
        locks.take(locks.Lock.ADMISSION)
        locks.take_runs([experiment.pk])
        experiment = control.as_it_is(experiment.pk)
        if faults := _faults(experiment, extension):
            raise InputError(faults)
        arms = _chosen_arms(experiment, extension)
        for arm in arms:
            _extend_arm(arm, extension)
        _revive_agents(experiment)
        # The cap or a person may have decided its end meanwhile, which its row's lock now prevents.
        experiment = control.as_it_is(experiment.pk, locked=True)
        if experiment.ending:
            raise InputError([_still_ending(experiment)])
        _reopen(experiment, extension)
        quotas.enforce(experiment)
        log.record(experiment, LogKind.EXTENDED, _in_words(extension))
        dispatch.wake()
        stored()
    admission.admit()


def _chosen_arms(experiment: Experiment, extension: Extension) -> list[Arm]:
    arms = list(experiment.arms.all())
    chosen = [arm for arm in arms if extension.arm in (None, arm.name)]
    if not chosen:
        names = ", ".join(arm.name for arm in arms)
        raise InputError(f"must be one of this experiment's arms: {names}", field="arm")
    return chosen


def _faults(experiment: Experiment, extension: Extension) -> list[Fault]:
    try:
        arms = _chosen_arms(experiment, extension)
    except InputError as error:
        return error.faults
    if obstacle := _obstacle(experiment, extension):
        return [obstacle]
    faults = list(_wrong_amounts(experiment, extension, arms))
    if faults and not extension.cost:
        return faults  # the estimate would be of amounts that can't be added
    return faults + faults_in(lambda: caps.check_extension(experiment, arms, extension))


def _obstacle(experiment: Experiment, extension: Extension) -> Fault | None:
    name = f"Experiment {experiment.pk}"
    if not _in_words(extension):
        return Fault("", "Say what to add: time, cost, steps or teams.")
    if not experiment.extendable:
        ending = experiment.get_stop_reason_display()
        return Fault("", f"{name} can't go on ({ending.lower()}). Run it again instead.")
    if experiment.ending:
        return _still_ending(experiment)
    if experiment.finish_by and not experiment.live and experiment.finish_by < timezone.now():
        return Fault("", f"{name} is past its finish_by. Run it again instead.")
    return None


def _wrong_amounts(
    experiment: Experiment, extension: Extension, arms: list[Arm]
) -> Iterator[Fault]:
    agents = Agent.objects.filter(team__experiment=experiment).count()
    agents += (extension.teams or 0) * sum(arm.team_size for arm in arms)
    if experiment.stop_reason == ExperimentStop.MAX_COST and not extension.cost:
        yield Fault("cost", "is required, as the spending cap ended this experiment")
    if extension.steps and not any(arm.max_steps for arm in arms):
        yield Fault("steps", "can't be added, as there is no step limit")
    if extension.teams and (whole := [a for a in arms if not a.takes_teams]):
        why = "a schedule" if whole[0].schedule else "repeats"
        other = "Name another arm" if len(whole) < experiment.arms.count() else "Run it again"
        yield Fault("teams", f"can't be added to “{whole[0].name}”, which has {why}. {other}")
    elif extension.teams and agents > MAX_AGENTS:
        yield Fault("teams", f"would make {agents:,} agents; the limit is {MAX_AGENTS:,}")
    if crowded := schedules.crowding_by(extension, experiment, arms):
        yield crowded


def _still_ending(experiment: Experiment) -> Fault:
    scoring = f"Experiment {experiment.pk} is scoring its last submissions."
    return Fault("", f"{scoring} Extend it once it has finished.")


def _extend_arm(arm: Arm, extension: Extension) -> None:
    added = extension.teams or 0
    add_teams(arm, [Team(number=arm.team_count + before + 1) for before in range(added)])
    Arm.objects.filter(pk=arm.pk).update(
        time_limit=F("time_limit") + (extension.time or 0),
        max_steps=F("max_steps") + (extension.steps or 0),
        team_count=F("team_count") + added,
    )


def _revive_agents(experiment: Experiment) -> None:
    """Bring back the agents that a limit ended, and that no limit holds now.

    A team with a reason of its own stays ended, as it would have under the new limits too. So does
    one that ran out of time before a mark at which the others have since been ranked.
    """
    missed = Decision.objects.filter(
        arm=OuterRef("team__arm"),
        repeat=OuterRef("team__repeat"),
        mark__isnull=False,
        position__gte=OuterRef("team__mark_step") + OuterRef("team__steps_before"),
    )
    steps_left = Q(team__arm__max_steps=None) | Q(step_count__lt=max_steps("team__"))
    free = Agent.objects.filter(
        steps_left,
        ~Exists(missed),
        team__experiment=experiment,
        team__stop_reason="",
        team__elapsed__lt=time_limit("team__"),
        stop_reason__in=Agent.LIMITS,
    )
    revived = Agent.objects.filter(pk__in=list(free.values_list("pk", flat=True)))
    # This comes first, as it locks all agents of these teams, which no holder of a team may do.
    if experiment.problem.at_deadline:
        _withdraw_scores(experiment, set(revived.values_list("team", flat=True)))
    waited = Coalesce(F("ended_at") - F("idle_since"), 0.0)
    AgentMove.REVIVE.apply(revived, idle_seconds=F("idle_seconds") + waited, idle_since=None)
    holding.reopen(revived)
    rejoining = revived.filter(team__in=experiment.teams.filter(status__in=Team.ACTIVE))
    if not _has_room(experiment, rejoining.count()):
        # Their teams wait for a turn like any other, which leaves no agent in `rejoining`.
        starting.exchange_teams(leaving=set(rejoining.values_list("team", flat=True)), starting=[])
    AgentMove.DISPATCH.apply(rejoining)
    # Their teams are not whole until they are back, and they pay nothing for the time between.
    clocks.tick(set(rejoining.values_list("team", flat=True)))
    team_clock = Team.objects.filter(pk=OuterRef("team")).values_list(clock())
    revived.update(charged_seconds=Subquery(team_clock))
    dispatch.run_agents(rejoining.values_list("pk", flat=True))
    TeamMove.REVIVE.apply(Team.objects.filter(pk__in=revived.values("team")))


def _has_room(experiment: Experiment, more_agents: int) -> bool:
    """Say whether the run's own limit lets so many more of its agents work at once."""
    busy = Agent.objects.filter(team__experiment=experiment, status__in=Agent.BUSY)
    limit = experiment.max_running_agents
    return limit is None or busy.count() + more_agents <= limit


def _withdraw_scores(experiment: Experiment, team_ids: set[int]) -> None:
    """These teams have a new deadline, and the files that they leave then are what counts."""
    earlier = Submission.objects.filter(team__in=team_ids)
    if earlier.filter(evaluations__progress__in=Evaluation.PENDING).exists():
        raise InputError("A team is being scored. Extend the run once that is done.")
    earlier.update(verdict=UNSCORED, score=None, confirmed_score=None, feedback="", metrics={})
    ranking.rank_anew(experiment, team_ids)


def _reopen(experiment: Experiment, extension: Extension) -> None:
    row = Experiment.objects.filter(pk=experiment.pk)
    row.update(allowance_until=None)  # which left no time for added teams
    if extension.cost:
        before = experiment.cost if experiment.max_cost is None else experiment.max_cost
        row.update(max_cost=float(Decimal(str(before)) + Decimal(str(extension.cost))))
    if experiment.live:
        return
    if not experiment.teams.filter(status__in=Team.LIVE).exists():
        raise InputError(f"No agent could go on with that. {_remedy(experiment)}")
    ExperimentMove.REOPEN.apply(row, stop_reason="")


def _remedy(experiment: Experiment) -> str:
    revivable = Agent.objects.filter(team__experiment=experiment, team__stop_reason="")
    if not revivable.exists():
        return "Every team was ended for good. Add teams, or start a new run from its best."
    reached = revivable.aggregate(reason=Max("stop_reason"))
    needs = {AgentStop.TIME_LIMIT: "time or ", AgentStop.MAX_STEPS: "steps or "}
    return f"Add {needs.get(reached['reason'], '')}teams."


def _in_words(extension: Extension) -> str:
    parts = [
        f"{format_duration(extension.time)} more time" if extension.time else "",
        f"{extension.steps:,} more steps" if extension.steps else "",
        f"{extension.teams:,} more teams" if extension.teams else "",
    ]
    for_arms = ", ".join(filter(None, parts))
    sentences = [
        f"{for_arms} for {extension.arm or 'each arm'}." if for_arms else "",
        f"${extension.cost:,.2f} more to spend." if extension.cost else "",
    ]
    return " ".join(filter(None, sentences))
