"""A host takes the data folder, starts everything, keeps it running, and stops it."""

import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial

from pat_web.config import Config, SettingError
from pat_web.local import address, folder, servers, sharing
from pat_web.local.folder import Record, Service
from pat_web.local.forks import Fork
from pat_web.local.preloading import preload
from pat_web.local.roles import run_role
from pat_web.local.supervisor import GRACE_SECONDS, Program, Supervisor, fork
from pat_web.terminal import say
from sandbox import environments, open_sandbox
from sandbox.resources import try_lock

ROLES = ("agents", "evaluations", "reconciler")
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
ALL_BUT_INFO = re.compile(r"^(?![\d:, -]+ INFO )\s*\S")
TEND_SECONDS = 0.25
CTRL_C_GRACE_SECONDS = 5
# A worker hands its work back after its grace. Together they stay within Compose's 30 seconds.
HAND_BACK_SECONDS = 8


class Signalled(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.number = number


def serve_site(config: Config, host: str, port: int, *, roles: Sequence[str] = ROLES) -> None:
    """Run the web server and these roles, until a signal has stopped everything."""
    host, workers = host.strip("[]"), "agents" in roles
    with (
        _until_signalled(),
        folder.hold(config, Service.SITE) as children_lock,
        address.listen(host, port) as listener,
        folder.local_token(config, url := address.url(host, listener.getsockname()[1])),
        ExitStack() as stack,
    ):
        sharing.arrange(config)
        record = Record(os.getpid(), Service.SITE, folder.addresses(config), url)
        folder.write(config, record)
        servers.check_external(config)
        say(f"Starting pat, with its data in {config.data_dir}")
        names, port = [*config.allowed_hosts, address.allowed_host(host)], listener.getsockname()[1]
        os.environ["PAT_ALLOWED_HOSTS"] = ",".join(names)  # before Django reads its settings
        web = replace(_role(config, "web", str(listener.fileno())), pass_fds=(listener.fileno(),))
        programs = [web, *(_role(config, name) for name in roles)]
        forks = stack.enter_context(_forked(config, children_lock, programs))
        environment = _in_background(lambda: prepare_sandbox(config) if workers else None)
        note = partial(_note_web_server, names, port)
        with _started(config, children_lock, forks, note) as supervisor:
            if workers:
                supervisor.wait_until(lambda: address.is_healthy(url), "/healthz to answer 200")
            supervisor.wait_until(environment.done, "the sandbox's environment", seconds=3600)
            environment.result()
            announce_unfinished()
            site = config.public_url or url
            # What `pat serve` prints goes to a log, which more people read than should sign in.
            greeting = _greeting_with_link(site) if roles else _greeting(site)
            record = _publish(config, replace(record, ready=True), supervisor)
            print(greeting, flush=True)
            _tend(config, record, supervisor, until=lambda: False)


def serve_guests(config: Config, service: Service) -> None:
    """Run a headless host until no command is using it."""
    programs = _workers(config) if service == Service.WORKERS else []
    with (
        _until_signalled(),
        folder.open_lock(config, "guests") as guests,
        folder.hold(config, service) as children_lock,
        _forked(config, children_lock, programs) as forks,
        _started(config, children_lock, forks) as supervisor,
    ):
        record = Record(os.getpid(), service, folder.addresses(config), ready=True)
        record = _publish(config, record, supervisor)
        _tend(config, record, supervisor, until=lambda: try_lock(guests))


def serve_deployment(
    config: Config, roles: Sequence[str], until: Callable[[], bool] = lambda: False
) -> None:
    """Run `pat worker` until a signal stops it, its workers are drained, or `until` says so."""
    needed = {
        "DATABASE_URL": config.external_database_url,
        "REDIS_URL": config.external_redis_url,
        "PAT_SECRET_KEY": config.given_secret_key,
    }
    if unset := [name for name, value in needed.items() if not value]:
        raise SettingError(f"Set {', '.join(unset)} as in the deployment that this worker joins.")
    with (
        _until_signalled(),
        folder.hold(config, Service.JOINED) as children_lock,
        ExitStack() as stack,
    ):
        servers.check_external(config)
        programs = [_role(config, name) for name in roles]
        forks = stack.enter_context(_forked(config, children_lock, programs))
        servers.migrate(config)
        _require_same_key()
        config.make_cache_dir()
        prepare_sandbox(config)
        with _started(config, children_lock, forks) as supervisor:
            record = Record(os.getpid(), Service.JOINED, folder.addresses(config), ready=True)
            record = _publish(config, record, supervisor)
            print(f"This machine has joined, for {' and '.join(roles)}. Ctrl-C leaves.", flush=True)
            _tend(config, record, supervisor, until=lambda: until() or supervisor.empty)


def _note_web_server(names: list[str], port: int) -> None:
    """Tell every worker where the web server is, so that they keep agents away from it."""
    from teams.actions.ledger import network

    network.note_web_server([name for name in names if not name.startswith(("*", "."))], port)


def _require_same_key() -> None:
    """Refuse a secret key unlike the other workers', since it could not read the models' keys."""
    from teams.models import Worker
    from teams.queries import machine

    if other := Worker.objects.alive().exclude(key_mark=machine.key_mark()).first():
        raise SettingError(f"PAT_SECRET_KEY differs from that of the worker on {other.host}.")


def prepare_sandbox(config: Config) -> None:
    """Download what the first experiment needs, so that no team waits for it."""
    open_sandbox(config.require_sandbox(), config.cache_dir, say)
    environments.prepare(config.cache_dir, progress=say)


def announce_unfinished() -> None:
    """Name the unfinished experiments, since workers will take them up, and that can cost money."""
    from teams.models import Experiment, Status

    for experiment in Experiment.objects.filter(status__in=(Status.QUEUED, Status.RUNNING)):
        say(f"Experiment {experiment.pk}, {experiment.name}, is unfinished and goes on now.")


@contextmanager
def _forked(
    config: Config, children_lock: int, programs: list[Program]
) -> Iterator[list[tuple[Program, Fork]]]:
    """Set Django up, and fork each role. No thread may run yet, and no query have been made."""
    servers.set_up_django()
    preload(program.name for program in programs)
    logs = config.data_dir / "logs"
    with ExitStack() as stack:
        yield [
            (program, stack.enter_context(closing(fork(program, logs, (children_lock,)))))
            for program in programs
        ]


@contextmanager
def _started(
    config: Config,
    children_lock: int,
    forks: list[tuple[Program, Fork]],
    once_migrated: Callable[[], None] = lambda: None,
) -> Iterator[Supervisor]:
    programs = [program for program, _ in forks]
    with servers.running(config, (children_lock,)) as supervisor:
        try:
            servers.migrate(config)
            once_migrated()
            for program, standing_by in forks:
                supervisor.start(program, fork=standing_by)
            if programs:
                supervisor.wait_until(
                    lambda: _workers_have_joined(supervisor, {each.name for each in programs}),
                    "the workers",
                )
            servers.disconnect()
            yield supervisor
        except Signalled as signalled:
            if any(program.can_hurry for program in programs):
                _begin_grace(supervisor, signalled.number)
            raise
        finally:
            _on_stop_signals(lambda *_: supervisor.hurry())


def _begin_grace(supervisor: Supervisor, signal_number: int) -> None:
    """Say how long the stop may take. A person who pressed Ctrl-C is waiting, so that is short."""
    grace = GRACE_SECONDS
    if signal_number == signal.SIGINT:
        grace = CTRL_C_GRACE_SECONDS
        timer = threading.Timer(grace, supervisor.hurry)
        timer.daemon = True
        timer.start()
    _on_stop_signals(lambda *_: supervisor.hurry())
    say(f"Stopping. What is in flight has {grace} seconds to end; Ctrl-C cuts it off now.")


def _workers(config: Config) -> list[Program]:
    return [_role(config, name) for name in ROLES]


def _workers_have_joined(supervisor: Supervisor, wanted: set[str]) -> bool:
    """Return whether our workers have joined. Pids are checked, as killed ones still look alive."""
    from teams.models import Role, Worker

    joined = set(Worker.objects.alive().values_list("role", "pid"))
    return all((role, supervisor.pids().get(role)) in joined for role in wanted & {*Role.values})


def _role(config: Config, name: str, *arguments: str) -> Program:
    program = Program(
        name,
        [sys.executable, "-P", "-u", "-m", "pat_web.local.roles", name, *arguments],
        alarming=ALL_BUT_INFO,
        stage=1,
        # The user may have given relative paths, and children run in another folder.
        environment={"PAT_DATA_DIR": str(config.data_dir), "PAT_CACHE_DIR": str(config.cache_dir)},
        main=partial(run_role, name, *arguments),
    )
    if name in ("agents", "evaluations"):
        return replace(program, can_hurry=True, stop_seconds=GRACE_SECONDS + HAND_BACK_SECONDS)
    return program


def _greeting(site: str) -> str:
    return f"pat is running at {site}. To sign in, run `pat people link` beside this server."


def _greeting_with_link(site: str) -> str:
    from teams.actions import accounts

    try:
        owner = accounts.local_owner()
        return (
            f"pat is running. Ctrl-C stops it. Sign in at:\n\n"
            f"  {site}{accounts.issue_link(owner)}\n\n"
            f"{accounts.link_terms(owner)} `pat people link` prints another."
        )
    finally:
        servers.disconnect()


def _tend(
    config: Config, record: Record, supervisor: Supervisor, until: Callable[[], bool]
) -> None:
    while not until():
        supervisor.tend()
        if supervisor.pids() != record.children:
            with suppress(OSError):  # a full disk is no reason to stop everything
                record = _publish(config, record, supervisor)
        time.sleep(TEND_SECONDS)


def _publish(config: Config, record: Record, supervisor: Supervisor) -> Record:
    record = replace(record, children=supervisor.pids())
    folder.write(config, record)
    return record


def _in_background(work: Callable[[], None]) -> Future[None]:
    """Run `work` on a daemon thread, so that Ctrl-C need not wait for a download."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            work()
        except Exception as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(None)

    threading.Thread(target=run, daemon=True).start()
    return outcome


@contextmanager
def _until_signalled() -> Iterator[None]:
    """A stop signal ends the block. Later ones can't interrupt the orderly stop."""

    def stop(number: int, _: object) -> None:
        _on_stop_signals(lambda *_: None)
        raise Signalled(number)

    _on_stop_signals(stop)
    try:
        yield
    except KeyboardInterrupt:
        say("Stopped.")
    finally:
        for number in STOP_SIGNALS:  # an exiting interpreter drops its handlers
            signal.signal(number, signal.SIG_IGN)


def _on_stop_signals(handler: Callable[[int, object], None]) -> None:
    for number in STOP_SIGNALS:
        under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
        if not under_nohup:
            signal.signal(number, handler)
