"""These are the changes of status that admission and the teams' clocks ask for."""

from collections.abc import Collection, Sequence

from django.db.models.functions import Now

from teams.actions.lifecycle.moves import AgentMove, ExperimentMove, TeamMove
from teams.actions.messages import events
from teams.actions.scheduling import dispatch
from teams.models import Agent, AgentStatus, Experiment, Team, TeamStatus


def exchange_teams(leaving: Collection[int], starting: Sequence[int]) -> None:
    """Send some teams back to the queue, and start others. The caller holds their runs' locks.

    A team that is sent back keeps its clock and its work. Its workers hand its agents back once
    their calls and commands have ended.
    """
    undecided = Experiment.objects.filter(stop_reason="")
    admitted = Team.objects.filter(pk__in=starting, experiment__in=undecided, stop_reason="")
    rows = dict(admitted.filter(status=TeamStatus.QUEUED).values_list("pk", "experiment"))
    AgentMove.SEND_BACK.apply(Agent.objects.filter(team__in=leaving))
    AgentMove.DISPATCH.apply(Agent.objects.filter(team__in=rows))
    if TeamMove.SEND_BACK.apply(Team.objects.filter(pk__in=leaving)):
        dispatch.wake()
    TeamMove.ADMIT.apply(Team.objects.filter(pk__in=rows))
    runs = Experiment.objects.filter(pk__in=set(rows.values()))
    # A run that was paused a moment ago has started too, so that resuming it lets it run.
    runs.filter(started_at=None).update(started_at=Now())
    ExperimentMove.START.apply(runs)

    place = {pk: index for index, pk in enumerate(starting)}
    members = Agent.objects.filter(team__in=rows, status=AgentStatus.DISPATCHED)
    in_turn = sorted(members.values_list("team", "pk"), key=lambda row: place[row[0]])
    dispatch.run_agents(pk for _, pk in in_turn)
    events.changed(*(events.group("team", pk) for pk in (*leaving, *rows)))


def run_clocks(team_ids: Collection[int]) -> None:
    """Advance the clocks of these teams. A team is running from its first tick."""
    TeamMove.TICK.apply(Team.objects.filter(pk__in=team_ids))
