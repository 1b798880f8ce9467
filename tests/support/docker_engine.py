"""The tests run their own Docker engine, in a network namespace with no way out."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import docker
import pytest

from tests.support.waiting import wait_for


@contextmanager
def private_engine():
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    if not shutil.which("dockerd", path=path) or os.geteuid() != 0:
        give_up = pytest.fail if os.environ.get("CI") and os.geteuid() == 0 else pytest.skip
        give_up("The Docker tests start their own engine, which needs dockerd and root.")
    with tempfile.TemporaryDirectory(prefix="pat-engine-", dir="/tmp") as name:
        folder, address = Path(name), f"unix://{name}/socket"
        (folder / "daemon.json").write_text("{}")
        command = [
            *("setpriv", "--pdeathsig", "TERM", "unshare", "--net", "--mount", "sh", "-c"),
            # With its own /run it can't meet the machine's engine or containerd.
            'mount -t tmpfs run /run && exec dockerd "$@"',
            *("dockerd", f"--host={address}", f"--config-file={folder}/daemon.json"),
            *(f"--data-root={folder}/data", "--exec-opt=native.cgroupdriver=cgroupfs"),
            "--cgroup-parent=pat-tests",  # relative, so under whatever limits the tests
            *("--bridge=none", "--iptables=false"),
        ]
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(command, env={"PATH": path}, stdout=log, stderr=log) as engine,
            pytest.MonkeyPatch.context() as patch,
        ):

            def connect():
                assert engine.poll() is None, (folder / "log").read_text()
                with suppress(docker.errors.DockerException):
                    return docker.DockerClient(address, version="auto")

            try:
                patch.setenv("DOCKER_HOST", address)
                with closing(wait_for(connect, timeout=120)) as client:
                    yield client
            finally:
                engine.terminate()
