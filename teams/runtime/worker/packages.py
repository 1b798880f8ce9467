"""This module gives a worker a run's problem, on the packages that the run recorded."""

from django.conf import settings
from django.db import connection

from sandbox import images
from teams.actions.scoring import packages
from teams.models import Evaluation, Experiment
from teams.queries.problems import problem_of
from teams.runtime.judge import local_judge
from verifiers.problem import Problem
from verifiers.verdict import Verdict


def problem_to_work_on(experiment: Experiment) -> Problem:
    """Return the problem for a worker that will start its sandboxes, or raise SandboxError."""
    if experiment.packages is None and experiment.problem.resources:
        _record_first(experiment)
    problem = problem_of(experiment)
    # A Dockerfile's image can't be fetched, so a machine that lacks it has to build its own.
    if problem.packages and images.is_built(recorded := problem.packages.image):
        connection.close()  # back to the pool
        judge = local_judge()
        if (used := judge.sandbox.image_of(problem.environment(judge.cache_dir))) != recorded:
            packages.note_rebuilt_image(experiment, recorded, used)
    return problem


def _record_first(experiment: Experiment) -> None:
    """Record this machine's packages for a run that was launched where it can't be scored.

    Those of the launching machine may not do: builds for no GPU would leave the scorer's unused.
    """
    scored = Evaluation.objects.filter(
        submission__team__experiment=experiment, verdict__in=(Verdict.VALID, Verdict.INVALID)
    )
    if not settings.PAT_RESOURCES.lacking(experiment.problem.resources) and not scored.exists():
        problem = problem_of(experiment)
        connection.close()
        judge = local_judge()
        packages.record_first(experiment, problem.installed(judge.sandbox, judge.cache_dir))
    experiment.refresh_from_db(fields=["packages", "launched_packages"])
