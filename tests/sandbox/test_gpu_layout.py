"""A command that holds a GPU of a made-up machine gets what a driver needs, and no more."""

import shlex

import pytest

from sandbox import docker_layout, open_sandbox
from sandbox.protocol import Command, SandboxError
from tests.support.gpus import MIGS

NAME_A_THREAD = """
import threading
def name():
    path = f"/proc/self/task/{threading.get_native_id()}/comm"
    with open(path, "w") as file:
        file.write("cuda-EvtHandlr")
    print(open(path).read().strip())
threading.Thread(target=name).start()
"""


@pytest.fixture
def requested(monkeypatch):
    """The tests' engine has no NVIDIA runtime, so what is asked of that is kept here instead."""
    describe, requests = docker_layout.container, []

    def container(*arguments, **options):
        description = describe(*arguments, **options)
        requests.extend(description["HostConfig"].pop("DeviceRequests"))
        return description

    monkeypatch.setattr(docker_layout, "container", container)
    return requests


@pytest.fixture
def run_in(gpu_machine, requested, environment, tmp_path):
    (workspace := tmp_path / "workspace").mkdir()

    def run_in(sandbox, script, gpu="0"):
        held = {"gpu": gpu} if gpu else {}
        return sandbox.run(Command(script, workspace, environment, 60, held=held)).output

    return run_in


@pytest.fixture
def run(run_in, cache_dir):
    return lambda *arguments: run_in(open_sandbox("bubblewrap", cache_dir), *arguments)


def test_only_a_holder_may_name_its_threads(run_in, sandbox):
    script = f"python -c {shlex.quote(NAME_A_THREAD)}"
    assert run_in(sandbox, script) == "cuda-EvtHandlr\n"
    assert "Read-only file system" in run_in(sandbox, script, gpu=None)


def test_the_rest_of_proc_stays_read_only_and_so_does_the_first_process(run_in, sandbox):
    script = """python -c '
import os
for name in os.listdir("/proc"):
    path = f"/proc/{name}"
    if (name == "1" or not name.isdigit()) and not os.path.islink(path):
        covered = os.statvfs(path).f_flag & os.ST_RDONLY or os.path.samefile(path, "/dev/null")
        print(name if not covered else "covered")'"""
    assert set(run_in(sandbox, script).split()) == {"covered"}


def test_sys_shows_nothing_of_the_network_or_the_disks(run_in, sandbox):
    assert run_in(sandbox, "ls -A /sys/class /sys/block /sys/bus 2>&- | grep -v :").strip() == ""


def test_it_has_its_own_device_the_driver_and_what_that_reads_of_sys(run):
    seen = run("find /dev/nv* /opt/gpu /sys ! -type d | sort; head -c1 /dev/nvidia2 | wc -c")
    assert seen.split() == [
        *("/dev/nvidia-uvm", "/dev/nvidia2", "/dev/nvidiactl"),
        *("/opt/gpu/libcuda.so", "/opt/gpu/libcuda.so.1", "/opt/gpu/nvidia-smi"),
        "/sys/devices/system/node/node0/cpumap",
        *("/sys/module/nvidia/initstate", "/sys/module/nvidia_uvm/initstate"),
        "1",
    ]
    assert run("ls -d /dev/nv* /opt/gpu /sys /sbin 2>&-", None) == ""
    assert run("nvidia-smi -L").startswith("GPU 0:")


def test_a_mig_device_comes_with_its_two_capabilities_alone(run):
    seen = run("echo $CUDA_VISIBLE_DEVICES /dev/nvidia[0-9]; ls /dev/nvidia-caps", "2:1")
    assert seen.split() == [MIGS[1], "/dev/nvidia1", "nvidia-cap183", "nvidia-cap184"]


def test_triton_and_ctypes_find_the_driver_by_ldconfig(run):
    lookup = "import ctypes.util; print(ctypes.util.find_library('cuda'))"
    listed = "/sbin/ldconfig -p | awk '/libcuda.so.1/ {print $NF}'"
    seen = run(f"{listed}; python -c {shlex.quote(lookup)}")
    assert seen.split() == ["/opt/gpu/libcuda.so.1", "libcuda.so"]


def test_the_module_for_unified_memory_is_loaded_if_it_is_not_yet(run, gpu_machine):
    (device := gpu_machine / "dev/nvidia-uvm").unlink()
    (modprobe := gpu_machine / "bin/nvidia-modprobe").write_text(
        f'#!/bin/bash\n[ "$*" = "-u -c=0" ] && ln -s /dev/zero {device}'
    )
    modprobe.chmod(0o755)
    assert run("ls /dev/nvidia-uvm") == "/dev/nvidia-uvm\n"


def test_a_missing_driver_is_named(run, gpu_machine, monkeypatch):
    monkeypatch.setattr("sandbox.gpu_layout.LDCONFIG", "/bin/true")
    (gpu_machine / "lib").rename(gpu_machine / "stubs")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(gpu_machine / "stubs"))
    with pytest.raises(SandboxError, match=r"libcuda\.so\.1 was not found"):
        run("true")


@pytest.mark.heavy
def test_docker_is_asked_for_it_by_uuid(run_in, requested, docker_engine, cache_dir):
    docker = open_sandbox("docker", cache_dir)
    assert run_in(docker, "/sbin/ldconfig -p && ls -d /sys/devices/system/cpu", "2:0").split() == [
        "/sys/devices/system/cpu"
    ]
    assert run_in(docker, "ls /sbin/ldconfig 2>&-", None) == ""
    assert [request["DeviceIDs"] for request in requested] == [[MIGS[0]]]
