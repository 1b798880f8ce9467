from functools import cached_property

from django.db import models
from django.db.models import F, Func, Q, Value
from django.db.models.expressions import CombinedExpression
from django.db.models.functions import Least

from forum.models import Forum
from teams.models.columns import Ranked, dollars, exactly_when
from teams.models.experiments import Arm, Experiment

# Workers tick a team's clock every second. It runs on for at most this long without a tick,
# which bounds what a crash or an outage of any length can cost the team.
MAX_TICK = 3.0


class TeamStatus(models.TextChoices):
    QUEUED = "queued"
    STARTING = "starting"
    RUNNING = "running"
    FINISHED = "finished"
    LOST = "lost", "Lost to a fault that was not its own"
    UNSTARTED = "unstarted", "Never started"


class TeamStop(models.TextChoices):
    """These end one team while its run goes on. Its agents end with the AgentStop of that name."""

    NO_GAIN = "no_gain", "No gain"
    RETIRED = "retired"  # by its arm's schedule
    ERROR = "error"  # a member failed before the team's clock had started


_ENDED = (TeamStatus.FINISHED, TeamStatus.LOST, TeamStatus.UNSTARTED)
_SINCE_TICK = "COALESCE(EXTRACT(EPOCH FROM clock_timestamp() - %(expressions)s)::float8, 0)"
CLOCK_SQL = f"elapsed + LEAST({_SINCE_TICK % {'expressions': 'ticked_at'}}, {MAX_TICK})"


def clock(team: str = "") -> CombinedExpression:
    """Give a team's clock in seconds, as SQL. `team` is the path to the team, such as "team__"."""
    since_tick = Func(F(f"{team}ticked_at"), template=_SINCE_TICK, output_field=models.FloatField())
    return F(f"{team}elapsed") + Least(since_tick, Value(MAX_TICK))


def time_limit(team: str = "") -> CombinedExpression:
    """Give `Team.time_limit` as SQL. `team` is the path to the team."""
    return F(f"{team}arm__time_limit") - F(f"{team}seconds_before")


def max_steps(team: str = "") -> CombinedExpression:
    """Give `Team.max_steps` as SQL. `team` is the path to the team."""
    return F(f"{team}arm__max_steps") - F(f"{team}steps_before")


class Team(Ranked):
    """A team is one attempt. A solo agent is a team of one, whose forum stays empty.

    A `stop_reason` is final, and is set as soon as the team's end is decided. `status` follows once
    its agents have ended and its best is confirmed.

    A schedule may replace a retired team by a new one, in the same lane. That has its own clock and
    steps, which count from 0, and what is left of the arm's limits.
    """

    ACTIVE = (TeamStatus.STARTING, TeamStatus.RUNNING)
    LIVE = (TeamStatus.QUEUED, *ACTIVE)
    ENDED = _ENDED

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="teams")
    arm = models.ForeignKey(Arm, models.CASCADE, related_name="teams")
    number = models.PositiveIntegerField(help_text="From 1, within the arm.")
    repeat = models.PositiveIntegerField(default=1, db_default=1, help_text="From 1.")
    lane = models.PositiveIntegerField(
        null=True, help_text="For a replacement, the number of the first team in its lane."
    )
    seconds_before = models.FloatField(default=0, db_default=0, help_text="Used in its lane.")
    steps_before = models.PositiveIntegerField(default=0, db_default=0, help_text="Likewise.")
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="forks")
    origin = models.ForeignKey(
        "teams.Submission",
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="Its parent's best, which it starts from.",
    )
    mark_time = models.FloatField(null=True, help_text="Where on its clock it next waits.")
    mark_step = models.PositiveIntegerField(null=True, help_text="Or after which of its steps.")
    waiting_since = models.DateTimeField(null=True, help_text="Set while it waits at that mark.")
    forum = models.OneToOneField(Forum, models.PROTECT, related_name="team")
    status = models.CharField(
        max_length=16, choices=TeamStatus, default=TeamStatus.QUEUED, db_index=True
    )
    stop_reason = models.CharField(max_length=16, choices=TeamStop, default="", db_default="")
    patience_from = models.FloatField(
        default=0, db_default=0, help_text="The time on its clock from which patience counts."
    )
    judge_cost = dollars(db_default=0)  # of scoring its hand-ins, and part of no agent's cost
    submission_count = models.PositiveIntegerField(default=0)
    elapsed = models.FloatField(default=0, help_text="The clock at its last tick.")
    ticked_at = models.DateTimeField(null=True, help_text="Null while the clock stands still.")
    stalled_at = models.DateTimeField(null=True, help_text="Set while its model seems to hang.")
    served_at = models.DateTimeField(null=True, help_text="When its last evaluation began.")
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["arm", "number"], name="team_number"),
            models.CheckConstraint(name="team_status", condition=Q(status__in=TeamStatus.values)),
            models.CheckConstraint(
                name="team_stop_reason", condition=Q(stop_reason__in=["", *TeamStop.values])
            ),
            exactly_when("team_end_has_a_time", Q(status__in=_ENDED), ~Q(ended_at=None)),
            models.CheckConstraint(
                name="team_ticks_only_when_running",
                condition=Q(ticked_at=None) | Q(status=TeamStatus.RUNNING),
            ),
        ]

    @property
    def name(self) -> str:
        return f"{self.arm.name} #{self.number}"

    @property
    def lane_number(self) -> int:
        return self.lane or self.number

    @property
    def place_in_repeat(self) -> int:
        """Return the number of its lane within its repeat, from 1."""
        return self.lane_number - (self.repeat - 1) * self.arm.teams_per_repeat

    @property
    def time_limit(self) -> float:
        return self.arm.time_limit - self.seconds_before

    @property
    def max_steps(self) -> int | None:
        return self.arm.max_steps and self.arm.max_steps - self.steps_before

    @property
    def began_at(self) -> float:
        """Return the position in its arm's schedule at which it began."""
        return self.steps_before if self.arm.in_steps else self.seconds_before

    @cached_property
    def waits(self) -> bool:
        """Tell whether it waits at a mark. One that was ended there still has `waiting_since`."""
        return bool(self.waiting_since) and not (self.ended_at or self.stop_reason)

    @property
    def start_digest(self) -> str | None:
        """Name the solution that its workspaces begin with, unless that is the starter."""
        return self.origin.blob_id if self.origin else self.experiment.start_id
