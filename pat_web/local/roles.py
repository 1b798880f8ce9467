"""Each supervised Python process runs one role.

It is a fork of the host at first, and `python -m pat_web.local.roles ROLE` when it is restarted.
"""

import atexit
import gc
import logging
import os
import resource
import signal
import socket
import sys
import threading
import warnings
from importlib import import_module

import redis
from django.conf import settings
from setproctitle import setproctitle, setthreadtitle

from pat_web import config, postgres
from pat_web.local import folder, servers
from pat_web.local.supervisor import GRACE_SECONDS, HURRY, RETIRED, ask_for_time
from pat_web.startup import importing

SWITCH_SECONDS_A_SLOT = 15e-6
LONGEST_SWITCH = 0.05  # seconds, for which a busy thread can hold up each query of the heartbeat


def _show_in_ps(role: str) -> None:
    setproctitle(f"pat: {role}")
    # That sets the short name too. Slurm's proctrack/linuxproc loses a process if it has a space.
    setthreadtitle(f"pat-{role}")


def serve_web(listener: int) -> None:
    with importing():
        import uvicorn
        from django.urls import get_resolver

        from pat_web.asgi import application

        # A broken page module should stop the start, with its traceback, not fail each request.
        get_resolver().url_patterns  # noqa: B018
    # WhiteNoise reads files synchronously, and Django would say so for each of them.
    warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous")
    warnings.filterwarnings("ignore", "No directory at")
    logging.getLogger("django.security.DisallowedHost").addFilter(_name_our_setting)
    logging.getLogger("channels_redis.pubsub").addFilter(_shorten_lost_redis)
    options = uvicorn.Config(
        application,
        lifespan="off",
        log_config=None,
        access_log=False,  # it would record sign-in links
        server_header=False,
        ws_max_size=2**17,  # a page only ever sends its address
        ws_per_message_deflate=False,  # an update is compressed once, for all its readers
        timeout_graceful_shutdown=2,
    )
    uvicorn.Server(options).run(sockets=[socket.socket(fileno=listener)])


def _name_our_setting(record: logging.LogRecord) -> bool:
    record.msg = record.getMessage().replace("ALLOWED_HOSTS", "PAT_ALLOWED_HOSTS")
    record.args = record.exc_info = None
    return True


def _shorten_lost_redis(record: logging.LogRecord) -> bool:
    """Log a lost Redis as one line with no traceback, since Channels reconnects by itself."""
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, redis.ConnectionError):
        record.msg, record.args, record.exc_info = "Lost Redis; reconnecting: %s", (error,), None
        record.levelno, record.levelname = logging.WARNING, "WARNING"
    return True


def work(queue: str, slots: int) -> None:
    with importing():
        from celery import signals
        from django.db import connections

        from pat_web.celery import app
        from teams.actions.scheduling import dispatch
        from teams.runtime.worker import heartbeat, held, shutdown

        import_module("teams.tasks")
        import_module(f"teams.runtime.worker.{queue}")
    # With a receiver here, Celery leaves Django's logging as it is.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    # A thread keeps its connection from the pool until it is told to give it back.
    signals.task_postrun.connect(lambda **_: connections.close_all(), weak=False)
    signals.task_received.connect(lambda **_: held.wait_at_the_door(), weak=False)
    signals.worker_shutting_down.connect(lambda **_: shutdown.stop(), weak=False)
    # Celery gives the process a title of its own as it starts.
    signals.worker_ready.connect(lambda **_: _show_in_ps(queue), weak=False)
    # Each thread that waits for the interpreter's lock wakes this often, and all may wait at once.
    interval = min(slots * SWITCH_SECONDS_A_SLOT, LONGEST_SWITCH)
    sys.setswitchinterval(max(sys.getswitchinterval(), interval))
    signal.signal(HURRY, lambda *_: shutdown.hurry())
    warnings.filterwarnings("ignore", "(?s).*superuser privileges")
    host = folder.current(config.load())
    joinable = config.load().external_database_url or config.load().servers_host
    if host and host.service.lasting and joinable:
        shutdown.replaceable.set()
    heart = heartbeat.start(queue, slots, GRACE_SECONDS, on_progress=ask_for_time)
    own = app.amqp.queues.add(dispatch.own_queue(held.WORKER_ID))
    try:
        consumer = app.Worker(
            hostname=f"{queue}-{os.getpid()}@{socket.gethostname()}",
            queues=[queue, own.name],
            concurrency=slots,
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        consumer.start()
    finally:
        shutdown.stop()
        heart.join()  # an interpreter that is exiting would start no thread to carry workspaces
    sys.exit(RETIRED if shutdown.draining.is_set() else consumer.exitcode)


def reconcile() -> None:
    with importing():
        from teams.runtime.worker.reconcile import run_forever

    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    _keep_slurm_jobs(stop)
    run_forever(stop)


def _keep_slurm_jobs(stop: threading.Event) -> None:
    from pat_web.slurm.files import Files
    from pat_web.slurm.keeper import PASS_SECONDS, Keeper
    from teams.actions import chores
    from teams.queries import demand

    files = Files(settings.PAT_DATA_DIR)
    keeper = Keeper(files)

    def keep_slurm_jobs() -> None:
        if files.is_started:
            keeper.tend(demand.waiting())

    if (host := folder.current(config.load())) and host.service.lasting:
        chores.repeat_aside(keep_slurm_jobs, PASS_SECONDS, stop)


def run_role(role: str, *arguments: str) -> None:
    """Run a role in this process, where Django is set up and has no connection yet."""
    _show_in_ps(role)
    atexit.register(gc.freeze)  # so that the interpreter's exit does not walk every module
    # A thousand agents need more descriptors than the usual soft limit of 1,024.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65_536), hard))
    postgres.bound_transactions(settings.DATABASES["default"], role)
    for package in ("pat_web", "teams", "forum", "verifiers", "llm", "sandbox", "inputs"):
        logging.getLogger(package).setLevel(logging.INFO)
    match role:
        case "web":
            serve_web(int(arguments[0]))
        case "agents":
            work(role, config.load().agent_slots)
        case "evaluations":
            work(role, config.load().evaluation_slots)
        case "reconciler":
            reconcile()
        case _:
            sys.exit(f"There is no role {role!r}.")


if __name__ == "__main__":
    servers.set_up_django()
    run_role(*sys.argv[1:])
