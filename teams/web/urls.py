"""Each route says who may use it. One that does not is for administrators only."""

from django.contrib.auth.decorators import login_not_required
from django.urls import URLPattern, path, re_path

from teams.web import healthz
from teams.web.access import View, needs, of_run, readable
from teams.web.api import api
from teams.web.permissions import ADMINISTER, LAUNCH, READ
from teams.web.views import (
    agent,
    analyze,
    controls,
    diffusion,
    experiment,
    export,
    launch,
    people,
    planner,
    post_files,
    problems,
    report,
    rulings,
    runs,
    saved_models,
    search,
    sessions,
    submission,
    team,
    wall,
    workers,
)


def run_path(kind: str, ending: str, view: View, name: str, *, shared: bool = True) -> URLPattern:
    """Route an address under a part of a run, such as /teams/1/posts, with that run's rights."""
    return path(f"{kind}s/<int:pk>{ending}", of_run(kind, view, shared=shared), name=name)


urlpatterns = [
    path("", readable(runs.home), name="home"),
    path("api/", api.urls),
    path("healthz", login_not_required(healthz.healthz)),
    path("sign-in", login_not_required(sessions.sign_in), name="sign-in"),
    path("sign-out", needs(READ, sessions.sign_out), name="sign-out"),
    path("shared/<slug:key>", login_not_required(sessions.shared), name="shared"),
    path("account", needs(READ, people.account), name="account"),
    path("account/tokens/<int:pk>/revoke", needs(READ, people.revoke), name="revoke"),
    path("people", needs(ADMINISTER, people.page), name="people"),
    path("workers", readable(workers.page), name="workers"),
    path("workers/<uuid:pk>/drain", readable(workers.drain), name="drain"),
    path("launch", needs(LAUNCH, launch.page), name="launch"),
    path("launch/estimate", needs(LAUNCH, launch.estimate), name="estimate"),
    path("experiments", readable(runs.page), name="runs"),
    path("report", readable(report.page), name="pooled-report"),
    re_path(
        r"^report/(report\.html|scores\.csv|methods\.md)$",
        readable(report.download),
        name="report-file",
    ),
    path("plan", readable(planner.page), name="pooled-plan"),
    path("compare", readable(runs.compare), name="compare"),
    path("search", readable(search.page), name="search"),
    path("analyze", needs(READ, analyze.page), name="analyze"),
    path("problems", readable(problems.page), name="problems"),
    path("problems/<str:slug>", readable(problems.problem_page), name="problem"),
    path("models", readable(saved_models.page), name="models"),
    path("models/new", needs(ADMINISTER, saved_models.edit), name="new-model"),
    path("models/<int:pk>", needs(ADMINISTER, saved_models.edit), name="model"),
    path("models/<int:pk>/test", needs(ADMINISTER, saved_models.test), name="test-model"),
    path("models/<int:pk>/remove", needs(ADMINISTER, saved_models.remove), name="remove-model"),
    run_path("experiment", "", experiment.page, "experiment"),
    run_path("experiment", "/chart", experiment.chart_lines, "chart"),
    run_path("experiment", "/pause", controls.pause, "pause"),
    run_path("experiment", "/resume", controls.resume, "resume"),
    run_path("experiment", "/extend", controls.extend, "extend"),
    run_path("experiment", "/stop", controls.stop, "stop"),
    run_path("experiment", "/forums", wall.page, "wall"),
    run_path("experiment", "/search", search.page, "run-search"),
    run_path("experiment", "/notes", controls.notes, "notes"),
    run_path("experiment", "/archive", controls.archive, "archive"),
    run_path("experiment", "/share", controls.share, "share"),
    run_path("experiment", "/clean", controls.clean, "clean"),
    run_path("experiment", "/delete", controls.delete, "delete"),
    run_path("experiment", "/report", report.page, "report"),
    run_path("experiment", "/plan", planner.page, "plan", shared=False),
    run_path("experiment", "/diffusion", diffusion.experiment_page, "diffusion"),
    run_path("experiment", "/export", export.download, "export", shared=False),
    run_path("experiment", "/rescore", rulings.rescore, "rescore"),
    run_path("team", "", team.page, "team"),
    run_path("team", "/submissions", team.submissions, "submissions"),
    run_path("team", "/posts", team.filtered_posts, "posts"),
    run_path("team", "/posts/<int:number>/files", post_files.page, "post-files"),
    run_path("team", "/posts/<int:number>/file", post_files.file, "post-file"),
    run_path("team", "/posts/<int:number>/download", post_files.download, "post-download"),
    run_path("team", "/timeline", team.timeline_page, "timeline"),
    run_path("team", "/hint", team.post_as_person, "post-as-person"),
    run_path("team", "/diffusion", diffusion.team_page, "team-diffusion"),
    run_path("agent", "", agent.page, "agent"),
    run_path("submission", "", submission.page, "submission"),
    run_path("submission", "/download", submission.download, "download"),
    run_path("submission", "/compare", submission.compare, "diff"),
    run_path("submission", "/patch", submission.patch, "patch"),
    run_path("submission", "/file", submission.file, "file"),
    run_path("submission", "/picture", submission.picture, "picture"),
    run_path("submission", "/disqualify", rulings.disqualify, "disqualify"),
    run_path("submission", "/reinstate", rulings.reinstate, "reinstate"),
]
