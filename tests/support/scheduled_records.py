"""These functions store ended runs with schedules, as `records` does those without.

    rising, stuck = {0.2: 3, 0.9: 8}, {0.1: 2}
    run = experiment(scheduled(HALVING, [rising, stuck], [stuck, {}]), records.arm(1, [4, 5]))

Each list is one repeat, and each dictionary one team: what its first agent hands in, by the share
of the arm's limit that the team has worked. The rules of a live run decide who is retired.
"""

from dataclasses import dataclass
from itertools import chain, repeat

from django.db.models import F, Max
from django.utils import timezone

from teams.actions.lifecycle.launch import add_teams
from teams.analysis import schedules as rules
from teams.models import Agent, Arm, Experiment, Step, Submission, Team
from teams.models.decisions import Standing
from tests.support import records

HALVING = {"kind": "halving", "at": [0.5], "keep": 0.5}
FORK = HALVING | {"kind": "fork"}
RESTART = {"kind": "restart", "patience": 0.4}
STEPS = 20  # that an agent takes in the whole of a limit by time


@dataclass
class Scheduled:
    table: dict
    repeats: tuple
    replacements: list


@dataclass
class Playing:
    team: Team
    hand_ins: dict
    began: float = 0  # as a share of the limit


def scheduled(schedule, *repeats, team_size=1, replacements=(), **table):
    """Describe an arm. New teams play `replacements` in turn, and later ones hand in nothing."""
    table |= {"team_size": team_size, "teams": len(repeats[0]), "repeats": len(repeats)}
    return Scheduled(table | {"schedule": schedule}, repeats, list(replacements))


def experiment(*arms, **settings):
    """Store a run of arms from `scheduled` and `records.arm`, with `records.experiment`'s keys."""
    run = records.experiment(*map(_unplayed, arms), **settings)
    for row, arm in zip(run.arms.order_by("index"), arms, strict=True):
        if isinstance(arm, Scheduled):
            _play(row, arm)
    run.refresh_from_db()
    return run


def _unplayed(arm):
    if not isinstance(arm, Scheduled):
        return arm
    return arm.table, [None] * sum(map(len, arm.repeats)), 0, "Do well."


def _play(row: Arm, arm):
    replacements = chain(arm.replacements, repeat({}))
    play = _by_marks if row.schedule_spec.ranks else _by_patience
    for number, curves in enumerate(arm.repeats, 1):
        teams = row.teams.filter(repeat=number).order_by("number")
        play(row, [Playing(*each) for each in zip(teams, curves, strict=True)], replacements)


def _by_marks(row, playing, replacements):
    spec = row.schedule_spec
    for mark, share in enumerate(spec.at, 1):
        playing.sort(key=lambda each: each.team.number)
        bests = [_hand_in(each, share).best_by(row.position(share)) for each in playing]
        going_on, retired = rules.cut(*zip(*bests, strict=True), spec.keep)
        parents = rules.parents([bests[index][0] for index in going_on], len(retired))
        evidence, after = [_standing(playing[index], kept=True) for index in going_on], []
        for index, parent in zip(retired, parents, strict=True):
            _end(playing[index], share, "retired")
            if spec.replaces:
                source = None if parent is None else playing[going_on[parent]].team
                after.append(_replacement(playing[index], share, next(replacements), source))
            replaced_by = after[-1].team.pk if after else None
            evidence.append(_standing(playing[index], kept=False, replaced_by=replaced_by))
        place = {"repeat": playing[0].team.repeat, "position": row.position(share)}
        row.decisions.create(mark=mark, evidence=evidence, **place)
        playing = [playing[index] for index in going_on] + after
    for each in playing:
        _end(each, 1)


def _by_patience(row, playing, replacements):
    while playing:
        each = playing.pop(0)
        sign, patience = row.experiment.problem.goal.sign, row.schedule_spec.patience
        curve = rules.Curve.of((at, sign * score) for at, score in each.hand_ins.items())
        now = 0
        while (ends := rules.patience_ends(curve, now, patience)) > now:
            now = ends
        if (share := round(each.began + now, rules.DIGITS)) >= 1:
            _end(each, 1)
            continue
        _end(each, share, "retired")
        playing.append(_replacement(each, share, next(replacements)))
        evidence = [_standing(each, kept=False, replaced_by=playing[-1].team.pk)]
        place = {"repeat": each.team.repeat, "position": row.position(share)}
        row.decisions.create(team=each.team, evidence=evidence, **place)


def _first_agent(team):
    return records.members(team.experiment_id, team.arm.index, team.number)[0]


def _hand_in(playing, until):
    """Store what the team hands in up to that share of the limit, and return its curve."""
    team, arm = playing.team, playing.team.arm
    due = [at for at in playing.hand_ins if round(playing.began + at, rules.DIGITS) <= until]
    for at in sorted(due):
        made = records.submit(_first_agent(team), playing.hand_ins[at], at * arm.time_limit)
        step = max(round(at * (arm.max_steps or STEPS)), 1)
        Submission.objects.filter(pk=made.pk).update(step_number=step, call_index=made.number)
    playing.hand_ins = {at: score for at, score in playing.hand_ins.items() if at not in due}
    team.refresh_from_db(fields=["best_score", "best_submission"])
    sign = arm.experiment.problem.goal.sign
    valid = team.submissions.exclude(score=None)
    return rules.Curve.of((_position(team, each), sign * each.score) for each in valid)


def _position(team, submission):
    return team.began_at + (submission.step_number if team.arm.in_steps else submission.at)


def _standing(playing, **decided):
    team, best = playing.team, playing.team.best_submission
    found = {"submission": best and best.pk, "position": best and _position(team, best)}
    return Standing(team=team.pk, score=team.best_score, **found, **decided).model_dump()


def _replacement(retired, share, hand_ins, parent=None):
    old, arm = retired.team, retired.team.arm
    team = Team(
        number=arm.teams.aggregate(last=Max("number"))["last"] + 1,
        repeat=old.repeat,
        lane=old.lane_number,
        seconds_before=share * arm.time_limit,
        steps_before=arm.position(share) if arm.in_steps else 0,
        parent=parent,
        origin=parent and parent.best_submission,
        status="finished",
        started_at=timezone.now(),
        ended_at=timezone.now(),
    )
    add_teams(arm, [team], len(arm.marks))
    team.agents.update(prompt_id=_first_agent(old).prompt_id)
    if parent:
        start = records.submit(_first_agent(team), parent.best_score, at=0)
        Submission.objects.filter(pk=start.pk).update(step_number=0, call_index=0)
    return Playing(team, hand_ins, share)


def _end(playing, share, stop_reason=""):
    """End the team at that share of the limit, with the steps that it took until then."""
    _hand_in(playing, share)
    team, arm = playing.team, playing.team.arm
    whole, worked = arm.max_steps or STEPS, share - playing.began
    seconds, steps = worked * arm.time_limit, round(worked * whole)
    Team.objects.filter(pk=team.pk).update(elapsed=seconds, stop_reason=stop_reason)
    reason = stop_reason or ("max_steps" if arm.in_steps else "time_limit")
    for agent in team.agents.select_related("kind"):
        usage = records.USAGE if agent.kind.model else records.Usage()
        metered = usage.counts | {"cost": agent.kind.tariff.cost(usage)}
        totals = {column: steps * amount for column, amount in metered.items()}
        Step.objects.bulk_create(
            Step(agent=agent, number=number, at=arm.time_limit * number / whole, **metered)
            for number in range(1, steps + 1)
        )
        ending = {"status": "finished", "stop_reason": reason, "ended_at": seconds}
        Agent.objects.filter(pk=agent.pk).update(step_count=steps, **ending, **totals)
        Experiment.objects.filter(pk=arm.experiment_id).update(cost=F("cost") + totals["cost"])
