"""Each route says who may use it. One that does not is for administrators only."""

from django.contrib.auth.decorators import login_not_required
from django.urls import path, re_path

from teams.web import healthz
from teams.web.access import needs, of_run, readable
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
    path("experiments/<int:pk>", of_run("experiment", experiment.page), name="experiment"),
    path("experiments/<int:pk>/chart", of_run("experiment", experiment.chart_lines), name="chart"),
    path("experiments/<int:pk>/pause", of_run("experiment", controls.pause), name="pause"),
    path("experiments/<int:pk>/resume", of_run("experiment", controls.resume), name="resume"),
    path("experiments/<int:pk>/extend", of_run("experiment", controls.extend), name="extend"),
    path("experiments/<int:pk>/stop", of_run("experiment", controls.stop), name="stop"),
    path("experiments/<int:pk>/forums", of_run("experiment", wall.page), name="wall"),
    path("experiments/<int:pk>/search", of_run("experiment", search.page), name="run-search"),
    path("experiments/<int:pk>/notes", of_run("experiment", controls.notes), name="notes"),
    path("experiments/<int:pk>/archive", of_run("experiment", controls.archive), name="archive"),
    path("experiments/<int:pk>/share", of_run("experiment", controls.share), name="share"),
    path("experiments/<int:pk>/clean", of_run("experiment", controls.clean), name="clean"),
    path("experiments/<int:pk>/delete", of_run("experiment", controls.delete), name="delete"),
    path("experiments/<int:pk>/report", of_run("experiment", report.page), name="report"),
    path(
        "experiments/<int:pk>/plan", of_run("experiment", planner.page, shared=False), name="plan"
    ),
    path(
        "experiments/<int:pk>/diffusion",
        of_run("experiment", diffusion.experiment_page),
        name="diffusion",
    ),
    path(
        "experiments/<int:pk>/export",
        of_run("experiment", export.download, shared=False),
        name="export",
    ),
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
    path("teams/<int:pk>", of_run("team", team.page), name="team"),
    path("teams/<int:pk>/submissions", of_run("team", team.submissions), name="submissions"),
    path("teams/<int:pk>/posts", of_run("team", team.filtered_posts), name="posts"),
    path("teams/<int:pk>/timeline", of_run("team", team.timeline_page), name="timeline"),
    path("teams/<int:pk>/hint", of_run("team", team.post_as_person), name="post-as-person"),
    path("teams/<int:pk>/diffusion", of_run("team", diffusion.team_page), name="team-diffusion"),
    path("agents/<int:pk>", of_run("agent", agent.page), name="agent"),
    path("submissions/<int:pk>", of_run("submission", submission.page), name="submission"),
    path(
        "submissions/<int:pk>/download", of_run("submission", submission.download), name="download"
    ),
    path("submissions/<int:pk>/compare", of_run("submission", submission.compare), name="diff"),
    path("submissions/<int:pk>/patch", of_run("submission", submission.patch), name="patch"),
    path("submissions/<int:pk>/file", of_run("submission", submission.file), name="file"),
    path("submissions/<int:pk>/picture", of_run("submission", submission.picture), name="picture"),
    path(
        "submissions/<int:pk>/disqualify",
        of_run("submission", rulings.disqualify),
        name="disqualify",
    ),
    path(
        "submissions/<int:pk>/reinstate", of_run("submission", rulings.reinstate), name="reinstate"
    ),
    path("experiments/<int:pk>/rescore", of_run("experiment", rulings.rescore), name="rescore"),
    path("problems", readable(problems.page), name="problems"),
    path("problems/<str:slug>", readable(problems.problem_page), name="problem"),
    path("models", readable(saved_models.page), name="models"),
    path("models/new", needs(ADMINISTER, saved_models.edit), name="new-model"),
    path("models/<int:pk>", needs(ADMINISTER, saved_models.edit), name="model"),
    path("models/<int:pk>/test", needs(ADMINISTER, saved_models.test), name="test-model"),
    path("models/<int:pk>/remove", needs(ADMINISTER, saved_models.remove), name="remove-model"),
]
