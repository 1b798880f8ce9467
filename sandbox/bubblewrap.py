"""This backend runs each command in fresh Linux namespaces, which bubblewrap makes."""

import logging
import os
import platform
import select
import signal
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil

from sandbox import (
    conda,
    gpu_layout,
    kernel_files,
    kernel_limits,
    layout,
    namespaces,
    ports,
    processes,
    seccomp,
    system_calls,
)
from sandbox.cache import writing
from sandbox.cgroups import open_cgroups
from sandbox.delegation import NotDelegated
from sandbox.devices import Devices
from sandbox.protocol import Command, Outcome, ProgressCallback, SandboxError, silent
from sandbox.supervision import PATIENCE_SECONDS, TICK_SECONDS, UNRUN, Supervision, refuse_script
from sandbox.watchdog import Watchdog

logger = logging.getLogger(__name__)

_PROCESS_NAME = "pat-sandbox"
_SCRIPT = "/run/command"
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts"),
    *("--unshare-cgroup-try", "--disable-userns", "--cap-drop", "ALL", "--hostname", "sandbox"),
    *("--uid", str(layout.USER_ID), "--gid", str(layout.USER_ID), "--new-session", "--as-pid-1"),
    # The parent is the thread that calls `run`, and it stays there until the sandbox is gone.
    "--die-with-parent",
)
# The first process reports in over its standard input, which shows that the sandbox is built, and
# waits there to be given its limits. When it exits, the kernel kills every other process.
_FIRST_PROCESS = (
    f"echo >&0 && read -r && exec 3>&2 2>/dev/null </dev/null && /bin/bash {_SCRIPT} 2>&3 3>&-\n"
)
_OWN_PROCESSES = 1
_CREDENTIALS = struct.Struct("iII")


class Bubblewrap:
    """Making this `Sandbox` finds or installs bwrap, and checks that it works here."""

    def __init__(self, cache_dir: Path, progress: ProgressCallback = silent) -> None:
        if platform.system() != "Linux" or platform.machine() not in seccomp.MACHINES:
            raise SandboxError("The bubblewrap sandbox needs Linux on x86-64 or 64-bit Arm.")
        self._cache_dir = cache_dir.absolute()
        self.program = _find_bwrap(cache_dir, progress)
        _check_namespaces(self.program)
        with writing(self._cache_dir):
            self._devices = Devices(self._cache_dir)
        self._cgroups = None
        try:
            self._cgroups = open_cgroups()
            logger.info("Cgroups limit each command's memory and processes.")
        except NotDelegated as reason:
            logger.info("Commands run without cgroups, as %s.", reason)

    def run(self, command: Command, cancel: threading.Event | None = None) -> Outcome:
        cancel = cancel or threading.Event()
        if cancel.is_set():
            return UNRUN
        if refusal := refuse_script(command):
            return refusal
        try:
            with ports.forwarded(command, self._cache_dir) as connected:
                return self._run(connected, cancel)
        except (OSError, ValueError) as error:
            raise SandboxError(f"The sandbox could not run the command: {error}") from error

    def evict(self, workspace: Path) -> None:
        doomed = []
        title = os.fsencode(_title(workspace)) + b"\0"
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                if kernel_files.read(f"/proc/{pid}/cmdline").startswith(title):
                    doomed += [process := psutil.Process(pid), *process.children()]
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while any(map(_is_alive, doomed)):
            if time.monotonic() > deadline:
                raise SandboxError(f"An earlier command in {workspace} will not end.")
            time.sleep(0.01)
        if self._cgroups:
            self._cgroups.sweep()

    def enforcement(self) -> Mapping[str, str]:
        return {
            "network": "kernel",
            "time": "watchdog",
            "memory": "watchdog",
            "processes": "kernel" if kernel_limits.kernel_counts_processes() else "watchdog",
            "disk": "watchdog",
            "tmp": "kernel",
            "cpus": "kernel",
            "output": "watchdog",
        } | (dict.fromkeys(("memory", "processes"), "cgroup") if self._cgroups else {})

    def _run(self, command: Command, cancel: threading.Event) -> Outcome:
        with ExitStack() as stack:
            cgroup = None
            if self._cgroups:
                cgroup = stack.enter_context(self._cgroups.lent_for(command.limits, _OWN_PROCESSES))
            watchdog = Watchdog(command, _OWN_PROCESSES, cgroup)
            stack.enter_context(closing(watchdog))
            devices = stack.enter_context(self._devices.lent_to(command))
            ours, theirs = socket.socketpair()
            with ours:
                ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
                with theirs:
                    bwrap = stack.enter_context(self._spawn(command, devices, theirs))
                stack.callback(_abandon, bwrap)
                first = _await_first_process(bwrap, ours, cancel)
                if first is None:
                    return UNRUN
                if cgroup:
                    cgroup.admit(first)
                stack.enter_context(
                    kernel_limits.limited(first, command, disk_full=watchdog.started_full)
                )
                supervision = Supervision(command, first, watchdog, cancel)
                ours.sendall(b"\n")
            return _supervise(bwrap, first, supervision)

    def _spawn(
        self, command: Command, devices: list[str], stdin: socket.socket
    ) -> subprocess.Popen[bytes]:
        arguments = [_title(command.workspace), *_ISOLATION, *layout.arguments(command), *devices]
        descriptors: list[int] = []

        def in_memory(content: bytes) -> str:
            descriptors.append(descriptor := system_calls.memfd_create(b"sandbox"))
            written = 0
            while written < len(content):
                written += os.pwrite(descriptor, content[written:], written)
            return str(descriptor)

        try:
            for path, text in {**layout.SYSTEM_FILES, _SCRIPT: command.script}.items():
                arguments += ["--file", in_memory(text.encode(errors="replace")), path]
            if gpu_layout.held_by(command):
                ldconfig = in_memory(gpu_layout.LDCONFIG_SCRIPT.encode())
                arguments += ["--perms", "0755", "--file", ldconfig, gpu_layout.LDCONFIG]
            arguments += ["--seccomp", in_memory(seccomp.program(pinned=command.pinned))]
            arguments += ["--remount-ro", "/dev", "--remount-ro", "/"]
            first = _FIRST_PROCESS + processes.farewell(command.left_over_remark, _OWN_PROCESSES)
            # Given a socket for input, bash would take itself for a remote login and read .bashrc.
            return subprocess.Popen(
                [*arguments, "/bin/bash", "--norc", "-c", ports.opening(command) + first],
                executable=self.program,
                env={},
                stdin=stdin.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if command.separate_stderr else subprocess.STDOUT,
                bufsize=0,
                pass_fds=descriptors,
                start_new_session=True,  # Ctrl-C is for the worker, which cancels its commands.
            )
        finally:
            for descriptor in descriptors:
                os.close(descriptor)


def _await_first_process(
    bwrap: subprocess.Popen[bytes], channel: socket.socket, cancel: threading.Event
) -> int | None:
    """Wait for the sandbox, and return its first process's id on the host, or None if cancelled."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    channel.settimeout(TICK_SECONDS)
    while not cancel.is_set():
        try:
            ready, extras, _, _ = channel.recvmsg(1, socket.CMSG_SPACE(_CREDENTIALS.size))
        except TimeoutError:
            if time.monotonic() > deadline:
                raise SandboxError("The sandbox did not start in time.") from None
            continue
        if not ready:
            reason = b"".join(filter(None, bwrap.communicate())).decode(errors="replace")
            raise SandboxError(f"The sandbox could not start: {reason.strip()}")
        return int(_CREDENTIALS.unpack(extras[0][2])[0])
    return None


def _supervise(bwrap: subprocess.Popen[bytes], first: int, supervision: Supervision) -> Outcome:
    """Read the command's output until it is gone, and end it if it breaks a limit."""
    ending = None
    streams = ((bwrap.stdout, supervision.output), (bwrap.stderr, supervision.errors))
    excerpts = {pipe.fileno(): excerpt for pipe, excerpt in streams if pipe}
    pipes = select.poll()
    for descriptor in excerpts:
        pipes.register(descriptor, select.POLLIN)
    # bwrap holds the pipes too, so they close only when every process is gone.
    while excerpts:
        for descriptor, _ in pipes.poll(1000 * (TICK_SECONDS if ending else supervision.pause())):
            if chunk := os.read(descriptor, 2**16):
                excerpts[descriptor].add(chunk)
            else:
                pipes.unregister(descriptor)
                del excerpts[descriptor]
        if not ending and bwrap.poll() is None and (ending := supervision.reason_to_stop()):
            with suppress(ProcessLookupError):
                os.kill(first, signal.SIGKILL)
    exit_code = bwrap.wait()
    if not ending and exit_code < 0:
        raise SandboxError("The sandbox was ended from outside while its command ran.")
    return supervision.outcome(ending, exit_code, supervision.seconds())


def _abandon(bwrap: subprocess.Popen[bytes]) -> None:
    """Kill the whole group: a sandbox that is still being built doesn't yet die with bwrap."""
    if bwrap.poll() is None:
        os.killpg(bwrap.pid, signal.SIGKILL)


def _title(workspace: Path) -> str:
    """Return the process name that bwrap runs under, by which any worker can find it."""
    return f"{_PROCESS_NAME}:{kernel_files.resolved(workspace)}"


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _find_bwrap(cache_dir: Path, progress: ProgressCallback) -> Path:
    try:
        cache_dir.mkdir(parents=True, exist_ok=True)
        program = conda.find_program("bwrap", "bubblewrap", cache_dir, progress)
        usage = subprocess.run([program, "--help"], capture_output=True, check=False).stdout
    except OSError as error:
        raise SandboxError(
            f"Could not set up bubblewrap: {error}. "
            "Set PAT_CACHE_DIR to a writable folder from which programs may run."
        ) from error
    if b"--disable-userns" in usage:  # This option, from 0.8, is the newest one used.
        return program
    return conda.install(["bubblewrap>=0.8"], cache_dir, progress) / "bin" / "bwrap"


def _check_namespaces(program: Path) -> None:
    loader = layout.glibc()[1]
    libc = next(path for path in layout.glibc() if path.endswith("libc.so.6"))
    # The C library runs as a program, so the trial needs no environment.
    trial = subprocess.run(
        [program, *_ISOLATION, *layout.glibc(), "--proc", "/proc", loader, libc],
        env={},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if trial.returncode != 0:
        raise SandboxError(
            f"bubblewrap cannot make a sandbox here: {trial.stderr.decode(errors='replace')}"
            + namespaces.remedy(program)
        )
