"""This module reads pat's settings from the environment and `.env`, without Django or a server."""

import hashlib
import os
import re
import secrets
import stat
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, urlsplit

import platformdirs

from inputs.env_file import Unreadable
from inputs.quantities import parse_size
from pat_web import env_file, shared_servers
from sandbox import gpus
from sandbox.protocol import GPU
from sandbox.resources import Resources, parse, usable_memory

NO_SANDBOX = "workers"  # this machine starts none, and its commands ask a worker
SANDBOXES = ("bubblewrap", "docker", NO_SANDBOX)
SLURM_REQUEST = Path("slurm/request.json")  # in the data folder, from `pat slurm start` to `stop`
MAX_SLOTS = 100_000
# A socket's path holds 107 bytes, and several parsers of addresses and lists read it.
USABLE_SOCKET_DIR = re.compile(r"[\w./-]{1,85}", re.ASCII)


class SetupError(Exception):
    """pat can't run here as things are. The text names the cause and the remedy."""


class SettingError(SetupError):
    """The user asked for something that can't be had: a bad value, a port or folder in use."""


@dataclass(frozen=True)
class Config:
    data_dir: Path
    cache_dir: Path
    sandbox: str
    agent_slots: int
    program_memory: int
    evaluation_slots: int
    min_free_disk: int
    resources: Resources
    toolchain: bool
    wait_for_workers: bool
    public_url: str
    allowed_hosts: tuple[str, ...]
    servers_host: str
    external_database_url: str | None = field(repr=False)
    external_redis_url: str | None = field(repr=False)
    given_secret_key: str | None = field(repr=False)

    @property
    def socket_dir(self) -> Path:
        """Return the private servers' socket folder, which is the same in every process."""
        inside = self.data_dir / "sockets"
        if USABLE_SOCKET_DIR.fullmatch(str(inside)):
            return inside
        digest = hashlib.sha256(bytes(self.data_dir)).hexdigest()[:16]
        outside = Path(f"/tmp/pat-{os.getuid()}-{digest}")
        if os.path.lexists(outside) and outside.lstat().st_uid != os.getuid():
            raise SetupError(
                f"{outside} belongs to another user. Have it removed, or change PAT_DATA_DIR."
            )
        return outside

    def require_sandbox(self) -> str:
        """Return the kind of sandbox to open. It raises SettingError if this machine has none."""
        if self.sandbox == NO_SANDBOX:
            raise SettingError(
                f"This command needs a sandbox, and PAT_SANDBOX is {NO_SANDBOX} here. Run it on a "
                "worker's machine, such as the service `evaluations` under Compose."
            )
        return self.sandbox

    @property
    def added_problems(self) -> Path:
        return self.data_dir / "added"

    @property
    def database_url(self) -> str:
        host = quote(str(self.socket_dir), safe="")
        return self.external_database_url or f"postgresql://pat@{host}:5432/pat"

    @property
    def redis_url(self) -> str:
        if self.external_redis_url:
            return self.external_redis_url
        shared = shared_servers.read(self.data_dir)  # Redis has one password for all its sockets
        password = f":{shared.redis_password}@" if shared else ""
        return f"unix://{password}{self.socket_dir}/redis.sock"

    @property
    def secret_key(self) -> str:
        """Return PAT_SECRET_KEY, or else the data folder's key, which the first use makes."""
        if self.given_secret_key:
            return self.given_secret_key
        path = self.data_dir / "secret_key"
        self.make_data_dir()
        if not path.exists():
            # The key is linked into place, so that racing processes all read the same, whole key.
            with tempfile.NamedTemporaryFile("w", dir=self.data_dir) as draft:
                draft.write(secrets.token_urlsafe(48))
                draft.flush()
                os.fsync(draft.fileno())
                with suppress(FileExistsError):
                    os.link(draft.name, path)
        return path.read_text().strip()

    def make_data_dir(self) -> None:
        _make_folder(self.data_dir, "PAT_DATA_DIR")

    def make_folders(self) -> None:
        self.make_data_dir()
        self.make_cache_dir()

    def make_cache_dir(self) -> None:
        _make_folder(self.cache_dir, "PAT_CACHE_DIR")


def load() -> Config:
    """Read the settings, or raise SettingError. An empty value means the default."""
    try:
        env_file.apply(Path(".env"))
    except Unreadable as error:
        raise SettingError(str(error)) from error
    hosts = (_text("PAT_ALLOWED_HOSTS") or "").replace(",", " ").split()
    cache_dir = _folder("PAT_CACHE_DIR", platformdirs.user_cache_dir("pat"))
    public_url = _public_url()
    hosts += [urlsplit(public_url).hostname or ""] if public_url else []
    return Config(
        public_url=public_url,
        data_dir=_folder("PAT_DATA_DIR", platformdirs.user_data_dir("pat")),
        cache_dir=cache_dir,
        sandbox=_sandbox(),
        agent_slots=_slots("PAT_AGENT_SLOTS", 256),
        program_memory=_size("PAT_PROGRAM_MEMORY", str(usable_memory() // 2)),
        evaluation_slots=_slots("PAT_EVALUATION_SLOTS", len(os.sched_getaffinity(0))),
        min_free_disk=_size("PAT_MIN_FREE_DISK", "1GB"),
        resources=Resources(cache_dir, _resources()),
        toolchain=_switch("PAT_TOOLCHAIN", default=True),
        wait_for_workers=_switch("PAT_WAIT_FOR_WORKERS", default=False),
        allowed_hosts=("localhost", "127.0.0.1", "[::1]", *hosts),
        servers_host=(_text("PAT_SERVERS_HOST") or "").strip("[]"),
        external_database_url=_url("DATABASE_URL", "postgresql", "postgres"),
        external_redis_url=_url("REDIS_URL", "redis", "rediss", "unix"),
        given_secret_key=_text("PAT_SECRET_KEY"),
    )


def _text(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def _folder(name: str, default: str) -> Path:
    try:
        return Path(_text(name) or default).expanduser().resolve()
    except (OSError, RuntimeError) as error:
        raise SettingError(f"{name} is not a usable path: {error}") from error


def _make_folder(path: Path, name: str) -> None:
    """Make a folder, or close an existing one to other users, as it will hold hidden files."""
    remedy = f"Set {name} to a folder of your own"
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        usable = os.access(path, os.R_OK | os.W_OK | os.X_OK)
    except OSError:
        usable = False
    if not usable:
        raise SettingError(f"Can't write to {path}. {remedy}.")
    # A sticky folder, such as /tmp, is there for everyone, and has to stay open.
    if not path.stat().st_mode & stat.S_ISVTX:
        with suppress(PermissionError):
            path.chmod(0o700)
    if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise SettingError(f"Other users can enter {path}. {remedy}, such as {path / 'pat'}.")


def _size(name: str, default: str) -> int:
    try:
        return parse_size(_text(name) or default)
    except ValueError as error:
        raise SettingError(f"{name} {error}.") from None


def _resources() -> dict[str, tuple[str, ...]]:
    try:
        named = parse(_text("PAT_RESOURCES") or "")
        return named | ({GPU: gpus.units_named(named[GPU])} if GPU in named else {})
    except ValueError as error:
        raise SettingError(f"PAT_RESOURCES {error}.") from None


def _public_url() -> str:
    url = (_text("PAT_PUBLIC_URL") or "").rstrip("/").lower().removesuffix(":443")
    if url and not re.fullmatch(r"https://[a-z0-9.-]+(:[0-9]{1,5})?", url):
        raise SettingError("PAT_PUBLIC_URL must be like https://pat.example.org, with no path.")
    return url


def _sandbox() -> str:
    kind = (_text("PAT_SANDBOX") or SANDBOXES[0]).lower()
    if kind not in SANDBOXES:
        raise SettingError(f"PAT_SANDBOX is {kind!r}. Use one of {', '.join(SANDBOXES)}.")
    return kind


def _switch(name: str, *, default: bool) -> bool:
    value = (_text(name) or str(default)).lower()
    if value not in ("true", "false"):
        raise SettingError(f"{name} is {value!r}. Use true or false.")
    return value == "true"


def _slots(name: str, default: int) -> int:
    value = _text(name) or str(default)
    if not re.fullmatch(r"[0-9]{1,9}", value) or not 1 <= int(value) <= MAX_SLOTS:
        raise SettingError(f"{name} is {value!r}. Use a whole number from 1 to {MAX_SLOTS}.")
    return int(value)


def _url(name: str, *schemes: str) -> str | None:
    url = _text(name)
    starts = tuple(f"{scheme}://" for scheme in schemes)
    if url and not url.startswith(starts):
        # The value stays out of the message: it may hold a password.
        raise SettingError(
            f"{name} must start with {' or '.join(starts)}. Unset it to use a private server."
        )
    return url
