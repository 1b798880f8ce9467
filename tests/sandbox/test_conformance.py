"""What every backend must do. Each greedy command stops by itself even if its limit fails."""

import asyncio
import os
import random
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from sandbox import files, ports
from sandbox.allowances import Allowance
from sandbox.protocol import Command, Ending, Limits, SandboxError

MB = 2**20
PROJECT = Path(files.__file__).parent.parent


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "work space"
    folder.mkdir()
    yield folder
    files.remove(folder)


@pytest.fixture
def run(sandbox, environment, workspace):
    def run(script, *, timeout=60, cancel=None, workspace=workspace, **options):
        return sandbox.run(Command(script, workspace, environment, timeout, **options), cancel)

    return run


@pytest.fixture
def nap():
    """A sleep that can be told from any other on the machine, and outlasts `wait_until`."""
    return f"sleep 90.{random.SystemRandom().randrange(10**12)}"


def python(source):
    return f"python -c {shlex.quote(source)}"


def running(command_line):
    found = 0
    for pid in psutil.pids():
        with suppress(psutil.Error):
            found += psutil.Process(pid).cmdline() == command_line.split()
    return found


def wait_until(condition):
    deadline = time.monotonic() + 45
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class TestRunning:
    def test_a_command_gives_its_output_and_exit_code(self, run):
        outcome = run("echo one; echo two >&2; exit 3")
        assert (outcome.ending, outcome.exit_code) == (Ending.EXITED, 3)
        assert (outcome.output, outcome.errors) == ("one\ntwo\n", "")

    def test_errors_can_be_kept_apart(self, run):
        outcome = run("echo one; echo two >/dev/stderr", separate_stderr=True)
        assert (outcome.output, outcome.errors) == ("one\n", "two\n")

    def test_a_command_that_kills_itself_has_failed_by_itself(self, run):
        outcome = run("kill -9 $$")
        assert (outcome.ending, outcome.exit_code, outcome.output) == (Ending.EXITED, 137, "")

    def test_input_is_empty(self, run):
        assert run("wc -c").output == "0\n"

    def test_the_workspace_lasts_and_tmp_does_not(self, run, workspace):
        assert run("echo kept > a; echo lost > /tmp/b").exit_code == 0
        assert run("pwd; cat a; ls -A /tmp").output == "/workspace\nkept\n"
        assert (workspace / "a").read_text() == "kept\n"

    def test_numpy_and_scipy_compute_correctly(self, run):
        outcome = run(
            python(
                "import numpy, scipy.linalg\n"
                "a = numpy.random.default_rng(0).random((300, 300))\n"
                "print(numpy.allclose(a @ scipy.linalg.inv(a), numpy.eye(300)))"
            )
        )
        assert outcome.output == "True\n"

    def test_multiprocessing_works(self, run):
        source = "import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]))"
        assert run(python(source)).output == "[1, 2]\n"

    def test_the_usual_tools_are_there(self, run):
        tools = "ls grep sed awk find xargs diff tar gzip patch ps which python3"
        assert run(f"for t in {tools}; do $t --version >/dev/null || echo $t; done").output == ""

    @pytest.mark.parametrize(
        ("interpreter", "body"),
        [("/bin/sh", "echo 7"), ("/bin/bash", "echo 7"), ("/usr/bin/env python", "print(7)")],
    )
    def test_scripts_find_their_interpreter(self, run, workspace, interpreter, body):
        files.place(workspace, {"s": files.File(f"#!{interpreter}\n{body}\n".encode(), True)})
        assert run("./s").output == "7\n"

    def test_a_script_of_a_megabyte_runs(self, run):
        assert run(f"wc -c <<'END'\n{'x' * MB}\nEND").output == f"{MB + 1}\n"

    @pytest.mark.parametrize(
        ("tail", "reason"), [("\0", "NUL"), ("#" * 5 * MB, "bytes long")], ids=["nul", "huge"]
    )
    def test_a_script_that_bash_cannot_take_fails_unrun(self, run, workspace, tail, reason):
        outcome = run(f"touch ran\n{tail}")
        assert outcome.exit_code == 126
        assert reason in outcome.output
        assert not (workspace / "ran").exists()

    def test_any_bytes_become_storable_text(self, run):
        assert run(r"printf 'é\0\377'" + " # \ud800").output == "é\ufffd\ufffd"

    def test_two_folders_can_be_writable(self, run, workspace):
        folders = {"/workspace": "work", "/output": "out"}
        assert run("echo 1 > a && echo 2 > /output/b", folders=folders).exit_code == 0
        assert (workspace / "work/a").read_text() + (workspace / "out/b").read_text() == "1\n2\n"

    @pytest.mark.parametrize(
        "fault",
        [
            {"mounts": {"/input": Path("/no/such/folder")}},
            {"mounts": {"/workspace/input": PROJECT / "docs"}},
            {"workspace": Path("/no/such/folder")},
            {"workdir": "/nowhere"},
            {"variables": {"A": "\0"}},
            {"folders": {"/workspace": ".."}},
        ],
    )
    def test_a_sandbox_that_cannot_start_is_not_the_commands_failure(self, run, fault):
        with pytest.raises(SandboxError):
            run("true", **fault)

    def test_many_threads_run_commands_and_leak_nothing(self, run):
        before = psutil.Process().num_fds()
        with ThreadPoolExecutor(40) as pool:
            outputs = list(pool.map(lambda n: run(f"echo {n}").output, range(80)))
        assert outputs == [f"{n}\n" for n in range(80)]
        assert psutil.Process().num_fds() <= before


class TestIsolation:
    def test_a_listener_on_the_host_is_out_of_reach(self, run):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            address = listener.getsockname()
            socket.create_connection(address).close()
            outcome = run(python(f"import socket; socket.create_connection({address}, 5)"))
        assert "ConnectionRefusedError" in outcome.output

    def test_the_only_interface_is_loopback(self, run):
        source = "import socket; print([name for _, name in socket.if_nameindex()])"
        assert run(python(source)).output == "['lo']\n"

    def test_the_workers_variables_are_nowhere(self, run, monkeypatch):
        monkeypatch.setenv("PAT_TEST_SECRET", "hunter2")
        output = run("env; cat /proc/[0-9]*/environ", variables={"PAT_SEED": "a $b"}).output
        assert "PAT_SEED=a $b\n" in output
        assert "hunter2" not in output

    def test_a_command_is_not_root_and_has_no_capabilities(self, run):
        assert int(run("id -u").output) != 0
        held = run("awk '/^Cap(Inh|Prm|Eff|Amb)/ {print $2}' /proc/self/status").output
        assert held.split() == ["0" * 16] * 4
        assert run("awk '/^NoNewPrivs/ {print $2}' /proc/self/status").output == "1\n"

    def test_a_command_cannot_make_a_user_namespace(self, run):
        assert "OSError" in run(python("import os; os.unshare(os.CLONE_NEWUSER)")).output

    def test_the_hosts_folders_are_unseen(self, run, workspace, cache_dir):
        (workspace.parent / "other team").mkdir()
        hidden = [PROJECT, Path(os.__file__), cache_dir, Path("/var"), Path("/sys/class/net")]
        for path in [*hidden, workspace.parent / "other team", "/workspace/../other team"]:
            assert run(f"test -e {shlex.quote(str(path))}").exit_code == 1, path

    def test_the_hosts_processes_are_unseen(self, run, nap):
        with subprocess.Popen(nap.split()) as outside:
            listing = run("ps -eww -o args").output
            outside.kill()
        assert "ps -eww" in listing
        assert nap not in listing

    def test_only_the_workspace_and_scratch_folders_are_writable(self, run, tmp_path):
        (tmp_path / "input").mkdir()
        (tmp_path / "input/given").write_text("given\n")
        search = "find / -writable ! -type l ! -xtype c -prune -print 2>/dev/null | sort"
        outcome = run(f"cat /input/given; {search}", mounts={"/input": tmp_path / "input"})
        found = set(outcome.output.split()) - {"/dev/pts"}  # It holds only the sandbox's terminals.
        assert found == {"given", "/dev/shm", "/tmp", "/workspace"}

    def test_a_command_does_not_own_the_hosts_devices(self, run):
        host = Path("/dev/null").stat()
        same = run("stat -c '%d %i' /dev/null").output == f"{host.st_dev} {host.st_ino}\n"
        owned = run("test -O /dev/null").exit_code == 0
        assert not (same and owned)

    def test_no_descriptor_of_the_worker_is_inherited(self, run):
        assert run("ls /proc/self/fd").output.split() == ["0", "1", "2", "3"]  # 3 is the listing.

    def test_links_that_a_command_leaves_lead_the_host_nowhere(self, run, workspace, tmp_path):
        (tmp_path / "secret").write_text("secret")
        outside = shlex.quote(str(tmp_path))
        run(f"ln -s {outside}/secret answer; ln -s {outside} out; mkfifo pipe")
        assert files.collect(workspace, ["**"], max_bytes=MB, max_files=9) == {}
        with pytest.raises(files.FilesError):
            files.place(workspace, {"out/secret": files.File(b"changed")})
        with pytest.raises(SandboxError):
            run("cat secret", folders={"/workspace": "out"})
        files.remove(workspace)
        assert (tmp_path / "secret").read_text() == "secret"


class TestLimits:
    def test_a_command_that_hangs_times_out(self, run, nap):
        outcome = run(f"trap '' TERM; exec >&- 2>&-; {nap}", timeout=0.3)
        assert (outcome.ending, outcome.exit_code) == (Ending.TIMEOUT, None)
        assert not running(nap)

    @pytest.mark.parametrize("folder", ["/tmp", "/dev/shm"])
    def test_scratch_folders_are_capped(self, run, folder):
        script = f"for n in 1 2 3; do head -c 3M /dev/zero > {folder}/$n; done"
        assert "No space left" in run(script, limits=Limits(disk=4 * MB)).output

    def test_long_output_keeps_its_start_and_end(self, run):
        outcome = run("seq 200000", limits=Limits(output=1000))
        assert outcome.exit_code == 0
        assert len(outcome.output) <= 1000
        assert outcome.output.startswith("1\n2\n")
        assert outcome.output.endswith("199999\n200000\n")
        assert "bytes left out" in outcome.output

    @pytest.mark.parametrize("script", ["yes", "head -c 1G /dev/zero >&2"])
    def test_a_flood_of_output_is_ended_and_short(self, run, script):
        outcome = run(script, separate_stderr=True)
        assert outcome.ending is Ending.OUTPUT
        assert 0 < len(outcome.output + outcome.errors) <= Limits().output

    @pytest.mark.parametrize(
        "script",
        [
            "head -c 20M /dev/zero > big",
            "for n in {1..5}; do head -c 1M /dev/zero > $n; done; sleep 90",
            "touch {1..2000}",
            "mkdir d; for n in 1 2; do head -c 3M /dev/zero > d/$n; done; chmod 000 d",
            "for n in 1 2; do exec {f}>$n; rm $n; head -c 3M /dev/zero >&$f; done; sleep 90",
            "mkdir -p $(printf 'd/%.0s' {1..300})",
        ],
        ids=["one file", "several", "empty files", "locked away", "deleted but open", "too deep"],
    )
    def test_disk_is_limited(self, run, script):
        assert run(script, limits=Limits(disk=4 * MB)).ending is Ending.DISK

    def test_no_file_grows_far_past_the_disk_limit(self, run, workspace):
        run("head -c 20M /dev/zero > big", limits=Limits(disk=4 * MB))
        assert (workspace / "big").stat().st_size < 5 * MB

    def test_an_overfull_workspace_may_shrink_but_not_grow(self, run, workspace):
        files.place(workspace, {name: files.File(bytes(2 * MB)) for name in "abc"})
        limits = Limits(disk=MB)
        assert run("sleep 0.3; rm a", limits=limits).exit_code == 0
        assert run("cp b a", limits=limits).ending is Ending.DISK
        assert run("rm *", limits=limits).exit_code == 0
        assert run("head -c 500K /dev/zero > a", limits=limits).exit_code == 0

    def test_a_command_stays_on_its_cpus(self, run):
        source = (
            "import contextlib, os\n"
            "with contextlib.suppress(OSError): os.sched_setaffinity(0, range(os.cpu_count()))\n"
            "print(len(os.sched_getaffinity(0)))"
        )
        assert run(python(source), limits=Limits(cpus=1)).output == "1\n"

    def test_a_background_command_is_a_little_nicer_than_others(self, run):
        assert run("nice", background=True).output == f"{min(os.nice(0) + 2, 19)}\n"
        assert run("nice").output == f"{os.nice(0)}\n"

    def test_every_limit_says_what_holds_it(self, sandbox):
        enforcement = sandbox.enforcement()
        assert {"time", "memory", "processes", "disk", "output"} <= set(enforcement)
        assert set(enforcement.values()) <= {"kernel", "cgroup", "watchdog"}


class TestMemoryAndProcesses:
    def test_memory_is_limited_across_processes(self, run):
        hog = python(f"import time; held = b'x' * {60 * MB}; time.sleep(30)")
        outcome = run(f"{hog} & {hog} & {hog} & wait", limits=Limits(memory=128 * MB))
        assert outcome.ending is Ending.MEMORY

    def test_memory_that_forks_share_counts_once(self, run):
        source = f"import os, time; held = b'x' * {60 * MB}; os.fork(); os.fork(); time.sleep(0.5)"
        assert run(python(source), limits=Limits(memory=128 * MB)).exit_code == 0

    def test_scratch_files_count_as_memory(self, run):
        script = "head -c 30M /dev/zero | tee /tmp/a > /dev/shm/a; " + python(
            f"import time; held = b'x' * {20 * MB}; time.sleep(30)"
        )
        assert run(script, limits=Limits(memory=64 * MB)).ending is Ending.MEMORY

    def test_files_that_are_only_cached_do_not_count_as_memory(self, run, cache_dir):
        script = "head -c 100M /dev/zero > big && cat big big | wc -c"
        with tempfile.TemporaryDirectory(dir=cache_dir) as on_disk:  # /tmp may be in memory.
            outcome = run(script, workspace=Path(on_disk), limits=Limits(memory=32 * MB))
        assert outcome.output == f"{200 * MB}\n"

    def test_processes_are_limited(self, run, nap):
        outcome = run(f"for n in {{1..100}}; do {nap} & done; wait", limits=Limits(processes=20))
        assert outcome.ending is Ending.PROCESSES
        assert not running(nap)

    def test_threads_count_as_processes(self, run):
        source = (
            "import threading, time\n"
            "for _ in range(100): threading.Thread(target=time.sleep, args=[30]).start()"
        )
        assert run(python(source), limits=Limits(processes=20)).ending is Ending.PROCESSES

    def test_a_command_may_use_all_its_processes(self, run):
        script = "for n in {1..9}; do sleep 0.4 & done; wait"
        assert run(script, limits=Limits(processes=10)).exit_code == 0


class TestSharing:
    """An elder command runs first, and a younger one joins it in one allowance."""

    @pytest.fixture
    def beside(self, run, workspace):
        @contextmanager
        def beside(script, limits):
            allowance, cancel = Allowance(), threading.Event()
            with ThreadPoolExecutor() as pool:
                elder = pool.submit(
                    run, script, limits=limits, share=allowance.share(), cancel=cancel
                )
                try:
                    wait_until((workspace / "ready").exists)
                    yield lambda script: run(script, limits=limits, share=allowance.share())
                finally:
                    cancel.set()
            assert elder.result().ending is Ending.CANCELLED
            assert not allowance.roots

        return beside

    def test_the_younger_gives_way_when_together_they_take_too_much_memory(self, beside):
        hog = python(f"import time; held = b'x' * {60 * MB}; open('ready', 'w'); time.sleep(30)")
        with beside(hog, Limits(memory=110 * MB)) as younger:
            assert younger("sleep 0.3").exit_code == 0
            assert younger(hog).ending is Ending.MEMORY

    def test_they_count_their_processes_together(self, beside):
        script = "for n in {1..5}; do sleep 30 & done; : > ready; wait"
        with beside(script, Limits(processes=10)) as younger:
            assert younger("for n in {1..3}; do sleep 0.4 & done; wait").exit_code == 0
            assert younger(script).ending is Ending.PROCESSES

    def test_they_run_on_the_same_cpus(self, beside, workspace):
        cpus = "grep Cpus_allowed_list /proc/self/status"
        with beside(f"{cpus} > cpus; : > ready; sleep 30", Limits(cpus=1)) as younger:
            assert {younger(cpus).output for _ in range(3)} == {(workspace / "cpus").read_text()}


class TestAnAgentsCommand:
    def test_a_home_lasts_and_shares_the_disk_limit(self, run, tmp_path):
        (tmp_path / "home").mkdir()
        options = {"home": tmp_path / "home", "limits": Limits(disk=4 * MB)}
        assert run("head -c 3M /dev/zero > ~/a", **options).exit_code == 0
        assert run("ls ~", **options).output == "a\n"
        assert run("cp ~/a .", **options).ending is Ending.DISK

    def test_all_the_output_is_passed_on(self, run):
        chunks = []
        run("seq 20000", limits=Limits(output=100), on_output=chunks.append)
        assert b"".join(chunks).split() == [b"%d" % n for n in range(1, 20001)]

    def test_only_processes_that_are_left_running_get_the_remark(self, run, nap):
        remark = "It's $left"
        left = run(f"echo -n begun; nohup {nap} &>/dev/null & exit 3", left_over_remark=remark)
        assert (left.exit_code, left.output) == (3, f"begun\n{remark}\n")
        clean = run(
            f"cat <(echo done); {nap} & kill -9 $!; disown -a; exit 4", left_over_remark=remark
        )
        assert (clean.exit_code, remark in clean.output) == (4, False)

    def test_a_port_leads_to_a_socket_of_the_host_and_adds_no_process(self, run, tmp_path):
        async def answer(connection):
            loop, size = asyncio.get_running_loop(), 0
            while chunk := await loop.sock_recv(connection, MB):
                size += len(chunk)
            await loop.sock_sendall(connection, b"%d" % size)

        client = python(
            "import socket\n"
            "for port in 9001, 9002, 9001:\n"
            "    with socket.create_connection(('localhost', port)) as c:\n"
            "        c.sendall(bytes(3_000_000 * (port == 9001))), c.shutdown(socket.SHUT_WR)\n"
            "        print(c.recv(99))"
        )
        folder = tmp_path / ("long" * 40)
        folder.mkdir()
        leads = {9001: folder / "socket", 9002: folder / "missing"}
        with (
            ports.listen(folder, "socket") as listener,
            ports.in_background(lambda: ports.serve(listener, answer, 1)),
        ):
            outcome = run(client, ports=leads, left_over_remark="left")
        assert outcome.output.split() == ["b'3000000'", "b''", "b'3000000'"]

    def test_a_paused_command_is_frozen_and_its_time_stands(self, run, workspace, nap):
        def states():
            found = psutil.process_iter(["cmdline", "status"])
            return [each.info["status"] for each in found if each.info["cmdline"] == nap.split()]

        paused, began = threading.Event(), time.monotonic()
        script = f"{nap} & until [ -e go ]; do sleep 0.02; done"
        with ThreadPoolExecutor() as pool:
            future = pool.submit(run, script, is_paused=paused.is_set)
            try:
                wait_until(states)
                paused.set()
                wait_until(lambda: states() == [psutil.STATUS_STOPPED])
                time.sleep(0.6)
            finally:
                (workspace / "go").touch()
                paused.clear()
        assert future.result().exit_code == 0
        assert future.result().seconds < time.monotonic() - began - 0.6


class TestEnding:
    def test_processes_left_behind_end_with_the_command(self, run, nap):
        daemon = python(f"import os; os.setsid(); os.execvp('sleep', {nap.split()})")
        script = f"{nap} & ({daemon} &>/dev/null &); until [ $(pgrep -cx sleep) = 2 ]; do :; done"
        assert run(script).exit_code == 0
        assert not running(nap)

    def test_cancelling_ends_a_command_and_keeps_its_output(self, run, nap):
        cancel = threading.Event()
        with ThreadPoolExecutor() as pool:
            future = pool.submit(run, f"echo begun; {nap}", cancel=cancel)
            wait_until(lambda: running(nap))
            cancel.set()
        assert (future.result().ending, future.result().output) == (Ending.CANCELLED, "begun\n")
        assert not running(nap)

    def test_cancelling_during_the_start_leaves_nothing(self, run, nap, workspace):
        for milliseconds in range(12):
            cancel = threading.Event()
            threading.Timer(milliseconds / 1000, cancel.set).start()
            assert run(nap, cancel=cancel).ending is Ending.CANCELLED
        assert not running(nap)
        wait_until(
            lambda: (
                not any(
                    str(workspace) in (process.info["cmdline"] or [])
                    for process in psutil.process_iter(["cmdline"])
                )
            )
        )

    @pytest.fixture
    def worker(self, backend, cache_dir, environment, workspace, nap):
        """Another process, in the middle of a command that one of its threads runs."""
        source = (
            "import sys, threading; from pathlib import Path\n"
            "from sandbox import open_sandbox; from sandbox.protocol import Command\n"
            "cache, workspace, environment = map(Path, sys.argv[1:])\n"
            f"command = Command({nap!r}, workspace, environment, 90)\n"
            f"threading.Thread(target=open_sandbox({backend!r}, cache).run, args=[command]).start()"
        )
        arguments = [sys.executable, "-c", source, cache_dir, workspace, environment]
        with subprocess.Popen(arguments, cwd=PROJECT) as process:
            try:
                wait_until(lambda: running(nap))
                yield process
            finally:
                process.kill()

    def test_a_sandbox_dies_with_its_worker(self, worker, nap):
        worker.kill()
        wait_until(lambda: not running(nap))

    def test_a_frozen_workers_command_can_be_evicted(self, sandbox, worker, workspace, nap):
        worker.send_signal(signal.SIGSTOP)
        sandbox.evict(workspace.parent)
        sandbox.evict(workspace.with_name("work"))
        assert running(nap)
        sandbox.evict(workspace)
        assert not running(nap)
