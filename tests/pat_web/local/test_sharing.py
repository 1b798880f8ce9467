"""The private servers listen on the network only when asked to, and then need passwords."""

import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil
import pytest
from redis import Redis, ResponseError

from pat_web import config, shared_servers
from pat_web.celery import app, broker_url
from pat_web.local import postgres, redis, servers, sharing
from tests.support.clusters import copy_migrated_cluster


@pytest.fixture
def asked(tmp_path):
    return replace(config.load(), data_dir=tmp_path, servers_host="localhost")


def ports_of(supervisor):
    listening = (
        each.laddr
        for pid in supervisor.pids().values()
        for each in psutil.Process(pid).net_connections()
        if each.status == psutil.CONN_LISTEN
    )
    return {tuple(address) for address in listening}


def test_shared_servers_let_in_only_those_who_have_the_passwords(asked):
    copy_migrated_cluster(asked.data_dir)
    sharing.arrange(asked)
    shared = shared_servers.read(asked.data_dir)
    assert (asked.data_dir / shared_servers.FILE).stat().st_mode & 0o777 == 0o600
    with servers.running(asked) as supervisor:
        ports = shared.postgres_port, shared.redis_port
        assert ports_of(supervisor) == {("127.0.0.1", port) for port in ports}
        assert postgres.connection_error(shared.database_url) is None
        assert redis.connection_error(shared.redis_url) is None
        with Redis.from_url(shared.redis_url) as client, pytest.raises(ResponseError):
            client.config_get("dir")
        for guess in ("", "wrong"):
            stranger = replace(shared, postgres_password=guess, redis_password=guess)
            assert "password" in postgres.connection_error(stranger.database_url)
            assert redis.connection_error(stranger.redis_url)
        shown = str([psutil.Process(pid).cmdline() for pid in supervisor.pids().values()])
        assert shared.postgres_password not in shown and shared.redis_password not in shown

        command = replace(asked, servers_host="")  # which need not have the setting
        assert postgres.connection_error(command.database_url) is None
        with app.connection(broker_url(command.redis_url)) as broker:
            assert broker.channel().client.ping()

    sharing.arrange(command)
    with servers.running(command) as supervisor:
        assert ports_of(supervisor) == set()
    sharing.arrange(asked)
    assert shared_servers.read(asked.data_dir) == shared


@pytest.mark.parametrize("method", [0, 3], ids=["no password", "password in clear"])
def test_a_worker_tells_nothing_to_another_server_on_the_port_of_postgres(method):
    with socket.create_server(("127.0.0.1", 0)) as other, ThreadPoolExecutor() as pool:
        shared = shared_servers.SharedServers("127.0.0.1", other.getsockname()[1], 0, "one", "")
        plain = "&sslmode=disable&gssencmode=disable"
        error = pool.submit(postgres.connection_error, shared.database_url + plain)
        other.settimeout(60)
        with other.accept()[0] as worker:
            worker.recv(1_000)
            worker.sendall(struct.pack("!cii", b"R", 8, method))
            assert worker.recv(1_000) == b""
    assert "scram-sha-256" in error.result()


def test_nothing_is_shared_by_default(asked):
    sharing.arrange(replace(asked, servers_host=""))
    assert list(asked.data_dir.iterdir()) == []


@pytest.mark.parametrize(
    ("host", "cause"),
    [("0.0.0.0", "every network"), ("::", "every network"), ("a..b", "has no address")],
)
def test_a_host_that_is_not_one_address_is_refused(asked, host, cause):
    with pytest.raises(config.SettingError, match=cause):
        sharing.arrange(replace(asked, servers_host=host))


def test_a_kept_port_that_another_program_has_taken_is_named(asked):
    sharing.arrange(asked)
    port = shared_servers.read(asked.data_dir).redis_port
    with (
        socket.create_server(("127.0.0.1", port)),
        pytest.raises(config.SettingError, match=f"Port {port} on 127.0.0.1 is in use"),
    ):
        sharing.arrange(asked)
