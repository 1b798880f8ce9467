import pytest

from pat_web.cli.report_text import describe
from teams.actions import accounts
from teams.actions.lifecycle import extending
from teams.actions.scoring import rulings
from teams.models import Experiment, Team
from teams.spec.schema import Extension
from tests.support.records import arm, experiment, members, submit
from tests.support.reports import arms, methods, report, warnings

pytestmark = pytest.mark.django_db

PACKAGES = {"platform": "linux-64", "conda": {"python": "3.99.1=a_0", "numpy": "9.5.0=b_0"}}


def test_it_opens_with_a_paragraph_about_this_run():
    run = experiment(arm(1, [(9, 8, 8), (8, 8, 8), None]), arm(2, [(10, 2, 2)]), max_steps=5)
    Experiment.objects.update(packages=PACKAGES, launched_packages=PACKAGES)
    opening = methods(run).split("\n\n")[1]
    for words in (
        "We ran 3 solos and 1 team of 2 on “number” (higher is better; floor 0)",
        "m (builtin), for up to 1h or 5 steps",
        "Python 3.99.1 and NumPy 9.5.0",
        "2 confirmations",
        "5.667 and 5.333 for “solo”, and 10 and 2 for “teams of 2”",
        "2 of the 3 confirmed teams",
        "1 team with no valid solution",
        report(run).answer.sentence,
    ):
        assert words in opening


def test_it_never_gives_the_writers_packages_for_those_that_were_not_recorded():
    text = methods(experiment(arm(1, [1])))
    assert "the packages were not recorded" in text
    assert "numpy" not in text.lower()


def test_it_tells_of_teams_that_were_added_after_results_were_seen():
    run = experiment(arm(1, [1, 2]))
    extending.extend(run, Extension(teams=3))
    assert "We added 3 of the teams after results could be seen" in methods(run)
    assert "3 more teams for each arm" in methods(run)
    assert "3 of the 5 teams of “solo” were added" in warnings(run)


def test_a_disqualification_is_an_exclusion_until_it_is_undone():
    run = experiment(arm(1, [1, 2]))
    cheat, judge = Team.objects.get(number=2).best_submission, accounts.local_owner()

    def exclusions():
        return methods(run).split("### Exclusions")[1].split("##")[0].strip()

    rulings.disqualify(cheat, judge, "It read the *labels*")
    assert "disqualified the solution" in exclusions()
    assert r"It read the \*labels\*" in exclusions()
    assert "“solo #2”" in exclusions()
    rulings.reinstate(cheat, judge)
    assert exclusions() == "None."


def test_a_cut_keeps_confirmed_scores_only_if_every_best_was_in_by_then():
    run = experiment(arm(1, [(9, 3), (8, 8)]))
    submit(members(run)[0], 5, at=60)
    assert (report(run, cut="45m").problems[0].score, arms(run, cut="45m")[0].mean) == (
        "confirmed",
        5.5,
    )
    assert (report(run, cut="10m").problems[0].score, arms(run, cut="10m")[0].mean) == (
        "search",
        2.5,
    )
    assert "only a team's last best is confirmed" in warnings(run, cut="10m")


def test_arms_with_other_cpus_or_memory_are_named_kept_apart_and_warned_of():
    usual, roomy = experiment(arm(1, [1, 2])), experiment(arm(1, [3, 4], cpus=4, memory="8GB"))
    assert len(arms(usual, roomy)) == 2
    assert "with 4 CPUs and 8 GB of memory" in methods(usual, roomy)
    assert "| 4 | 8 GB |" in methods(usual, roomy)
    for words in ("CPU limits: the problem's for", "memory limits", "8 GB for"):
        assert words in warnings(usual, roomy)


def test_runs_with_and_without_the_toolchain_are_kept_apart_and_warned_of():
    runs = [experiment(arm(1, [1, 2], name=str(on)), toolchain=on) for on in (True, False)]
    assert len(arms(*runs)) == 2
    assert "“True” had the toolchain, and those of “False” did not" in warnings(*runs)


def test_the_methods_and_the_terminal_say_the_direction_and_what_a_sign_means():
    solos, teams = arm(1, [50, 42, 47, 55, 38, 60]), arm(2, [45, None, 44])
    run = experiment(solos, teams, direction="minimize", floor=100)
    printed, written = describe(report(run)), methods(run)
    for text in (printed, written):
        assert "“solo” is ahead of “teams of 2”, but that may be chance." in text
        assert "search scores; lower is better." in text
    assert "-19.4 (worse)" in printed
    assert "positive when it is for the better" in written
