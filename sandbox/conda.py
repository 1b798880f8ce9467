"""This module installs programs from conda-forge into the cache, without conda or root."""

import asyncio
import shutil
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import platformdirs

from sandbox.cache import build_once, fingerprint
from sandbox.protocol import ProgressCallback, SandboxError, silent

if TYPE_CHECKING:  # rattler is slow to import, and not needed once the cache is warm.
    from rattler import Gateway, RepoDataRecord

CHANNEL = "conda-forge"
# Programs are built with 255 bytes of room for the path that they are installed at.
LONGEST_PREFIX = 250

T = TypeVar("T")


class Unsolvable(SandboxError):
    """conda-forge answered, and has no packages that meet all that was asked."""


def find_program(
    name: str, package: str, cache_dir: Path, progress: ProgressCallback = silent
) -> Path:
    """Return the program from PATH, or else install it from this conda-forge package."""
    if found := shutil.which(name):
        return Path(found).absolute()
    program = install([package], cache_dir, progress) / "bin" / name
    if not program.exists():
        raise SandboxError(f"conda-forge's {package} has no {name}. Install {name} on PATH.")
    return program


def install(specs: Sequence[str], cache_dir: Path, progress: ProgressCallback = silent) -> Path:
    """Return a prefix that holds these packages. Only the first call for them needs the network."""

    def build(prefix: Path) -> None:
        progress(f"Installing {', '.join(specs)} from conda-forge (first time only)")
        populate(prefix, specs, cache_dir, seen_at=_short_path(prefix))

    return _short_path(build_once(cache_dir / "programs" / fingerprint(sorted(set(specs))), build))


def _short_path(prefix: Path) -> Path:
    """Return the prefix, or a shorter link to it if its path is too long for conda's programs."""
    if len(bytes(prefix)) <= LONGEST_PREFIX:
        return prefix
    folder = platformdirs.user_cache_path("pat") / "links" / fingerprint(str(prefix))
    if len(bytes(folder / "prefix")) > LONGEST_PREFIX:
        raise SandboxError(f"{prefix} is too long a path. Set PAT_CACHE_DIR to a shorter one.")
    return build_once(folder, lambda folder: (folder / "prefix").symlink_to(prefix)) / "prefix"


def populate(
    prefix: Path, specs: Sequence[str], cache_dir: Path, *, seen_at: Path, room_for: str = ""
) -> None:
    """Install packages into `prefix`, to be run from `seen_at`. None of their scripts is run.

    If the package `room_for` can be had beside them, they get versions that it works with. It is
    not installed.
    """
    gateway, fitting = _gateway(cache_dir), []
    if room_for:
        with suppress(Unsolvable):
            records = _solve([*specs, room_for], gateway)
            fitting = [_spec(record.name.normalized, str(record.version)) for record in records]
    _install(_solve(specs, gateway, fitting), prefix, cache_dir, seen_at)


def populate_exactly(
    prefix: Path, pins: Mapping[str, str], cache_dir: Path, *, seen_at: Path
) -> None:
    """Install exactly the packages in `pins`, each given as `version=build`.

    They are not solved again: conda-forge edits what old packages depend on, so a set that once
    fitted may no longer seem to.
    """
    import rattler

    specs, platforms = (
        [_spec(*pin) for pin in pins.items()],
        [rattler.Subdir.current(), rattler.Subdir("noarch")],
    )
    asking = _gateway(cache_dir).query([CHANNEL], platforms, specs, recursive=False)
    offered = (record for records in _run(asking) for record in records)
    found = {r.name.normalized: r for r in offered if pins[r.name.normalized] == _pin(r)}
    if gone := [
        f"{name} {pin.replace('=', ' ')}" for name, pin in pins.items() if name not in found
    ]:
        raise SandboxError(f"conda-forge no longer offers {', '.join(gone)}.")
    # Names that start with __ are needs of the machine. CUDA is not checked, as agents may work
    # where there is no GPU.
    needs = {need for record in found.values() for need in record.depends if need.startswith("__")}
    needs -= {need for need in needs if need.startswith("__cuda")}
    _run(rattler.solve([], sorted(needs), virtual_packages=rattler.VirtualPackage.detect()))
    _install(list(found.values()), prefix, cache_dir, seen_at)


def solver(
    specs: Sequence[str], cache_dir: Path
) -> Callable[[Sequence[tuple[str, str]]], dict[str, str]]:
    """Return a function that solves `specs`, and gives each package's `version=build`.

    The function takes pins, each a name with a version or `version=build`. A pin applies only if
    its package is needed. The function raises Unsolvable if no set of packages fits.
    """
    gateway = _gateway(cache_dir)  # it keeps what it has read of the index

    def solve(pins: Sequence[tuple[str, str]]) -> dict[str, str]:
        records = _solve(specs, gateway, [_spec(*pin) for pin in pins])
        return dict(sorted((record.name.normalized, _pin(record)) for record in records))

    return solve


def _spec(name: str, pin: str) -> str:
    return f"{name} =={pin.replace('=', ' ')}"


def _pin(record: "RepoDataRecord") -> str:
    return f"{record.version}={record.build}"


def _solve(
    specs: Sequence[str], gateway: "Gateway", constraints: Sequence[str] = ()
) -> list["RepoDataRecord"]:
    import rattler

    solving = rattler.solve(
        [CHANNEL],
        specs,
        gateway=gateway,
        virtual_packages=rattler.VirtualPackage.detect(),
        constraints=constraints,
    )
    return _run(solving)


def _install(records: list["RepoDataRecord"], prefix: Path, cache_dir: Path, seen_at: Path) -> None:
    import rattler

    installing = rattler.install(
        records,
        prefix,
        cache_dir=cache_dir.absolute() / "conda" / "packages",
        alternative_target_prefix=seen_at,
        execute_link_scripts=False,
        show_progress=False,
    )
    _run(installing)


def _gateway(cache_dir: Path) -> "Gateway":
    import rattler

    return rattler.Gateway(cache_dir=cache_dir.absolute() / "conda" / "repodata")


def _run(work: Coroutine[Any, Any, T]) -> T:
    from rattler.exceptions import SolverError

    try:
        return asyncio.run(work)
    except Exception as error:  # rattler's exceptions have no narrower base in common.
        raise (Unsolvable if isinstance(error, SolverError) else SandboxError)(
            f"Could not install from conda-forge: {str(error).strip()[:1500]}\n"
            "Check the packages' names and versions, and that this machine can reach conda-forge."
        ) from error
