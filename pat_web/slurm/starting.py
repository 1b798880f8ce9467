"""This module checks what `pat slurm start` is asked for, and submits the first jobs."""

import ipaddress
import os
import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from pat_web import shared_servers
from pat_web.config import NO_SANDBOX, Config, SettingError
from pat_web.local import folder
from pat_web.slurm import keeper
from pat_web.slurm.commands import PENDING, Slurm, SlurmError
from pat_web.slurm.files import Files, Request
from pat_web.slurm.pool import Pool
from pat_web.terminal import printable

MOST_OPTION_CHARACTERS = 10_000
_OWN_JOB = "each worker is one job, with one task on one node"
_FOLLOWED = "pat must be able to find and replace its jobs"
_LOGGED = "each job writes to logs/slurm in the data folder"
RESERVED_OPTIONS = {
    **dict.fromkeys(("--array", "-a", "--nodes", "-N", "--ntasks", "-n", "--wrap", ":"), _OWN_JOB),
    **dict.fromkeys(("--job-name", "-J", "--clusters", "-M", "--requeue"), _FOLLOWED),
    **dict.fromkeys(("--wait", "-W", "--test-only", "--quiet", "-Q"), _FOLLOWED),
    **dict.fromkeys(("--output", "-o", "--chdir", "-D"), _LOGGED),
}
# A worker needs these to reach providers and packages. An address may hold a password.
PASSED_ON = re.compile(
    r"(?i)(https?|all|no)_proxy|SSL_CERT_\w+|\w+_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|(PIP|UV|CONDA|NPM_CONFIG|DOCKER)_\w+|PAT_MIN_FREE_DISK|PAT_PUBLIC_URL"
)


def check_options(options: Sequence[str]) -> None:
    if sum(map(len, options)) > MOST_OPTION_CHARACTERS:
        raise SettingError(f"sbatch's options may have {MOST_OPTION_CHARACTERS:,} characters.")
    for before, option in zip(["", *options], options, strict=False):
        name = option.partition("=")[0] if option.startswith("--") else option[:2]
        for reserved, why in RESERVED_OPTIONS.items():
            # sbatch takes the start of a long option for the whole, as in --cluster.
            if name == reserved or (name.startswith("--") and reserved.startswith(name)):
                raise SettingError(f"Leave out sbatch's {name}: {why}.")
        if not option.startswith("-") and not re.fullmatch(r"-\w|--[\w-]+", before):
            # sbatch would run it as the job's script.
            raise SettingError(f"{printable(option)[:100]!r} is not an option of sbatch.")


def worker_settings(config: Config, slurm: Slurm) -> dict[str, str]:
    """Return the variables with which a job joins the running `pat up`, or raise SettingError."""
    record = folder.current(config)
    if not (record and record.ready and keeps_jobs(record)):
        raise SettingError(
            f"Start `pat up` on this machine first, with its data in {config.data_dir}. "
            "It replaces the jobs that end."
        )
    if record.addresses != folder.addresses(config):
        raise SettingError("`pat up` has another DATABASE_URL or REDIS_URL. Give this the same.")
    shared = shared_servers.read(config.data_dir)
    private = shared if shared and shared.address else config
    addresses = {
        "DATABASE_URL": config.external_database_url or private.database_url,
        "REDIS_URL": config.external_redis_url or private.redis_url,
    }
    here = socket.gethostname()
    hosts = {host.partition(".")[0] for host in slurm.hosts()}
    others = hosts - {here.partition(".")[0], "localhost"}
    if others and any(map(_is_local, addresses.values())):
        raise SettingError(
            f"Other nodes, such as {min(others)}, can't reach pat's Postgres and Redis. Restart it "
            f"as `PAT_SERVERS_HOST={here} pat up --no-workers`, with the name or address that they "
            "know this machine by. A DATABASE_URL or REDIS_URL must have such a name too."
        )
    settings = {name: value for name, value in os.environ.items() if PASSED_ON.fullmatch(name)}
    settings |= addresses | {"PAT_SECRET_KEY": config.secret_key}
    settings["PAT_CACHE_DIR"] = str(config.cache_dir)
    return settings | ({} if config.sandbox == NO_SANDBOX else {"PAT_SANDBOX": config.sandbox})


def keeps_jobs(record: folder.Record) -> bool:
    return record.service == folder.Service.SITE and "reconciler" in record.children


def start(files: Files, request: Request) -> Pool:
    """Put the request in place of any other, and submit its jobs. Those that run already stay.

    It raises SlurmError if no job is left. If only some are refused, the pool says why.
    """
    slurm = Slurm(request.environment)
    with files.turn():
        slurm.try_out(files.sbatch_options(request), files.script(request))
        pool = Pool(wanted=request.workers)
        if files.is_started:
            slurm.cancel_pending(files.job_name)  # They have the earlier options.
            running = {job.id for job in slurm.jobs(files.job_name) if job.state != PENDING}
            for job in files.pool().jobs:
                if job.id in running:
                    pool.submitted(job.id)
        files.write_pool(pool)
        files.write_request(request)
        try:
            keeper.fill(files, request, pool)
        except SlurmError:
            if not pool.jobs:
                files.clear()
                raise
    return pool


def _is_local(url: str) -> bool:
    """Tell whether only this machine can reach the address."""
    host = unquote(urlsplit(url).hostname or "")
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host in ("", "localhost") or host.startswith("/")
