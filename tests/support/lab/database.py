"""The lab's database has a time that the test sets, and remembers each change of a status.

Both are made inside the test's transaction, and vanish with it.
"""

from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from unittest import mock

from django.db import connection, transaction
from django.db.models import Count, Q, Sum

from teams.models import Agent, Call, Evaluation, Experiment, Team
from teams.models.teams import clock

TABLES = {table._meta.db_table: table for table in (Experiment, Team, Agent)}

# Postgres prefers these to its own functions, as the search path names its catalog later.
TIME_FUNCTION = """
    CREATE FUNCTION lab.{}() RETURNS timestamptz LANGUAGE sql STABLE
    AS $$ SELECT current_setting('lab.now')::timestamptz $$;"""
TRIGGER = """
    CREATE TRIGGER note_move AFTER UPDATE OF status ON {}
    FOR EACH ROW WHEN (OLD.status <> NEW.status) EXECUTE FUNCTION lab.note_move();"""
SET_UP = f"""
    CREATE SCHEMA lab;
    SET LOCAL jit = off;
    SET LOCAL search_path = public, lab, pg_catalog;
    {"".join(map(TIME_FUNCTION.format, ["now", "statement_timestamp", "clock_timestamp"]))}
    CREATE TABLE lab.moves (tablename text, id bigint, source text, target text);
    CREATE FUNCTION lab.note_move() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO lab.moves VALUES (TG_TABLE_NAME, NEW.id, OLD.status, NEW.status);
        RETURN NULL;
    END $$;
    {"".join(map(TRIGGER.format, TABLES))}"""


@contextmanager
def undone():
    """Roll back whatever the block writes."""
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


@contextmanager
def instrumented():
    """Yield a function that moves the time on by some seconds, for Postgres and for Django."""
    with undone(), mock.patch("django.utils.timezone.now") as now, connection.cursor() as cursor:

        def advance(seconds):
            now.return_value += timedelta(seconds=seconds)
            cursor.execute("SELECT set_config('lab.now', %s, true)", [str(now.return_value)])

        now.return_value = datetime(2030, 1, 1, tzinfo=UTC)
        cursor.execute(SET_UP)
        advance(0)
        yield advance


def take_moves():
    """Return the changes of status since the last call, as (table, id, source, target)."""
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM lab.moves RETURNING *")
        return [(TABLES[name], *rest) for name, *rest in cursor.fetchall()]


@dataclass(frozen=True)
class Record:
    """A record holds the rows as they were at one moment, each table's by their ids."""

    runs: dict[int, Experiment]
    teams: dict[int, Team]
    agents: dict[int, Agent]

    @classmethod
    def read(cls):
        reserved = Sum("calls__reserved", filter=Q(calls__state="open"), default=0)
        return cls(
            Experiment.objects.annotate(reserved=reserved).in_bulk(),
            Team.objects.annotate(clock=clock()).in_bulk(),
            Agent.objects.in_bulk(),
        )

    def members(self, team):
        return [agent for agent in self.agents.values() if agent.team_id == team.pk]

    def teams_of(self, run):
        return [team for team in self.teams.values() if team.experiment_id == run.pk]

    def clock(self, team):
        """Read the team's clock, which counts only until its last member has ended."""
        ends = [agent.ended_at for agent in self.members(team)]
        return team.clock if None in ends else max(ends)


def everything():
    """Return every row that a worker may write, to show that it has written none."""
    tables = (*TABLES.values(), Call, Evaluation)
    counts = Agent.objects.aggregate(Count("steps"), Count("submissions"))
    return counts, [list(table.objects.order_by("pk").values_list()) for table in tables]
