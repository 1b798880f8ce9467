from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods
from pydantic import Field

from inputs.faults import InputError, faults_in
from inputs.schemas import Strict, validate
from teams.analysis import tables
from teams.analysis.pools import Axis, Score
from teams.analysis.report import build
from teams.analysis.schema import Report
from teams.web import report_file, report_parts
from teams.web.forms.fields import Form, filled, typed
from teams.web.forms.report import SCORES, axis_choices

LIMIT = f"{tables.MAX_BYTES / 1e6:.0f} MB"
TOO_LARGE = f"The file is over the limit of {LIMIT}. Leave out the columns that pat does not read."
CONTROLS = tables.Controls(
    floor="under “Floor”",
    minimize="“Lower is better” under “Direction”",
    search_scores="under “Value teams by”",
)


class Choices(Strict):
    minimize: bool = False
    floor: float | None = None
    score: Score | None = None
    axis: Axis = Axis.AGENTS
    budget: float | None = Field(None, gt=0, le=1e15)


@require_http_methods(["GET", "HEAD", "POST"])
def page(request: HttpRequest) -> HttpResponse:
    """Nothing is stored. The form keeps its file, and sends it again for each change or to save."""
    values, table = typed(request.POST, without=["save", "table"]), request.FILES.get("table")
    title = (table and table.name) or ""
    faults, shown = [], {}
    if request.method == "POST":
        try:
            report = _report(table, filled(values))
        except InputError as error:
            faults = error.faults
        else:
            if "save" in request.POST:
                return report_file.attachment("report.html", report_file.render(title, report, ""))
            shown = report_parts.context(report)
    context = {
        "title": title,
        "faults": faults,
        "fields": Form(values, faults).fields(Choices.model_fields),
        "directions": [("true", "Lower is better")],
        "scores": SCORES,
        "axes": axis_choices(Axis),
        "max_bytes": tables.MAX_BYTES,
        "limit": LIMIT,
        "too_large": TOO_LARGE,
    }
    return render(request, "analyze.html", context | shown, status=422 if faults else 200)


def _report(table: "UploadedFile[bytes] | None", values: dict[str, str]) -> Report:
    try:
        choices = validate(Choices, values)
    except InputError as error:
        wrong = {fault.field for fault in error.faults}
        # How a table is read depends on the other choices, so its faults would be guesses.
        if wrong <= {"budget", "axis"}:
            rest = {name: text for name, text in values.items() if name not in wrong}
            error.faults += faults_in(lambda: _report(table, rest))
        raise
    if table is None:
        raise InputError("Choose a file.")
    if (table.size or 0) > tables.MAX_BYTES:
        raise InputError(TOO_LARGE)
    found = tables.read(
        table.read(),
        table.name or "table",
        minimize=choices.minimize,
        floor=choices.floor,
        score=choices.score,
        controls=CONTROLS,
    )
    return build(found, axis=choices.axis, budget=choices.budget, score=choices.score)
