from dataclasses import dataclass, replace
from functools import cached_property

from django.conf import settings
from django.db import models
from django.db.models import Count, Q, Sum
from django.db.models.functions import Length
from rich.filesize import decimal

from inputs.quantities import format_size
from llm.model import ModelSpec
from llm.tariffs import Tariff
from sandbox.protocol import Limits
from teams.analysis.schedules import position
from teams.models.blobs import Blob
from teams.models.columns import Ranked, dollars, exactly_when
from teams.models.problems import ProblemVersion
from teams.models.saved_models import SavedModel
from teams.spec.needs import Needs
from teams.spec.schedule import ScheduleSpec
from teams.spec.schema import Topology
from teams.spec.sharing import Sharing

PROCESSES_PER_CPU = 16
EXTERNAL_AGENTS = "external agents"


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    FINISHED = "finished"
    STOPPED = "stopped"
    FAILED = "failed"


_LIVE = (Status.QUEUED, Status.RUNNING, Status.PAUSED)


class ExperimentStop(models.TextChoices):
    COMPLETED = "completed", "Ran to its end"
    TARGET_SCORE = "target_score", "The target score was reached"
    TARGET_WITHDRAWN = "target_withdrawn", "Ended for a score that was later withdrawn"
    MAX_COST = "max_cost", "The spending cap was reached"
    STOPPED = "stopped", "Stopped by a person"
    ERROR = "error", "Failed"


class Pause(models.TextChoices):
    PERSON = "person", "Paused by a person"
    MODEL = "model", "Paused until the model answers again"
    DATA = "data", "Paused until its data is restored and it is resumed"
    DISK = "disk", "Paused until there is room on the disk"


@dataclass(frozen=True)
class Workspaces:
    """This sums up what is kept of a run's workspaces, on workers' disks and in Postgres."""

    size: int
    unmeasured: int  # how many are not in `size`, as their machine has yet to measure them
    freed: bool  # whether a person has freed any whose agent has not worked since

    def __bool__(self) -> bool:
        return bool(self.size or self.unmeasured)

    def __str__(self) -> str:
        if not self.unmeasured:
            return decimal(self.size)
        return f"at least {decimal(self.size)}" if self.size else "not yet measured"


class Experiment(Ranked):
    """An experiment is one launch.

    `stop_reason` is set as soon as the end is decided. `status` follows once every agent has ended
    and everything that was handed in is scored.
    """

    LIVE = _LIVE
    ENDED = (Status.FINISHED, Status.STOPPED, Status.FAILED)
    # These are values of `stop_reason`.
    AT_TARGET = (ExperimentStop.TARGET_SCORE, ExperimentStop.TARGET_WITHDRAWN)
    EXTENDABLE = (
        "",
        ExperimentStop.COMPLETED,
        ExperimentStop.MAX_COST,
        ExperimentStop.TARGET_WITHDRAWN,
    )

    rewound = False  # a replay has changed this copy to show an earlier moment

    name = models.CharField(max_length=200)
    study = models.CharField(max_length=200, blank=True)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    problem = models.ForeignKey(ProblemVersion, models.PROTECT, related_name="experiments")
    launched_problem = models.ForeignKey(
        ProblemVersion, models.PROTECT, related_name="+", help_text="`problem`, until a rescoring."
    )
    packages = models.JSONField(
        null=True, help_text="The Packages that its sandboxes have. Null if none were recorded."
    )
    launched_packages = models.JSONField(null=True, help_text="`packages`, until a rescoring.")
    toolchain = models.JSONField(
        null=True, help_text="The Packages of its agents' toolchain. Null until one has had it."
    )
    rescorings = models.PositiveIntegerField(default=0, help_text="How often it has been rescored.")
    spec = models.JSONField(help_text="The ExperimentSpec as it was launched.")
    seed = models.BigIntegerField()
    target_score = models.FloatField(null=True)
    max_cost = models.FloatField(null=True)
    max_running_agents = models.PositiveIntegerField(null=True)
    max_submissions = models.PositiveIntegerField(null=True)
    submission_interval = models.FloatField(null=True)
    finish_by = models.DateTimeField(null=True)
    webhook = models.TextField(blank=True)
    start = models.ForeignKey(
        Blob,
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="A solution that workspaces begin with.",
    )
    notes = models.TextField(blank=True)
    archived = models.BooleanField(default=False)
    share_key = models.CharField(max_length=64, blank=True, help_text="Of its read-only link.")

    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED, db_index=True)
    stop_reason = models.CharField(max_length=16, choices=ExperimentStop, blank=True)
    stop_requested = models.BooleanField(
        default=False, help_text="A person pressed Stop, perhaps after its end was decided."
    )
    detail = models.TextField(blank=True, help_text="Why it failed or waits, for a person.")
    pause_reason = models.CharField(max_length=16, choices=Pause, blank=True)
    awaited_model = models.ForeignKey(SavedModel, models.SET_NULL, null=True, related_name="+")
    retry_at = models.DateTimeField(null=True, help_text="When one agent may try that model again.")
    cost = dollars()
    promised = dollars(db_default=0)  # what its funded calls and its judge's have reserved
    calls_await_money = models.BooleanField(default=False, db_default=False)
    allowance = dollars(db_default=0)  # what `cost` and `promised` may reach with no further check
    allowance_until = models.DateTimeField(null=True)
    preflight_cost = dollars()  # part of `cost`, and of no agent's
    judge_model = models.ForeignKey(
        SavedModel, models.PROTECT, null=True, related_name="judged", help_text="Its scorer's."
    )
    judge_config = models.JSONField(null=True, help_text="That ModelSpec as it was at the launch.")
    judge_prices = models.JSONField(null=True, help_text="Its Tariff as it was at the launch.")
    judge_cost = dollars(db_default=0)  # part of `cost`, and of no agent's
    judge_headroom = dollars(db_default=0)  # the most that an answered call has had to reserve
    judged = models.PositiveIntegerField(
        default=0, db_default=0, help_text="The evaluations that `judge_cost` paid for."
    )
    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.CheckConstraint(name="experiment_status", condition=Q(status__in=Status.values)),
            exactly_when("experiment_end_has_a_time", Q(status__in=_LIVE), Q(ended_at=None)),
            exactly_when(
                "experiment_pause_has_a_reason", Q(status=Status.PAUSED), ~Q(pause_reason="")
            ),
            models.CheckConstraint(
                name="experiment_end_has_a_reason",
                condition=Q(status__in=_LIVE) | ~Q(stop_reason=""),
            ),
            models.CheckConstraint(
                name="experiment_ends_only_by_running",
                condition=Q(stop_reason="") | ~Q(status__in=(Status.QUEUED, Status.PAUSED)),
            ),
            exactly_when(
                "experiment_awaiting_a_model_retries",
                Q(pause_reason=Pause.MODEL),
                ~Q(retry_at=None),
            ),
        ]

    @property
    def live(self) -> bool:
        return self.status in self.LIVE

    @property
    def ending(self) -> bool:
        return self.live and bool(self.stop_reason)

    @property
    def extendable(self) -> bool:
        return self.stop_reason in self.EXTENDABLE

    @property
    def launched_by_slug(self) -> bool:
        """Tell whether it ran a known problem, and not a folder that may only share its name."""
        return bool(self.spec.get("problem") == self.problem.slug)

    @property
    def judge(self) -> ModelSpec | None:
        return ModelSpec.model_validate(self.judge_config) if self.judge_config else None

    @property
    def judge_tariff(self) -> Tariff:
        return Tariff.model_validate(self.judge_prices or {})

    @property
    def judge_bill_unknown(self) -> bool:
        tariff, config = self.judge_tariff, self.judge_config
        return tariff.hosted and not (tariff.reported or tariff.covers(config["price"]))

    @cached_property
    def unpriced_models(self) -> list[str]:
        """Name the hosted models whose calls its cost leaves out, for want of a price.

        The models of external agents are among them, under one name.
        """
        kinds = (kind for arm in self.arms.all() for kind in arm.kinds.all() if kind.bill_unknown)
        names = {kind.model.name if kind.model else EXTERNAL_AGENTS for kind in kinds}
        return sorted(names | ({self.judge_config["name"]} if self.judge_bill_unknown else set()))

    @cached_property
    def workspaces(self) -> Workspaces:
        found = self.teams.aggregate(
            size=Sum("agents__workspace_bytes", default=0)
            + Sum(Length("agents__snapshot__data"), default=0)
            + Sum("agents__cargo__size", default=0)
            + Sum("agents__conversation__size", default=0),
            unmeasured=Count("agents", filter=Q(agents__workspace_bytes=None, agents__home__gt="")),
            freed=Count("agents", filter=Q(agents__workspace_freed=True)),
        )
        return Workspaces(found["size"], found["unmeasured"], bool(found["freed"]))


class ArmQuerySet(models.QuerySet["Arm"]):
    def needs(self) -> dict[int, Needs]:
        """Give what an agent of each arm needs of its worker, by the arm's id."""
        of_problem = ("experiment__problem__agent_resources", "experiment__problem__needs")
        rows = self.order_by().values_list("pk", "cpus", "memory", *of_problem)
        return {
            pk: ProblemVersion(agent_resources=names, needs=rest).agent_needs.sized(cpus, memory)
            for pk, cpus, memory, names, rest in rows
        }


class Arm(models.Model):
    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="arms")
    index = models.PositiveIntegerField(help_text="From 0, in the order of the spec.")
    name = models.CharField(max_length=200)
    team_size = models.PositiveIntegerField()
    team_count = models.PositiveIntegerField(help_text="Of all repeats, without replacements.")
    repeats = models.PositiveIntegerField(default=1, db_default=1)
    schedule = models.JSONField(null=True, help_text="Its ScheduleSpec.")
    schedule_limit = models.FloatField(
        null=True, help_text="What the schedule's shares are of: its limit at the launch."
    )
    topology = models.CharField(max_length=16)
    time_limit = models.FloatField()
    max_steps = models.PositiveIntegerField(null=True)
    cpus = models.PositiveIntegerField(null=True, help_text="Null for the problem's.")
    memory = models.PositiveBigIntegerField(null=True, help_text="Bytes. Null for the problem's.")
    patience = models.FloatField(null=True, help_text="Seconds with no gain that end a team.")
    seat_wait = models.FloatField(null=True, help_text="In seconds. Null if it has no seats.")
    policy = models.JSONField(default=dict, help_text="Where its Sharing is not the default.")

    objects = ArmQuerySet.as_manager()

    class Meta:
        ordering = ["index"]

    @cached_property
    def sharing(self) -> Sharing:
        return Sharing.model_validate(self.policy)

    @cached_property
    def schedule_spec(self) -> ScheduleSpec | None:
        return ScheduleSpec.model_validate(self.schedule) if self.schedule else None

    @property
    def teams_per_repeat(self) -> int:
        return self.team_count // self.repeats

    @property
    def takes_teams(self) -> bool:
        """Tell whether an extension can add teams to it."""
        return not self.schedule and self.repeats == 1

    @property
    def in_steps(self) -> bool:
        """Tell whether its schedule's positions are steps, and not seconds."""
        return self.max_steps is not None

    @property
    def limit(self) -> float:
        """Return its present limit, in the unit of its positions."""
        return self.max_steps or self.time_limit

    @property
    def position_column(self) -> str:
        """Name the column that says how far into its team's work a submission was made."""
        return "step_number" if self.in_steps else "at"

    def position(self, share: float) -> float:
        """Return where a share in its schedule lies. An extension does not move it."""
        return position(share, self.schedule_limit or 0, in_steps=self.in_steps)

    @property
    def marks(self) -> list[float]:
        """Return the positions at which its teams are ranked."""
        shares = self.schedule_spec.at if self.schedule_spec else None
        return [self.position(share) for share in shares or ()]

    @property
    def schedule_patience(self) -> float | None:
        """Return how far a team goes with no gain under `restart`, or None under any other."""
        share = self.schedule_spec.patience if self.schedule_spec else None
        return share and self.position(share)

    def limits(self, of_problem: Limits) -> Limits:
        """Return the limits on its agents' commands on this worker. Scoring has the problem's."""
        return replace(
            of_problem,
            cpus=min(self.cpus or of_problem.cpus or 1, settings.PAT_RESOURCES.cpus),
            memory=self.memory or of_problem.memory,
            processes=max(of_problem.processes, PROCESSES_PER_CPU * (self.cpus or 0)),
        )

    @property
    def cpus_and_memory(self) -> str:
        """Describe those of the two that it sets, as in "4 CPUs and 8 GB of memory"."""
        cpus = [f"{self.cpus} CPU{'s' * (self.cpus > 1)}"] if self.cpus else []
        memory = [f"{format_size(self.memory)} of memory"] if self.memory else []
        return " and ".join(cpus + memory)

    @property
    def has_toolchain(self) -> bool:
        return any(kind.has_toolchain for kind in self.kinds.all())

    @property
    def orchestrated(self) -> bool:
        return self.topology == Topology.ORCHESTRATED

    @property
    def has_forum(self) -> bool:
        return self.team_size > 1 and not self.orchestrated
