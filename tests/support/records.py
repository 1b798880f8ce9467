"""These functions write experiments straight into the database, with no sandbox and no worker.

    run = experiment(arm(1, [1, 2, None, LOST]), arm(3, [4, 5]))

Each score is one team, whose first agent hands it in at half time. For a story told by hand, give
None as the score and use `submit`, `post`, `read` and `step` on `members(run)`.
"""

import statistics
import uuid
from decimal import Decimal

from django.db.models import F
from django.utils import timezone

from forum import actions as forum
from llm.usage import Usage
from sandbox.files import File
from teams.actions import accounts, blobs
from teams.actions.lifecycle.launch import add_teams
from teams.actions.messages.posts import member
from teams.models import (
    Agent,
    Evaluation,
    Experiment,
    ProblemVersion,
    SavedModel,
    Sources,
    SourceText,
    Step,
    Submission,
    Team,
    TeamStatus,
)
from teams.spec import schema

CRASH = "The scorer exited with status 1.\nValueError: the secret label is 42"
OUTAGE = "The judge could not run. The disk is full."
LOST, UNSTARTED, QUEUED = TeamStatus.LOST, TeamStatus.UNSTARTED, TeamStatus.QUEUED
MODEL = {"name": "m", "base_url": "http://127.0.0.1:9/v1", "price": {"input": 1, "output": 10}}
USAGE = Usage(input_tokens=1_000, output_tokens=100)  # $0.002 at MODEL's price


def arm(team_size, scores, *, steps=1, prompt="Do well.", **table):
    """Describe an arm for `experiment`. `table` holds the settings of a spec's arm.

    `scores` holds numbers, None, LOST, UNSTARTED or QUEUED. A tuple is a search score and then its
    confirmations, as `confirm` takes them. Every agent makes `steps` steps of USAGE, evenly spaced,
    with the last at the time limit.
    """
    return {"team_size": team_size, "teams": len(scores), **table}, list(scores), steps, prompt


def experiment(
    *arms,
    problem="number",
    version="1",
    direction="maximize",
    floor=0,
    status="finished",
    stop_reason="completed",
    study="",
    benchmark="",
    network=(),
    **settings,
):
    """Store a run with a spec's `settings`. If its status is live, so are its teams and agents."""
    data = {"name": "Trial", "problem": problem, "time_limit": 3_600, "seed": 1, "model": MODEL}
    parsed = schema.parse(data | settings | {"arms": [table for table, *_ in arms]})
    live = status in Experiment.LIVE
    stored = _version(problem, version, direction, floor, benchmark, network)
    run = Experiment.objects.create(
        name=parsed.name,
        study=study,
        owner=accounts.local_owner(),
        problem=stored,
        launched_problem=stored,
        spec=parsed.model_dump(mode="json", exclude_none=True)
        | ({"study": study} if study else {}),
        seed=parsed.seed,
        max_cost=parsed.max_cost,
        target_score=parsed.target_score,
        max_submissions=parsed.max_submissions,
        status=status,
        stop_reason="" if live else stop_reason,
        pause_reason="person" if status == "paused" else "",
        started_at=timezone.now(),
        ended_at=None if live else timezone.now(),
    )
    for index, (_, scores, steps, prompt) in enumerate(arms):
        row, per_repeat = _arm(run, parsed, index), parsed.arms[index].teams
        add_teams(row, [Team(number=n + 1, repeat=n // per_repeat + 1) for n in range(len(scores))])
        _play(row, [s[0] if isinstance(s, tuple) else s for s in scores], steps, prompt, live)
        for number, each in enumerate(scores, 1):
            if isinstance(each, tuple):
                confirm(row.teams.get(number=number).best_submission, *each[1:])
    run.refresh_from_db()
    return run


def members(run, arm=0, team=1):
    """Return the agents of a team, by the arm's index and the team's number."""
    agents = Agent.objects.filter(team__experiment=run, team__arm__index=arm, team__number=team)
    return list(agents.select_related("kind", "team__arm", "team__experiment__problem"))


def submit(agent, score, at, content=None, seconds=1.0):
    """Store a scored submission, invalid if the score is None. Equal content has equal hashes."""
    Team.objects.filter(pk=agent.team_id).update(submission_count=F("submission_count") + 1)
    number = Team.objects.get(pk=agent.team_id).submission_count
    submission = _submission(agent, number, score, at, content)
    submission.save()
    _evaluation(submission, seconds).save()
    run = agent.team.experiment
    for table, pk in ((Agent, agent.pk), (Team, agent.team_id), (Experiment, run.pk)):
        rows = table.objects.filter(pk=pk)
        if score is not None and run.problem.goal.better(score, rows.get().best_score):
            rows.update(best_score=score, best_submission=submission)
    return submission


def with_sources(submission, **texts):
    """Store sources for the submission, each a Python file that is named by its keyword."""
    listing = {}
    for name, text in texts.items():
        SourceText.objects.get_or_create(agent=submission.agent, digest=text, data=text.encode())
        listing[f"{name}.py"] = [text, False]
    Sources.objects.create(submission=submission, listing=listing)
    return submission


def confirm(submission, *outcomes):
    """Store confirmations. Each is a score, None if invalid, or an error's text such as CRASH."""
    problem = submission.team.experiment.problem
    ProblemVersion.objects.filter(pk=problem.pk).update(confirmations=len(outcomes))
    for seed, outcome in enumerate(outcomes):
        failed = isinstance(outcome, str)
        submission.evaluations.create(
            problem=problem,
            phase="confirm",
            seed=seed,
            progress="done",
            verdict="error" if failed else "invalid" if outcome is None else "valid",
            score=None if failed else outcome,
            feedback=outcome if failed else "",
        )
    if scores := [problem.floor if o is None else o for o in outcomes if not isinstance(o, str)]:
        Submission.objects.filter(pk=submission.pk).update(confirmed_score=statistics.mean(scores))


def err(agent, text):
    """Store a hand-in that got an error, and its team as lost, as the first release did."""
    submission = submit(agent, None, at=1, content=f"of {agent.pk}")
    for rows in (Submission.objects.filter(pk=submission.pk), submission.evaluations):
        rows.update(verdict="error", feedback=text)
    Team.objects.filter(pk=agent.team_id, best_score=None).update(
        status=LOST, ended_at=timezone.now()
    )


def interrupt(run, at, reason="stopped"):
    """Mark the run as ended from outside, when its clocks showed that time."""
    Experiment.objects.filter(pk=run.pk).update(stop_reason=reason)
    run.teams.update(elapsed=at)
    Agent.objects.filter(team__experiment=run).update(stop_reason=reason, ended_at=at)
    return run


def end(runs, status="finished", stop_reason="completed", **columns):
    """Mark these runs as ended, and leave their teams and agents as they are."""
    unpaused = {"pause_reason": "", "retry_at": None}
    runs.update(
        status=status, stop_reason=stop_reason, ended_at=timezone.now(), **unpaused, **columns
    )


def post(agent, at, title="A gain", body="", attach=None, files=None):
    """Store a post, with the submission `attach` and the files, if they are given."""
    number = agent.team.forum.posts.count() + 1
    sizes = {path: len(file.content) for path, file in (files or {}).items()}
    stored = forum.StoredFiles(blobs.store_files(files), sizes) if files else None
    written = forum.post(member(agent), title, body, key=str(number), at=at, files=stored)
    written.stamp = Agent.objects.get(pk=agent.pk).best_score
    written.attachment_id = attach.pk if attach else None
    written.save()
    return written


def read(agent, post, at):
    forum.read(member(agent), post.number, key=f"{agent.pk} {post.number} {at}", at=at)


def step(agent, at, usage=USAGE, **columns):
    """Store one more step, and add it to the agent's totals."""
    metered = usage.counts | {"cost": agent.kind.tariff.cost(usage)}
    rows = Agent.objects.filter(pk=agent.pk)
    rows.update(step_count=F("step_count") + 1, **{k: F(k) + n for k, n in metered.items()})
    return Step.objects.create(
        agent=agent, number=rows.get().step_count, at=at, **metered, **columns
    )


def _version(slug, version, direction, floor, benchmark="", network=()):
    statement = f"Write a number in answer.txt. Version {version}."
    settings = f'title = "{slug}"\ndirection = "{direction}"\nfloor = {floor}\n'
    settings += f'benchmark = "{benchmark}"\n' if benchmark else ""
    settings += f"agent.network = {list(network)}\n" * bool(network)
    files = {
        "statement.md": File(statement.encode()),
        "problem.toml": File(f'{settings}solution = ["a"]\nscore.command = "false"'.encode()),
    }
    return ProblemVersion.objects.get_or_create(
        slug=slug,
        blob_id=blobs.store_files(files),
        defaults={"title": slug, "direction": direction, "floor": floor, "statement": statement},
    )[0]


def _arm(run, parsed, index):
    table = parsed.arms[index]
    time_limit = table.time_limit or parsed.time_limit
    max_steps = table.max_steps or parsed.max_steps
    row = run.arms.create(
        index=index,
        name=table.label,
        team_size=table.team_size,
        team_count=table.launched_teams,
        repeats=table.repeats,
        schedule=table.schedule and table.schedule.model_dump(mode="json", exclude_none=True),
        schedule_limit=table.schedule and (max_steps or time_limit),
        topology=table.topology,
        cpus=table.cpus,
        memory=table.memory,
        policy=table.departures(),
        time_limit=time_limit,
        patience=table.patience,
        max_steps=max_steps,
    )
    for place, kind in enumerate(table.kinds):
        row.kinds.create(index=place, **_kind(kind, parsed.model))
    return row


def _kind(kind, default):
    model = (kind.model or default) if kind.harness.needs_model else None
    config = model.model_dump(mode="json") if model else None
    saved = model and SavedModel.objects.create(label=model.name, listed=False, config=config)
    columns = {"count": kind.count, "harness": kind.harness, "command": kind.command}
    columns["program"] = kind.program and kind.program.model_dump(mode="json")
    return columns | {"saved_model": saved, "model_config": config}


def _play(row, scores, steps, prompt, live):
    limit, now = row.time_limit, timezone.now()
    for status in (LOST, UNSTARTED):
        numbers = [number for number, score in enumerate(scores, 1) if score is status]
        row.teams.filter(number__in=numbers).update(status=status, ended_at=now)
    waiting = [n for n, score in enumerate(scores, 1) if score is QUEUED or score is UNSTARTED]
    begun = row.teams.exclude(number__in=waiting)
    begun.update(elapsed=limit, started_at=now)
    begun.exclude(status=LOST).update(
        status="running" if live else "finished", ended_at=None if live else now
    )

    ending = {"status": "finished", "stop_reason": "time_limit", "ended_at": limit}
    agents = Agent.objects.filter(team__in=begun)
    agents.update(
        prompt_id=blobs.store(prompt.encode()),
        **({"status": "running", "worker_id": uuid.uuid4()} if live else ending),
    )
    agents.filter(team__status=LOST).update(**ending | {"stop_reason": "error", "worker_id": None})
    for kind in row.kinds.all():
        _take_steps(kind, agents.filter(kind=kind), steps)
    _hand_in(row, agents.filter(number=1).select_related("team").order_by("team__number"), scores)


def _take_steps(kind, agents, steps):
    limit, usage = kind.arm.time_limit, USAGE if kind.model else Usage()
    price = kind.model.price if kind.model else None
    metered = usage.counts | {"cost": kind.tariff.cost(usage)}
    totals = {column: steps * amount for column, amount in metered.items()}
    if price and price.per_agent_hour:
        totals["cost"] += Decimal(str(price.per_agent_hour * limit / 3_600))
    cost = totals["cost"] * agents.update(step_count=steps, **totals)
    Experiment.objects.filter(pk=kind.arm.experiment_id).update(cost=F("cost") + cost)
    Step.objects.bulk_create(
        Step(agent_id=pk, number=number, at=limit * number / steps, **metered)
        for pk in agents.values_list("pk", flat=True)
        for number in range(1, steps + 1)
    )


def _hand_in(row, leaders, scores):
    submissions = Submission.objects.bulk_create(
        _submission(agent, 1, score, row.time_limit / 2)
        for agent in leaders
        if isinstance(score := scores[agent.team.number - 1], int | float)
    )
    Evaluation.objects.bulk_create(_evaluation(each, 1.0) for each in submissions)
    run = Experiment.objects.get(pk=row.experiment_id)
    for each in submissions:
        each.team.submission_count = 1
        best = [run] if run.problem.goal.better(each.score, run.best_score) else []
        for holder in (each.agent, each.team, *best):
            holder.best_score, holder.best_submission = each.score, each
    ranked = ["best_score", "best_submission"]
    Agent.objects.bulk_update([each.agent for each in submissions], ranked)
    Team.objects.bulk_update([each.team for each in submissions], [*ranked, "submission_count"])
    run.save(update_fields=ranked)


def _submission(agent, number, score, at, content=None):
    text = str(score if content is None else content)
    return Submission(
        team=agent.team,
        agent=agent,
        number=number,
        step_number=number,
        call_index=0,
        blob_id=blobs.store_files({"answer.txt": File(text.encode())}),
        at=at,
        verdict="invalid" if score is None else "valid",
        score=score,
    )


def _evaluation(submission, seconds):
    return Evaluation(
        submission=submission,
        problem_id=submission.team.experiment.problem_id,
        seed=0,
        progress="done",
        verdict=submission.verdict,
        score=submission.score,
        seconds=seconds,
    )
