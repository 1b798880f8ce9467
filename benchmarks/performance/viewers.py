"""This part times the way of scores and posts to a run's viewers, with 100 agents at work."""

import asyncio
import itertools
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import psutil

from benchmarks.performance import browser, model, system
from benchmarks.performance.figures import Figure, percentile
from benchmarks.performance.live_page import Update, Viewer

TEAMS, CROWD = 10, 200
ARRIVAL_SECONDS, SECONDS, GRACE_SECONDS = 10, 30, 8
SCORE_TARGET, POST_TARGET = 1_000, 250

# A verdict has no time of its own. This one is from just before the commit.
NOTE_GAINS = """
    CREATE TABLE gain (team bigint, score float8, at float8);
    CREATE FUNCTION note_gain() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO gain VALUES (NEW.id, NEW.best_score, extract(epoch FROM clock_timestamp()));
        RETURN NULL;
    END $$;
    CREATE CONSTRAINT TRIGGER note_gain AFTER UPDATE OF best_score ON teams_team INITIALLY DEFERRED
    FOR EACH ROW WHEN (NEW.best_score IS DISTINCT FROM OLD.best_score) EXECUTE FUNCTION note_gain()
"""
POSTS = """
    SELECT team.id, post.number, extract(epoch FROM post.created_at)::float8
    FROM forum_post post JOIN teams_team team USING (forum_id)"""
FILL_FORUMS = """
from teams.actions import accounts
from teams.actions.messages import posts
from teams.models import Team
owner = accounts.local_owner()
for team in Team.objects.all():
    for number in range(40):
        posts.post_as_person(team, owner, f"Hint {number}", "It **works**. " * 40)
"""


def working(mean_seconds: float) -> model.Script:
    """After each wait, an agent writes a better answer, and then hands it in, posts or reads."""
    answers = itertools.count(2)

    async def script(request: model.Request) -> model.Call:
        if request.turn % 2 == 0:
            await asyncio.sleep(random.uniform(0, 2 * mean_seconds))
            return "write_file", {"path": "answer.txt", "content": str(next(answers))}
        calls: list[model.Call] = [
            ("submit", {}),
            ("forum_post", {"title": f"Idea {request.turn}", "body": "It **works**. " * 40}),
            ("forum_read", {"number": random.randint(1, request.turn + 1)}),
        ]
        return random.choice(calls)

    return script


@dataclass(frozen=True)
class Watch:
    """What is committed from `start` on, for SECONDS, is timed."""

    viewers: list[Viewer]
    start: float
    end: float
    dropped_after: float  # seconds, for the viewer that stalls


async def watch(viewers: list[Viewer], slow: Viewer | None) -> Watch:
    began = time.time()
    dropped = [float("inf")]

    async def arrive(viewer: Viewer) -> None:
        await asyncio.sleep(random.uniform(0, ARRIVAL_SECONDS / 2))
        await viewer.follow()

    async def stall(viewer: Viewer) -> None:
        await viewer.stall()
        dropped.append(time.time() - began)

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(arrive(viewer)) for viewer in viewers]
        tasks += [group.create_task(stall(slow))] if slow else []
        await asyncio.sleep(ARRIVAL_SECONDS + SECONDS + GRACE_SECONDS)
        end = time.time()
        for task in tasks:
            task.cancel()
    return Watch(viewers, began + ARRIVAL_SECONDS, end, min(dropped))


def measure() -> Iterator[Figure]:
    with model.serving(working(20)) as url, system.running() as pat:
        pat.query(NOTE_GAINS)
        cookies = browser.cookies_of_a_lab(pat, CROWD)
        run = pat.launch(url, 10, TEAMS)
        browser.in_django(pat, FILL_FORUMS)
        teams = [pk for (pk,) in pat.query("SELECT id FROM teams_team")]

        def on_teams(count: int) -> list[Viewer]:
            """No two have the same part of a forum open, as when they came at different times."""
            return [
                Viewer(pat.url, cookie, f"/teams/{teams[n % TEAMS]}", first_post=n // TEAMS + 1)
                for n, cookie in enumerate(cookies[:count])
            ]

        def on_overview() -> list[Viewer]:
            return [Viewer(pat.url, cookie, f"/experiments/{run}") for cookie in cookies]

        yield from _timed(pat, "10 on teams", on_teams(10))
        yield from _timed(pat, f"{CROWD} on teams", on_teams(CROWD))
        yield from _timed(pat, f"{CROWD} on the Overview", on_overview())
        yield from _timed(pat, "and a slow one", on_overview(), slow=on_overview()[-1])


def _timed(
    pat: system.System, name: str, viewers: list[Viewer], slow: Viewer | None = None
) -> Iterator[Figure]:
    web = psutil.Process(pat.pids()["web"])
    began, cpu, memory = time.time(), pat.cpu()["web"], web.memory_info().rss
    watched = asyncio.run(watch(viewers, slow))
    share = (pat.cpu()["web"] - cpu) / (time.time() - began)
    grown = (web.memory_info().rss - memory) / 1e6
    gains = pat.query("SELECT team, score, at FROM gain")
    yield from _spread(f"{name}: scores", _delays(watched, gains, _score), SCORE_TARGET)
    if viewers[0].first_post:
        delays = _delays(watched, pat.query(POSTS), lambda update, _: update.newest_post)
        yield from _spread(f"{name}: posts", delays, POST_TARGET)
    yield Figure(f"{name}: web process, of one core", share * 100, "%")
    yield Figure(f"{name}: its memory grew by", grown, "MB")
    if slow:
        yield Figure(
            f"{name}: dropped after", min(watched.dropped_after, watched.end - began), "s", 45
        )


def _score(update: Update, team: int) -> float:
    return update.tiles.get(team, update.headline)


def _delays(
    watched: Watch, made: list[tuple[int, float, float]], shown: Callable[[Update, int], float]
) -> list[float]:
    """Time each new score or post to each viewer. One that never came is timed to the end."""

    def delay(viewer: Viewer, team: int, value: float, at: float) -> float:
        seen = (when for when, update in viewer.updates if shown(update, team) >= value)
        return (next(seen, watched.end) - at) * 1000

    return [
        delay(viewer, team, value, at)
        for team, value, at in made
        for viewer in watched.viewers
        if 0 <= at - watched.start <= SECONDS
        and (not viewer.first_post or viewer.path == f"/teams/{team}")
    ]


def _spread(name: str, delays: list[float], target: float) -> Iterator[Figure]:
    if not delays:
        raise SystemExit(f"{name}: there were none to time, so the machine may be too busy.")
    yield Figure(f"{name}, median of {len(delays):,}", percentile(delays, 0.5), "ms")
    yield Figure(f"{name}, p95", percentile(delays, 0.95), "ms", target)
