"""Whatever a page offers to a visitor works for that visitor."""

import re

import pytest
from django.db import connection
from django.urls import resolve
from django.utils import timezone

from teams.actions import annotations
from teams.models import Experiment, SavedModel
from tests.support.crawler import Page, crawl
from tests.support.records import arm, experiment
from tests.support.rich_run import rich_run
from tests.support.visitors import WHO, visitor

pytestmark = pytest.mark.django_db

ERROR_PAGES = ("/shared/withdrawn", "/nowhere", "/people", "/sign-in?key=wrong")
ADMINISTRATOR = pytest.param("administrator", marks=pytest.mark.heavy)


@pytest.fixture(autouse=True)
def _in_one_transaction(monkeypatch, checking_worker):
    monkeypatch.setattr(connection, "close", lambda: None)


# Any other member sees the run as a viewer does, and the rest as its owner does.
@pytest.mark.parametrize("who", ["guest", "viewer", "its owner", ADMINISTRATOR])
def test_every_link_and_form_leads_somewhere(who):
    run = rich_run()
    pages, dead_ends = crawl(visitor(who, run), f"/experiments/{run.pk}")
    assert not dead_ends, "\n".join(dead_ends)
    routes = {resolve(address.partition("?")[0]).url_name for address in pages}
    assert routes >= {"wall", "report", "agent", "post-file", "diff", "team-diffusion", "sources"}
    tabs = [pages[f"/experiments/{run.pk}{tab}"] for tab in ("", "/digest", "/report", "/search")]
    assert {"exports" in page.ids for page in tabs} == {who != "guest"}


def test_a_live_run_with_nothing_in_it_has_no_dead_end():
    run = experiment(arm(2, [None], topology="orchestrated"), status="running")
    assert crawl(visitor("guest", run), f"/experiments/{run.pk}")[1] == []


@pytest.mark.parametrize("who", ["guest", "its owner", "administrator"])
def test_only_one_who_may_edit_a_model_is_sent_to_it_from_the_run_that_awaits_it(who):
    run = experiment(arm(1, [None]), status="paused")
    SavedModel.objects.update(listed=True)
    model = SavedModel.objects.get()
    Experiment.objects.update(pause_reason="model", awaited_model=model, retry_at=timezone.now())
    page = visitor(who, run).get(f"/experiments/{run.pk}")
    assert (f'href="/models/{model.pk}"' in page.text) == (who == "administrator")


def test_a_pat_with_no_runs_has_no_dead_end_for_one_who_may_not_launch():
    assert crawl(visitor("viewer", None), "/experiments")[1] == []


@pytest.mark.parametrize("who", WHO[:3])
def test_every_error_page_has_a_way_on_that_works(who):
    client = visitor(who, experiment(arm(1, [1])))
    links = set()
    for address in ERROR_PAGES:
        page = Page(address, client.get(address, follow=True))
        assert page.ways_in_main, address
        links |= {to.partition("#")[0] for method, to in page.ways if method == "GET"} - {address}
    assert {client.get(link, follow=True).status_code for link in links} == {200}


def test_the_logo_leads_a_guest_to_a_run_that_is_still_shared():
    first, second = experiment(arm(1, [1])), experiment(arm(1, [2]))
    guest = visitor("guest", first)
    annotations.share(second, shared=True)
    guest.get(f"/shared/{Experiment.objects.get(pk=second.pk).share_key}")

    def logo(address):
        return re.search(r'class="brand" href="(.*?)"', guest.get(address).text)[1]

    assert logo(f"/teams/{first.teams.get().pk}") == f"/experiments/{first.pk}"
    assert logo("/sign-in") == f"/experiments/{second.pk}"
    annotations.share(second, shared=False)
    assert logo(f"/experiments/{second.pk}") == f"/experiments/{first.pk}"
    annotations.share(first, shared=False)
    assert logo("/sign-in") == "/sign-in"
