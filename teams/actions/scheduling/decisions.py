"""The reconciler makes a schedule's decisions, by the rules in `analysis/schedules.py`.

One transaction stores a decision with its evidence, retires teams, adds their replacements and lets
the others go on. So a crash leaves all of that or none of it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import F, Max, Q

from teams.actions import locks
from teams.actions.lifecycle import control
from teams.actions.lifecycle.launch import add_teams
from teams.actions.messages import events
from teams.actions.scheduling import dispatch, marks
from teams.analysis import schedules
from teams.analysis.schedules import Curve
from teams.models import Arm, Submission, Team
from teams.models.decisions import Standing
from teams.queries.standings import best_first
from teams.spec.schedule import ScheduleKind


@dataclass(frozen=True)
class _Contender:
    """A contender is a team at its mark, with its best hand-in by then."""

    team: Team
    best: Submission | None

    @property
    def mark(self) -> float:
        return float(getattr(self.team, marks.column(self.team.arm)))

    @property
    def position(self) -> float | None:
        """Return where the best was handed in, counted from the start of the repeat."""
        if self.best is None:
            return None
        return self.team.began_at + float(getattr(self.best, self.team.arm.position_column))

    def curve(self, position: float | None) -> Curve:
        """Give its best as the rules take it, at that position."""
        if self.best is None or self.best.score is None or position is None:
            return Curve()
        return Curve.of([(position, self.team.arm.experiment.problem.goal.sign * self.best.score)])

    def standing(self, *, kept: bool, replacement: Team | None = None) -> dict[str, object]:
        return Standing(
            team=self.team.pk,
            score=self.best.score if self.best else None,
            submission=self.best.pk if self.best else None,
            position=self.position,
            kept=kept,
            replaced_by=replacement.pk if replacement else None,
        ).model_dump()


def runs_at_a_mark() -> set[int]:
    waiting = Team.objects.filter(status__in=Team.LIVE, stop_reason="", waiting_since__isnull=False)
    return set(waiting.values_list("experiment", flat=True).distinct())


def make_due(experiment_id: int) -> None:
    """Make each of the run's decisions that no team and no verdict is still awaited for."""
    if not _due(experiment_id):
        return
    with transaction.atomic():
        locks.take_runs([experiment_id])
        # A hand-in holds its team's row, so the next statements see any that was being made.
        undecided = Team.objects.filter(experiment=experiment_id, stop_reason="")
        list(undecided.select_for_update(no_key=True).values_list("pk"))
        due = _due(experiment_id)
        arms = Arm.objects.select_related("experiment__problem").in_bulk({pk for pk, _ in due})
        for (arm_id, repeat), ids in sorted(due.items()):
            arm, teams = arms[arm_id], list(Team.objects.filter(pk__in=ids).order_by("number"))
            contenders = _contenders(arm, teams)
            if arm.schedule_patience:
                for each in contenders:
                    _decide_restart(arm, each, arm.schedule_patience)
            else:
                _decide_mark(arm, repeat, contenders)
            events.changed(*(events.group("team", team.pk) for team in teams))
        events.experiment_changed(experiment_id)
        dispatch.wake()


def _due(experiment_id: int) -> dict[tuple[int, int], list[int]]:
    """Give the ids of the waiting teams that can be decided on, by their arm's id and repeat.

    All of a repeat are ranked, or none. Under `restart`, a team waits only for its own verdicts.
    """
    teams = Team.objects.filter(experiment=experiment_id, experiment__stop_reason="")
    at_work = set(teams.filter(agents__stop_reason="").values_list("pk", flat=True))
    by_the_mark = Q(at__lte=F("team__mark_time")) | Q(step_number__lte=F("team__mark_step"))
    unscored = Submission.objects.filter(by_the_mark, team__in=teams, verdict="")
    unsettled = set(unscored.values_list("team", flat=True))
    rows = teams.filter(stop_reason="", arm__schedule__isnull=False).values_list(
        "pk", "arm", "repeat", "waiting_since", "arm__schedule__kind"
    )
    due, awaited = defaultdict(list), set()
    for pk, arm_id, repeat, waits, kind in rows:
        ranked = kind != ScheduleKind.RESTART
        if waits and pk not in unsettled and (ranked or pk in at_work):
            due[arm_id, repeat].append(pk)
        elif ranked and (waits or pk in at_work):
            awaited.add((arm_id, repeat))
    return {group: ids for group, ids in due.items() if group not in awaited}


def _contenders(arm: Arm, teams: Sequence[Team]) -> list[_Contender]:
    position = arm.position_column
    order = best_first(arm.experiment.problem.goal, "score")
    by_the_mark = Q((f"{position}__lte", F(f"team__{marks.column(arm)}")))
    valid = Submission.objects.filter(by_the_mark, team__in=teams, score__isnull=False)
    first = valid.order_by("team_id", order, position, "pk").distinct("team_id")
    bests = {best.team_id: best for best in first.only("team", "score", "created_at", position)}
    for team in teams:
        team.arm = arm
    return [_Contender(team, bests.get(team.pk)) for team in teams]


def _decide_mark(arm: Arm, repeat: int, contenders: Sequence[_Contender]) -> None:
    schedule = arm.schedule_spec
    assert schedule and schedule.keep, "only a schedule that ranks has marks"
    number = arm.decisions.filter(repeat=repeat).count() + 1
    scores, positions = zip(*(each.curve(each.position).best for each in contenders), strict=True)
    going_on, others = schedules.cut(scores, positions, schedule.keep)
    kept, retired = [contenders[i] for i in going_on], [contenders[i] for i in others]
    control.retire(arm.experiment_id, [each.team.pk for each in retired])
    marks.move_on(arm, [each.team.pk for each in kept], passed=number)
    forks: dict[int, Team] = {}
    if schedule.replaces:
        parents = schedules.parents([scores[i] for i in going_on], len(retired))
        origins = [None if index is None else kept[index].best for index in parents]
        forks = _replace(arm, list(zip(retired, origins, strict=True)), passed=number)
    evidence = [each.standing(kept=True) for each in kept]
    evidence += [each.standing(kept=False, replacement=forks.get(each.team.pk)) for each in retired]
    arm.decisions.create(
        repeat=repeat, mark=number, position=arm.marks[number - 1], evidence=evidence
    )


def _decide_restart(arm: Arm, contender: _Contender, patience: float) -> None:
    team, mark = contender.team, contender.mark
    gained_at = marks.gained_at(arm, contender.best) if contender.best else None
    runs_out = schedules.patience_ends(contender.curve(gained_at), mark, patience)
    if runs_out > mark:
        Team.objects.filter(pk=team.pk).update(waiting_since=None, **{marks.column(arm): runs_out})
        return
    if team.elapsed >= team.time_limit:
        return  # its time ends it, and only an extension would leave a fresh team anything
    control.retire(arm.experiment_id, [team.pk])
    fresh = _replace(arm, [(contender, None)])[team.pk]
    arm.decisions.create(
        repeat=team.repeat,
        team=team,
        position=team.began_at + mark,
        evidence=[contender.standing(kept=False, replacement=fresh)],
    )


def _replace(
    arm: Arm, retired: Sequence[tuple[_Contender, Submission | None]], passed: int = 0
) -> dict[int, Team]:
    """Add a team in each one's lane that has time left, and return them by the retired teams' ids.

    Each starts from the submission that is given beside the retired team, if there is one.
    """
    last = arm.teams.aggregate(last=Max("number"))["last"]
    added: dict[int, Team] = {}
    for contender, origin in retired:
        old = contender.team
        if old.elapsed < old.time_limit:
            added[old.pk] = Team(
                arm=arm,
                number=last + len(added) + 1,
                repeat=old.repeat,
                lane=old.lane_number,
                seconds_before=old.seconds_before + old.elapsed,
                steps_before=old.steps_before + (old.mark_step or 0),
                parent_id=origin.team_id if origin else None,
                origin=origin,
            )
    add_teams(arm, list(added.values()), passed)
    return added
