"""Reads which packages a built environment holds, from its files alone."""

from functools import lru_cache
from importlib.metadata import Distribution
from pathlib import Path

from sandbox.cache import COMPLETE
from sandbox.overlays import Pins, canonical
from sandbox.packages import Packages, this_platform


def installed(environment: Path) -> Packages:
    """Of an environment that is complete."""
    return _read(environment, (environment / COMPLETE).stat().st_mtime_ns)


def cached_with(packages: Packages, cache_dir: Path) -> Path | None:
    """An environment that holds just these, whatever it was built for."""
    wanted = packages.but(image="") if packages.image else packages
    for records in sorted(cache_dir.absolute().glob("environments/*/conda-meta")):
        environment = records.parent
        if (environment / COMPLETE).exists() and installed(environment) == wanted:
            return environment
    return None


def added_by_pip(environment: Path) -> Pins:
    marks = environment.glob("lib/python*/site-packages/*.dist-info/INSTALLER")
    folders = {mark.parent.resolve() for mark in marks if mark.read_text().strip() == "pip"}
    if not folders:
        return {}
    # A conda package that was made with pip may still say so, but conda lists its files.
    listed = b"".join(record.read_bytes() for record in environment.glob("conda-meta/*.json"))
    added = [f for f in sorted(folders) if f"/{f.name}/INSTALLER".encode() not in listed]
    return {canonical(found.name): found.version for found in map(Distribution.at, added)}


@lru_cache(maxsize=1024)
def _read(environment: Path, built_at: int) -> Packages:
    """The time is only the cache's key, as a folder may be built again with other versions."""
    records = (path.stem.rsplit("-", 2) for path in sorted(environment.glob("conda-meta/*.json")))
    conda = {name: f"{version}={build}" for name, version, build in records}
    return Packages(platform=this_platform(), conda=conda, pip=added_by_pip(environment))
