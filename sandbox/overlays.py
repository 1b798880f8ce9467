"""An overlay adds wheels to an environment. The host unpacks them, but never runs their code.

FilesError means that there are no such wheels, and SandboxError that they could not be fetched.
"""

import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from sandbox.cache import build_once, fingerprint
from sandbox.environments import ARCHIVE, pip_install
from sandbox.files import FilesError
from sandbox.protocol import SandboxError

MAX_BYTES = 8 * 10**9

Pins = dict[str, str]  # versions, by canonical name


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def resolve(base: Path, requirements: Sequence[str], constraints: Pins) -> Pins:
    """Return the versions that pip would add to the environment."""
    if not requirements:
        return {}
    if any(map(ARCHIVE.search, requirements)):
        raise SandboxError("Only packages on PyPI can be installed, by name.")
    with tempfile.NamedTemporaryFile("w") as file:
        file.write("".join(f"{name}=={version}\n" for name, version in constraints.items()))
        file.flush()
        report = _pip(base, "--dry-run", "--report=-", "--constraint", file.name, *requirements)
    chosen = (each["metadata"] for each in json.loads(report)["install"])
    return {canonical(each["name"]): each["version"] for each in chosen}


def overlay(
    base: Path, requirements: Sequence[str], constraints: Pins, cache_dir: Path
) -> tuple[Path, set[str]]:
    """Return a folder for PYTHONPATH, which is built once, and the names of its packages."""

    def build(home: Path) -> None:
        pins = resolve(base, requirements, constraints)
        (home / "site").mkdir()
        if pins:
            exact = (f"{name}=={version}" for name, version in pins.items())
            _pip(base, "--no-deps", f"--target={home / 'site'}", *exact)
        if sum(path.lstat().st_size for path in home.rglob("*")) > MAX_BYTES:
            raise SandboxError(f"Those packages take over {MAX_BYTES // 10**9} GB.")
        (home / "names").write_text(" ".join(pins))

    name = fingerprint(base.name, sorted(requirements), sorted(constraints.items()))
    home = build_once(cache_dir / "overlays" / name, build)
    return home / "site", set((home / "names").read_text().split())


def _pip(base: Path, *arguments: str) -> str:
    failure = "pip could not install that from wheels."
    return pip_install(base, arguments, failure, refusal=FilesError)
