"""These routes correct scores."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Query, Router
from pydantic import BaseModel

from inputs.faults import InputError
from inputs.fields import Location
from inputs.schemas import Strict, validate
from teams.actions.checks.worker_checker import WorkerChecker
from teams.actions.scoring import rulings
from teams.models import Experiment, Submission
from teams.planning import plans, reruns
from teams.queries import results, ruling_preview
from teams.spec.schema import added_cost
from teams.web.api import idempotency
from teams.web.api.records import SubmissionOut, get_submission
from teams.web.api.requests import body, caller, clearance, takes
from teams.web.api.tokens import Token
from teams.web.permissions import CONTROL

router = Router(tags=["corrections"])


class Disqualification(Strict):
    reason: str
    descendants: bool = False
    spare: list[int] = []
    titles: bool = False
    expect: int | None = None


class Choices(BaseModel):
    spare: list[int] = []
    titles: bool = False


class Rescoring(Strict):
    problem: Location
    cost: float | None = None  # to add to the cap, for a scorer's model


@router.get("/submissions/{id}/descendants", response=ruling_preview.Preview)
def preview_descendants(
    request: HttpRequest, id: int, choices: Query[Choices]
) -> ruling_preview.Preview:
    """Show what disqualifying the submission with its descendants would do. Nothing changes."""
    submission = get_object_or_404(Submission, pk=id)
    proposed = ruling_preview.proposal(submission, choices.spare, titles=choices.titles)
    return ruling_preview.preview(proposed)


@router.post(
    "/submissions/{id}/disqualify",
    response=SubmissionOut,
    openapi_extra=takes(Disqualification),
    auth=Token(CONTROL, "submission"),
)
def disqualify_submission(request: HttpRequest, id: int) -> SubmissionOut:
    """Disqualify the submission, and every other of the same files in its experiment.

    With `descendants`, all that descend from it go too. `expect` is how many the preview listed.
    """
    given, submission = (
        validate(Disqualification, body(request)),
        get_object_or_404(Submission, pk=id),
    )
    choices = given.model_dump(exclude={"reason", "descendants"}, exclude_defaults=True)
    if given.descendants:
        rulings.disqualify_with_descendants(submission, caller(request), given.reason, **choices)
    elif choices:
        raise InputError("goes only with descendants = true", field=min(choices))
    else:
        rulings.disqualify(submission, caller(request), given.reason)
    return get_submission(request, id)


@router.post(
    "/submissions/{id}/reinstate", response=SubmissionOut, auth=Token(CONTROL, "submission")
)
def reinstate_submission(request: HttpRequest, id: int) -> SubmissionOut:
    rulings.reinstate(get_object_or_404(Submission, pk=id), caller(request))
    return get_submission(request, id)


@router.post(
    "/experiments/{id}/rescore",
    response=results.Result,
    openapi_extra=takes(Rescoring) | idempotency.DESCRIBED,
    auth=Token(CONTROL, "experiment"),
)
def rescore_experiment(request: HttpRequest, response: HttpResponse, id: int) -> results.Result:
    """The experiment is `running` until every submission has its new verdict."""
    data = body(request)
    with idempotency.claimed(request, response, data) as claim:
        if claim.outcome is None:
            asked = validate(Rescoring, data)
            name, cost = asked.problem, added_cost(asked.cost)
            corrected = plans.find_problem(name, caller(request))
            experiment = get_object_or_404(Experiment, pk=id)
            ready = reruns.correction(experiment, caller(request), corrected, WorkerChecker())
            rulings.rescore(experiment, ready, cost, claim.keep)
    return results.result(id, clearance(request))
