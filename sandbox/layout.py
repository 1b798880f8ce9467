"""This module writes bwrap's arguments for the folders and variables that a sandbox sees."""

import platform
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath

from sandbox import gpu_layout
from sandbox.environments import MOUNT_POINT, activation
from sandbox.kernel_files import resolved
from sandbox.protocol import Command, Limits, SandboxError
from sandbox.watchdog import BLOCK, SCRATCH_FOLDERS

USER_ID = 1000
HOME = "/home/agent"  # of a command that has a `home`
SYSTEM_FILES = {
    "/etc/passwd": f"agent:x:{USER_ID}:{USER_ID}::/tmp:/bin/bash\n",
    "/etc/group": f"agent:x:{USER_ID}:\n",
    "/etc/hosts": "127.0.0.1 localhost sandbox\n",
}
VARIABLES = {
    "HOME": "/tmp",
    "LANG": "C.UTF-8",
    "PYTHONUNBUFFERED": "1",  # A command that is stopped keeps what it printed.
    "PYTHONDONTWRITEBYTECODE": "1",
}
_LOADERS = {"x86_64": "/lib64/ld-linux-x86-64.so.2", "aarch64": "/lib/ld-linux-aarch64.so.1"}
_GLIBC = (
    *("libc.so.6", "libm.so.6", "libmvec.so.1", "libdl.so.2", "libpthread.so.0", "librt.so.1"),
    *("libutil.so.1", "libresolv.so.2", "libnsl.so.1", "libanl.so.1", "libnss_files.so.2"),
)
_activation = lru_cache(activation)  # An environment never changes once it is built.


def arguments(command: Command) -> list[str]:
    """Return the arguments for all that the command sees of the host, but for basic devices."""
    result = [*glibc(), "--ro-bind", str(command.environment.absolute()), str(MOUNT_POINT)]
    for alias in ("/bin", "/usr/bin"):
        result += ["--symlink", f"{MOUNT_POINT}/bin", alias]
    # Much of /proc asks only that the writer be root on the host, which a sandbox may be.
    gpu = gpu_layout.held_by(command)
    result += ["--proc", "/proc", "--dev", "/dev"]
    result += gpu_layout.proc_arguments() if gpu else ["--remount-ro", "/proc"]
    for folder in SCRATCH_FOLDERS:
        result += ["--size", str(scratch_size(command.limits)), "--tmpfs", folder]
    for inside, source in sorted(command.mounts.items()):
        result += ["--ro-bind", str(source.absolute()), inside]
    for inside, source in writable(command).items():
        result += ["--bind", str(source), inside]
    if gpu:
        result += gpu_layout.arguments(gpu)
    for name, value in variables(command).items():
        result += ["--setenv", name, value]
    return [*result, "--chdir", command.workdir]


def variables(command: Command) -> dict[str, str]:
    usual = _activation(command.environment) | VARIABLES | threads(1)
    driver = [gpu_layout.DRIVER] if gpu_layout.held_by(command) else []
    usual["PATH"] = ":".join([f"{MOUNT_POINT}/bin", *command.more_programs, *driver])
    home = {"HOME": HOME} if command.home else {}
    return {**usual, **home, **units(command), **command.variables}


def units(command: Command) -> dict[str, str]:
    """Return the variables that name the units which the command holds."""
    return {f"PAT_RESOURCE_{name.upper()}": unit for name, unit in command.held.items()}


def threads(count: int) -> dict[str, str]:
    """Return the variables by which BLAS, OpenMP and `nproc` learn how many threads to use."""
    return {f"{library}_NUM_THREADS": str(count) for library in ("OMP", "OPENBLAS", "MKL")}


@cache
def glibc() -> tuple[str, ...]:
    """Return the arguments that mount the C library and its locale, which conda's programs need."""
    mapped = [Path(line.split()[-1]) for line in Path("/proc/self/maps").read_text().splitlines()]
    folder = next((path.parent for path in mapped if path.match("libc[.-]*so*")), None)
    if folder is None:
        raise SandboxError("Sandboxes need a Linux with glibc, such as Debian, Ubuntu or Fedora.")
    paths = [Path(_LOADERS[platform.machine()]), *(folder / name for name in _GLIBC)]
    paths += Path("/usr/lib/locale").glob("C.*")
    return tuple(word for p in paths if p.exists() for word in ("--ro-bind", str(p), str(p)))


def scratch_size(limits: Limits) -> int:
    return max(BLOCK, min(limits.disk, limits.memory // 2))


def writable(command: Command) -> dict[str, Path]:
    """Map the sandbox's writable paths to host folders, and make any missing sub-folders."""
    home = {HOME: Path(resolved(command.home))} if command.home else {}
    _check_mounts(tuple(command.mounts), (*(command.folders or [command.writable_at]), *home))
    workspace = Path(resolved(command.workspace))
    if not command.folders:
        return {command.writable_at: workspace} | home
    for name in command.folders.values():
        if name in ("", ".", "..") or "/" in name or (workspace / name).is_symlink():
            raise SandboxError(f"{name!r} is not a plain sub-folder of {workspace}.")
        (workspace / name).mkdir(exist_ok=True)
    return {inside: workspace / name for inside, name in command.folders.items()} | home


@lru_cache
def _check_mounts(mounts: tuple[str, ...], writable_folders: tuple[str, ...]) -> None:
    for inside in mounts:
        # The mount point would be made by following whatever links a command left there.
        if any(PurePosixPath(inside).is_relative_to(folder) for folder in writable_folders):
            raise SandboxError(f"Cannot mount {inside} inside a writable folder.")
