"""This part runs many teams of 10 under a spending cap, kills one worker, and stops the run."""

import asyncio
import math
import resource
import time
from collections.abc import Iterator
from contextlib import ExitStack

from benchmarks.performance import model, system
from benchmarks.performance.figures import Figure
from tests.support.waiting import wait_for

WORKERS = 4  # Any three of them have slots for all agents.
PATIENCE = 1_200  # seconds for the start, for the recovery, and for the end
GAPS = """
    SELECT avg(gap), percentile_cont(0.95) WITHIN GROUP (ORDER BY gap), count(gap) FROM (
        SELECT extract(epoch FROM
            created_at - lag(created_at) OVER (PARTITION BY agent_id ORDER BY number))::float8 gap
        FROM teams_step
    ) gaps"""
FORUM_CALLS = """
    SELECT count(*), count(*) FILTER (WHERE (results #>> '{0,failed}')::bool) FROM teams_step
    WHERE calls #>> '{0,name}' LIKE 'forum%' AND results <> '[]'"""
RESTARTS = "SELECT sum(restarts) FROM teams_agent"
NOT_AT_WORK = "SELECT count(*) FROM teams_agent WHERE status <> 'running' OR activity = 'starting'"
CLOCKS = "SELECT avg(elapsed) FROM teams_team"
SILENCE = "SELECT extract(epoch FROM max(now() - seen_at)) FROM teams_worker"
CONNECTIONS = "SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'"
STEPS_ASTRAY = """
    SELECT count(*) FROM teams_agent agent
    WHERE step_count <> (SELECT count(*) FROM teams_step WHERE agent_id = agent.id)
        OR stop_reason <> 'stopped'"""


def teamwork(request: model.Request) -> model.Call:
    """Choose the next call. Of six, three are commands, and the rest a post, a list and a read."""
    return {
        1: ("forum_post", {"title": f"Idea {request.turn}", "body": "It **works**. " * 40}),
        3: ("forum_list", {}),
        5: ("forum_read", {"number": request.turn // 6 + 1}),
    }.get(request.turn % 6) or request.shell()


def measure(teams: int, seconds: int, reply_seconds: int) -> Iterator[Figure]:
    agents, first_calls, all_called = teams * 10, [], asyncio.Event()

    async def script(request: model.Request) -> model.Call:
        """The first replies wait until all agents have called, and are then spread over a step."""
        share = 1.0
        if not request.turn and not all_called.is_set():
            first_calls.append(request.came)
            share = len(first_calls) / agents
            if len(first_calls) == agents:
                all_called.set()
            await all_called.wait()
        await asyncio.sleep(reply_seconds * share)
        return teamwork(request)

    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # a socket for each agent
    slots = math.ceil(agents / (WORKERS - 1))
    with (
        model.serving(script) as url,
        system.running(PAT_AGENT_SLOTS=slots) as pat,
        ExitStack() as machines,
    ):
        *_, doomed = [machines.enter_context(pat.machine()) for _ in range(WORKERS - 1)]
        wait_for(lambda: pat.number("SELECT count(*) FROM teams_worker") > WORKERS)
        assert pat.token
        began = time.monotonic()
        run = pat.launch(url, 10, teams, time_limit="12h", max_cost=1_000)
        wait_for(lambda: len(first_calls) >= agents, PATIENCE)
        yield Figure(f"launch, to the first call of all {agents:,}", first_calls[-1] - began, "s")
        yield from _at_work(pat, seconds, reply_seconds)
        yield from _after_a_loss(pat, doomed.pid)
        yield from _ending(pat, run)


def _at_work(pat: system.System, seconds: int, reply_seconds: int) -> Iterator[Figure]:
    before, began = pat.cpu(), time.monotonic()
    memory = connections = silence = 0.0
    clocks = []
    while (passed := time.monotonic() - began) < seconds:
        time.sleep(min(7, seconds - passed))  # out of step with the rounds
        memory = max(memory, pat.megabytes())
        connections = max(connections, pat.number(CONNECTIONS))
        silence = max(silence, pat.number(SILENCE))
        clocks.append((time.monotonic(), pat.number(CLOCKS)))
    (halfway, clock_then), (end, clock_now) = clocks[len(clocks) // 2], clocks[-1]
    counted = (clock_now - clock_then) / (end - halfway)
    cpu = (pat.cpu() - before).total() / passed
    (mean, slow, steps), (calls, failed) = (pat.query(sql)[0] for sql in (GAPS, FORUM_CALLS))
    yield Figure(f"a step after the first, mean of {steps:,}", mean, "s", reply_seconds * 1.05)
    yield Figure("a step after the first, p95", slow, "s")
    yield Figure("share of the second half on the teams' clocks", counted * 100, "%")
    yield Figure("longest time since a heartbeat, of the samples", silence, "s")
    yield Figure(f"failed forum calls, of {calls:,}", failed, most=0)
    yield Figure("lost leases", pat.number(RESTARTS), most=0)
    yield Figure("agents no longer running", pat.number(NOT_AT_WORK), most=0)
    yield Figure("memory, highest sample", memory, "MB", 8_000)
    yield Figure("database connections, highest sample", connections, most=100)
    yield Figure("CPU with commands, of one core", cpu * 100, "%")


def _after_a_loss(pat: system.System, machine: int) -> Iterator[Figure]:
    """Kill all the processes of one worker, as the loss of its machine would."""
    processes = system.family(machine)
    pids = ", ".join(str(each.pid) for each in processes)
    theirs = f"teams_agent WHERE worker_id IN (SELECT id FROM teams_worker WHERE pid IN ({pids}))"
    held, restarts = int(pat.number(f"SELECT count(*) FROM {theirs}")), pat.number(RESTARTS)
    began = time.monotonic()
    pat.kill(processes)
    wait_for(lambda: not pat.number(f"SELECT count(*) FROM {theirs}"), PATIENCE, every=0.5)
    yield Figure(f"a kill, to requeueing its {held:,} agents", time.monotonic() - began, "s")
    wait_for(lambda: not pat.number(NOT_AT_WORK), PATIENCE, every=0.5)
    yield Figure("the kill, to all of them at work again", time.monotonic() - began, "s")
    yield Figure("leases that other agents lost", pat.number(RESTARTS) - restarts - held, most=0)


def _ending(pat: system.System, run: int) -> Iterator[Figure]:
    began, restarts = time.monotonic(), pat.number(RESTARTS)
    assert pat.api("POST", f"/api/experiments/{run}/stop").status_code == 200
    wait_for(lambda: pat.number("SELECT count(ended_at) FROM teams_experiment"), PATIENCE, every=1)
    yield Figure("Stop, to the end of the run", time.monotonic() - began, "s")
    yield Figure("leases lost in the ending", pat.number(RESTARTS) - restarts, most=0)
    yield Figure("agents with a wrong count of steps or reason", pat.number(STEPS_ASTRAY), most=0)
