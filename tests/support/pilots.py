"""These functions store pilots whose teams have whole curves, for the backtest to replay."""

from django.db.models import OuterRef

from sandbox.files import File
from teams.actions import blobs
from teams.models import Agent, Submission
from tests.support.records import arm, experiment


def steady(teams):
    """Return curves whose order shows at once and never changes, so that halving pays."""
    ends = [10 + 2 * ((7 * team) % teams) for team in range(teams)]
    return [[(0.05, end / 4), (0.45, end / 2), (0.95, end)] for end in ends]


def quick(teams):
    """Return curves that end at once, so that stopping early pays."""
    return [[(0.05, 10 + team)] for team in range(teams)]


def pilot(curves, team_size=1, *, table=None, others=(), **settings):
    """Store a run whose first arm has these curves, each a list of a share of the limit and score.

    `table` holds more of that arm's settings, and `others` are more arms.
    """
    steps = settings.get("max_steps", 1)
    first = arm(team_size, [None] * len(curves), steps=steps, **table or {})
    run = experiment(first, *others, **settings)
    _hand_in(run.arms.get(index=0), curves)
    return run


def _hand_in(stored_arm, curves):
    """Store each team's curve as its first agent's hand-ins. A score of None is an invalid one."""
    agents = Agent.objects.filter(team__arm=stored_arm, number=1).order_by("team__number")
    blob = blobs.store_files({"answer.txt": File(b"1")})
    Submission.objects.bulk_create(
        Submission(
            team_id=agent.team_id,
            agent=agent,
            number=100 + index,
            step_number=round(share * (stored_arm.max_steps or 1)),
            call_index=100 + index,
            at=share * stored_arm.time_limit,
            blob_id=blob,
            verdict="invalid" if score is None else "valid",
            score=score,
        )
        for agent, curve in zip(agents, curves, strict=True)
        for index, (share, score) in enumerate(curve)
    )
    order = "-score" if stored_arm.experiment.problem.goal.sign > 0 else "score"
    best = Submission.objects.filter(team=OuterRef("pk"), verdict="valid").order_by(order)[:1]
    stored_arm.teams.update(best_score=best.values("score"), best_submission=best.values("pk"))
