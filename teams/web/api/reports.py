"""These routes report on one experiment, on several pooled, or on a study."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Router

from teams.analysis.pools import Axis, Score
from teams.analysis.schema import Report
from teams.analysis.score_table import ScoreTable
from teams.models import Experiment
from teams.queries import selection
from teams.reporting import stored
from teams.reporting.gather import PooledRuns
from teams.reporting.options import Options
from teams.reporting.table_csv import table_csv
from teams.reporting.table_latex import table_latex
from teams.web.report_file import attachment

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


WITH = {
    "in": "query",
    "name": "with",
    "description": "More experiments to pool with it.",
    "schema": {"type": "array", "items": {"type": "integer"}},
}


@router.get("/experiments/{id}/report", response=Report, openapi_extra=_parameters(WITH))
def experiment_report(request: HttpRequest, id: int) -> Report:
    """The report is provisional while a run is live."""
    runs = with_others(request, id)
    return stored.pooled(runs, Options.from_query(request.GET.dict(), ignoring=["with"])).report


@router.get("/studies/{path:name}/report", response=Report, openapi_extra=_parameters())
def study_report(request: HttpRequest, name: str) -> Report:
    return _study(request, name).report


@router.get("/studies/{path:name}/table", response=ScoreTable, openapi_extra=_parameters())
def study_table(request: HttpRequest, name: str) -> ScoreTable:
    """Give the problems by arms, with each benchmark's aggregate."""
    return _study(request, name).table


@router.get("/studies/{path:name}/table.csv", openapi_extra=_parameters())
def study_table_csv(request: HttpRequest, name: str) -> HttpResponse:
    return attachment("table.csv", table_csv(_study(request, name).table))


@router.get("/studies/{path:name}/table.tex", openapi_extra=_parameters())
def study_table_latex(request: HttpRequest, name: str) -> HttpResponse:
    pooled = _study(request, name)
    return attachment("table.tex", table_latex(pooled.table, pooled.title))


def with_others(request: HttpRequest, id: int) -> list[Experiment]:
    """Return the experiment, and those that the query's `with` names."""
    first = get_object_or_404(Experiment, pk=id)
    others = [word for given in request.GET.getlist("with") for word in given.split(",") if word]
    return [first, *selection.named(others)]


def _study(request: HttpRequest, name: str) -> PooledRuns:
    if experiments := selection.of_study(name):
        return stored.pooled(experiments, Options.from_query(request.GET.dict()))
    raise Http404
