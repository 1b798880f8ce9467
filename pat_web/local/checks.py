"""These are `pat doctor`'s checks. Each describes what it found, or raises with the remedy."""

import resource
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pat_web import env_file
from pat_web.config import NO_SANDBOX, Config, SetupError
from pat_web.local import address, folder, postgres, redis, servers
from pat_web.local.gpu_check import try_gpus
from pat_web.local.supervisor import tethered
from pat_web.terminal import say
from sandbox import environments, open_sandbox
from sandbox.cgroups import open_cgroups
from sandbox.delegation import NotDelegated
from sandbox.protocol import Command, SandboxError

LEAST_FREE_BYTES = 2 * 10**9
FILES_PER_AGENT = 8


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str


def examine(config: Config) -> Iterator[Finding]:
    """Run each check. This downloads what a first start would, and leaves a running pat alone."""
    checks = {
        "Settings": _settings,
        "Data folder": _data_folder,
        "Cache": _cache,
        "Postgres": _postgres,
        "Redis": _redis,
        "Sandbox": _sandbox,
        "Resources": _resources,
        "GPU": try_gpus,
        "Open files": _open_files,
        "Server": _server,
    }
    for subject, check in checks.items():
        try:
            yield Finding(subject, True, check(config))
        except (SetupError, SandboxError) as error:
            yield Finding(subject, False, str(error))
        except OSError as error:
            yield Finding(subject, False, f"{error}. Check PAT_DATA_DIR and PAT_CACHE_DIR.")


def _settings(config: Config) -> str:
    if names := env_file.passed_over():
        return f"pat ignores {', '.join(names)} in .env. If meant for pat, put PAT_ in front"
    return "valid"


def _data_folder(config: Config) -> str:
    config.make_data_dir()
    return _with_room(config.data_dir, "PAT_DATA_DIR")


def _cache(config: Config) -> str:
    config.make_cache_dir()
    return _with_room(config.cache_dir, "PAT_CACHE_DIR")


def _with_room(path: Path, setting: str) -> str:
    free = shutil.disk_usage(path).free
    found = f"{path}, {free / 10**9:.1f} GB free"
    if free < LEAST_FREE_BYTES:
        raise SetupError(f"{found}. Make room there, or set {setting} to a larger disk.")
    return found


def _postgres(config: Config) -> str:
    if config.external_database_url:
        servers.check_external(replace(config, external_redis_url=None))
        return "the server in DATABASE_URL answers"
    server = postgres.program(config, postgres.find_programs(config, say))
    program = server.command[0]
    trial = subprocess.run(
        tethered(replace(server, command=[program, "--version"])), capture_output=True, text=True
    )
    if trial.returncode != 0:
        raise SetupError(trial.stderr.strip())
    return f"private, version {trial.stdout.split()[2]}, {program}"


def _redis(config: Config) -> str:
    if config.external_redis_url:
        servers.check_external(replace(config, external_database_url=None))
        return "the server in REDIS_URL answers"
    program = redis.find_program(config, say)
    if subprocess.run([program, "--version"], capture_output=True).returncode != 0:
        raise SetupError(f"{program} does not run. Reinstall it, or set REDIS_URL.")
    return f"private, {program}"


def _sandbox(config: Config) -> str:
    if config.sandbox == NO_SANDBOX:
        return "none here; workers check problems for this machine. Run `pat doctor` on them too"
    sandbox = open_sandbox(config.sandbox, config.cache_dir, say)
    environment = environments.prepare(config.cache_dir, progress=say)
    with tempfile.TemporaryDirectory(dir=config.cache_dir) as workspace:
        script = "python -c 'import numpy, scipy'"
        trial = Command(script, Path(workspace), environment, timeout=120)
        outcome = sandbox.run(trial)
    if outcome.exit_code != 0:
        raise SetupError(
            f"Python does not run in it ({outcome.output.strip()[-200:] or outcome.ending}). "
            f"Delete {config.cache_dir}, and it is downloaded again."
        )
    limits: dict[str, list[str]] = {}
    for limit, holder in sandbox.enforcement().items():
        limits.setdefault(holder, []).append(limit)
    held = [f"{holder} limits {', '.join(names)}" for holder, names in limits.items()]
    if config.sandbox == "bubblewrap":
        try:
            open_cgroups()
        except NotDelegated as reason:
            held.append(f"no cgroups, as {reason}")
    return "; ".join([config.sandbox, *held])


def _resources(config: Config) -> str:
    return " ".join(f"{name}={','.join(units)}" for name, units in config.resources.units.items())


def _open_files(config: Config) -> str:
    _, allowed = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = config.agent_slots * FILES_PER_AGENT
    found = f"{allowed} allowed, about {needed} needed for {config.agent_slots} agents"
    if allowed < needed:
        raise SetupError(f"{found}. Raise the hard limit (ulimit -Hn), or lower PAT_AGENT_SLOTS.")
    return found


def _server(config: Config) -> str:
    record = folder.current(config)
    if record is None:
        return "not running; `pat up` starts it"
    if not record.ready:
        return f"starting (pid {record.pid})"
    if record.url and not address.is_healthy(record.url):
        raise SetupError(f"{record.url}/healthz fails. Read the logs in {config.data_dir}/logs.")
    return f"running {f'at {record.url}' if record.url else 'for a command'} (pid {record.pid})"
