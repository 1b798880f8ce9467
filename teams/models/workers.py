from datetime import timedelta
from typing import Self

from django.db import models
from django.db.models.functions import Now
from rich.filesize import decimal

from teams.spec.needs import Needs, Offer

LEASE = timedelta(seconds=15)


class Role(models.TextChoices):
    """A worker's role is also the name of the Celery queue that it reads."""

    AGENTS = "agents"
    EVALUATIONS = "evaluations"


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self) -> Self:
        return self.filter(seen_at__gt=Now() - LEASE)

    def taking(self, role: Role) -> Self:
        """Keep the workers that take new work."""
        return self.alive().filter(role=role, draining=False)

    def offers(self, role: Role) -> list[Offer]:
        return [worker.offer for worker in self.taking(role)]

    def can_run(self, role: Role, needs: Needs) -> bool:
        return any(offer.meets(needs) for offer in self.offers(role))


class Worker(models.Model):
    """This row stands for a worker process, whose heartbeat renews the leases on all its work."""

    id = models.UUIDField(primary_key=True)
    host = models.CharField(max_length=255)
    pid = models.PositiveIntegerField()
    role = models.CharField(max_length=16, choices=Role)
    slots = models.PositiveIntegerField()
    disk_warning = models.TextField(blank=True, help_text="Set while its disk is low.")
    sandbox = models.CharField(max_length=16, blank=True, db_default="")
    fault = models.TextField(blank=True, db_default="", help_text="Why it can start no sandbox.")
    docker = models.BooleanField(default=False, db_default=False, help_text="It can run images.")
    data = models.JSONField(
        default=dict, db_default={}, help_text="Whether it has each path that it has looked for."
    )
    resources = models.JSONField(default=dict, help_text="Units, by name.")
    cpus = models.PositiveIntegerField(null=True, help_text="How many a command can have.")
    memory = models.PositiveBigIntegerField(null=True, help_text="Its machine's, in bytes.")
    program_memory = models.PositiveBigIntegerField(
        default=0, db_default=0, help_text="For its command-line agents together, in bytes."
    )
    home = models.CharField(max_length=32, blank=True, help_text="Names its data folder.")
    key_mark = models.CharField(max_length=16, blank=True, help_text="Names its PAT_SECRET_KEY.")
    draining = models.BooleanField(default=False)
    seen_at = models.DateTimeField()

    objects = WorkerQuerySet.as_manager()

    @property
    def offer(self) -> Offer:
        return Offer(self.resources, self.docker, self.cpus, self.memory, self.data, self.fault)

    @property
    def size(self) -> str:
        """Describe what a command can have there, as in "4 CPUs, 8.0 GB"."""
        cpus = [f"{self.cpus} CPU{'s' * (self.cpus > 1)}"] if self.cpus else []
        return ", ".join(cpus + ([decimal(self.memory)] if self.memory else []))
