"""This module reads records from the database. More runs do not take more queries."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from django.db.models import F, Max, Min, QuerySet, Sum

from forum.models import PERSON
from llm.usage import CALL_COUNTS, Usage
from teams.models import (
    Agent,
    Arm,
    Blob,
    Call,
    CallState,
    Evaluation,
    Experiment,
    LogEntry,
    Ruling,
    Step,
    Submission,
    Team,
)
from teams.models.teams import clock
from teams.queries import losses
from teams.queries.leaderboard import leaderboards
from teams.queries.problems import unpacked
from teams.reporting import prices
from teams.reporting.gather import PooledRuns
from teams.reporting.options import Options
from teams.reporting.records import Record, TeamRecord

Row = TypeVar("Row", Arm, LogEntry, Ruling)


def pooled(
    experiments: Iterable[Experiment], options: Options, *, every_step: bool = False
) -> PooledRuns:
    return PooledRuns(records(experiments, options, every_step=every_step), options)


def records(
    experiments: Iterable[Experiment], options: Options, *, every_step: bool = False
) -> list[Record]:
    """Return the experiments' records, oldest first, from the rows as they are now.

    Finding the teams whose usage is estimated reads every step. So it is done only for a budget in
    tokens or dollars, or with `every_step`.
    """
    chosen = Experiment.objects.filter(pk__in=[each.pk for each in experiments])
    runs = list(chosen.select_related("problem").order_by("pk"))
    arms = _by_run(Arm.objects.all(), runs)
    # Teams are read first, so that one that starts or ends meanwhile is simply not counted yet.
    teams = _teams(runs, {arm.pk: arm for own in arms.values() for arm in own})
    boards = leaderboards(runs)
    _add_sums(teams, runs, options)
    if every_step or options.about_spend:
        guessed = Step.objects.filter(estimated=True, agent__team__experiment__in=runs)
        for (team,) in _own(teams, guessed.values_list("agent__team").distinct()):
            team.estimated = True
    rulings = _by_run(Ruling.objects.all(), runs)
    logs = _by_run(LogEntry.objects.all(), runs)
    digests = {agent.prompt_id for team in teams.values() for agent in team.members}
    prompts = {blob.digest: blob.text() for blob in Blob.objects.filter(digest__in=digests)}
    by_run = defaultdict(list)
    for team in teams.values():
        by_run[team.team.experiment_id].append(team)
    return [
        Record(
            experiment=run,
            arms=arms[run.pk],
            teams=by_run[run.pk],
            leaderboard=boards[run],
            rulings=rulings[run.pk],
            log=logs[run.pk],
            prompts=prompts,
            exposed_scorer=unpacked(run.problem).config.exposed_scorer,
        )
        for run in runs
    ]


def _by_run(rows: QuerySet[Row], runs: list[Experiment]) -> dict[int, list[Row]]:
    known = {run.pk: run for run in runs}
    found: dict[int, list[Row]] = {pk: [] for pk in known}
    for row in rows.filter(experiment__in=runs):
        row.experiment = known[row.experiment_id]
        found[row.experiment_id].append(row)
    return found


def _teams(runs: list[Experiment], arms: Mapping[int, Arm]) -> dict[int, TeamRecord]:
    teams = {}
    for team in Team.objects.filter(experiment__in=runs).annotate(now=clock()).order_by("number"):
        team.arm, team.elapsed = arms[team.arm_id], vars(team)["now"]
        teams[team.pk] = TeamRecord(team)
    for agent in Agent.objects.filter(team__experiment__in=runs):
        if agent.team_id in teams:
            teams[agent.team_id].members.append(agent)
    return teams


def _add_sums(teams: Mapping[int, TeamRecord], runs: list[Experiment], options: Options) -> None:
    handed_in = Submission.objects.filter(team__experiment__in=runs)
    for team, verdicts in _own(teams, losses.verdicts(handed_in).items()):
        team.verdicts = verdicts
    posted_to = Team.objects.filter(experiment__in=runs, forum__posts__author_id=PERSON)
    for (team,) in _own(teams, posted_to.values_list("pk")):
        team.person_posted = True
    _add_bills(teams, runs, options)
    _reprice(teams, options)
    if options.cut:
        handed_in = handed_in.filter(at__lte=options.cut)
        ends = handed_in.values_list("team").annotate(Min("score"), Max("score")).order_by()
        for team, lowest, highest in _own(teams, ends):
            team.best_by_cut = highest if team.team.arm.experiment.problem.goal.sign > 0 else lowest
    if options.evaluation_price:
        scorings = Evaluation.objects.filter(submission__in=handed_in).order_by()
        rows = scorings.values_list("submission__team").annotate(Sum("seconds"))
        for team, seconds in _own(teams, rows):
            team.scoring_seconds = seconds


def _add_bills(teams: Mapping[int, TeamRecord], runs: list[Experiment], options: Options) -> None:
    calls = Call.objects.filter(experiment__in=runs, cost__gt=0).order_by()
    sums = calls.values_list("agent__team", "state").annotate(Sum("cost"))
    for team, state, cost in _own(teams, sums):
        if state == CallState.LOST:
            team.unanswered_cost = float(cost)
        else:
            team.failed_cost = float(cost)
    if options.cut:
        steps = Step.objects.filter(agent__team__experiment__in=runs, at__lte=options.cut)
        rows = steps.order_by().values_list("agent__team")
        metered = rows.annotate(
            tokens=Sum(F("input_tokens") + F("output_tokens")), paid=Sum("cost")
        )
        for team, tokens, cost in _own(teams, metered):
            team.tokens_by_cut, team.step_cost_by_cut = int(tokens), float(cost)


def _reprice(teams: Mapping[int, TeamRecord], options: Options) -> None:
    """Price each call again where a rate is changed, as its rates depend on its length and time."""
    arms = {each.team.arm for each in teams.values()}
    changed = {arm.pk: new for arm in arms if (new := prices.repricing(arm, options))}
    ours = {pk: each for pk, each in teams.items() if each.team.arm_id in changed}
    for team in ours.values():
        team.step_cost_by_cut = team.failed_cost = 0
    columns = ("cost", "created_at", *CALL_COUNTS)
    steps = Step.objects.filter(agent__team__arm__in=changed).order_by()
    rows = steps.values_list("agent__team", "at", *columns).iterator()
    for team, at, recorded, when, *counts in _own(ours, rows):
        cost = changed[team.team.arm_id].cost(Usage(*counts), float(recorded), when)
        team.step_cost += cost
        team.step_cost_by_cut += cost if at <= (options.cut or -1) else 0
    calls = Call.objects.filter(agent__team__arm__in=changed, state=CallState.CHARGED)
    for team, recorded, when, *counts in _own(ours, calls.values_list("agent__team", *columns)):
        team.failed_cost += changed[team.team.arm_id].cost(Usage(*counts), float(recorded), when)


def _own(
    teams: Mapping[int, TeamRecord], rows: Iterable[tuple[Any, ...]]
) -> Iterable[tuple[TeamRecord, *tuple[Any, ...]]]:
    """Replace the team's id in each row with its record. A team that was just added is skipped."""
    return ((teams[team_id], *rest) for team_id, *rest in rows if team_id in teams)
