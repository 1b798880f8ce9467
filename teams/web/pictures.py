"""Pictures of solutions, drawn on demand by their problem's own command."""

import threading

from django.core.cache import cache
from django.db import connection

from sandbox.cache import fingerprint
from teams.models import ProblemVersion, Submission
from teams.queries.problems import local_judge, problem_of, unpacked

KEPT_SECONDS = 3600

_easels = threading.Semaphore(2)  # viewers must not take the cores that agents need


def draws(version: ProblemVersion) -> bool:
    return unpacked(version).config.picture is not None


def picture_of(submission: Submission) -> bytes | None:
    """Untrusted SVG. Raises SandboxError where no sandbox can run."""
    experiment = submission.team.experiment
    drawn_on = fingerprint(experiment.problem.blob_id, experiment.packages)
    key = f"picture:{drawn_on}:{submission.blob_id}"
    drawn: bytes | None = cache.get(key)
    if drawn is None:
        problem, files = problem_of(experiment), submission.blob.files()
        connection.close()
        with _easels:
            drawn = cache.get_or_set(
                key, lambda: local_judge().draw(problem, files) or b"", KEPT_SECONDS
            )
    return drawn or None
