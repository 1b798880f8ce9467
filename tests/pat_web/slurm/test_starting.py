"""What `pat slurm start` refuses, and what it keeps from Slurm."""

import os
from dataclasses import replace
from types import SimpleNamespace

import pytest

from pat_web import config, shared_servers
from pat_web.local import folder
from pat_web.slurm import starting
from pat_web.slurm.commands import Slurm
from pat_web.slurm.files import Files
from tests.support.stack import Stack

OTHER_NODES = SimpleNamespace(hosts=lambda: {"node7.example.org"})


@pytest.fixture
def settings(tmp_path):
    return replace(config.load(), data_dir=tmp_path)


def pretend_up(monkeypatch, settings):
    children, addresses = {"reconciler": 1}, folder.addresses(settings)
    record = folder.Record(os.getpid(), folder.Service.SITE, addresses, None, True, children)
    monkeypatch.setattr(folder, "current", lambda _: record)


def test_a_machine_without_slurm_is_told_so(tmp_path):
    done = Stack(tmp_path).pat("slurm", "start", "--workers", 2, env={"PATH": str(tmp_path)})
    assert done.returncode == 1 and done.stderr.startswith("There is no `sbatch` on the PATH.")


@pytest.mark.parametrize("option", ["--array=1-4", "-N2", "--job-name", "--wrap=x", "--cluster=b"])
def test_options_that_would_break_a_job_are_refused(option):
    starting.check_options(["--time=4:00:00", "-p", "gpu", "-c8", "--nodelist=a", "--qos=x"])
    with pytest.raises(config.SettingError, match="Leave out sbatch's -"):
        starting.check_options(["-p", "gpu", option])


@pytest.mark.parametrize("before", [[], ["--time=5"], ["-c8"], ["-p", "gpu"]])
def test_a_word_that_sbatch_would_take_for_a_script_is_refused(before):
    with pytest.raises(config.SettingError, match="'train' is not an option"):
        starting.check_options([*before, "train"])


def test_variables_that_would_break_a_job_are_kept_from_sbatch(monkeypatch):
    harmless = {"SBATCH_ACCOUNT", "SBATCH_WAIT_ALL_NODES"}
    given = {*harmless, "SBATCH_ARRAY_INX", "SBATCH_CLUSTERS", "SBATCH_WAIT"}
    for name in given:
        monkeypatch.setenv(name, "1")
    assert given & Slurm.here().environment.keys() == harmless


def test_jobs_need_a_pat_up_that_their_nodes_can_reach(settings, monkeypatch):
    with pytest.raises(config.SettingError, match="Start `pat up`"):
        starting.worker_settings(settings, OTHER_NODES)
    pretend_up(monkeypatch, settings)
    with pytest.raises(config.SettingError, match=r"such as node7.*PAT_SERVERS_HOST="):
        starting.worker_settings(settings, OTHER_NODES)

    shared = shared_servers.SharedServers("10.0.0.7", 20_001, 20_002, "one", "two")
    shared_servers.write(settings.data_dir, shared)
    pretend_up(monkeypatch, settings)
    monkeypatch.setenv("https_proxy", "http://name:password@proxy.example.org")
    monkeypatch.setenv("PAT_RESOURCES", "core=0")  # which describes the login node
    given = starting.worker_settings(settings, OTHER_NODES)
    assert (given["DATABASE_URL"], given["REDIS_URL"]) == (shared.database_url, shared.redis_url)
    assert "https_proxy" in given and "PAT_RESOURCES" not in given
    assert not given.keys() & Slurm.here().environment.keys()


def test_a_damaged_request_is_not_quoted(tmp_path):
    (tmp_path / "slurm").mkdir()
    (tmp_path / "slurm/request.json").write_text('{"settings": "hunter2"}')
    with pytest.raises(config.SetupError, match="is damaged") as caught:
        Files(tmp_path).request()
    assert "hunter2" not in str(caught.value)
