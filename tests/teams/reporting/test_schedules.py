"""Teams under a schedule count only as whole repeats, which meet other arms at equal spend."""

import csv
import io

import pytest

from pat_web.cli.report_text import describe
from teams.actions import accounts
from teams.actions.scoring import rulings
from teams.analysis import tables
from teams.analysis.planner import advise
from teams.analysis.report import build
from teams.analysis.warning import WarningKind
from teams.models import Agent, Team
from teams.reporting import gather, stored
from teams.reporting.options import Options
from teams.reporting.table_csv import table_csv
from teams.reporting.table_latex import table_latex
from tests.support import reports
from tests.support.records import arm, confirm
from tests.support.scheduled_records import FORK, HALVING, RESTART, experiment, scheduled

pytestmark = pytest.mark.django_db

STUCK = {0.1: 2}
SOLOS = [1, 2, 3, 4, 10]  # whose expected best of 1 is 4, and of 2 is 6


@pytest.fixture
def browser(client):
    client.force_login(accounts.local_owner())
    return client


def rising(best):
    return {0.2: 3, 0.9: best}


def halving(*bests, **table):
    """Each repeat spends one and a half limits."""
    return scheduled(HALVING, *([rising(best), STUCK] for best in bests), **table)


def schedules(*runs, **query):
    return reports.report(*runs, **query).problems[0].schedules


def kinds(*runs, **query):
    return [warning.kind for warning in reports.report(*runs, **query).problems[0].warnings]


def test_a_schedule_moves_no_figure_of_the_independent_arms():
    plain = arm(1, [(n, n - 1) for n in SOLOS]), arm(2, [(5, 5), (7, 6), None])
    alone, beside = (
        experiment(*plain),
        experiment(*plain, halving(90, 99), scheduled(FORK, [{}] * 2)),
    )
    without_urls = {"problems": {0: {"arms": {"__all__": {"dots": {"__all__": {"url"}}}}}}}
    ours, theirs = (reports.report(run).model_dump(exclude=without_urls) for run in (alone, beside))
    assert ours["answer"] == theirs["answer"]
    for part in ("arms", "by_size", "budget", "score"):
        assert ours["problems"][0][part] == theirs["problems"][0][part]
    assert reports.score_table(beside).arms == ["solo", "teams of 2"]
    [pilot] = gather.comparisons(stored.pooled([beside], Options()).sections, Options())
    advice = advise(pilot, 100)
    assert [option.arm for option in advice.options] == ["solo", "teams of 2"]
    assert "“solo, halving” is left out" in advice.warnings[0].text


def test_a_repeat_meets_the_best_of_as_many_teams_as_its_spend_buys():
    run = experiment(arm(1, SOLOS, steps=20), halving(7, 9))
    report = reports.report(run)
    [found] = report.problems[0].schedules
    assert [(each.value, each.teams, each.retired) for each in found.repeats] == [
        (7, 2, 1),
        (9, 2, 1),
    ]
    assert found.mean_spend == pytest.approx(
        {"agent_hours": 1.5, "tokens": 33_000, "dollars": 0.06}
    )
    [match] = found.against
    assert (match.unit, match.teams, match.low) == ("agent_hours", 1.5, None)
    assert (match.rival_value, match.difference) == pytest.approx((5, 3))
    assert report.answer == match.answer
    assert report.answer.how_sure == (
        "Too few repeats to tell: an interval takes 5 repeats of “solo, halving” and 8 teams of "
        "“solo”, which has 5."
    )
    assert "the best of 1.5 teams of “solo”" in describe(report)


def test_the_spend_is_in_steps_where_both_have_a_step_limit_or_else_on_the_axis():
    run = experiment(arm(1, SOLOS, steps=5, max_steps=5), halving(7, max_steps=10))
    [by_steps], [by_hours] = (schedules(run, axis=a)[0].against for a in ("", "agent_hours"))
    assert (by_steps.unit, by_steps.spend, by_steps.teams) == ("steps", 15, 3)
    assert (by_hours.unit, by_hours.teams) == ("agent_hours", 1.5)


def test_a_retired_team_can_win_by_search_and_is_valued_by_its_confirmation():
    run = experiment(scheduled(HALVING, [{0.2: 5}, {0.3: 4}], [{}, {}]))
    first, second = run.teams.filter(repeat=1).order_by("number")
    confirm(first.best_submission, 1)
    confirm(second.best_submission, 9)
    [found] = schedules(run)
    assert [(each.score, each.value, each.failed) for each in found.repeats] == [
        (5, 1, False),
        (0, 0, True),
    ]
    rulings.disqualify(first.best_submission, accounts.local_owner(), "Hard-coded")
    won = schedules(run)[0].repeats[0]
    assert (won.winner, won.winner_retired, won.value) == ("solo, halving #2", True, 9)
    assert WarningKind.OVERTURNED in kinds(run)


def test_where_lower_is_better_a_lower_result_is_a_positive_difference():
    falling = [{0.2: 3, 0.9: 1}, {0.1: 8}]
    run = experiment(arm(1, SOLOS), scheduled(HALVING, falling), direction="minimize", floor=20)
    [match] = schedules(run)[0].against
    assert (match.rival_value, match.difference) == pytest.approx((3, 2))


@pytest.mark.parametrize(
    ("why", "team", "agent"),
    [
        ("unfinished", {"status": "running", "ended_at": None}, {}),
        ("cut short from outside", {"elapsed": 3_000}, {"stop_reason": "max_cost"}),
        ("lost", {}, {"stop_reason": "error"}),
    ],
)
def test_a_repeat_that_is_not_whole_is_left_out(why, team, agent):
    run = experiment(halving(7, 9))
    survivor = run.teams.get(number=3)
    Team.objects.filter(pk=survivor.pk).update(**team)
    Agent.objects.filter(team=survivor).update(**agent)
    [found] = schedules(run)
    assert (found.mean, found.left_out) == (7, {why: 1})
    assert f"counts 1 of 2 repeats, and leaves out 1 {why}" in reports.warnings(run)
    assert f"1 repeat {why}: 2." in reports.methods(run)


def stop(teams, seconds, reason):
    teams.update(elapsed=seconds)
    Agent.objects.filter(team__in=teams).update(stop_reason=reason, ended_at=seconds)


def test_the_target_score_neither_drops_the_repeat_that_reached_it_nor_counts_it_alone():
    run = experiment(halving(9, 5, 4), target_score=9, stop_reason="target_score")
    stop(run.teams.filter(number__in=(1, 3)), 3_300, "target_score")
    stop(run.teams.filter(number=5), 1_900, "target_score")  # which began later
    [found] = schedules(run)
    assert [each.value for each in found.repeats] == [9, 5]
    assert found.left_out == {"cut short from outside": 1}
    assert "2 repeats that ended early" in reports.warnings(run)


def test_no_lead_is_clear_over_teams_that_were_stopped_early():
    run = experiment(arm(1, [1, 2] * 8), halving(*range(30, 35)))
    assert reports.report(run).answer.certainty == "clear"
    stop(run.teams.filter(arm__index=0), 1_800, "max_cost")
    found = reports.report(run).answer
    assert found.certainty == "unclear"
    assert "16 teams that worked for only part of the limit" in found.how_sure


def test_a_repeat_that_lost_only_some_teams_counts_and_is_marked():
    run = experiment(halving(7))
    Agent.objects.filter(team__number=2).update(stop_reason="error")
    assert [(each.value, each.lost_members) for each in schedules(run)[0].repeats] == [(7, 1)]
    assert kinds(run) == [WarningKind.LOST_MEMBERS]


def test_a_cut_leaves_no_repeat_whole():
    run = experiment(halving(7))
    assert schedules(run, cut="50m")[0].left_out == {"longer than the cut": 1}
    assert "has no whole repeat" in reports.report(run, cut="50m").answer.sentence
    assert schedules(run, cut="1h")[0].mean == 7


def test_runs_pool_only_like_schedules_and_a_seed_counts_once():
    runs = [experiment(halving(7, harness="search"), seed=seed) for seed in (1, 1, 2)]
    wider = experiment(scheduled(HALVING, [STUCK] * 3, harness="search"), seed=3)
    later = experiment(scheduled(HALVING | {"at": [0.6]}, [STUCK] * 2, harness="search"), seed=4)
    pooled, *others = schedules(*runs, wider, later)
    assert [each.name for each in pooled.repeats] == [f"1, run {runs[n].pk}" for n in (0, 2)]
    assert pooled.left_out == {"repeating the seed of an earlier run": 1}
    assert [len(each.repeats) for each in others] == [1, 1]


@pytest.mark.parametrize("limits", [{}, {"max_steps": 20}], ids=str)
def test_retirements_and_replacements_raise_no_false_warning(limits):
    both = [rising(8), STUCK]
    arms = (scheduled(schedule, both) for schedule in (HALVING, FORK, RESTART))
    run = experiment(arm(1, [3, 4, 5, 6, 7], steps=20), *arms, **limits)
    assert kinds(run) == [WarningKind.FORKED]


def test_a_fork_is_named_as_a_breach_of_sealing(browser):
    forked = experiment(scheduled(FORK, [rising(8), STUCK], team_size=2, replacements=[{0.4: 9}]))
    assert schedules(forked)[0].repeats[0].winner == "teams of 2, fork #3"
    assert "breaks the seal" in describe(reports.report(forked))
    assert "breaks the seal" in browser.get(f"/experiments/{forked.pk}/report").text
    assert "were not sealed" in reports.methods(forked)
    assert "never met" not in reports.methods(forked)
    assert "never met" in reports.methods(experiment(halving(8, team_size=2)))


def test_scores_csv_has_every_team_and_gives_the_same_report():
    run = experiment(
        arm(1, SOLOS, steps=20), halving(7, 9), scheduled(FORK, [STUCK, rising(5)]), max_steps=20
    )
    text = reports.scores_csv(run)
    assert len(list(csv.DictReader(io.StringIO(text)))) == run.teams.count()
    [again] = build(tables.read(text.encode(), "scores.csv", minimize=False, floor=None)).problems
    assert [(each.name, each.teams) for each in again.arms] == [("solo", 5)]
    names = {"repeats": {"__all__": {"winner", "url"}}}
    assert [each.model_dump(exclude=names) for each in again.schedules] == [
        each.model_dump(exclude=names) for each in schedules(run)
    ]


def test_a_study_of_schedules_alone_has_a_report_in_every_form(browser):
    runs = [experiment(halving(7, 9), problem=name, study="s") for name in ("one", "two")]
    report, table = reports.report(*runs), reports.score_table(*runs)
    assert "a clear lead on 0 of 2 problems" in report.answer.sentence
    assert "reached 8.00 on average over 2 repeats" in describe(report)
    assert "“solo, halving” is left out" in " ".join(table.notes)
    assert table_csv(table) and table_latex(table, "s")
    assert browser.get("/report?study=s").text.count("The mean of 2 repeats is 8.") == 2
    assert browser.get("/plan?study=s").status_code == 200


def test_a_scheduled_search_is_labelled_as_using_no_language_model(browser):
    run = experiment(halving(7, 9, harness="search"), model=None)
    assert "no language model" in describe(reports.report(run))
    assert "no language model" in browser.get(f"/experiments/{run.pk}/report").text
