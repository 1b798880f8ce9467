"""A worker for evaluations answers checks on threads of their own, beside its slots."""

import logging
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import UUID

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection

from inputs.faults import InputError
from sandbox.files import File, place, remove
from sandbox.packages import Packages
from sandbox.protocol import SandboxError
from teams.actions import statements
from teams.actions.checks import exchange
from teams.actions.checks.exchange import Message
from teams.actions.scheduling import dispatch
from teams.models import Check, CheckKind, Role, Submission, Worker
from teams.queries.connections import release_connection
from teams.queries.problems import problem_of
from teams.runtime import eviction
from teams.runtime.judge import local_judge
from teams.runtime.worker import offering
from teams.spec.needs import Needs
from verifiers.problem import Problem, load_stored

logger = logging.getLogger(__name__)

AT_ONCE = 2  # of each kind, so that checks leave the cores to evaluations and agents

_running: dict[int, str] = {}  # the kind of each check, by its id
_any_unanswered = statements.poll(Check.objects.filter(answer__isnull=True))


def start_waiting(worker_id: UUID) -> None:
    """Start a thread for each waiting check that there is room for. The heartbeat calls this."""
    if not _any_unanswered():
        return
    exchange.hand_back(worker_id, kept=list(_running))
    while True:
        taken = list(_running.values())
        kinds = [kind for kind in CheckKind.values if taken.count(kind) < AT_ONCE]
        check = exchange.claim(worker_id, kinds, _suits)
        if check is None:
            return
        _running[check.pk] = check.kind
        threading.Thread(target=_answer_aside, args=[check], daemon=True).start()


def _suits(needs: Needs) -> bool:
    """The heartbeat must not wait for a disk, so a check waits until its data was looked for."""
    offer = offering.last()
    if not needs.paths <= offer.data.keys():
        return False
    return offer.should_take(needs, Worker.objects.offers(Role.EVALUATIONS))


def any_running() -> bool:
    return bool(_running)


def answer(check: Check) -> None:
    """Do a claimed check, and record what came of it."""
    try:
        _record(check, _answer_to(check.kind, exchange.question_of(check)))
    except Check.DoesNotExist:
        pass
    except (InputError, SandboxError) as error:
        _record(check, error)
    except Exception:
        logger.exception("Check %s failed", check.pk)
        failed = f"The worker on {socket.gethostname()} could not check the problem. Read its log."
        _record(check, SandboxError(failed))


def _record(check: Check, found: Message | InputError | SandboxError) -> None:
    if not eviction.is_under_way():  # or a sound problem would be blamed
        exchange.record_answer(check, found)


def _answer_aside(check: Check) -> None:
    try:
        answer(check)
    except DatabaseError as error:
        logger.warning("Check %s lost the database, and will be repeated: %s", check.pk, error)
    finally:
        del _running[check.pk]
        with suppress(DatabaseError):
            if _any_unanswered():
                dispatch.wake()
        connection.close()


def _answer_to(kind: str, question: Message) -> Message:
    if kind == CheckKind.PICTURE:
        return _picture(question.values["submission"])
    release_connection()
    judge = local_judge()
    with _laid_out(question) as problem:
        match kind:
            case CheckKind.PREPARE:
                judge.run_prepare(problem)
                return Message(files=load_stored(problem.folder).snapshot())
            case CheckKind.OUTPUT:
                return Message({"unfit": judge.try_output(problem)})
            case CheckKind.STARTER:
                trial = judge.try_starter(problem)
                return Message(trial._asdict() | {"packages": trial.packages.model_dump()})
            case CheckKind.PACKAGES:
                return Message({"packages": judge.nearest_packages(problem).model_dump()})
            case _:
                judge.require_environment(problem)
                return Message()


def _picture(submission_id: int) -> Message:
    submission = Submission.objects.filter(pk=submission_id).first()
    if submission is None:
        return Message()
    problem, files = problem_of(submission.team.experiment), submission.blob.files()
    release_connection()
    drawn = local_judge().draw(problem, files)
    return Message(files={"picture.svg": File(drawn)} if drawn else {})


@contextmanager
def _laid_out(question: Message) -> Iterator[Problem]:
    """The problem has hidden files, so the worker keeps no copy of it after the check."""
    parent = settings.PAT_CACHE_DIR / "evaluations"  # which is swept, in case this is killed
    parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=parent))
    try:
        place(scratch / "problem", question.files)
        packages = question.values["packages"]
        problem = load_stored(scratch / "problem", question.values["slug"])
        yield problem.pinned_to(packages and Packages.model_validate(packages))
    finally:
        remove(scratch)
