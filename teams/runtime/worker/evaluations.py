"""A worker for evaluations scores what agents have handed in."""

import logging
from dataclasses import replace

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection

from inputs.faults import InputError
from sandbox.protocol import SandboxError
from teams.actions.lifecycle import endings, pausing
from teams.actions.scoring import evaluating
from teams.models import Evaluation
from teams.queries.problems import unpacked
from teams.runtime import eviction
from teams.runtime.judge import local_judge
from teams.runtime.judge_model.of_run import RunsModel
from teams.runtime.worker import held, logs, shutdown
from teams.runtime.worker.packages import problem_to_work_on
from verifiers.data import DataError
from verifiers.verdict import Judgement, Phase, Verdict

logger = logging.getLogger(__name__)


def evaluate_waiting(*, passed_on: bool = False) -> None:
    """Score evaluations, each team in its turn, until none that this worker can take is waiting.

    The message that woke it is passed on once, if it may have been meant for another worker.
    """
    try:
        pass_on = not passed_on
        while _evaluate_next(pass_on=pass_on):
            pass_on = False
    except (OperationalError, InterfaceError) as error:
        logger.warning("An evaluation lost the database, and will be repeated: %s", error)


def _evaluate_next(*, pass_on: bool) -> bool:
    with held.evaluation(pass_on=pass_on) as evaluation:
        if evaluation is None:
            return False
        if _lacks_data(evaluation):
            return False  # it is handed back, and waits for the run to be resumed
        known = evaluating.known_verdict(evaluation)
        with logs.about(evaluation.submission.agent):
            judgement = known or _judge(evaluation)
        if shutdown.cut_off.is_set() or eviction.is_under_way():
            return False  # it may have been cut short, so it is handed back
        evaluating.record_verdict(evaluation, judgement, reused=bool(known))
    team = evaluation.submission.agent.team
    if not team.agents.filter(stop_reason="").exists():
        endings.wind_up(team.experiment_id)
    return True


def _judge(evaluation: Evaluation) -> Judgement:
    submission = evaluation.submission
    try:
        problem = problem_to_work_on(submission.agent.team.experiment)
        files = submission.blob.files()
        connection.close()  # back to the pool
        return replace(local_judge(), models=RunsModel(evaluation)).judge(
            problem,
            files,
            phase=Phase(evaluation.phase),
            seed=evaluation.seed,
            cancel=shutdown.cut_off,
        )
    except (OperationalError, InterfaceError):
        raise
    except Exception as error:
        logger.exception("Evaluation %s failed", evaluation.pk)
        return Judgement(Verdict.ERROR, feedback=f"pat could not run the scorer: {error}")


def _lacks_data(evaluation: Evaluation) -> bool:
    """Pause the run if the problem's data is missing, and return whether scoring must wait.

    A run that is ending can't be paused, so its evaluation goes on and gets an error.
    """
    experiment = evaluation.submission.agent.team.experiment
    try:
        for reader in ("run", "score"):
            unpacked(evaluation.problem).data_mounts(reader, settings.PAT_CACHE_DIR)
    except DataError as error:
        pausing.await_data(experiment.pk, str(error))
        return not experiment.stop_reason
    except (InputError, SandboxError):
        pass  # judging reports these
    return False
