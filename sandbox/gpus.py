"""This module finds the machine's NVIDIA GPUs and MIG devices, by each name that CUDA knows."""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path("/")  # of /dev, /proc and /sys
NAME = r"(?i)\d{1,4}(:\d{1,2})?|(GPU|MIG)-[\w/-]{1,60}"

_PATIENCE_SECONDS = 60
_MIG_LINE = re.compile(r"Device +(\d+): \(UUID: (MIG-[\w/-]+)\)")


@dataclass(frozen=True)
class Gpu:
    """This is what one command can hold: a whole GPU, or one MIG device of it."""

    unit: str
    """This is nvidia-smi's number for a GPU, such as "0", or "0:1" for its MIG device 1."""
    uuid: str
    devices: tuple[str, ...]
    """These files in /dev are its own."""
    other_uuids: tuple[str, ...] = ()
    """A MIG device also answers to its GPU's UUID, and to one made of that and its instances."""

    @property
    def is_mig(self) -> bool:
        return self.uuid.startswith("MIG-")


def find(unit: str) -> Gpu | None:
    return next((gpu for gpu in inventory() if gpu.unit == unit), None)


def visible() -> list[Gpu]:
    """Return the GPUs that CUDA_VISIBLE_DEVICES allows. As in CUDA, a bad name ends its list."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return list(inventory())
    found: list[Gpu] = []
    for name in listed.split(","):
        if not (meant := _meant_by(name.strip())):
            break
        found += meant
    return list(dict.fromkeys(found))


def usual_units() -> tuple[str, ...]:
    """Return the visible GPUs that this process may open."""
    return tuple(
        gpu.unit
        for gpu in visible()
        if all(os.access(ROOT / "dev" / device, os.R_OK) for device in gpu.devices)
    )


def units_named(names: Sequence[str]) -> tuple[str, ...]:
    """Return the units that a person means by these numbers and UUIDs, or raise ValueError."""
    found = []
    for name in names:
        meant = _meant_by(name)
        if not meant:
            has = ", ".join(gpu.unit for gpu in inventory()) or "none"
            raise ValueError(
                f"names the GPU {name}, which this machine lacks. It has {has} (see nvidia-smi -L)"
            )
        if not (allowed := [gpu.unit for gpu in meant if gpu in visible()]):
            raise ValueError(f"names the GPU {name}, which CUDA_VISIBLE_DEVICES leaves out")
        found += allowed
    return tuple(dict.fromkeys(found))


def _meant_by(name: str) -> list[Gpu]:
    """Look up a number, or the start of just one UUID. A GPU stands for all its MIG devices."""
    if not re.fullmatch(NAME, name):
        return []
    if name[0].isdigit():
        return [gpu for gpu in inventory() if name in (gpu.unit, gpu.unit.partition(":")[0])]
    known = {uuid for gpu in inventory() for uuid in (gpu.uuid, *gpu.other_uuids)}
    fitting = [uuid for uuid in known if uuid.lower().startswith(name.lower())]
    if len(fitting) != 1:
        return []
    return [gpu for gpu in inventory() if fitting[0] in (gpu.uuid, *gpu.other_uuids)]


@cache
def inventory() -> tuple[Gpu, ...]:
    """List the GPUs. A worker in a container may have no nvidia-smi, and then sees no MIG."""
    try:
        return tuple(_told_by_nvidia_smi())
    except (OSError, subprocess.SubprocessError, ElementTree.ParseError):
        return tuple(_told_by_the_kernel())


def _told_by_nvidia_smi() -> Iterator[Gpu]:
    for number, card in enumerate(ElementTree.fromstring(_nvidia_smi("-q", "-x")).findall("gpu")):
        uuid, minor = card.findtext("uuid", ""), card.findtext("minor_number", "")
        if card.findtext("mig_mode/current_mig") == "Enabled":
            yield from _mig_devices(card, number, uuid, minor)
        else:
            yield Gpu(str(number), uuid, (f"nvidia{minor}",))


def _mig_devices(card: ElementTree.Element, number: int, uuid: str, minor: str) -> Iterator[Gpu]:
    """Yield a GPU's MIG devices. Each is opened through two capabilities, which are devices too."""
    listing = _nvidia_smi("-L").partition(uuid)[2].partition("\nGPU ")[0]
    uuids = dict(_MIG_LINE.findall(listing))
    minors = (ROOT / "proc/driver/nvidia-caps/mig-minors").read_text()
    capabilities = dict(line.split() for line in minors.splitlines())
    for device in card.findall("mig_devices/mig_device"):
        index, gi, ci = (
            device.findtext(key, "") for key in ("index", "gpu_instance_id", "compute_instance_id")
        )
        needed = f"gpu{minor}/gi{gi}/access", f"gpu{minor}/gi{gi}/ci{ci}/access"
        files = (f"nvidia-caps/nvidia-cap{capabilities[name]}" for name in needed)
        names = uuid, f"MIG-{uuid}/{gi}/{ci}"
        yield Gpu(f"{number}:{index}", uuids[index], (f"nvidia{minor}", *files), names)


def _nvidia_smi(*options: str) -> str:
    return subprocess.check_output(
        ["nvidia-smi", *options],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        timeout=_PATIENCE_SECONDS,
    ).decode(errors="replace")


def _told_by_the_kernel() -> Iterator[Gpu]:
    """Yield the GPUs by their address on the bus, which is how nvidia-smi numbers them."""
    for number, path in enumerate(sorted(ROOT.glob("proc/driver/nvidia/gpus/*/information"))):
        facts = dict(re.findall(r"(?m)^([\w ]+):\s+(\S+)", path.read_text()))
        yield Gpu(str(number), facts["GPU UUID"], (f"nvidia{facts['Device Minor']}",))
