"""`pat doctor` tries the GPUs of a made-up machine, whose driver is a stand-in."""

import shutil
from pathlib import Path

import pytest

from pat_web import config
from pat_web.local import gpu_check
from pat_web.local.gpu_check import try_gpus
from sandbox import environments, open_sandbox, toolchain
from sandbox.protocol import Command
from tests.support import gpus


@pytest.fixture
def install_driver(gpu_machine, cache_dir):
    def install_driver(skew=0):
        environment, folder = environments.prepare(cache_dir), gpu_machine / "lib"
        compilers = toolchain.build(
            toolchain.choose(environment, cache_dir), environment, cache_dir
        )
        shutil.copy(Path(gpus.__file__).with_name("libcuda.c"), folder)
        script = f"gcc -shared -fPIC -DSKEW={skew} libcuda.c -o libcuda.so.1"
        command = compilers.given_to(Command(script, folder, environment, 120))
        assert open_sandbox("bubblewrap", cache_dir).run(command).exit_code == 0

    return install_driver


@pytest.mark.heavy
def test_it_runs_a_kernel_on_each_gpu_that_is_free(install_driver, monkeypatch):
    install_driver()
    monkeypatch.setenv("PAT_RESOURCES", "gpu=1,0,2:1")
    monkeypatch.setattr(gpu_check, "LEASE_PATIENCE_SECONDS", 2)
    with config.load().resources.hold(["gpu"]):
        assert try_gpus(config.load()).split("; ") == [
            "1: not tried, as a command holds it",
            "0: Stand-in ran a kernel in the sandbox",
            "2:1: Stand-in ran a kernel in the sandbox",
        ]


@pytest.mark.heavy
def test_wrong_results_and_a_driver_that_does_not_start_are_faults(install_driver, gpu_machine):
    install_driver(skew=1)
    with pytest.raises(config.SetupError, match="GPU 0 in the sandbox: it gave wrong results"):
        try_gpus(config.load())
    (gpu_machine / "sys/module/nvidia_uvm/initstate").unlink()
    with pytest.raises(config.SetupError, match="cuInit failed with CUDA_ERROR_OPERATING_SYSTEM"):
        try_gpus(config.load())


def test_a_driver_that_does_not_load_is_a_fault(gpu_machine):
    with pytest.raises(config.SetupError, match=r"/opt/gpu/libcuda\.so\.1: file too short"):
        try_gpus(config.load())


def test_it_says_when_the_machines_gpus_are_all_left_out(gpu_machine, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert try_gpus(config.load()).startswith("none of the 4 here is used")
