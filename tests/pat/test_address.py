"""The client finds its server, and sends a token only where it belongs."""

import json
import os
import stat
import subprocess
import sys
from contextlib import contextmanager

import pytest
from django.core.asgi import get_asgi_application

import pat
from pat import Client, Refused, Unreachable
from pat.address import locator
from pat_web import config
from pat_web.local import folder
from tests.support.records import arm, experiment
from tests.support.unreliable import UnreliableProxy
from tests.support.web_server import web_server

LOCAL, LAB, OTHER = "http://127.0.0.1:9", "https://lab.invalid", "https://other.invalid"


@contextmanager
def hosting(url):
    """Leave a local token as `pat up` does, and give it."""
    settings = config.load()
    settings.make_data_dir()
    with folder.local_token(settings, url):
        yield json.loads((settings.data_dir / folder.LOCAL_TOKEN).read_text())["token"]


def test_importing_the_client_loads_no_large_package():
    listing = "import sys, pat; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    large = {"django", "numpy", "scipy", "pydantic", "pandas", "httpx2", "jinja2", "teams"}
    assert not large & set(loaded)


@pytest.mark.parametrize(
    ("arguments", "variables", "url", "token"),
    [
        ((None, None), {}, LOCAL, "local"),
        ((None, "given"), {}, LOCAL, "given"),
        ((None, None), {"PAT_TOKEN": "set"}, LOCAL, "set"),
        ((None, None), {"PAT_URL": f"{LAB}/", "PAT_TOKEN": "set"}, LAB, "set"),
        ((f"{LAB}/api", None), {"PAT_URL": LAB, "PAT_TOKEN": "set"}, LAB, "set"),
        ((LAB, None), {"PAT_TOKEN": "set"}, LAB, "set"),
        ((OTHER, "given\n"), {"PAT_URL": LAB, "PAT_TOKEN": "set"}, OTHER, "given"),
        (("http://localhost:9", None), {"PAT_URL": LAB, "PAT_TOKEN": "set"}, LOCAL, "local"),
    ],
)
def test_arguments_come_before_variables_and_those_before_the_local_server(
    monkeypatch, arguments, variables, url, token
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with hosting(LOCAL) as local:
        found = locator(*arguments)()
    assert (found.url, found.token) == (url, local if token == "local" else token)
    assert found.direct == (url == LOCAL)
    assert found.token not in repr(found)


@pytest.mark.parametrize(
    ("url", "variables"),
    [
        (OTHER, {}),
        ("http://127.0.0.1:99", {}),
        (None, {"PAT_URL": OTHER}),
        (OTHER, {"PAT_URL": LAB, "PAT_TOKEN": "set"}),
    ],
)
def test_a_token_is_not_sent_to_another_server(monkeypatch, url, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with hosting(LOCAL), pytest.raises(Refused, match="needs a token"):
        Client(url)


def test_the_env_file_is_read_and_the_environment_stays_as_it_is(tmp_path):
    (tmp_path / ".env").write_text(f"PAT_URL={LAB}\nPAT_TOKEN=filed\n")
    found = locator(None, None)()
    assert (found.url, found.token) == (LAB, "filed")
    assert "PAT_TOKEN" not in os.environ


def test_the_token_of_the_env_file_goes_only_to_the_server_of_that_file(tmp_path, monkeypatch):
    with hosting(LOCAL) as local:
        (tmp_path / ".env").write_text(f"PAT_URL={LAB}\nPAT_TOKEN=filed\n")
        monkeypatch.setenv("PAT_URL", OTHER)
        with pytest.raises(Refused, match="needs a token"):
            Client()
        monkeypatch.setenv("PAT_URL", "")
        assert locator(None, None)().token == local


@pytest.mark.parametrize(
    ("url", "token"), [("pat_secret", LAB), ("https://a:secret@lab", "t"), (LAB, "se\ncret é")]
)
def test_a_bad_url_or_token_is_refused_and_not_quoted(url, token):
    with pytest.raises(Refused, match="must be") as caught:
        Client(url, token)
    assert "cret" not in str(caught.value)


def test_the_files_of_a_server_that_crashed_are_not_trusted(tmp_path, monkeypatch):
    monkeypatch.setenv("PAT_DATA_DIR", str(tmp_path))
    with hosting(LOCAL):
        left = {path: path.read_bytes() for path in tmp_path.glob("*.json")}
        assert stat.S_IMODE((tmp_path / folder.LOCAL_TOKEN).stat().st_mode) == 0o600
    assert not list(tmp_path.glob("*.json"))
    for path, content in left.items():
        path.write_bytes(content)

    with pytest.raises(Unreachable, match="Start one with `pat up`"):
        Client()
    next_host = folder.hold(config.load(), folder.Service.SITE)
    with next_host, pytest.raises(Unreachable, match="Start one with `pat up`"):
        Client()


def test_a_folder_that_others_can_enter_is_not_trusted(tmp_path, monkeypatch):
    monkeypatch.setenv("PAT_DATA_DIR", str(tmp_path))
    with hosting(LOCAL):
        tmp_path.chmod(0o755)
        with pytest.raises(Unreachable, match="Other users can enter"):
            Client()


def test_a_shared_folder_does_not_lead_to_the_loopback_of_another_machine(monkeypatch):
    with hosting(LOCAL):
        monkeypatch.setattr("socket.gethostname", lambda: "node-7")
        with pytest.raises(Unreachable, match="not on this machine"):
            Client()


def test_the_local_client_follows_a_restart_and_the_old_token_is_dead(served, proxy):
    stored = experiment(arm(1, [3]))
    with hosting(served.url) as first:
        run = Client().run(stored.pk)

    with hosting(proxy.url):
        assert run.scores()[0]["score"] == 3
        assert run.url == f"{proxy.url}/experiments/{stored.pk}"
        with pytest.raises(Refused, match="token is wrong") as caught:
            Client(served.url, first).runs()
    assert caught.value.status == 401


def test_the_local_token_goes_through_no_proxy_of_the_environment(served, monkeypatch):
    with UnreliableProxy(served.url) as bystander, hosting(served.url):
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", bystander.url)
        assert Client().runs() == []
    assert bystander.requests == []


def test_the_manual_names_all_that_is_public(pytestconfig):
    manual = (pytestconfig.rootpath / "docs/python.md").read_text()
    classes = (pat.Client, pat.Run, pat.Study)
    members = [name for each in classes for name in vars(each) if not name.startswith("_")]
    assert [name for name in (*pat.__all__, *members) if name not in manual] == []


def test_the_local_server_is_reached_also_if_it_redirects_plain_requests(
    served, settings, monkeypatch
):
    monkeypatch.setenv("PAT_PUBLIC_URL", LAB)
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    settings.SECURE_SSL_REDIRECT = True
    application = get_asgi_application()  # a new one, as its middleware reads the settings once
    monkeypatch.setattr("pat_web.asgi.application", application)
    with web_server() as server, hosting(server.url) as token:
        with Client() as client:
            assert client.runs() == []
        with Client(server.url, token) as client, pytest.raises(Refused, match="HTTP 301"):
            client.runs()
