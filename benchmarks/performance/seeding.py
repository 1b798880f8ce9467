"""This module stores 1,000 experiments. One has 1,000 agents, a million steps and 50,000 posts."""

import json
import random
import sysconfig
from pathlib import Path

from django.db import connection, transaction

from tests.support import records

SMALL_RUNS = 999
CALLS = [{"id": "a", "name": "shell", "arguments": '{"command": "python try.py"}'}]
RESULTS = [{"text": "0.123456\n" * 20, "failed": False, "data": {}, "seconds": 1, "time_left": 9}]
BULK = """
    INSERT INTO teams_step (agent_id, number, at, created_at, text, reasoning, calls, results,
        notice, wire, compaction, estimated, seconds, input_tokens, cached_tokens,
        cache_write_tokens, output_tokens, cost)
    SELECT agent.id, n, n * 3.6, now(), 'One more.', '', %(calls)s, %(results)s,
        '', '[]', false, false, 3, 1000, 0, 0, 100, 0.002
    FROM generate_series(1, 1000) n, teams_agent agent ORDER BY n;
    UPDATE teams_agent
    SET step_count = 1000, input_tokens = 1000000, output_tokens = 100000, cost = 2;
    UPDATE teams_experiment SET cost = 2000;
    INSERT INTO forum_post (forum_id, number, key, at, created_at, author_id, author_name, title,
        body)
    SELECT forum_id, n, n, n * 5, now(), agent.id, agent.name, 'Idea ' || n,
        repeat('It **works**. ', 40)
    FROM teams_team team, teams_agent agent, generate_series(1, 625) n
    WHERE team.arm_id = %(arm)s AND agent.team_id = team.id AND agent.number = n %% 10 + 1;
    INSERT INTO forum_read (forum_id, number, key, at, created_at, post_id, reader_id, reader_name)
    SELECT forum_id, post.number, key, at + 1, now(), post.id, agent.id, agent.name
    FROM forum_post post JOIN teams_team team USING (forum_id) JOIN teams_agent agent
    ON agent.team_id = team.id AND agent.number = (post.number + 1) %% 10 + 1;
    UPDATE forum_forum SET post_count = 625, read_count = 625
    WHERE id IN (SELECT forum_id FROM forum_post)"""
# Each step has three passages, picked by a hash. One step in 100,000 has a rare word too.
QUOTING = """
    INSERT INTO teams_step (agent_id, number, at, created_at, text, reasoning, calls, results,
        notice, wire, compaction, estimated, seconds, input_tokens, cached_tokens,
        cache_write_tokens, output_tokens, cost)
    SELECT agent.id, step, step, now() - interval '1 hour',
        said.text || CASE WHEN step %% 100 = 1 AND agent.id = 1 THEN ' quokka' ELSE '' END, '',
        jsonb_build_array(jsonb_build_object('id', 'a', 'name', 'shell',
            'arguments', json_build_object('command', ran.text)::text)),
        jsonb_build_array(jsonb_build_object('text', printed.text || ' ' || random())),
        '', '[]', false, false, 3, 1000, 0, 0, 100, 0.002
    FROM generate_series(1, %(each)s) step CROSS JOIN teams_agent agent
    CROSS JOIN LATERAL (SELECT abs(hashint8(step * 1000 + agent.id)::bigint) AS hash) picked
    JOIN passage said ON said.n = 1 + hash %% %(passages)s
    JOIN passage ran ON ran.n = 1 + hash / 7 %% %(passages)s
    JOIN passage printed ON printed.n = 1 + hash / 1009 %% %(passages)s;
    INSERT INTO forum_post (forum_id, number, key, at, created_at, author_id, author_name, title,
        body)
    SELECT forum_id, step.id, step.id, at, now(), agent.id, agent.name, 'An idea', text
    FROM teams_step step JOIN teams_agent agent ON agent.id = agent_id
    JOIN teams_team team ON team.id = team_id WHERE step.id %% 20 = 0"""


@transaction.atomic
def fill() -> None:
    """Fill the database, and print the ids of the large run and a team, agent and submission."""
    scores = [random.gauss(50, 10) for _ in range(280)]
    large = records.experiment(
        records.arm(1, scores[:200], steps=0), records.arm(10, scores[200:], steps=0)
    )
    agent = records.members(large, arm=1)[0]
    with connection.cursor() as cursor:
        values = {"calls": json.dumps(CALLS), "results": json.dumps(RESULTS)}
        cursor.execute(BULK, values | {"arm": agent.team.arm_id})
    for number in range(SMALL_RUNS):
        records.experiment(records.arm(1, [number]))
    print(large.pk, agent.team_id, agent.pk, agent.best_submission_id)


@transaction.atomic
def fill_with_code(steps: int) -> None:
    """Store a run whose steps and posts quote Python's own library, and print the run's id."""
    run = records.experiment(records.arm(10, [1] * 100, steps=0))
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    lines = [line for module in modules for line in module.read_text("utf-8").splitlines()]
    passages = ["\n".join(lines[at : at + 8]) for at in range(0, len(lines), 8)]
    with connection.cursor() as cursor:
        cursor.execute("CREATE TEMP TABLE passage (n serial PRIMARY KEY, text text) ON COMMIT DROP")
        cursor.execute("INSERT INTO passage (text) SELECT unnest(%s::text[])", [passages])
        cursor.execute(QUOTING, {"each": steps // 1000, "passages": len(passages)})
    print(run.pk)
