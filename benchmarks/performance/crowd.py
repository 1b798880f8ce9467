"""This part runs many teams of 10, on a model that takes 20 seconds a reply."""

import asyncio
import time
from collections.abc import Iterator

from benchmarks.performance import model, system
from benchmarks.performance.figures import Figure
from tests.support.waiting import wait_for

REPLY_SECONDS = 20
GAPS = """
    SELECT avg(gap), percentile_cont(0.95) WITHIN GROUP (ORDER BY gap), count(gap) FROM (
        SELECT extract(epoch FROM
            created_at - lag(created_at) OVER (PARTITION BY agent_id ORDER BY number))::float8 gap
        FROM teams_step
    ) gaps"""
FORUM_CALLS = """
    SELECT count(*), count(*) FILTER (WHERE (results #>> '{0,failed}')::bool) FROM teams_step
    WHERE calls #>> '{0,name}' LIKE 'forum%' AND results <> '[]'"""
LEASES = "SELECT sum(epoch - 1), count(*) FILTER (WHERE status <> 'running') FROM teams_agent"
CONNECTIONS = "SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'"


def teamwork(request: model.Request) -> model.Call:
    """Choose the next call. Of six, three are commands, and the rest a post, a list and a read."""
    return {
        1: ("forum_post", {"title": f"Idea {request.turn}", "body": "It **works**. " * 40}),
        3: ("forum_list", {}),
        5: ("forum_read", {"number": request.turn // 6 + 1}),
    }.get(request.turn % 6) or request.shell()


def measure(teams: int, seconds: int) -> Iterator[Figure]:
    agents, first_calls = teams * 10, []

    async def script(request: model.Request) -> model.Call:
        if not request.turn:
            first_calls.append(request.came)
        await asyncio.sleep(REPLY_SECONDS)
        return teamwork(request)

    with model.serving(script) as url, system.running(PAT_AGENT_SLOTS=agents) as pat:
        assert pat.token
        began = time.monotonic()
        pat.launch(url, 10, teams, time_limit="2h")
        wait_for(lambda: len(first_calls) >= agents, timeout=600)
        yield Figure(f"launch, to the first call of all {agents:,}", first_calls[-1] - began, "s")
        before, began, memory, connections = pat.cpu(), time.monotonic(), 0.0, 0
        while (passed := time.monotonic() - began) < seconds:
            time.sleep(min(7, seconds - passed))  # out of step with the rounds
            memory = max(memory, pat.megabytes())
            connections = max(connections, pat.query(CONNECTIONS)[0][0])
        cpu = (pat.cpu() - before).total() / passed
        (mean, slow, steps), (calls, failed), (lost, gone) = (
            pat.query(sql)[0] for sql in (GAPS, FORUM_CALLS, LEASES)
        )
    yield Figure(f"a step after the first, mean of {steps:,}", mean, "s", 21)
    yield Figure("a step after the first, p95", slow, "s")
    yield Figure(f"failed forum calls, of {calls:,}", failed, most=0)
    yield Figure("lost leases", lost, most=0)
    yield Figure("agents no longer running", gone, most=0)
    yield Figure("memory, highest sample", memory, "MB", 3_000)
    yield Figure("database connections, highest sample", connections, most=50)
    yield Figure("CPU with commands, of one core", cpu * 100, "%")
