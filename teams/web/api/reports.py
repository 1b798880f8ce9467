"""These routes report on one experiment, on several pooled, or on a study."""

from typing import Any

from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Router

from teams.analysis.pools import Axis, Score
from teams.analysis.schema import Report
from teams.models import Experiment
from teams.queries import selection
from teams.reporting import stored
from teams.reporting.options import Options

router = Router(tags=["reports"])


def _parameters(*more: dict[str, Any]) -> dict[str, Any]:
    """Describe a query that the view parses itself, to word its faults as the pages do."""
    fields = Options.model_json_schema()["properties"]
    fields["axis"] = {"type": "string", "enum": list(Axis), "default": Axis.AGENTS}
    fields["score"] = {"type": "string", "enum": list(Score)}
    fields["prices"] = {
        "type": "object",
        "additionalProperties": {"type": "number"},
        "description": "Each is a parameter of its own, such as price.output.MODEL=2.5.",
    }
    own = [{"in": "query", "name": name, "schema": schema} for name, schema in fields.items()]
    return {"parameters": [*own, *more]}


_WITH = {
    "in": "query",
    "name": "with",
    "description": "More experiments to pool with it.",
    "schema": {"type": "array", "items": {"type": "integer"}},
}


@router.get("/experiments/{id}/report", response=Report, openapi_extra=_parameters(_WITH))
def experiment_report(request: HttpRequest, id: int) -> Report:
    """The report is provisional while a run is live."""
    first = get_object_or_404(Experiment, pk=id)
    others = [word for given in request.GET.getlist("with") for word in given.split(",") if word]
    options = Options.from_query(request.GET.dict(), ignoring=["with"])
    return stored.pooled([first, *selection.named(others)], options).report


@router.get("/studies/{path:name}/report", response=Report, openapi_extra=_parameters())
def study_report(request: HttpRequest, name: str) -> Report:
    experiments = selection.of_study(name)
    if not experiments:
        raise Http404
    options = Options.from_query(request.GET.dict())
    return stored.pooled(experiments, options).report
