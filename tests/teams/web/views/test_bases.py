"""Compare opens on the solution that a submission was built on."""

import pytest
from django.utils.html import escape

from teams.actions import accounts
from teams.actions.scoring import rulings
from teams.models import Experiment, Submission
from tests.support import scheduled_records
from tests.support.records import arm, experiment, members, post, read, submit
from tests.support.scheduled_records import FORK, scheduled
from tests.support.visitors import visitor


def compared(client, submission, **query):
    return client.get(f"/submissions/{submission.pk}/compare", query)


def program(name, *changed):
    return "\n".join(f"{name} {n}{' changed' * (n in changed)}" for n in range(20))


@pytest.mark.parametrize("sign", [1, -1])
def test_it_opens_on_a_teammates_better_solution_and_offers_the_others(browser, sign):
    run = experiment(arm(2, [None]), direction="maximize" if sign > 0 else "minimize")
    author, reader = members(run)
    best, last = submit(reader, sign * 2, at=1), submit(reader, sign * 1, at=2)
    shared = submit(author, sign * 5, at=3)
    read(reader, post(author, at=4, attach=shared), at=5)
    page = compared(browser, submit(reader, sign * 6, at=6))
    assert page.context["old"] == shared
    assert "post #1" in page.text
    assert all(f'href="?with={each}"' in page.text for each in (best.pk, last.pk, "starter"))


def test_an_attempt_that_was_dropped_and_a_post_read_later_are_no_base(browser):
    author, reader = members(experiment(arm(2, [None])))
    best, _ = submit(reader, 2, 1, program("own")), submit(reader, 1, 2, program("own", 1))
    made = post(author, at=3, attach=submit(author, 5, at=3))
    new = submit(reader, 3, 4, program("own", 2))
    read(reader, made, at=4)
    assert compared(browser, new).context["old"] == best


def test_files_that_are_much_nearer_outweigh_a_better_score(browser):
    author, reader = members(experiment(arm(2, [None])))
    submit(reader, 2, 1, program("first"))
    broken, shared = submit(reader, None, 2, program("own")), submit(author, 5, 3, program("other"))
    read(reader, post(author, at=4, attach=shared), at=5)
    assert compared(browser, submit(reader, 6, 6, program("own", 1))).context["old"] == broken
    page = compared(browser, submit(reader, 5, 7, program("other")))
    assert page.context["old"] == shared
    assert "The files are the same" in page.text


def test_a_base_that_was_disqualified_later_is_still_the_base(browser):
    author, reader = members(experiment(arm(2, [None])))
    submit(reader, 2, at=1)
    cheat = submit(author, 900, at=2)
    read(reader, post(author, at=3, attach=cheat), at=4)
    built = submit(reader, 901, at=5)
    rulings.disqualify(cheat, accounts.local_owner(), "Forged")
    page = compared(browser, built)
    assert page.context["old"] == cheat
    assert "Disqualified" in page.text


def test_a_first_submission_is_compared_with_the_starter(browser):
    page = compared(browser, experiment(arm(1, [7])).best_submission)
    assert [change.path for change in page.context["changes"]] == ["answer.txt"]
    assert escape("The problem's starter") in page.text


def test_a_forks_first_submission_is_compared_with_its_parents(browser):
    run = scheduled_records.experiment(scheduled(FORK, [{0.2: 3.0}, {}], replacements=[{0.1: 4}]))
    fork = run.teams.get(origin__isnull=False)
    assert compared(browser, fork.best_submission).context["old"] == fork.origin


def test_an_earlier_runs_best_is_the_base_even_once_deleted_and_a_guest_gets_no_link_to_it(browser):
    start = experiment(arm(1, [3])).best_submission
    run = experiment(arm(1, [4]), start_from=start.pk)
    Experiment.objects.filter(pk=run.pk).update(start=start.blob)
    guest, link = visitor("guest", run), f'href="/submissions/{start.pk}"'
    assert link in compared(browser, run.best_submission).text
    assert link not in compared(guest, run.best_submission).text
    Submission.objects.filter(pk=start.pk).delete()
    for client in (browser, guest):
        [change] = compared(client, run.best_submission).context["changes"]
        assert change.diff.endswith("-3\n+4")


@pytest.mark.parametrize("typed", ["0", "x", "9" * 30, "\0"])
def test_an_id_that_names_nothing_is_refused_and_the_bases_are_still_offered(browser, typed):
    page = compared(browser, experiment(arm(1, [7])).best_submission, **{"with": typed})
    assert "There is no submission with the id" in page.text
    assert 'href="?with=starter"' in page.text
