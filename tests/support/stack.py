"""A stack is a real `pat up`, for tests to use as a person or a program would."""

import json
import os
import re
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from dataclasses import dataclass
from email.message import Message
from functools import cached_property

from pat_web.local.supervisor import Program, tethered
from tests.support.clusters import copy_migrated_cluster
from tests.support.waiting import wait_for

PAT = [sys.executable, "-P", "-m", "pat_web"]
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Response:
    status_code: int
    headers: Message
    content: bytes

    @property
    def text(self):
        return self.content.decode()

    def json(self):
        return json.loads(self.content)


class Stack:
    """`Stack(folder, NAME=value, ...)` keeps its data under `folder`, with those settings.

    As a context manager it is started and stopped. `command` is the `pat` to run.
    """

    def __init__(self, folder, *, command=PAT, **settings):
        self.folder = folder
        self.command = command
        self.env = {**os.environ, "PAT_DATA_DIR": str(folder / "data"), "PAT_TOOLCHAIN": "false"}
        self.env |= {name: str(value) for name, value in settings.items()}
        self.data_dir = folder / self.env["PAT_DATA_DIR"]
        self.output = folder / "up.log"
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def with_tables(self):
        """Spare a private database its migrations, in a test that is not about a first start."""
        copy_migrated_cluster(self.data_dir)
        return self

    def start(self, port=0, options=()):
        # It is tethered, so that a test run that is killed leaves no server behind.
        command = [*self.command, "up", "--port", str(port), *options]
        up = Program("pat up", command, alarming=re.compile(""))
        with self.output.open("w") as output:
            self.process = subprocess.Popen(
                tethered(up),
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            link = wait_for(self._link, timeout=280)
        except BaseException:
            self.stop()
            raise
        self.sign_in_url, self.url = link[0].strip(), link[1]
        return self

    def _link(self):
        assert self.process.poll() is None, f"pat up ended:\n{self.log()}"
        return re.search(r"^  (http://[^/]+)\S+\n", self.output.read_text(), re.MULTILINE)

    def stop(self, signal_number=signal.SIGINT):
        """Stop the stack, and return its exit status."""
        if self.process is None:
            return None
        self.process.send_signal(signal_number)
        try:
            return self.process.wait(90)
        finally:
            self.process.kill()

    @cached_property
    def token(self):
        done = self.pat("token")
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def api(self, method, path, json=None, *, headers=None):
        """Send a request, with the owner's token unless `headers` are given. Bytes go as is."""
        if headers is None:
            headers = {"Authorization": f"Bearer {self.token}"}
        request = urllib.request.Request(
            self.url + path,
            data=_encode(json),
            headers={"Content-Type": "application/json", **headers},
            method=method,
        )
        try:
            reply = DIRECT.open(request, timeout=120)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return Response(reply.status, reply.headers, reply.read())

    def pat(self, *arguments, cwd=None, env=None, timeout=240):
        """Run a `pat` command with this stack's settings, and return the CompletedProcess."""
        return subprocess.run(
            [*self.command, *map(str, arguments)],
            env=self.env | (env or {}),
            cwd=cwd or self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    def pids(self):
        """Return the process id of each role, and of any private postgres and redis, by name."""
        return json.loads((self.data_dir / "server.json").read_text())["children"]

    def log(self):
        """Return what `pat up` printed, which includes every warning of its processes."""
        return self.output.read_text(errors="replace")[-20_000:] if self.output.exists() else ""


def _encode(body):
    return body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
