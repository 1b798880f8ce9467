"""A made-up machine has three GPUs, of which the last is split by MIG.

Its devices are links to /dev/zero, and their minor numbers are not the GPUs' numbers.
"""

import os
from pathlib import Path

from sandbox import gpu_layout, gpus

UUIDS = [
    f"GPU-{start}-1f2e-3d4c-5b6a-0123456789ab" for start in ("aa11aa11", "aa22bb22", "cc33cc33")
]
MIGS = [f"MIG-{start}-1f2e-3d4c-5b6a-0123456789ab" for start in ("dd44dd44", "ee55ee55")]
MINORS = [2, 0, 1]

_INSTANCES = "".join(
    f"<mig_device><index>{index}</index><gpu_instance_id>{gi}</gpu_instance_id>"
    "<compute_instance_id>0</compute_instance_id></mig_device>"
    for index, gi in enumerate((3, 5))
)
_CARDS = "".join(
    f"<gpu><mig_mode><current_mig>{mode}</current_mig></mig_mode><mig_devices>{devices}"
    f"</mig_devices><uuid>{uuid}</uuid><minor_number>{minor}</minor_number></gpu>"
    for uuid, minor, mode, devices in zip(
        UUIDS, MINORS, ("N/A", "Disabled", "Enabled"), ("None", "None", _INSTANCES), strict=True
    )
)
_LISTING = "\n".join(
    [f"GPU {number}: NVIDIA A100-SXM4-40GB (UUID: {uuid})" for number, uuid in enumerate(UUIDS)]
    + [f"  MIG 2g.10gb     Device  {index}: (UUID: {uuid})" for index, uuid in enumerate(MIGS)]
)
_NVIDIA_SMI = f"""#!/bin/bash
case "$*" in
    -L) echo '{_LISTING}' ;;
    "-q -x") echo '<?xml version="1.0" ?><nvidia_smi_log>{_CARDS}</nvidia_smi_log>' ;;
    *) exit 2 ;;
esac
"""
_CAPABILITIES = {"gi3/access": 165, "gi3/ci0/access": 166, "gi5/access": 183, "gi5/ci0/access": 184}


def make_up_gpus(root: Path, monkeypatch):
    """Fill the folder, and have pat take it for the machine. A fixture must then call `forget`."""
    files = {
        "bin/nvidia-smi": _NVIDIA_SMI,
        "lib/libcuda.so.1": "",
        "lib/libunrelated.so.1": "",
        "sys/module/nvidia/initstate": "live\n",
        "sys/module/nvidia_uvm/initstate": "live\n",
        "sys/devices/system/node/node0/cpumap": "3\n",
        "sys/class/net/eth0/address": "00:11:22:33:44:55\n",
        "proc/driver/nvidia-caps/mig-minors": "config 1\nmonitor 2\n"
        + "".join(f"gpu1/{name} {minor}\n" for name, minor in _CAPABILITIES.items()),
    }
    for number, (uuid, minor) in enumerate(zip(UUIDS, MINORS, strict=True)):
        facts = f"Model: \t\t NVIDIA A100\nGPU UUID: \t {uuid}\nDevice Minor: \t {minor}\n"
        files[f"proc/driver/nvidia/gpus/0000:0{number}:00.0/information"] = facts
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "bin/nvidia-smi").chmod(0o755)
    (root / "dev/nvidia-caps").mkdir(parents=True)
    capabilities = [f"-caps/nvidia-cap{minor}" for minor in (1, *_CAPABILITIES.values())]
    for name in (*MINORS, "ctl", "-uvm", "-modeset", *capabilities):
        (root / f"dev/nvidia{name}").symlink_to("/dev/zero")
    monkeypatch.setattr(gpus, "ROOT", root)
    monkeypatch.setenv("PATH", f"{root}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(root / "lib"))
    for name in ("CUDA_VISIBLE_DEVICES", "PAT_RESOURCES"):
        monkeypatch.delenv(name, raising=False)
    forget()


def forget():
    gpus.inventory.cache_clear()
    gpu_layout._driver.cache_clear()
