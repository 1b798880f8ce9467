"""Each page can be used by everyone, on a desk's screen in light and on a phone's in dark."""

from pathlib import Path

import pytest
from django.template.loader import render_to_string
from django.test import Client

from teams.actions import accounts
from teams.models import Launch
from tests.support.accessibility import faults_of_access
from tests.support.crawler import crawl
from tests.support.machines import lasting_heartbeat
from tests.support.records import members
from tests.support.rich_run import rich_run
from tests.support.visitors import person

TEMPLATES = Path(__file__).parents[3] / "templates"
LOOKS = {"light": 1_440, "dark": 390}
FRAMES = {"base.html", "live.html"}  # which other pages extend
REPLAYED = ("experiment.html", "team.html", "agent.html", "planner.html")
ANSWERS_TO_MISHAPS = ("403_csrf.html", "500.html", "sent_before.html")


def addresses_by_template(client, *starts):
    pages, _ = crawl(client, *starts)
    return {each.template: address for address, each in reversed(pages.items()) if each.template}


@pytest.fixture
def faults_of(pytestconfig):
    """Give a function that opens a page, and checks it in both looks."""

    def faults_of(tab, template, address):
        faults = []
        for scheme, width in LOOKS.items():
            tab.emulate_media(color_scheme=scheme)
            tab.set_viewport_size({"width": width, "height": 900})
            if scheme == "light":
                tab.goto(address)
            tab.evaluate("new Promise(requestAnimationFrame)")
            faults += [f"{template} in {scheme}: {each}" for each in faults_of_access(tab)]
            if folder := pytestconfig.getoption("--screenshots"):
                tab.screenshot(path=folder / f"{Path(template).stem}-{width}.png", full_page=True)
        return faults

    return faults_of


@pytest.mark.timeout(900)
def test_no_page_has_a_serious_fault_of_accessibility_or_runs_off_the_screen(
    page, new_tab, faults_of, console_errors
):
    run, owner = rich_run(), accounts.local_owner()
    launch = Launch.objects.create(
        owner=owner, study="sweep", problems=3, done=1, seen_at=lasting_heartbeat()
    )
    client = Client()
    client.force_login(owner)
    unlinked = {
        "compare.html": "/compare?study=sweep",
        "agent_network.html": f"/agents/{members(run)[0].pk}/network",
        "preparing.html": f"/launch/{launch.pk}",
        "not_yet.html": f"/submissions/{run.best_submission_id}?at=1",
        "unreadable_moment.html": f"/experiments/{run.pk}?at=soon",
        "404.html": "/nowhere",
    }
    linked = addresses_by_template(client, f"/experiments/{run.pk}")
    written = {name: render_to_string(name) for name in ANSWERS_TO_MISHAPS}
    written["report_file.html"] = client.get(linked.pop("report_file.html")).content
    visits = [(page, linked | unlinked)]
    link = accounts.issue_link(person("ada"))
    visits += [(new_tab(None), {"signed_out.html": "/sign-in", "sign_in_link.html": link})]
    visits += [(new_tab(person("vi", "viewer")), {"403.html": "/people"})]
    replayed = {name: f"{linked[name].partition('?')[0]}?at=12" for name in REPLAYED}
    visits += [(page, {f"replayed-{name}": address for name, address in replayed.items()})]
    visits += [(page, {"run-report": f"/experiments/{run.pk}/report"})]

    faults, seen = [], set(written)
    for tab, addresses in visits:
        for template, address in addresses.items():
            faults += faults_of(tab, template, address)
            seen.add(template)
    for template, html in written.items():
        page.route(
            f"**/{template}",
            lambda route, _, html=html: route.fulfill(body=html, content_type="text/html"),
        )
        faults += faults_of(page, template, f"/{template}")

    console_errors[:] = [each for each in console_errors if "status of 40" not in each]
    assert not faults, "\n".join(faults)
    assert seen >= {each.name for each in TEMPLATES.glob("*.html")} - FRAMES
