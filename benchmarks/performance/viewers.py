"""This part times a post's way to the viewers of 10 teams' pages, with 100 agents at work."""

import asyncio
import html
import random
import re
import time
from collections.abc import Iterator
from urllib.parse import urlsplit

from websockets.asyncio.client import connect

from benchmarks.performance import browser, crowd, model, system
from benchmarks.performance.figures import Figure, percentile

WARM_UP_SECONDS = 20
SECONDS = 20
GRACE_SECONDS = 8
POLL_SECONDS, LEAST_REST = 3.0, 0.15  # as in static/live.js

Posts = dict[tuple[int, int], float]  # a time for each team's id and post's number


async def script(request: model.Request) -> model.Call:
    await asyncio.sleep(random.uniform(0, 2 * crowd.REPLY_SECONDS))
    return crowd.teamwork(request)


async def view(url: str, cookie: str, team: int, seen: Posts) -> None:
    """Follow a team's page as static/live.js does, but draw nothing."""
    address, stale, cursor = urlsplit(url), asyncio.Event(), ""
    asked_rest = 0.0
    headers = f"Host: {address.netloc}\r\nCookie: {cookie}\r\nHX-Request: true\r\n"

    async def fetch() -> str:
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        line = f"GET /teams/{team}?{cursor} HTTP/1.1"
        writer.write(f"{line}\r\n{headers}Connection: close\r\n\r\n".encode())
        try:
            return (await reader.read()).decode()
        finally:
            writer.close()

    def note_posts(page: str) -> None:
        for number in re.findall(r'id="post-(\d+)"', page):
            seen.setdefault((team, int(number)), time.time())

    async def listen() -> None:
        nonlocal asked_rest
        route = f"ws://{address.netloc}/ws/teams/{team}"
        given = {"Cookie": cookie, "Origin": url}
        async with connect(route, additional_headers=given, proxy=None, open_timeout=60) as socket:
            stale.set()
            async for received in socket:
                message = str(received)
                if message == "changed":
                    stale.set()
                elif message.startswith("rest "):
                    asked_rest = int(message.split()[1]) / 1000
                else:
                    note_posts(message)

    async def poll() -> None:
        while not await asyncio.sleep(POLL_SECONDS):
            stale.set()

    await asyncio.sleep(random.uniform(0, WARM_UP_SECONDS / 2))
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(listen())
        tasks.create_task(poll())
        while await stale.wait():
            stale.clear()
            began, page = time.time(), await fetch()
            if not (found := re.search(r'data-cursor="([^"]+)"', page)):
                raise SystemExit(f"A viewer did not get its page: {page[:200]}")
            cursor = html.unescape(found[1])
            note_posts(page)
            rest = min(max(3 * (time.time() - began), LEAST_REST), POLL_SECONDS)
            await asyncio.sleep(max(rest, asked_rest))


async def watch(url: str, cookies: list[str], teams: list[int]) -> list[tuple[int, Posts]]:
    viewers: list[tuple[int, Posts]] = [(teams[n % len(teams)], {}) for n in range(len(cookies))]
    async with asyncio.TaskGroup() as group:
        tasks = [
            group.create_task(view(url, cookie, *viewer))
            for cookie, viewer in zip(cookies, viewers, strict=True)
        ]
        await asyncio.sleep(WARM_UP_SECONDS + SECONDS + GRACE_SECONDS)
        for task in tasks:
            task.cancel()
    return viewers


def measure() -> Iterator[Figure]:
    yield from _with(10, None)
    yield from _with(200, 250)


def _with(count: int, target: float | None) -> Iterator[Figure]:
    with model.serving(script) as url, system.running() as pat:
        cookies = browser.cookies(pat, count)
        pat.launch(url, 10, 10)
        teams = [pk for (pk,) in pat.query("SELECT id FROM teams_team")]
        start, before = time.time() + WARM_UP_SECONDS, pat.cpu()["web"]
        viewers = asyncio.run(watch(pat.url, cookies, teams))
        end, web = time.time(), pat.cpu()["web"] - before
        posts = pat.query(
            "SELECT team.id, post.number, extract(epoch FROM post.created_at)::float8 "
            "FROM forum_post post JOIN teams_team team USING (forum_id)"
        )
    delays = [
        (seen.get((team, number), end) - made) * 1000
        for team, number, made in posts
        for watched, seen in viewers
        if watched == team and start <= made <= start + SECONDS
    ]
    yield Figure(f"{count} viewers: median of {len(delays):,}", percentile(delays, 0.5), "ms")
    yield Figure(f"{count} viewers: p95", percentile(delays, 0.95), "ms", target)
    yield Figure(
        f"{count} viewers: web process, of one core",
        web / (end - start + WARM_UP_SECONDS) * 100,
        "%",
    )
