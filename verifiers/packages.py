"""An agent can add wheels. Their pins are kept in a file that travels with its solution."""

import re
from dataclasses import replace
from pathlib import Path

from sandbox.files import Files, FilesError, collect
from sandbox.overlays import Pins, canonical, overlay, resolve
from sandbox.protocol import Command
from verifiers.config import EnvironmentConfig, ProblemConfig

PINS_FILE = "pat-requirements.txt"
MOUNT = "/opt/added"
MAX_PINS = 200
MAX_PINS_BYTES = 20_000

_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
_PIN = re.compile(rf"({_NAME})==([A-Za-z0-9.!+]{{1,50}})")
_REQUIREMENT = re.compile(rf"({_NAME})\s*((?:[<>=!~]=|[<>])\s*[\w.*+,<>=!~ ]{{1,100}})?", re.ASCII)


def added(config: EnvironmentConfig, pins: bytes, package: str, base: Path) -> bytes:
    """Add a package and its dependencies to the pins, or raise FilesError or SandboxError."""
    parsed = _REQUIREMENT.fullmatch(package.strip())
    if not parsed:
        raise FilesError('Name one package on PyPI, such as "networkx" or "networkx==3.4".')
    if not _allows(config, name := canonical(parsed[1])):
        raise FilesError(
            f"{name} may not be installed. These may: {', '.join(config.allow_install)}"
        )
    kept = {other: version for other, version in _read(pins).items() if other != name}
    wanted = [name + (parsed[2] or ""), *(other for other in kept if _allows(config, other))]
    found = resolve(base, wanted + _bounds(config, [name, *kept]), kept)
    return "".join(f"{each}=={version}\n" for each, version in sorted(found.items())).encode()


def with_added(command: Command, problem: ProblemConfig, files: Files, cache_dir: Path) -> Command:
    """Give the command the wheels that these files pin, or raise FilesError or SandboxError.

    Anyone can write the pins, so only allowed packages are taken from them, with what they need.
    """
    config = problem.environment
    pinned = _read(files[PINS_FILE].content) if config.allow_install and PINS_FILE in files else {}
    if not pinned:
        return command
    roots = [name for name in pinned if _allows(config, name)]
    folder, installed = overlay(
        command.environment, roots + _bounds(config, roots), pinned, cache_dir
    )
    if strays := sorted(pinned.keys() - installed - set(roots)):
        raise FilesError(f"{PINS_FILE} names {strays[0]}, which may not be installed.")
    variables = {**command.variables, "PYTHONPATH": MOUNT}
    return replace(command, mounts={**command.mounts, MOUNT: folder}, variables=variables)


def pins_in(folder: Path) -> Files:
    """Return the folder's file of pins, if it has one, or raise FilesError."""
    return collect(folder, [PINS_FILE], max_bytes=MAX_PINS_BYTES, max_files=1)


def _allows(config: EnvironmentConfig, name: str) -> bool:
    names = (re.split(r"[^\w.-]", each)[0] for each in config.allow_install)
    return config.allow_install == "*" or name in map(canonical, names)


def _bounds(config: EnvironmentConfig, names: list[str]) -> list[str]:
    """Return the version bounds that `allow_install` puts on these packages."""
    allowed = () if config.allow_install == "*" else config.allow_install
    parsed = filter(None, map(_REQUIREMENT.fullmatch, allowed))
    return [each[0] for each in parsed if each[2] and canonical(each[1]) in names]


def _read(pins: bytes) -> Pins:
    found = [_PIN.fullmatch(line) for line in pins.decode("utf-8-sig", "replace").split()]
    if not all(found) or len(found) > MAX_PINS:
        raise FilesError(f"{PINS_FILE} must hold up to {MAX_PINS} lines such as networkx==3.4.")
    return {canonical(pin[1]): pin[2] for pin in found if pin}
