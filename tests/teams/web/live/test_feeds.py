"""These tests hold pages' sockets themselves, and count what is rendered for them."""

import asyncio
import gzip
import json
import re
from contextlib import AsyncExitStack, asynccontextmanager
from functools import wraps

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from asgiref.testing import ApplicationCommunicator
from django.conf import settings
from django.contrib.auth.models import User
from django.db import OperationalError
from django.test import Client

from teams.actions import accounts, annotations
from teams.actions.messages import events
from teams.models import Agent, Experiment
from teams.web import consumers
from teams.web.live import feeds, pages, readers
from teams.web.live.presses import Lane, press
from teams.web.routing import websocket_application
from tests.support.records import arm, err, experiment, members, post, submit
from tests.support.visitors import person, visitor

pytestmark = pytest.mark.django_db(transaction=True)

PATIENCE = 60
TOKEN = re.compile(r'(?<=name="csrfmiddlewaretoken" value=")\w+')
TIMES = re.compile(r"<time.*?</time>", re.DOTALL)


def on_a_loop(test):
    @wraps(test)
    def run(*args, **kwargs):
        async_to_sync(test)(*args, **kwargs)

    return run


async def do(function, *args, **kwargs):
    return await sync_to_async(function)(*args, **kwargs)


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client


def scope_of(client, path):
    cookie = client.cookies[settings.SESSION_COOKIE_NAME].OutputString([])
    headers = {"host": "localhost", "origin": "http://localhost", "cookie": cookie}
    sent = [(name.encode(), value.encode()) for name, value in headers.items()]
    return {"type": "websocket", "path": f"/ws{path}", "headers": sent}


class Tab(ApplicationCommunicator):
    async def ask(self, **details):
        text = json.dumps({"number": 7} | details)
        await self.send_input({"type": "websocket.receive", "text": text})

    async def answer(self):
        """Return the update, or the code with which the socket was closed."""
        message = await self.receive_output(PATIENCE)
        if message["type"] == "websocket.close":
            return message["code"]
        assert message["bytes"][:4] == (7).to_bytes(4)
        return gzip.decompress(message["bytes"][4:]).decode()

    async def answer_with(self, text):
        while text not in (update := await self.answer()):
            await self.ask(waits=True)
        return update


@asynccontextmanager
async def opened(path, *clients):
    async def close(tab):
        await tab.send_input({"type": "websocket.disconnect", "code": 1000})
        await tab.wait(PATIENCE)

    async with AsyncExitStack() as stack:
        tabs = [Tab(websocket_application, scope_of(client, path)) for client in clients]
        for tab in tabs:
            await tab.send_input({"type": "websocket.connect"})
            assert (await tab.receive_output(PATIENCE))["type"] == "websocket.accept"
            stack.push_async_callback(close, tab)
        yield tabs


async def ask_together(tabs, details=None):
    """Hold back the page's renderings until all have asked, and return their answers."""
    [feed] = feeds._feeds.values()
    async with feed.rendering:
        for tab, own in zip(tabs, details or [{}] * len(tabs), strict=True):
            await tab.ask(**own)
        while sum(len(edition.asks) for edition in feed.editions.values()) < len(tabs):
            await asyncio.sleep(0)
    return [await tab.answer() for tab in tabs]


@pytest.fixture
def run():
    made = experiment(arm(2, [1]), arm(1, [None]), status="running")
    Experiment.objects.filter(pk=made.pk).update(owner=person("owner-of-it"), notes="Our plan")
    return made


@pytest.fixture
def agent(run):
    return members(run)[0]


@pytest.fixture
def rendered(monkeypatch):
    """The query of each rendering."""
    queries, render = [], pages.render

    def counted(path, query, *more):
        queries.append(query)
        return render(path, query, *more)

    monkeypatch.setattr(pages, "render", counted)
    return queries


@on_a_loop
async def test_a_change_is_rendered_once_for_all_from_their_oldest_cursor(agent, rendered):
    clients = [await do(lambda n=n: signed_in(person(f"p{n}", "viewer"))) for n in range(5)]
    for at in range(3):
        await do(post, agent, at, title=f"Idea {at + 1}")
    async with opened(f"/teams/{agent.team_id}", *clients) as tabs:
        cursors = [{"cursor": f"seen={seen}&reads=0"} for seen in (3, 2, 1, 3, 3)]
        [update] = set(await ask_together(tabs, cursors))
        assert rendered == ["reads=0&seen=1"]
        assert re.findall(r"Idea \d", update) == ["Idea 2", "Idea 3"]
        for tab in tabs:
            await tab.ask(waits=True)
        await do(submit, agent, 42.5, at=9)
        await do(events.agent_changed, agent)
        for tab in tabs:
            await tab.answer_with("42.5")
    assert not feeds._feeds


@on_a_loop
async def test_everyone_is_sent_just_what_they_would_fetch_themselves(run, agent, rendered):
    def everyone():
        err(members(run, arm=1)[0], "The hidden label is 42")
        people = [User.objects.get(username="owner-of-it"), accounts.local_owner()]
        roles = ["administrator", "member", "member", "viewer", "viewer"]
        people += [person(f"person{n}", role) for n, role in enumerate(roles)]
        return [*map(signed_in, people), *[visitor("guest", run)] * 2]

    def fetched(client, address):
        page = client.get(address, headers={"HX-Request": "true", "Host": "localhost"}).content
        return re.search("<main.*</main>", page.decode(), re.DOTALL)[0]

    def alike(page):
        return TIMES.sub("", TOKEN.sub("", page))

    clients = await do(everyone)
    solo = (await do(members, run, arm=1))[0]
    failed = await solo.submissions.aget()
    editions = {
        f"/experiments/{run.pk}": 5,
        f"/experiments/{run.pk}/forums": 4,
        f"/experiments/{run.pk}/report": 5,
        f"/teams/{agent.team_id}": 4,
        f"/teams/{solo.team_id}/timeline": 4,
        f"/agents/{solo.pk}": 4,
        f"/submissions/{failed.pk}": 4,
    }
    for path, count in editions.items():
        rendered.clear()
        async with opened(path, *clients) as tabs:
            updates = await ask_together(tabs)
        assert len(rendered) == count, path
        for client, update in zip(clients, updates, strict=True):
            assert alike(update) == alike(await do(fetched, client, path)), path
    rendered.clear()
    async with opened("/experiments", *clients[3:5]) as tabs:
        await ask_together(tabs)
    assert len(rendered) == 2


@on_a_loop
async def test_a_replay_and_the_chart_are_not_mixed_up_with_the_present(run, admin_client):
    async with opened(f"/experiments/{run.pk}", *[admin_client] * 3) as tabs:
        now, then, chart = await ask_together(tabs, [{}, {"query": "at=0"}, {"part": "chart"}])
    assert ("data-replay" in now, "data-replay" in then) == (False, True)
    assert len(json.loads(chart)["lines"]) == 1


@on_a_loop
async def test_a_reader_who_loses_a_right_gets_no_further_update(run):
    owner = User.objects.filter(username="owner-of-it")
    for lose in (
        lambda client: client.logout(),
        lambda _: owner.update(is_active=False),
        lambda _: owner.update(password="another"),
        lambda _: person("owner-of-it", "viewer"),
    ):
        client = await do(lambda: signed_in(person("owner-of-it")))
        async with opened(f"/experiments/{run.pk}", client) as tabs:
            assert "Our plan" in (await ask_together(tabs))[0]
            await do(lose, client)
            assert await ask_together(tabs) == [consumers.TRY_AGAIN_LATER]


@on_a_loop
async def test_a_withdrawn_link_ends_its_updates_and_nobody_elses(run):
    early = await do(visitor, "guest", run)
    async with opened(f"/experiments/{run.pk}", *[early] * 4) as tabs:
        await do(annotations.share, run, shared=False)
        async with opened(f"/experiments/{run.pk}", await do(visitor, "guest", run)) as [late]:
            *closed, update = await ask_together([*tabs, late])
    assert closed == [consumers.TRY_AGAIN_LATER] * 4
    assert run.name in update


@on_a_loop
async def test_a_page_that_does_not_ask_costs_no_rendering(agent, admin_client, rendered):
    async with opened(f"/teams/{agent.team_id}", admin_client):
        [feed] = feeds._feeds.values()
        for _ in range(2):
            before = feed.changed_at
            await do(events.agent_changed, agent)
            while feed.changed_at == before:
                await asyncio.sleep(0)
        assert not feed.editions
    assert rendered == []


@on_a_loop
async def test_a_live_page_catches_up_though_its_event_was_lost(agent, admin_client, monkeypatch):
    monkeypatch.setattr(feeds, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(feeds.Feed, "_note_change", lambda feed: None)
    async with opened(f"/teams/{agent.team_id}", admin_client) as [tab]:
        await ask_together([tab])
        await do(submit, agent, 42.5, at=9)
        await tab.ask(waits=True, polls=True)
        assert "42.5" in await tab.answer()


@on_a_loop
async def test_a_page_that_takes_no_data_is_dropped_alone(agent, admin_client, monkeypatch):
    monkeypatch.setattr(consumers, "SEND_SECONDS", 0.01)
    path, incoming = f"/teams/{agent.team_id}", asyncio.Queue()
    incoming.put_nowait({"type": "websocket.connect"})
    incoming.put_nowait({"type": "websocket.receive", "text": '{"number": 1}'})

    async def stuck(message):
        if message["type"] != "websocket.accept":
            await asyncio.Future()

    async with opened(path, admin_client) as tabs, asyncio.timeout(PATIENCE):
        await websocket_application(scope_of(admin_client, path), incoming.get, stuck)
        assert [feed.watchers for feed in feeds._feeds.values()] == [1]
        assert "Members" in (await ask_together(tabs))[0]


@on_a_loop
async def test_a_queue_of_reports_and_lists_of_runs_holds_up_no_overview(run, admin_client):
    assert pages.page_at("/experiments").lane is Lane.PERSONAL
    assert pages.page_at(f"/experiments/{run.pk}/report").lane is Lane.COSTLY
    async with (
        press(Lane.PERSONAL).turn(),
        press(Lane.COSTLY).turn(),
        opened(f"/experiments/{run.pk}", admin_client) as tabs,
    ):
        assert run.name in (await ask_together(tabs))[0]


@on_a_loop
async def test_a_post_waits_behind_no_other_update(run, admin_client):
    author = await do(Agent.objects.filter(team__arm__team_size=2).first)
    async with opened(f"/teams/{author.team_id}", admin_client) as [tab]:
        await ask_together([tab])
        async with press(Lane.SHARED).turn(), press(Lane.SHARED).turn():
            await tab.ask(waits=True)
            await do(post, author, 1, "Try a lattice")
            [feed] = feeds._feeds.values()
            while feed.posted_at < 0:  # An event is lost until the feed has subscribed.
                await do(events.posted, author.team_id)
                await asyncio.sleep(0.05)
            assert "Try a lattice" in await tab.answer()


@on_a_loop
async def test_nothing_is_sent_while_rights_cannot_be_checked(run, admin_client, monkeypatch):
    def down(*_):
        raise OperationalError

    async with opened(f"/experiments/{run.pk}", admin_client) as tabs:
        with monkeypatch.context() as patch:
            patch.setattr(readers, "unchanged", down)
            assert await ask_together(tabs) == [""]
        assert run.name in (await ask_together(tabs))[0]


@on_a_loop
async def test_a_bad_ask_closes_the_socket_and_a_missing_page_has_an_empty_answer(admin_client):
    for bad in ({"number": -1}, {"part": "chart"}, {"cursor": "seen=x"}, {"query": "x" * 70_000}):
        async with opened("/teams/999", admin_client) as [tab]:
            await tab.ask(**bad)
            assert await tab.answer() == consumers.BAD_MESSAGE
    async with opened("/teams/999", admin_client) as tabs:
        assert await ask_together(tabs) == [""]
