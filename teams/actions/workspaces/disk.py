"""These actions notice a low disk, measure workspaces, and free what nobody wants."""

import json
import logging
import shutil
import socket
import time
import uuid
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.models import QuerySet, Sum
from rich.filesize import decimal

from inputs.faults import InputError
from sandbox.files import FilesError, remove, unlocked
from sandbox.trees import size_on_disk
from teams.actions.checks import exchange
from teams.actions.lifecycle import deleting
from teams.actions.workspaces import cargo, homes
from teams.models import Agent, AgentStatus, Experiment, ProblemVersion
from teams.queries import machine, whereabouts
from teams.queries.machine import home_of, workspaces_root
from teams.queries.problems import unpacked_root
from verifiers.copies import drop_copies, hidden_files
from verifiers.problem import load_stored

logger = logging.getLogger(__name__)

SCRATCH_LIFE = timedelta(days=3)
SWEEP_SECONDS = 300


@dataclass(frozen=True)
class Freed:
    """This says how many bytes are given back by freeing one run's workspaces."""

    size: int
    elsewhere: int  # the part that other machines delete at their next sweep
    unmeasured: int  # how many workspaces on other machines are in neither figure

    def __str__(self) -> str:
        if not self.size and not self.unmeasured:
            return "It had no workspaces to free."
        amount = f"Freed {'at least ' if self.unmeasured else ''}{decimal(self.size)}."
        if not self.elsewhere and not self.unmeasured:
            return amount
        later = f"Other machines delete their part within {SWEEP_SECONDS // 60} minutes."
        return f"{amount if self.size else 'Freed.'} {later}"


def warning() -> str:
    """Say that the disk is low, or nothing while there is room."""
    for folder in (settings.PAT_DATA_DIR, settings.PAT_CACHE_DIR):
        if folder.exists() and shutil.disk_usage(folder).free < settings.PAT_MIN_FREE_DISK:
            return (
                f"{folder} on {socket.gethostname()} has under "
                f"{settings.PAT_MIN_FREE_DISK / 1e9:,g} GB free. Free some, and the run goes on. "
                "`pat clean ID` frees the workspaces of a run that has ended."
            )
    return ""


def free(experiments: Sequence[Experiment]) -> list[Freed]:
    """Free the runs' workspaces, at once on this machine, or raise InputError and free none."""
    agents = Agent.objects.filter(team__experiment__in=experiments)
    measure(agents.filter(status=AgentStatus.FINISHED))
    freed = []
    for experiment in experiments:
        kept = Experiment.objects.get(pk=experiment.pk).workspaces
        away = agents.filter(team__experiment=experiment).exclude(home=machine.home())
        elsewhere = away.aggregate(size=Sum("workspace_bytes", default=0))["size"]
        freed.append(Freed(kept.size, elsewhere, kept.unmeasured))
    deleting.free_workspaces(experiments)
    _sweep_workspaces()
    return freed


def measure(agents: QuerySet[Agent]) -> None:
    """Record the size of each of their workspaces that is on this machine and has none."""
    unmeasured = agents.filter(home=machine.home(), workspace_bytes=None)
    for agent in list(unmeasured.select_related("team")):
        connection.close()  # back to the pool
        with suppress(FilesError):
            homes.record_size(agent, size_on_disk(home_of(agent.pk)))


def sweep() -> None:
    """Delete what freed or deleted runs, and killed evaluations, have left. Measure the rest."""
    _sweep_workspaces()
    homes.drop_copies(whereabouts.given_up())
    cargo.drop_needless(machine.home())
    _drop_deleted_problems()
    exchange.drop_expired()
    for scratch in (settings.PAT_CACHE_DIR / "evaluations").glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - scratch.stat().st_mtime > SCRATCH_LIFE.total_seconds():
                remove(scratch)
    measure(Agent.objects.filter(status=AgentStatus.FINISHED))


def _sweep_workspaces() -> None:
    """Only what was there before the database was asked is deleted.

    An agent whose run is extended meanwhile names its new folder after a new epoch, so it is safe.
    """
    found: dict[int, list[Path]] = defaultdict(list)
    for home in workspaces_root().glob("[0-9]*"):
        if home.name.isdecimal():
            found[int(home.name)] += home.glob("*")
    for best in workspaces_root().glob("best/[0-9]*.*"):  # a worker that is killed leaves one
        found[int(best.stem)].append(best)
    wanted = Agent.objects.filter(pk__in=found).exclude(pk__in=whereabouts.given_up())
    unwanted = found.keys() - set(wanted.values_list("pk", flat=True))
    trash = workspaces_root() / "trash"
    for agent_id in unwanted:
        trash.mkdir(exist_ok=True)
        for path in found[agent_id]:
            with suppress(FileNotFoundError):
                _make_movable(path)
                path.rename(trash / uuid.uuid4().hex)
        with suppress(OSError):  # it is not empty if its agent is back
            home_of(agent_id).rmdir()
    for path in list(trash.glob("*")):
        try:
            remove(path)
        except FilesError as error:  # as when two processes sweep at once
            logger.info("It is left to the next sweep. %s", error)


def _drop_deleted_problems() -> None:
    """Remove this machine's copies of the problems whose last run was deleted.

    A list of hashes takes the place of each, until no process is using a copy in the cache.
    """
    folders = list(unpacked_root().glob("[0-9a-f]" * 64))  # first, or a new one would seem deleted
    stored = set(ProblemVersion.objects.values_list("blob", flat=True))
    for folder in folders:
        if folder.name not in stored:
            with suppress(InputError):  # another sweep has begun to remove it
                hidden = json.dumps(hidden_files(load_stored(folder)))
                folder.with_suffix(f".{uuid.uuid4().hex}.deleted").write_text(hidden)
            remove(folder)
    for note in unpacked_root().glob("*.deleted"):
        with suppress(FileNotFoundError, ValueError):  # another sweep is at it
            if drop_copies(json.loads(note.read_text()), settings.PAT_CACHE_DIR, stored):
                note.unlink()


def _make_movable(path: Path) -> None:
    """A folder can't move to another parent unless its owner may write to it."""
    with suppress(NotADirectoryError), unlocked(path):
        pass
