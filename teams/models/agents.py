from typing import TYPE_CHECKING

from django.db import models
from django.db.models import Q

from teams.models.blobs import Blob
from teams.models.columns import Metered, Ranked, exactly_when
from teams.models.experiments import Experiment, ExperimentStop
from teams.models.kinds import MemberKind
from teams.models.teams import Team

if TYPE_CHECKING:
    from teams.models.steps import Step

LEAD = 0  # its number
# With either as its detail, an agent ended for want of teammates, and took their stop reason.
LEAD_ENDED, MEMBERS_ENDED = "Its lead had ended.", "All its workers had ended."


class AgentStatus(models.TextChoices):
    QUEUED = "queued", "Waiting for its team's turn"
    DISPATCHED = "dispatched", "Waiting for a worker"
    RUNNING = "running"
    FINISHED = "finished"


class Activity(models.TextChoices):
    STARTING = "starting"
    WAITING = "waiting", "Waiting for its turn at the model"
    THINKING = "thinking", "Waiting for the model"
    RETRYING = "retrying", "Retrying the model"
    WORKING = "working", "Running tools"
    IDLE = "idle", "Waiting for its team"
    SCORING = "scoring", "Waiting for a verdict"
    OUTSIDE = "outside", "Waiting for its client's next call"
    AT_MARK = "at_mark", "Waiting at a mark"


class AgentStop(models.TextChoices):
    NO_GAIN = "no_gain", "No gain"
    RETIRED = "retired"
    TIME_LIMIT = "time_limit", "Time limit"
    MAX_STEPS = "max_steps", "Step limit"
    TARGET_SCORE = "target_score", "Target score"
    MAX_COST = "max_cost", "Spending cap"
    STOPPED = "stopped"
    STUCK = "stuck"
    POLICY = "policy", "Safety policy"
    NO_SHOW = "no_show", "Seat not taken"
    ERROR = "error"

    @classmethod
    def caused_by(cls, stop: str) -> "AgentStop":
        """Give the reason of an agent that its experiment's or its team's end has ended."""
        if stop == ExperimentStop.COMPLETED:
            return cls.TIME_LIMIT  # only `finish_by` completes a run while agents are at work
        return cls.TARGET_SCORE if stop in Experiment.AT_TARGET else cls(stop)


class Agent(Ranked, Metered):
    BUSY = (AgentStatus.DISPATCHED, AgentStatus.RUNNING)  # these count against the slots
    # An agent that ended for one of these reasons goes on if its run is extended.
    LIMITS = (AgentStop.TIME_LIMIT, AgentStop.MAX_STEPS, AgentStop.MAX_COST, AgentStop.TARGET_SCORE)

    team = models.ForeignKey(Team, models.CASCADE, related_name="agents")
    kind = models.ForeignKey(MemberKind, models.CASCADE, related_name="agents")
    number = models.PositiveIntegerField(help_text="From 1, within the team; a lead is 0.")
    name = models.CharField(max_length=64)
    prompt = models.ForeignKey(Blob, models.PROTECT, null=True, related_name="+")

    status = models.CharField(
        max_length=16, choices=AgentStatus, default=AgentStatus.QUEUED, db_index=True
    )
    activity = models.CharField(max_length=16, choices=Activity, blank=True)
    stop_reason = models.CharField(max_length=16, choices=AgentStop, blank=True)
    detail = models.TextField(blank=True)
    step_count = models.PositiveIntegerField(default=0)
    model_seconds = models.FloatField(default=0, help_text="In calls that were answered.")
    wait_seconds = models.FloatField(default=0, help_text="Queued for the model, or retrying.")
    charged_seconds = models.FloatField(default=0, help_text="Paid for by the agent-hour so far.")
    idle_seconds = models.FloatField(default=0, help_text="For assignments or reports, so far.")
    idle_since = models.FloatField(null=True, help_text="When the wait now going on began.")
    answered_at = models.DateTimeField(null=True, help_text="When its last reply came.")
    restarts = models.PositiveIntegerField(default=0, help_text="Times taken back from a worker.")
    drops = models.PositiveIntegerField(default=0, help_text="Unplanned restarts in a row.")
    ended_at = models.FloatField(null=True, help_text="Seconds on the team's clock.")

    epoch = models.PositiveIntegerField(default=0, help_text="Grows with each new lease.")
    worker_id = models.UUIDField(null=True, db_index=True)
    home = models.CharField(max_length=32, blank=True, help_text="Where its workspace is.")
    workspace_bytes = models.BigIntegerField(null=True, help_text="There, when last measured.")
    workspace_freed = models.BooleanField(
        default=False, db_default=False, help_text="A person freed it, and it has had none since."
    )
    dispatched_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(fields=["team", "number"], name="agent_number"),
            models.CheckConstraint(name="agent_status", condition=Q(status__in=AgentStatus.values)),
            exactly_when(
                "agent_end_has_a_reason", Q(status=AgentStatus.FINISHED), ~Q(stop_reason="")
            ),
            exactly_when("agent_end_has_a_time", Q(status=AgentStatus.FINISHED), ~Q(ended_at=None)),
            exactly_when(
                "agent_runs_on_a_worker", Q(status=AgentStatus.RUNNING), ~Q(worker_id=None)
            ),
        ]

    @property
    def is_lead(self) -> bool:
        return self.number == LEAD

    @property
    def main_steps(self) -> "models.QuerySet[Step]":
        """Return its steps without those of its sub-agents and side calls."""
        return self.steps.filter(aside="")

    @property
    def followed_teammates(self) -> bool:
        return self.detail in (LEAD_ENDED, MEMBERS_ENDED)

    @property
    def was_lost(self) -> bool:
        """Tell whether a failure of pat or of the provider ended the agent, or it never came."""
        never_came = self.stop_reason == AgentStop.NO_SHOW and not self.step_count
        return (self.stop_reason == AgentStop.ERROR or never_came) and not self.followed_teammates

    def idle_by(self, now: float) -> float:
        """Give the seconds that the agent has waited for its team, by this time on its clock."""
        until = now if self.ended_at is None else self.ended_at
        return self.idle_seconds + (
            0 if self.idle_since is None else max(until - self.idle_since, 0)
        )
