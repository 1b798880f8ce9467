from contextlib import closing

import psycopg
import pytest
from django.db import OperationalError, connection
from django.db.utils import ConnectionHandler
from psycopg_pool import PoolTimeout

from pat_web import postgres
from pat_web.config import SettingError
from pat_web.local.servers import disconnect
from pat_web.postgres import POOL_SIZE, database_settings


def test_an_address_is_decoded_and_keeps_its_options():
    found = database_settings("postgres://ann:p%40ss@db.example:6543/runs?sslmode=require")
    assert (found["USER"], found["PASSWORD"], found["NAME"]) == ("ann", "p@ss", "runs")
    assert (found["HOST"], found["PORT"]) == ("db.example", "6543")
    assert found["OPTIONS"]["sslmode"] == "require"


@pytest.mark.parametrize("url", ["postgres://a:hunter2%zz@h/d", "postgres://a:hunter2@h"])
def test_a_malformed_address_is_refused_without_showing_its_password(url):
    with pytest.raises(SettingError, match="DATABASE_URL") as refusal:
        database_settings(url)
    assert "hunter2" not in str(refusal.value)


def test_a_pool_full_of_dead_connections_answers_the_next_query(transactional_db, servers):
    disconnect()  # it needs the whole pool, whatever an earlier test's threads still hold
    connection.pool.open()
    taken = [connection.pool.getconn() for _ in range(POOL_SIZE)]
    pids = [each.info.backend_pid for each in taken]
    for each in taken:
        connection.pool.putconn(each)
    with psycopg.connect(servers.database_url) as admin:
        admin.execute("SELECT pg_terminate_backend(unnest(%s::int[]), 60000)", [pids])

    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        assert cursor.fetchone()[0] not in pids


def test_a_long_line_for_the_pool_is_a_fault_only_if_it_stands_still(transactional_db, monkeypatch):
    pool, served = connection.pool, []

    def serve_another_and_time_out():
        if len(served) < 3:
            with monkeypatch.context() as meanwhile, closing(connection.copy()) as other:
                meanwhile.setattr(pool, "getconn", getconn)
                other.ensure_connection()
            served.append(other)
        raise PoolTimeout

    connection.close()
    getconn = pool.getconn
    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(pool, "getconn", serve_another_and_time_out)
        connection.ensure_connection()
    assert len(served) == 3


@pytest.fixture
def worker_connection(transactional_db, servers, monkeypatch):
    monkeypatch.setattr(postgres, "IDLE_SECONDS", 2)
    monkeypatch.setattr(postgres, "LOCK_SECONDS", 0.1)
    database = database_settings(servers.database_url)
    del database["OPTIONS"]["pool"]
    postgres.bound_transactions(database, "agents")
    opened = ConnectionHandler({"default": database})["default"]
    yield opened
    opened.close()


def test_a_frozen_process_loses_its_locks_and_wakes_to_a_lost_connection(worker_connection):
    worker_connection.set_autocommit(False)
    worker_connection.cursor().execute("SELECT pg_advisory_xact_lock(1)")
    connection.cursor().execute("SELECT pg_advisory_xact_lock(1)")
    with pytest.raises(OperationalError):
        worker_connection.cursor().execute("SELECT 1")


def test_a_worker_leaves_the_line_for_a_lock_that_is_not_released(worker_connection, servers):
    with psycopg.connect(servers.database_url) as holder:
        holder.execute("SELECT pg_advisory_xact_lock(1)")
        with pytest.raises(OperationalError, match="lock timeout"):
            worker_connection.cursor().execute("SELECT pg_advisory_xact_lock(1)")


def test_postgres_compiles_none_of_a_workers_queries(worker_connection):
    with worker_connection.cursor() as cursor:
        cursor.execute("SHOW jit")
        assert cursor.fetchone() == ("off",)


def test_text_is_utf8_and_a_search_ignores_the_case_of_any_letter(db):
    with connection.cursor() as cursor:
        cursor.execute("SELECT length('ő'), upper('erdős')")
        assert cursor.fetchone() == (1, "ERDŐS")
