"""This module reads records from the database. Only mixed runs take queries of their own."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, TypeVar

from django.db.models import Count, F, Max, Min, QuerySet, Sum

from forum.models import PERSON
from llm.usage import CALL_COUNTS, Usage
from teams.models import (
    Agent,
    Arm,
    Blob,
    Call,
    CallState,
    Decision,
    Evaluation,
    Experiment,
    LogEntry,
    Ruling,
    Step,
    Submission,
    Team,
)
from teams.models.submissions import START
from teams.models.teams import clock
from teams.planning.terms import Terms
from teams.queries import leaps, losses
from teams.queries.leaderboard import leaderboards
from teams.queries.problems import unpacked
from teams.queries.starters import starter_of
from teams.reporting import diffusion, prices
from teams.reporting.gather import PooledRuns
from teams.reporting.options import Options
from teams.reporting.records import Record, Sums, TeamRecord

Owner = TypeVar("Owner", TeamRecord, Sums)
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
    tokens or dollars, for mixed teams, or with `every_step`.
    """
    chosen = Experiment.objects.filter(pk__in=[each.pk for each in experiments])
    runs = list(chosen.select_related("problem").order_by("pk"))
    arms = _by_run(Arm.objects.prefetch_related("kinds"), runs)
    # Teams are read first, so that one that starts or ends meanwhile is simply not counted yet.
    teams = _teams(runs, {arm.pk: arm for own in arms.values() for arm in own})
    boards = leaderboards(runs)
    _add_sums(teams, runs, options)
    mixed = {pk: team for pk, team in teams.items() if team.mixed}
    _add_histories(mixed, options)
    if every_step or options.about_spend or mixed:
        guessed = Step.objects.filter(estimated=True, agent__team__experiment__in=runs)
        for (team,) in _own(teams, guessed.values_list("agent__team").distinct()):
            team.estimated = True
    rulings = _by_run(Ruling.objects.all(), runs)
    decisions = _decisions(runs)
    evidence_scores = _evidence_scores(each for own in decisions.values() for each in own)
    flagged = leaps.of_runs(runs)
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
            decisions=decisions[run.pk],
            evidence_scores=evidence_scores,
            leaps=flagged[run.pk],
            log=logs[run.pk],
            prompts=prompts,
            benchmark=unpacked(run.problem).config.benchmark or "",
            imported_from=unpacked(run.problem).config.imported_from or "",
            exposed_scorer=unpacked(run.problem).config.exposed_scorer,
            network=unpacked(run.problem).config.agent.network,
            terms=Terms.of(unpacked(run.problem).config.agent, unpacked(run.problem).config.limits),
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


def _decisions(runs: list[Experiment]) -> dict[int, list[Decision]]:
    found: dict[int, list[Decision]] = defaultdict(list)
    made = Decision.objects.filter(arm__experiment__in=runs).annotate(run=F("arm__experiment"))
    for decision in made:
        found[decision.run].append(decision)
    return found


def _evidence_scores(decisions: Iterable[Decision]) -> dict[int, float]:
    named = {s.submission for decision in decisions for s in decision.standings if s.submission}
    scores = Submission.objects.filter(pk__in=named).values_list("pk", "score")
    return {pk: score for pk, score in scores if score is not None}


def _teams(runs: list[Experiment], arms: Mapping[int, Arm]) -> dict[int, TeamRecord]:
    teams = {}
    for team in Team.objects.filter(experiment__in=runs).annotate(now=clock()).order_by("number"):
        team.arm, team.elapsed = arms[team.arm_id], vars(team)["now"]
        teams[team.pk] = TeamRecord(team)
    kinds = {kind.pk: kind for arm in arms.values() for kind in arm.kinds.all()}
    for agent in Agent.objects.filter(team__experiment__in=runs):
        if agent.team_id in teams:
            agent.kind = kinds[agent.kind_id]
            teams[agent.team_id].members.append(agent)
    return teams


def _add_sums(teams: Mapping[int, TeamRecord], runs: list[Experiment], options: Options) -> None:
    handed_in = Submission.objects.filter(team__experiment__in=runs)
    for team, verdicts in _own(teams, losses.verdicts(handed_in).items()):
        team.verdicts = verdicts
    posted_to = Team.objects.filter(experiment__in=runs, forum__posts__author_id=PERSON)
    for (team,) in _own(teams, posted_to.values_list("pk")):
        team.person_posted = True
    _add_bills(_by_agent(teams), runs, options)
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


def _add_bills(agents: Mapping[int, Sums], runs: list[Experiment], options: Options) -> None:
    calls = Call.objects.filter(experiment__in=runs, cost__gt=0).order_by()
    for sums, state, cost in _own(
        agents, calls.values_list("agent", "state").annotate(Sum("cost"))
    ):
        if state == CallState.LOST:
            sums.unanswered_cost = cost
        else:
            sums.failed_cost = cost
    if options.cut:
        steps = Step.objects.filter(agent__team__experiment__in=runs, at__lte=options.cut)
        rows = steps.order_by().values_list("agent")
        metered = rows.annotate(
            count=Count("pk"), tokens=Sum(F("input_tokens") + F("output_tokens")), paid=Sum("cost")
        )
        for sums, count, tokens, cost in _own(agents, metered):
            sums.steps_by_cut, sums.tokens_by_cut = count, int(tokens)
            sums.step_cost_by_cut = cost


def _reprice(teams: Mapping[int, TeamRecord], options: Options) -> None:
    """Price each call again where a rate is changed, as its rates depend on its length and time."""
    kinds = {agent.pk: agent.kind for each in teams.values() for agent in each.members}
    changed = {
        kind.pk: new for kind in {*kinds.values()} if (new := prices.repricing(kind, options))
    }
    ours = {pk: sums for pk, sums in _by_agent(teams).items() if kinds[pk].pk in changed}
    for sums in ours.values():
        sums.step_cost_by_cut = sums.failed_cost = Decimal()
    columns = ("agent__kind", "cost", "created_at", *CALL_COUNTS)
    steps = Step.objects.filter(agent__kind__in=changed).order_by()
    rows = steps.values_list("agent", "at", *columns).iterator()
    for sums, at, kind, recorded, when, *counts in _own(ours, rows):
        cost = changed[kind].cost(Usage(*counts), float(recorded), when)
        sums.step_cost += cost
        sums.step_cost_by_cut += cost if at <= (options.cut or -1) else 0
    calls = Call.objects.filter(agent__kind__in=changed, state=CallState.CHARGED)
    for sums, kind, recorded, when, *counts in _own(ours, calls.values_list("agent", *columns)):
        sums.failed_cost += changed[kind].cost(Usage(*counts), float(recorded), when)


def _add_histories(mixed: Mapping[int, TeamRecord], options: Options) -> None:
    by_run = defaultdict(list)
    for each in mixed.values():
        by_run[each.team.arm.experiment].append(each.team)
    for run, teams in by_run.items():
        for pk, _, history in diffusion.histories(teams, run.problem, starter_of(run)):
            mixed[pk].history = history
    handed_in = Submission.objects.filter(team__in=mixed).exclude(START)
    if options.cut:
        handed_in = handed_in.filter(at__lte=options.cut)
    counts = handed_in.values_list("agent").annotate(Count("pk")).order_by()
    for sums, count in _own(_by_agent(mixed), counts):
        sums.hand_ins = count


def _by_agent(teams: Mapping[int, TeamRecord]) -> dict[int, Sums]:
    return {agent.pk: each.sums[agent.pk] for each in teams.values() for agent in each.members}


def _own(
    owners: Mapping[int, Owner], rows: Iterable[tuple[Any, ...]]
) -> Iterable[tuple[Owner, *tuple[Any, ...]]]:
    """Replace the id that starts each row with its owner. One that was just added is skipped."""
    return ((owners[pk], *rest) for pk, *rest in rows if pk in owners)
