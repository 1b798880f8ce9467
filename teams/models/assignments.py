from django.db import models

from teams.models.agents import Agent
from teams.models.teams import Team


class Assignment(models.Model):
    """An assignment holds a lead's task for a member, and the member's report on it.

    Its times are on the team's clock. Each key names the tool call that made a change, so that a
    repeat after a crash adds nothing.
    """

    team = models.ForeignKey(Team, models.CASCADE, related_name="assignments", db_index=False)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="assignments")
    number = models.PositiveIntegerField(help_text="From 1, within the team.")
    key = models.CharField(max_length=64)
    task = models.TextField()
    at = models.FloatField()

    report_key = models.CharField(max_length=64, blank=True)
    report = models.TextField(blank=True)
    stamp = models.FloatField(null=True, help_text="The member's best score when it reported.")
    reported_at = models.FloatField(null=True)
    collect_key = models.CharField(max_length=64, blank=True)

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(fields=["team", "number"], name="assignment_number"),
            models.UniqueConstraint(fields=["team", "key"], name="assignment_key"),
        ]
