"""This module reads which packages a built environment holds, from its files alone."""

import json
import re
from collections import defaultdict
from functools import lru_cache
from importlib.metadata import Distribution
from pathlib import Path

from sandbox.cache import COMPLETE
from sandbox.environments import PackageRequest
from sandbox.overlays import Pins, canonical
from sandbox.packages import Packages, this_platform

_PLAIN_SPEC = re.compile(r"([\w.-]+)(?:==?([\w.]+))?")


def installed(environment: Path) -> Packages:
    """Return the packages of an environment, which must be completely built."""
    return _read(environment, (environment / COMPLETE).stat().st_mtime_ns)


def cached_with(packages: Packages, cache_dir: Path) -> Path | None:
    """Return a cached environment that holds exactly these packages, if there is one."""
    wanted = packages.replace(image="") if packages.image else packages
    for records in sorted(cache_dir.absolute().glob("environments/*/conda-meta")):
        environment = records.parent
        if (environment / COMPLETE).exists() and installed(environment) == wanted:
            return environment
    return None


def holds_just(environment: Path, request: PackageRequest) -> bool:
    """Return whether the environment has the requested packages, their needs, and no more.

    It returns False too where only a solver could tell, as for a range of versions.
    """
    packages = installed(environment)
    held = {canonical(name): version for name, version in packages.versions.items()}
    reached = []
    for spec in (*request.conda, *request.pip):
        plain = _PLAIN_SPEC.fullmatch(spec)
        version = plain and held.get(canonical(plain[1]))
        if not (plain and version and f"{version}.".startswith(f"{plain[2] or version}.")):
            return False
        reached.append(canonical(plain[1]))
    needs = _needs(environment, packages)
    for name in reached:  # The list grows as it is read.
        reached += needs.pop(name, ())
    return held.keys() <= set(reached)


def added_by_pip(environment: Path) -> Pins:
    marks = environment.glob("lib/python*/site-packages/*.dist-info/INSTALLER")
    folders = {mark.parent.resolve() for mark in marks if mark.read_text().strip() == "pip"}
    if not folders:
        return {}
    # A conda package that was made with pip may still say so, but conda lists its files.
    listed = b"".join(record.read_bytes() for record in environment.glob("conda-meta/*.json"))
    added = [f for f in sorted(folders) if f"/{f.name}/INSTALLER".encode() not in listed]
    return {canonical(found.name): found.version for found in map(Distribution.at, added)}


def _needs(environment: Path, packages: Packages) -> dict[str, list[str]]:
    """Return the names of the packages that each package depends on."""
    specs: dict[str, list[str]] = defaultdict(list)
    for path in environment.glob("conda-meta/*.json"):
        specs[canonical(path.stem.rsplit("-", 2)[0])] += json.loads(path.read_bytes())["depends"]
    for found in map(Distribution.at, environment.glob("lib/python*/site-packages/*.dist-info")):
        if (name := canonical(found.name)) in packages.pip:
            specs[name] += [spec for spec in found.requires or () if "extra ==" not in spec]
    return {
        name: [canonical(re.split(r"[^\w.-]", spec)[0]) for spec in needed]
        for name, needed in specs.items()
    }


@lru_cache(maxsize=1024)
def _read(environment: Path, built_at: int) -> Packages:
    """Read the packages. `built_at` only keys the cache, as a folder may be built again."""
    records = (path.stem.rsplit("-", 2) for path in sorted(environment.glob("conda-meta/*.json")))
    conda = {name: f"{version}={build}" for name, version, build in records}
    return Packages(platform=this_platform(), conda=conda, pip=added_by_pip(environment))
