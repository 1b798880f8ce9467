from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from teams.actions import accounts
from teams.actions.lifecycle import pausing
from teams.actions.messages import log
from teams.actions.scoring import rulings
from teams.models import Account, Experiment, LogKind, Look, Submission
from tests.support.nights import at_hour, overnight, pass_time
from tests.support.pages import unwrapped
from tests.support.records import arm, end, experiment
from tests.support.visitors import person, visitor

pytestmark = pytest.mark.django_db

HINT = "New since you looked"


def signed_in(user=None):
    client = Client()
    client.force_login(user or accounts.local_owner())
    return client


def text(client, run, ending="", **headers):
    return unwrapped(client.get(f"/experiments/{run.pk}{ending}", headers=headers).text)


def hours_away(client, run):
    """Return the span of the Overview's digest in whole hours, or None if it has none."""
    shown = client.get(f"/experiments/{run.pk}").context["catch_up"]
    return round(shown["seconds"] / 3_600) if shown else None


def look(client, run):
    return client.post(f"/experiments/{run.pk}/look").json()


def mark_as_read(client, run, **made_ago):
    until = (timezone.now() - timedelta(**made_ago)).isoformat()
    return client.post(f"/experiments/{run.pk}/digest/read", {"until": until})


def test_a_digest_stays_on_every_device_until_it_is_marked_as_read():
    run, laptop, phone = overnight(), signed_in(), signed_in()
    assert look(laptop, run) == {"returned": True, "unread": True}
    assert look(phone, run) == {"returned": False, "unread": True}
    assert hours_away(laptop, run) == hours_away(phone, run) == 9
    assert HINT in phone.get("/experiments").text

    mark_as_read(laptop, run)
    assert hours_away(phone, run) is None
    assert HINT not in phone.get("/experiments").text


def test_an_unread_digest_outlasts_a_break_but_not_the_next_night():
    run, client = overnight(), signed_in()
    look(client, run)
    pass_time(hours=1)
    look(client, run)
    assert hours_away(client, run) == 10
    pass_time(hours=8)
    assert hours_away(client, run) == 8


def test_marking_an_old_digest_as_read_leaves_what_came_after_it():
    run, client = overnight(), signed_in()
    mark_as_read(client, run, hours=4)
    assert hours_away(client, run) == 4


@pytest.mark.parametrize("until", ["", "soon", "2026-01-01T00:00:00"])
def test_a_digest_is_not_marked_as_read_without_its_time(until):
    run, client = overnight(), signed_in()
    assert client.post(f"/experiments/{run.pk}/digest/read", {"until": until}).status_code == 400
    assert hours_away(client, run) == 9


def test_no_fetch_is_a_look_and_neither_an_update_nor_a_replay_has_a_digest():
    run, client = overnight(), signed_in()
    before = list(Look.objects.values())
    assert 'id="digest"' in text(client, run)
    assert 'id="digest"' not in text(client, run, HX_Request="true") + text(client, run, "?at=1h")
    assert client.get(f"/experiments/{run.pk}/digest?at=1h").url == f"/experiments/{run.pk}?at=1h"
    assert list(Look.objects.values()) == before


def test_the_launch_is_the_owners_first_look_and_others_begin_with_a_visit():
    run = at_hour(10, arm(1, [1]))
    owner, viewer = signed_in(), signed_in(person("viewer", "viewer"))
    assert hours_away(owner, run) is None
    pass_time(hours=10)
    assert (hours_away(owner, run), hours_away(viewer, run)) == (10, None)
    assert "Since the start" in text(viewer, run, "/digest")
    assert look(viewer, run) == {"returned": False, "unread": False}
    pass_time(hours=2)
    assert (hours_away(owner, run), hours_away(viewer, run)) == (12, 2)


def test_a_run_in_which_nothing_can_have_changed_has_no_news():
    old, client = experiment(arm(1, [1])), signed_in()
    pass_time(days=30)
    seen, paused = experiment(arm(1, [1])), at_hour(1, arm(1, [1]), status="paused")
    look(client, seen), look(client, paused)
    pass_time(hours=9)
    assert [hours_away(client, run) for run in (old, seen, paused)] == [None] * 3
    log.record(seen, LogKind.RULED, "Submission 1 was disqualified.")
    assert hours_away(client, seen) == 9


def test_an_end_at_the_cap_is_said_first():
    run = overnight(max_cost=5)
    end(Experiment.objects.all(), stop_reason="max_cost")
    pass_time(hours=2)
    shown = text(signed_in(), run, "/digest")
    said = shown.index("2 h ago</time>. The spending cap was reached.")
    assert said < shown.index("New bests")
    assert "Its agents spend nothing more." in shown


def test_a_pause_is_said_first_and_its_cause_only_to_those_signed_in():
    run = overnight()
    pausing.pause(run)
    run.log.update(detail="Paused. No route to 10.1.2.3")
    Experiment.objects.update(detail="No route to 10.1.2.3")
    log.record(run, LogKind.PAUSED, "Paused. No route to 10.1.2.3")
    own, shared = (text(client, run, "/digest") for client in (signed_in(), visitor("guest", run)))
    assert shared.index("Paused by a person, <time") < shared.index("New bests")
    assert (own.count("10.1.2.3"), shared.count("10.1.2.3")) == (2, 0)


def test_a_shared_link_has_spans_and_no_looks():
    run = overnight()
    guest = visitor("guest", run)
    assert 'id="digest"' not in text(guest, run)
    shown = text(guest, run, "/digest?since=1h")
    assert "In the last 1h" in shown
    assert "Anneal slowly" in shown
    assert "Mark as read" not in shown
    assert "looks.js" not in shown


def test_a_span_that_is_no_duration_is_refused_by_its_field():
    response = signed_in().get(f"/experiments/{overnight().pk}/digest?since=teatime")
    assert response.status_code == 422
    assert "The span must be a duration" in response.text
    assert 'value="teatime"' in response.text


def test_a_quota_is_shown_only_to_its_owner_and_administrators():
    run, owner = overnight(max_cost=40), person("owner-of-it", "member")
    Experiment.objects.update(owner=owner)
    Account.objects.filter(user=owner).update(quota=123)
    readers = [owner, User.objects.get(is_superuser=True), person("other", "member")]
    clients = [*map(signed_in, readers), visitor("guest", run)]
    assert ["$83.00" in text(each, run, "/digest") for each in clients] == [
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("table", "name"),
    [
        ({"model": {"name": "unlisted", "base_url": "https://api.openai.com/v1"}}, "unlisted"),
        ({"harness": "external"}, "external agents"),
    ],
)
def test_money_that_pat_can_not_meter_is_not_taken_for_none(table, name):
    shown = text(signed_in(), at_hour(1, arm(1, [1], **table)), "/digest")
    assert "Spent so far: Unknown." in shown
    assert f"These figures leave out {name}," in shown
    assert "an hour" not in shown


def test_a_verdict_from_just_before_a_look_is_news_but_not_one_from_just_before_a_span():
    run = at_hour(10, arm(1, [5]))
    pass_time(seconds=10)
    Look.objects.create(user=run.owner, experiment=run, seen_at=timezone.now())
    pass_time(hours=8)
    assert "1 record." in text(signed_in(), run, "/digest")
    assert "No new record" in text(signed_in(), run, "/digest?since=8h")


def test_a_post_that_was_built_on_says_that_its_score_was_disqualified():
    run = overnight()
    rulings.disqualify(Submission.objects.get(score=10), run.owner, "Forged")
    posts = text(signed_in(), run, "/digest").partition('id="digest-posts"')[2]
    assert "Anneal slowly" in posts
    assert "Disqualified" in posts
