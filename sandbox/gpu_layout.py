"""This module says what a command that holds a GPU needs of the host, and gives it no more."""

import os
import platform
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from sandbox import gpus
from sandbox.environments import MOUNT_POINT
from sandbox.gpus import Gpu
from sandbox.protocol import GPU, Command, SandboxError

DRIVER = "/opt/gpu"
LDCONFIG = "/sbin/ldconfig"
# The driver checks that its modules are loaded, and asks how memory and CPUs are laid out.
SYSFS = (
    *("module/nvidia/initstate", "module/nvidia_uvm/initstate"),
    *("devices/system/cpu", "devices/system/node", "devices/system/memory/block_size_bytes"),
)
_ABI = "x86-64" if platform.machine() == "x86_64" else "AArch64"
# Triton and ctypes find the driver by `ldconfig -p`. The host's list would be of the host's paths.
# NVIDIA's Container Toolkit puts the driver in one of the last two folders.
LDCONFIG_SCRIPT = f"""#!/bin/bash
shopt -s nullglob
for path in {{{DRIVER},/usr/lib64,/usr/lib/*-linux-gnu}}/lib{{cuda,nvidia-}}*.so*; do
    echo "\t${{path##*/}} (libc6,{_ABI}) => $path"
done
"""

_SHARED_DEVICES = ("nvidiactl", "nvidia-uvm", "nvidia-uvm-tools")
_LIBRARY = re.compile(
    r"lib(cuda|nvidia-(ml|ptxjitcompiler|nvvm\d*|gpucomp|tileiras|pkcs11[\w-]*))\.so[.\d]*"
)


def held_by(command: Command) -> Gpu | None:
    return gpus.find(command.held[GPU]) if GPU in command.held else None


def devices(gpu: Gpu) -> dict[str, Path]:
    """Return the host's devices that the GPU is used through, by their names in /dev."""
    folder = gpus.ROOT / "dev"
    # The first CUDA program after a boot loads this module, which it can't do from a sandbox.
    if not (folder / "nvidia-uvm").exists() and shutil.which("nvidia-modprobe"):
        subprocess.run(["nvidia-modprobe", "-u", "-c=0"], capture_output=True, check=False)
    shared = [name for name in _SHARED_DEVICES if (folder / name).exists()]
    return {name: folder / name for name in (*gpu.devices, *shared)}


def arguments(gpu: Gpu) -> list[str]:
    """Return bwrap's arguments for the GPU and its driver, or raise SandboxError."""
    result = ["--setenv", "LD_LIBRARY_PATH", DRIVER]
    if gpu.is_mig:
        result += ["--setenv", "CUDA_VISIBLE_DEVICES", gpu.uuid]
    for name, path in devices(gpu).items():
        result += ["--dev-bind", str(path), f"/dev/{name}"]
    for name, path in _driver().items():
        result += ["--ro-bind", str(path), f"{DRIVER}/{name}"]
    for name in SYSFS:
        result += ["--ro-bind-try", str(gpus.ROOT / "sys" / name), f"/sys/{name}"]
    return result


def proc_arguments() -> list[str]:
    """Return bwrap's arguments that leave only the command's own processes writable in /proc.

    Drivers from 570 name their threads there, and fail to start if they can't. The first process is
    not the command's, and could be taken over through its `mem`. bwrap can cover a path only with
    the host's, so the two that would then show the host's processes are hidden.
    """
    # That process is bash, which finds its libraries by this link.
    result = ["--tmpfs", "/proc/1", "--symlink", f"{MOUNT_POINT}/bin/bash", "/proc/1/exe"]
    result += ["--remount-ro", "/proc/1"]
    for path in kernels_part_of_proc():
        result += ["--ro-bind", "/dev/null" if path == "/proc/locks" else path, path]
    return result


def kernels_part_of_proc() -> list[str]:
    """List what /proc holds besides the processes, and the links that lead to those."""
    entries = Path("/proc").iterdir()
    return sorted(
        str(path) for path in entries if not path.name.isdigit() and not path.is_symlink()
    )


@cache
def _driver() -> dict[str, Path]:
    """Return nvidia-smi, and the driver's libraries from the folder that holds libcuda, by name."""
    known = subprocess.run([LDCONFIG, "-p"], capture_output=True, text=True).stdout
    listed = re.findall(r"libcuda\.so\.1 \(.*64.*\) => (.*)/", known)
    for folder in map(Path, [*filter(None, os.getenv("LD_LIBRARY_PATH", "").split(":")), *listed]):
        # CUDA's toolkit has stubs of the same names, which only serve for linking.
        if (folder / "libcuda.so.1").exists() and folder.name != "stubs":
            paths = [path for path in folder.iterdir() if _LIBRARY.fullmatch(path.name)]
            paths += map(Path, filter(None, [shutil.which("nvidia-smi")]))
            found = {path.name: path.resolve() for path in paths if path.exists()}
            return found | {"libcuda.so": found["libcuda.so.1"]}  # which `-lcuda` looks for
    raise SandboxError(
        "NVIDIA's libcuda.so.1 was not found. Install the driver's libraries, or name their folder "
        "in LD_LIBRARY_PATH."
    )
