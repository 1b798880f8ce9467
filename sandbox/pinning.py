"""This module rebuilds an environment's packages exactly, or as nearly as a new request allows."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from sandbox import conda, environments, inventory, overlays
from sandbox.cache import build_once, fingerprint
from sandbox.environments import MOUNT_POINT, PackageRequest
from sandbox.files import FilesError
from sandbox.packages import Packages, this_platform
from sandbox.protocol import ProgressCallback, SandboxError, silent

# Where not all versions can be kept, these are the last to change.
FOREMOST = ("python", "numpy", "scipy")
PLAIN_VERSION = re.compile(r"\d+(\.\d+)*")  # one that conda and pip write alike

Pin = tuple[str, str]  # a name, and a version or `version=build`


def reproduce(
    packages: Packages,
    request: PackageRequest,
    cache_dir: Path,
    progress: ProgressCallback = silent,
) -> Path:
    """Return an environment with exactly these packages, or raise SandboxError.

    On another platform it has the same versions in that platform's builds, and the request says
    which packages are needed there.
    """
    if packages.platform != this_platform():
        packages = _ported(packages, request, cache_dir, progress)
    return _exactly(packages, cache_dir, progress)


def nearest(
    packages: Packages,
    request: PackageRequest,
    cache_dir: Path,
    progress: ProgressCallback = silent,
) -> Packages:
    """Meet the request while keeping each version that still fits, or raise SandboxError."""
    pins = _by_rank(packages.pip | packages.conda_versions)
    if packages.platform == this_platform():
        pins += _by_rank(packages.conda)  # the builds too, once the versions are settled
    solved = _with_all_that_fit(conda.solver(request.conda, cache_dir), pins, conda.Unsolvable)
    found = Packages(platform=this_platform(), conda=solved)
    return found.replace(pip=_nearest_pip(packages, found, request.pip, cache_dir, progress))


def _nearest_pip(
    before: Packages,
    base: Packages,
    requirements: list[str],
    cache_dir: Path,
    progress: ProgressCallback,
) -> overlays.Pins:
    """Return what pip should add to the base. Conda's packages are pinned against it too."""
    was = before.conda_versions
    moved = {name: now for name, now in base.conda_versions.items() if now != was.get(name)}
    pins = (was | moved).items()
    usable = {name: v for name, v in pins if name[0].isalpha() and PLAIN_VERSION.fullmatch(v)}
    added = {name: version for name, version in before.pip.items() if name not in moved}
    replaced = added.keys() & base.conda.keys()
    if not requirements and not replaced:
        return {}
    environment, had = _exactly(base, cache_dir, progress), base.conda_versions

    def resolve(kept: list[Pin]) -> overlays.Pins:
        still_replaced = [name for name, _ in kept if name in replaced]
        return had | overlays.resolve(environment, [*requirements, *still_replaced], dict(kept))

    try:
        found = _with_all_that_fit(resolve, _by_rank(usable | added), FilesError)
    except FilesError as error:
        raise SandboxError(
            f"Could not install {', '.join(requirements)}: {error}\nCheck the names and versions."
        ) from error
    return {name: version for name, version in found.items() if version != had.get(name)}


def _exactly(packages: Packages, cache_dir: Path, progress: ProgressCallback) -> Path:
    if found := inventory.cached_with(packages, cache_dir):
        return found

    def build(prefix: Path) -> None:
        progress("Building a sandbox environment with the recorded packages (first time only)")
        conda.populate_exactly(prefix, packages.conda, cache_dir, seen_at=MOUNT_POINT)
        pins = [f"{name}=={version}" for name, version in packages.pip.items()]
        environments.finish(prefix, environments.checked(pins), "--no-deps")
        # To pip, 1.0+cpu is a match for 1.0.
        if others := inventory.added_by_pip(prefix).items() - packages.pip.items():
            raise SandboxError(f"pip installed {' '.join(min(others))}, which is not one of them.")

    name = fingerprint("exactly", sorted(packages.conda.items()), sorted(packages.pip.items()))
    try:
        return build_once(cache_dir / "environments" / name, build)
    except SandboxError as error:
        raise SandboxError(
            f"The recorded packages could not be installed again. {error}\n"
            "No other versions are used in their place. If these are gone for good, copy the "
            "cache's environments folder from a machine that has them, or launch a new run."
        ) from error


def _ported(
    packages: Packages, request: PackageRequest, cache_dir: Path, progress: ProgressCallback
) -> Packages:
    """Return the same versions for this platform. The answer is cached, so it never changes."""

    def port(folder: Path) -> None:
        found = nearest(packages, request, cache_dir, progress)
        had, has = packages.versions, found.versions
        if lost := [
            f"{n} {version}" for n, version in had.items() if has.get(n, version) != version
        ]:
            raise SandboxError(
                f"The packages were recorded on {packages.platform}, and {found.platform} can't "
                f"have {', '.join(lost)}. Use a {packages.platform} machine."
            )
        (folder / "packages.json").write_text(found.model_dump_json())

    recipe = (
        sorted(packages.conda.items()),
        sorted(packages.pip.items()),
        request.conda,
        request.pip,
    )
    folder = build_once(cache_dir / "environments" / f"ported-{fingerprint(*recipe)}", port)
    return Packages.model_validate_json((folder / "packages.json").read_text())


def _by_rank(pins: Mapping[str, str]) -> list[Pin]:
    rank = {name: place for place, name in enumerate(FOREMOST)}
    return sorted(pins.items(), key=lambda pin: (rank.get(pin[0], len(rank)), pin))


def _with_all_that_fit(
    solve: Callable[[list[Pin]], dict[str, str]], pins: list[Pin], unfit: type[Exception]
) -> dict[str, str]:
    """Return the solution that keeps each pin which fits with the pins before it.

    A solver's own preferences would not do: it may give up an old version to get the newest of
    another package.
    """
    with suppress(unfit):
        return solve(pins)
    kept: list[Pin] = []
    solution = solve(kept)
    for name, wanted in pins:
        with suppress(unfit):
            found = solution.get(name, wanted)
            if wanted not in (found, found.partition("=")[0]):
                solution = solve([*kept, (name, wanted)])
            kept.append((name, wanted))
    return solution
