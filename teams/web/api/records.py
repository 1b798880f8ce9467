"""These routes read agents' posts, steps and submissions."""

import base64
from datetime import datetime
from functools import partial
from typing import Any, Literal

from django.db.models import F, Prefetch, QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Query, Router, Status
from pydantic import BaseModel

from forum.models import Post, Read
from inputs.schemas import Strict, validate
from llm.usage import Usage
from sandbox.files import File
from teams.actions.messages import posts
from teams.analysis.leaps import Leap
from teams.models import Agent, Evaluation, Experiment, MemberKind, Step, Submission, Team
from teams.models.submissions import UNSCORED
from teams.queries import corrections, leaps, privacy, progress
from teams.queries.corrections import Correction
from teams.queries.leaderboard import Leaderboard, leaderboard
from teams.queries.posts import files_of
from teams.queries.privacy import Clearance
from teams.queries.results import known_cost
from teams.reporting import sources
from teams.web.api.paging import Page, Window, page
from teams.web.api.requests import body, caller, clearance, takes
from teams.web.api.tokens import Token
from teams.web.permissions import CONTROL

router = Router(tags=["records"])


class ReadOut(BaseModel):
    agent: int
    name: str
    at: float


class PostFileOut(BaseModel):
    path: str
    size: int


class PostOut(BaseModel):
    number: int
    title: str
    body: str
    agent: int
    author: str
    score: float | None
    correction: Correction | None
    attachment: int | None
    files: list[PostFileOut]
    at: float
    created_at: datetime
    reads: list[ReadOut]


class AssignmentOut(BaseModel):
    number: int
    agent_id: int
    task: str
    at: float
    report: str
    stamp: float | None
    correction: Correction | None
    reported_at: float | None


class PromptOut(BaseModel):
    prompt: str | None


class CallOut(BaseModel):
    name: str
    arguments: str
    result: str | None
    failed: bool | None


class StepOut(BaseModel):
    number: int
    at: float
    created_at: datetime
    text: str
    reasoning: str
    calls: list[CallOut]
    notice: str
    input_tokens: int | None  # The counts of tokens are unknown for an external agent.
    cached_tokens: int | None
    cache_write_tokens: int | None
    output_tokens: int | None
    cost: float | None
    estimated: bool
    compaction: bool
    aside: str
    fault: str
    seconds: float


class SubmissionSummary(BaseModel):
    id: int
    team: int
    agent: int
    number: int
    at: float
    note: str
    digest: str
    verdict: str | None
    score: float | None
    confirmed_score: float | None = None
    feedback: str
    metrics: dict[str, Any]


class Placed(BaseModel):
    experiment: int
    arm: str
    team: int


class RunPost(PostOut, Placed):
    pass


class RunSubmission(SubmissionSummary, Placed):
    pass


class FileOut(BaseModel):
    path: str
    size: int
    executable: bool
    encoding: Literal["utf-8", "base64"]
    content: str


class EvaluationOut(BaseModel):
    phase: str
    round: int
    attempt: int
    seed: int
    reused: bool
    verdict: str
    score: float | None
    feedback: str
    withheld: str
    seconds: float


class SubmissionOut(SubmissionSummary):
    leap: Leap | None
    evaluations: list[EvaluationOut]
    files: list[FileOut]


class SourcesOut(BaseModel):
    submission: int  # the team's first hand-in of the same solution, whose sources these are
    agent: int
    files: list[FileOut]
    left_out: str
    built_on: list[int]  # teammates' submissions with sources, in the lineage of a team's best


@router.get("/teams/{id}/posts", response=Page[PostOut])
def list_posts(request: HttpRequest, id: int, window: Query[Window]) -> Page[PostOut]:
    rows = Post.objects.filter(forum_id=get_object_or_404(Team, pk=id).forum_id)
    reads = Prefetch("reads", Read.objects.order_by("number"))
    return page(rows.order_by("number").prefetch_related(reads), window, _post, corrections.marked)


@router.get("/experiments/{id}/posts", response=Page[RunPost])
def list_posts_of_run(request: HttpRequest, id: int, window: Query[Window]) -> Page[RunPost]:
    """List the posts of all its teams, oldest first."""
    own = Post.objects.filter(forum__team__experiment=get_object_or_404(Experiment, pk=id))
    rows: QuerySet[Post] = own.annotate(team=F("forum__team"), arm=F("forum__team__arm__name"))
    reads = Prefetch("reads", Read.objects.order_by("number"))

    def show(post: Post) -> RunPost:
        place = vars(post)
        return RunPost(**dict(_post(post)), experiment=id, arm=place["arm"], team=place["team"])

    return page(rows.order_by("pk").prefetch_related(reads), window, show, corrections.marked)


class PostFilesOut(BaseModel):
    files: list[FileOut]


@router.get("/teams/{id}/posts/{number}/files", response=PostFilesOut)
def get_post_files(request: HttpRequest, id: int, number: int) -> PostFilesOut:
    """These are the files that the author attached. An attached solution is a submission."""
    post = get_object_or_404(Post, forum__team=id, number=number)
    return PostFilesOut(files=[_file(path, file) for path, file in files_of(post).items()])


class PersonsPost(Strict):
    title: str
    body: str = ""


@router.post(
    "/teams/{id}/posts",
    response={201: PostOut},
    openapi_extra=takes(PersonsPost),
    auth=Token(CONTROL, "team"),
)
def post_as_person(request: HttpRequest, id: int) -> Status[PostOut]:
    """The post is marked as a person's, with `agent` 0, and the report flags the team."""
    given, team = validate(PersonsPost, body(request)), get_object_or_404(Team, pk=id)
    return Status(201, _post(posts.post_as_person(team, caller(request), given.title, given.body)))


@router.get("/teams/{id}/submissions", response=Page[SubmissionSummary])
def list_submissions(
    request: HttpRequest, id: int, window: Query[Window]
) -> Page[SubmissionSummary]:
    team = get_object_or_404(Team, pk=id)
    show = partial(_submission, reader=clearance(request), board=leaderboard(team.experiment))
    return page(team.submissions.order_by("number"), window, show)


@router.get("/experiments/{id}/submissions", response=Page[RunSubmission])
def list_submissions_of_run(
    request: HttpRequest, id: int, window: Query[Window], scored: bool = False
) -> Page[RunSubmission]:
    """List the submissions of all its teams, oldest first. `scored` keeps those with a verdict."""
    experiment = get_object_or_404(Experiment, pk=id)
    reader, board = clearance(request), leaderboard(experiment)
    rows = Submission.objects.filter(team__experiment=experiment).annotate(arm=F("team__arm__name"))

    def show(submission: Submission) -> RunSubmission:
        summary = dict(_submission(submission, reader, board))
        return RunSubmission(**summary, experiment=id, arm=vars(submission)["arm"])

    return page((progress.with_verdict(rows) if scored else rows).order_by("pk"), window, show)


@router.get("/teams/{id}/assignments", response=Page[AssignmentOut])
def list_assignments(request: HttpRequest, id: int, window: Query[Window]) -> Page[AssignmentOut]:
    rows = get_object_or_404(Team, pk=id).assignments.all()
    show = partial(AssignmentOut.model_validate, from_attributes=True)
    return page(rows, window, show, corrections.marked)


@router.get("/agents/{id}/prompt", response=PromptOut)
def get_prompt(request: HttpRequest, id: int) -> PromptOut:
    """The prompt is null until the agent has started. A member's first assignment follows it."""
    stored = get_object_or_404(Agent, pk=id).prompt
    return PromptOut(prompt=stored.text() if stored else None)


@router.get("/agents/{id}/steps", response=Page[StepOut])
def list_steps(request: HttpRequest, id: int, window: Query[Window]) -> Page[StepOut]:
    agent = get_object_or_404(Agent.objects.select_related("kind"), pk=id)
    return page(agent.steps.defer("wire"), window, lambda step: _step(step, agent.kind))


@router.get("/submissions/{id}", response=SubmissionOut)
def get_submission(request: HttpRequest, id: int) -> SubmissionOut:
    submission = get_object_or_404(Submission, pk=id)
    files = [_file(path, file) for path, file in submission.blob.files().items()]
    reader = clearance(request)
    evaluations = [_evaluation(row, reader) for row in submission.evaluations.order_by("pk")]
    summary = dict(_submission(submission, reader, leaderboard(submission.team.experiment)))
    leap = next((e for e in leaps.of_run(submission.team.experiment) if e.submission == id), None)
    return SubmissionOut(**summary, leap=leap, evaluations=evaluations, files=files)


@router.get("/submissions/{id}/sources", response=SourcesOut)
def get_sources(request: HttpRequest, id: int) -> SourcesOut:
    """These are the source files that lay beside the solution when it was first handed in."""
    submission = get_object_or_404(Submission, pk=id)
    first, found = sources.origin(submission), sources.behind(submission)
    return SourcesOut(
        submission=first.pk,
        agent=first.agent_id,
        files=[_file(path, file) for path, file in found.files().items()] if found else [],
        left_out=found.left_out if found else "",
        built_on=[each.pk for each in sources.built_on(submission)],
    )


def _post(post: Post) -> PostOut:
    return PostOut(
        number=post.number,
        title=post.title,
        body=post.body,
        agent=post.author_id,
        author=post.author_name,
        score=post.stamp,
        correction=corrections.of_marked(post),
        attachment=post.attachment_id,
        files=post.files,
        at=post.at,
        created_at=post.created_at,
        reads=[ReadOut(agent=r.reader_id, name=r.reader_name, at=r.at) for r in post.reads.all()],
    )


def _step(step: Step, kind: MemberKind) -> StepOut:
    calls = [
        CallOut(
            name=call.name,
            arguments=call.arguments,
            result=result.text if result else None,
            failed=result.failed if result else None,
        )
        for call, result in step.outcomes
    ]
    plain = {name: getattr(step, name) for name in StepOut.model_fields if name != "calls"}
    plain["cost"] = known_cost(step.cost, unpriced=kind.bill_unknown)
    if kind.external:
        plain |= dict.fromkeys(Usage().counts)
    return StepOut(**plain, calls=calls)


def _evaluation(evaluation: Evaluation, reader: Clearance) -> EvaluationOut:
    texts = {
        "feedback": privacy.feedback(evaluation, reader),
        "withheld": privacy.withheld(evaluation, reader),
    }
    return EvaluationOut.model_validate(evaluation, from_attributes=True).model_copy(update=texts)


def _submission(submission: Submission, reader: Clearance, board: Leaderboard) -> SubmissionSummary:
    entry = board.entry_of(submission)
    return SubmissionSummary(
        id=submission.pk,
        team=submission.team_id,
        agent=submission.agent_id,
        number=submission.number,
        at=submission.at,
        note=submission.note,
        digest=submission.blob_id,
        verdict=None if submission.verdict in ("", UNSCORED) else submission.verdict,
        score=submission.score,
        confirmed_score=entry.confirmed if entry else submission.confirmed_score,
        feedback=privacy.feedback(submission, reader),
        metrics=submission.metrics,
    )


def _file(path: str, file: File) -> FileOut:
    encoding: Literal["utf-8", "base64"] = "utf-8"
    try:
        content = file.content.decode()
    except UnicodeDecodeError:
        encoding, content = "base64", base64.b64encode(file.content).decode()
    size = len(file.content)
    return FileOut(
        path=path, size=size, executable=file.executable, encoding=encoding, content=content
    )
