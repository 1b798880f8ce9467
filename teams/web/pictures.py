"""A worker draws the picture of a solution on demand, with the problem's own command."""

import threading

from django.core.cache import cache
from django.db import connection

from sandbox.cache import fingerprint
from sandbox.protocol import SandboxError
from teams.actions.checks.exchange import Message, ask
from teams.models import CheckKind, ProblemVersion, Role, Submission, Worker
from teams.queries.problems import problem_of, unpacked

KEPT_SECONDS = 3600
SPARE_SECONDS = 120

_asking = threading.Semaphore(2)  # so that many viewers of one picture don't each have it drawn


def draws(version: ProblemVersion) -> bool:
    return unpacked(version).config.picture is not None


def picture_of(submission: Submission) -> bytes | None:
    """Return the picture as untrusted SVG, or None if there is none or no worker draws it now."""
    experiment = submission.team.experiment
    drawn_on = fingerprint(experiment.problem.blob_id, experiment.packages)
    key = f"picture:{drawn_on}:{submission.blob_id}"
    if (drawn := cache.get(key)) is not None:
        return bytes(drawn) or None
    config, needs = problem_of(experiment).config, experiment.problem.scoring_needs
    if not (config.picture and Worker.objects.can_run(Role.EVALUATIONS, needs)):
        return None
    seconds = SPARE_SECONDS + config.picture.timeout + (config.run.timeout if config.run else 0)

    def draw() -> bytes:
        question = Message({"submission": submission.pk})
        files = ask(CheckKind.PICTURE, question, needs, seconds).files
        return b"".join(file.content for file in files.values())

    connection.close()  # back to the pool
    if not _asking.acquire(timeout=seconds):
        return None
    try:
        return cache.get_or_set(key, draw, KEPT_SECONDS) or None
    except SandboxError:
        return None
    finally:
        _asking.release()
