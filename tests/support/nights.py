"""These functions age the runs of `tests.support.records`, so that a test can tell of a night.

Store what the person saw in the evening, call `pass_time`, and then store what happened since.
"""

from datetime import timedelta

from django.db.models import F

from forum.models import Post
from teams.actions import looks
from teams.models import Evaluation, Experiment, LogEntry, Look, Submission, Team
from tests.support.records import arm, experiment, members, post, read, submit

HOUR = 3_600
_TIMES = {
    Experiment: ("created_at", "started_at", "ended_at"),
    Team: ("started_at", "ended_at"),
    Submission: ("created_at",),
    Evaluation: ("created_at", "started_at"),
    Post: ("created_at",),
    LogEntry: ("created_at",),
    Look: ("seen_at", "unread_since", "back_at"),
}


def pass_time(**span):
    """Move all that is stored so far into the past. Teams' clocks stay as they are."""
    for table, columns in _TIMES.items():
        table.objects.update(**{column: F(column) - timedelta(**span) for column in columns})


def at_hour(hours, *arms, **settings):
    """Store a live run of 12 hours whose clocks show so many. Its agents have taken no step."""
    run = experiment(*arms, **{"status": "running", "time_limit": 12 * HOUR} | settings)
    run.teams.exclude(status="queued").update(elapsed=hours * HOUR)
    return run


def overnight(**settings):
    """Store a run that its owner saw nine hours ago, when its best was 10.

    Since then agent 2 of the first team has reached 14 after reading "Anneal slowly", and the
    second team has had no gain.
    """
    run = at_hour(10, arm(3, [None, None], steps=0, name="trio"), **settings)
    (author, reader, _), (other, *_) = members(run), members(run, team=2)
    tip = post(author, at=HOUR, title="Anneal slowly", attach=submit(author, 10, at=HOUR))
    submit(other, 7, at=HOUR)
    pass_time(minutes=5)
    looks.record(run.owner, Experiment.objects.get(pk=run.pk))
    pass_time(hours=9)
    read(reader, tip, at=9 * HOUR)
    submit(reader, 14, at=9 * HOUR + 60)
    return Experiment.objects.get(pk=run.pk)
