"""This module gives a bubblewrap sandbox what it needs of the host to use one NVIDIA GPU."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

LIBRARIES = "/opt/gpu"

_SHARED_DEVICES = ("nvidiactl", "nvidia-uvm", "nvidia-uvm-tools")
_DRIVER = re.compile(r"lib(cuda|nvidia-(ml|ptxjitcompiler|nvvm\d*|gpucomp))\.so[.\d]*")


def arguments(unit: str) -> list[str]:
    """Return bwrap's arguments for the GPU and its driver, or none if the unit is not a device."""
    if not Path(f"/dev/nvidia{unit}").exists():
        return []
    result = ["--setenv", "LD_LIBRARY_PATH", LIBRARIES]
    for name in (f"nvidia{unit}", *_SHARED_DEVICES):
        result += ["--dev-bind-try", f"/dev/{name}", f"/dev/{name}"]
    for name, path in _driver().items():
        result += ["--ro-bind", str(path), f"{LIBRARIES}/{name}"]
    return result


@cache
def _driver() -> dict[str, Path]:
    """Return the driver's libraries by file name, from the folder that holds libcuda."""
    known = subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True).stdout
    listed = re.findall(r"libcuda\.so\.1 \(.*64.*\) => (.*)/", known)
    for folder in map(Path, [*filter(None, os.getenv("LD_LIBRARY_PATH", "").split(":")), *listed]):
        if (folder / "libcuda.so.1").exists():
            found = (path for path in folder.iterdir() if _DRIVER.fullmatch(path.name))
            return {path.name: path.resolve() for path in found if path.exists()}
    return {}
