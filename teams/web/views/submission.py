import json

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from inputs.text import storable_text
from sandbox.files import Files
from teams.actions.scoring import rulings
from teams.models import Submission
from teams.models.submissions import standing
from teams.queries import descendants, leaps, replay
from teams.reporting import patches, sources
from teams.web import bases, diffs, downloads, permissions, pictures
from teams.web.replay import moment_of, not_yet, rewinds
from teams.web.window import number
from verifiers.blame import is_scorers_crash
from verifiers.config import PATCH_FILE
from verifiers.verdict import Phase

MOST_FILES_LISTED = 200
MAX_ID = 40  # characters
# Opened on its own, a picture is a document, whose scripts would run as ours.
PICTURE_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'"


@rewinds
@require_safe
@vary_on_headers("HX-Request")  # or Back would show a cached update, which omits what never changes
def page(request: HttpRequest, pk: int) -> HttpResponse:
    submission, moment = _submission(pk), moment_of(request)
    if not replay.rewind_submission(submission, moment):
        return not_yet(request, submission.team, "submission")
    experiment = submission.team.experiment
    evaluations = replay.evaluations(submission, moment)
    found_leaps = leaps.of_run(experiment, moment)
    every_ruling = list(experiment.rulings.select_related("judge"))
    against = descendants.against(submission, standing(every_ruling))
    subjects = {(submission.blob_id, None), (submission.blob_id, pk)}
    context = {
        "submission": submission,
        "agent": submission.agent,
        "team": submission.team,
        "experiment": experiment,
        "board": replay.board(experiment, moment),
        "crashed": is_scorers_crash(submission.verdict, submission.feedback),
        "metrics": [(name, json.dumps(value)) for name, value in submission.metrics.items()],
        "evaluations": evaluations,
        "scored": next((e for e in reversed(evaluations) if e.phase == Phase.SEARCH), None),
        "rulings": [each for each in every_ruling if each.subject in subjects or each in against],
        "against": against,
        "leap": next((each for each in found_leaps if each.submission == pk), None),
        "undoable": rulings.undoable(submission, against),
        "is_patch": patches.is_patch(submission),
        "posts": patches.posts_behind(submission, moment).defer("body"),
        "draws": pictures.draws(experiment.problem),
        "live": experiment.live,
    }
    if "HX-Request" not in request.headers:
        found = sources.behind(submission)
        context |= {
            "solution": _listing(submission.blob.files()),
            "sources": found,
            "source_files": _listing(found.files() if found else {}),
            "built_on": sources.built_on(submission, moment),
        }
    return render(request, "submission.html", context)


@rewinds
@require_safe
def compare(request: HttpRequest, pk: int) -> HttpResponse:
    """Compare the submission with what `with` names, or else with the one it was built on."""
    new, moment = _submission(pk), moment_of(request)
    if not replay.rewind_submission(new, moment):
        return not_yet(request, new.team, "submission")
    offered, why = bases.of(new)
    replay.rewind_verdicts(filter(None, (each.submission for each in offered)), new.team, moment)
    asked = request.GET.get("with", "").strip()[:MAX_ID] or offered[0].key
    base = next((each for each in offered if each.key == asked), None)
    if not base and (other := _visible(request, number(request, "with"))):
        elsewhere = other.team.experiment_id != new.team.experiment_id
        base = bases.stored(other) if elsewhere or replay.rewind_submission(other, moment) else None
    context: dict[str, object] = {
        "submission": new,
        "agent": new.agent,
        "team": new.team,
        "experiment": new.team.experiment,
        "winner": replay.board(new.team.experiment, moment).winner,
        "asked": storable_text(asked),
        "offered": offered,
        "why": why,
        "base": base,
    }
    if base:
        start_from = new.team.experiment.spec.get("start_from", 0)
        context["old"] = _visible(request, start_from) if asked == "start" else base.submission
        context["changes"], context["more"] = diffs.changes(base.files(), new.blob.files())
    return render(request, "diff.html", context)


@require_safe
def download(request: HttpRequest, pk: int) -> HttpResponse:
    return downloads.zipped(_submission(pk).blob.files(), f"submission-{pk}.zip")


@require_safe
def patch(request: HttpRequest, pk: int) -> HttpResponse:
    submission = _submission(pk)
    if not patches.is_patch(submission) or PATCH_FILE not in submission.blob.files():
        raise Http404
    return downloads.attachment(patches.patch(submission), f"submission-{pk}.patch", "text/x-diff")


@require_safe
def file(request: HttpRequest, pk: int) -> HttpResponse:
    return downloads.one_of(_submission(pk).blob.files(), request.GET.get("path", ""))


@require_safe
def download_sources(request: HttpRequest, pk: int) -> HttpResponse:
    return downloads.zipped(_source_files(pk), f"submission-{pk}-sources.zip")


@require_safe
def source_file(request: HttpRequest, pk: int) -> HttpResponse:
    return downloads.one_of(_source_files(pk), request.GET.get("path", ""))


@require_safe
def picture(request: HttpRequest, pk: int) -> HttpResponse:
    drawn = pictures.picture_of(_submission(pk))
    response = HttpResponse(drawn) if drawn else render(request, "no_picture.svg")
    response["Content-Type"] = "image/svg+xml"
    response["Content-Security-Policy"] = PICTURE_POLICY
    response["Cache-Control"] = f"private, max-age={pictures.KEPT_SECONDS if drawn else 0}"
    return response


def _submission(pk: int) -> Submission:
    related = ("agent", "team__arm", "team__experiment__problem")
    return get_object_or_404(Submission.objects.select_related(*related), pk=pk)


def _visible(request: HttpRequest, pk: int) -> Submission | None:
    allowed = permissions.may_read(request, "submission", pk)
    return Submission.objects.filter(pk=pk).first() if allowed else None


def _source_files(pk: int) -> Files:
    if (found := sources.behind(_submission(pk))) is None:
        raise Http404
    return found.files()


def _listing(files: Files) -> dict[str, object]:
    shown = [downloads.preview(path, files[path]) for path in sorted(files)[:MOST_FILES_LISTED]]
    return {"previews": shown, "unlisted": len(files) - len(shown)}
