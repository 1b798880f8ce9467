"""An environment is the read-only software that a command finds in its sandbox."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from sandbox.cache import build_once, fingerprint
from sandbox.conda import populate
from sandbox.protocol import ProgressCallback, SandboxError, silent

MOUNT_POINT = Path("/opt/env")
BASE = (
    *("python=3.12", "pip", "numpy", "scipy"),
    *("bash", "coreutils", "diffutils", "findutils", "gawk", "grep", "gzip", "patch"),
    *("procps-ng", "sed", "tar", "which"),
)
# This matches a name with extras, versions and markers. An option, path or URL could make pip run a
# setup.py outside the sandbox.
REQUIREMENT = re.compile(r"[A-Za-z0-9][\w.\-\[\], <>=!~*+()]*(;[\w.\- <>=!~()'\"]+)?", re.ASCII)
ARCHIVE = re.compile(r"\.(whl|zip|tar|tgz|tbz|txz|tlz|gz|bz2|xz|lz|lzma)\s*($|[\[;])", re.I)
EXPORTED_PATH = re.compile(r'(?m)^export (\w+)="?\$\{?CONDA_PREFIX\}?([\w./-]*)"?$')


@dataclass(frozen=True)
class PackageRequest:
    """A request lists the packages for an environment, sorted so that equal requests are equal."""

    conda: list[str]
    pip: list[str]

    @classmethod
    def of(cls, *, pip: Sequence[str] = (), conda: Sequence[str] = ()) -> "PackageRequest":
        """Add these packages to the base. Raise SandboxError for a bad pip requirement."""
        return cls(_with_base(conda), checked(pip))


def prepare(
    cache_dir: Path,
    *,
    pip: Sequence[str] = (),
    conda: Sequence[str] = (),
    progress: ProgressCallback = silent,
) -> Path:
    """Return an environment with Python, NumPy, SciPy, shell tools and these packages.

    It is built once, and pip installs only wheels. A failure raises SandboxError.
    """
    request = PackageRequest.of(pip=pip, conda=conda)
    specs, requirements = request.conda, request.pip
    plain = _environment(cache_dir, specs, [], progress)
    if not requirements or _satisfies(plain, requirements):
        return plain
    return _environment(cache_dir, specs, requirements, progress)


def checked(pip: Sequence[str]) -> list[str]:
    """Sort the requirements. Raise SandboxError if one is more than a name and versions."""
    requirements = sorted({requirement.strip() for requirement in pip})
    for requirement in requirements:
        if not REQUIREMENT.fullmatch(requirement) or ARCHIVE.search(requirement):
            raise SandboxError(
                f"{requirement!r} is not a pip requirement that a sandbox can have. "
                "Give a name and perhaps a version, such as 'networkx>=3'."
            )
    return requirements


def finish(prefix: Path, requirements: list[str], *pip_options: str) -> None:
    """Add pip's packages and bytecode to a conda prefix, or raise SandboxError."""
    for alias, program in {"sh": "bash", "awk": "gawk"}.items():
        if not (prefix / "bin" / alias).exists():
            (prefix / "bin" / alias).symlink_to(program)
    if requirements:
        _add_wheels(prefix, requirements, pip_options)
    _compile_bytecode(prefix)


@lru_cache(maxsize=64)
def activation(environment: Path) -> dict[str, str]:
    """Return the variables that conda packages export. Their scripts are read, but never run."""
    scripts = sorted(environment.glob("etc/conda/activate.d/*.sh"))
    found = (EXPORTED_PATH.findall(script.read_text(errors="replace")) for script in scripts)
    return {name: f"{MOUNT_POINT}{path}" for pairs in found for name, path in pairs}


def unpack_wheel(requirement: str, folder: Path, cache_dir: Path) -> None:
    """Fetch one package into a folder without its dependencies, or raise SandboxError."""
    pip_install(
        prepare(cache_dir),
        ["--no-deps", f"--target={folder}", requirement],
        f"Could not fetch {requirement}:",
        remedy="Check that this machine can reach PyPI.",
    )


def pip_install(
    prefix: Path,
    arguments: Sequence[str],
    failure: str,
    *,
    remedy: str = "",
    refusal: type[Exception] = SandboxError,
) -> str:
    """Run `pip install` for wheels only, and return what it printed.

    It raises SandboxError if the index can't be reached, and `refusal` on any other failure. The
    message is `failure`, pip's errors without their addresses, and `remedy`.
    """
    options = ("--quiet", "--only-binary=:all:", "--no-input", "--no-user")
    done = _run_python(prefix, "-m", "pip", "install", *options, *arguments)
    if done.returncode != 0:
        # Show only pip's errors: its other lines may hold the address of an index, with a key.
        errors = [line for line in done.stderr.splitlines() if line.startswith("ERROR")]
        cause = re.sub(r"\w+://\S+", "…", " ".join(errors))[-500:]
        unreachable = "Retrying" in done.stderr or "OSError" in done.stderr
        raise (SandboxError if unreachable else refusal)(f"{failure} {cause}\n{remedy}".strip())
    return done.stdout


def _with_base(conda: Sequence[str]) -> list[str]:
    """Add these specs to the base. A spec that picks a version of Python replaces the base's."""
    specs = {*BASE, *(spec.strip() for spec in conda)} - {"python"}
    if sum(bool(re.match(r"python\s*[ <>=!~]", spec)) for spec in specs) > 1:
        specs.remove(BASE[0])
    return sorted(specs)


def _environment(
    cache_dir: Path, specs: list[str], requirements: list[str], progress: ProgressCallback
) -> Path:
    def build(prefix: Path) -> None:
        names = ["Python", "NumPy", "SciPy", *(s for s in specs if s not in BASE), *requirements]
        progress(f"Building a sandbox environment with {', '.join(names)} (first time only)")
        # The toolchain adds numba, which can lag behind the newest NumPy by months.
        populate(prefix, specs, cache_dir, seen_at=MOUNT_POINT, room_for="numba")
        finish(prefix, requirements)

    return build_once(cache_dir / "environments" / fingerprint(specs, requirements), build)


def _satisfies(environment: Path, requirements: list[str]) -> bool:
    """Return whether pip would have nothing to add. The answer is cached, as it takes a second."""

    def ask(folder: Path) -> None:
        check = ("install", "--isolated", "--dry-run", "--no-index", "--only-binary=:all:")
        answer = _run_python(environment, "-m", "pip", *check, *requirements)
        if answer.returncode == 0 and "Would install" not in answer.stdout:
            (folder / "satisfied").touch()

    name = f"{environment.name}-has-{fingerprint(requirements)}"
    return (build_once(environment.with_name(name), ask) / "satisfied").exists()


def _add_wheels(prefix: Path, requirements: list[str], options: Sequence[str]) -> None:
    before = {script: script.lstat().st_ctime_ns for script in (prefix / "bin").iterdir()}
    pip_install(
        prefix,
        ["--no-compile", *options, *requirements],
        f"Could not install {', '.join(requirements)}:",
        remedy="Check the names and versions, and that this machine can reach PyPI. "
        "Only wheels are installed: ask for a package that has none from conda-forge.",
    )
    # pip starts each script with the path of the Python that ran it, which is the host's.
    for script in (prefix / "bin").iterdir():
        if before.get(script) != script.lstat().st_ctime_ns and not script.is_symlink():
            content = script.read_bytes()
            if content.startswith(b"#!") and bytes(prefix) in content:
                script.write_bytes(content.replace(bytes(prefix), bytes(MOUNT_POINT)))


def _compile_bytecode(prefix: Path) -> None:
    """Compile the libraries now: on a read-only mount, Python would compile at every import."""
    libraries = {str(path.resolve()) for path in prefix.glob("lib/python3.*")}
    # The exit status says nothing: some packages ship files that aren't meant to compile.
    options = ("-qq", "-j0", "-x", r"/(tests|idlelib)/")
    # Without -S, the .pth files of the wheels just installed would run outside the sandbox.
    _run_python(prefix, "-S", "-m", "compileall", *options, *libraries)


def _run_python(prefix: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [prefix / "bin" / "python", "-I", *arguments],
        cwd=prefix,
        env={**os.environ, "PIP_REQUIRE_VIRTUALENV": "0"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
