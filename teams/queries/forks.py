"""This module reads what a fork's parent had tried, for the note that the fork starts with."""

from collections import deque
from typing import NamedTuple

from teams.models import Submission, Team
from teams.models.submissions import DISQUALIFIED
from verifiers.verdict import Verdict

MOST_OF_EACH = 8  # gains, and other hand-ins
NOTE_LENGTH = 200


class Attempt(NamedTuple):
    score: float | None
    verdict: str
    note: str


def tried_before(fork: Team) -> tuple[list[Attempt], list[Attempt]]:
    """Return the parent's last gains by the mark, and its last other hand-ins that have a note.

    They hold the agents' own words and search scores, and nothing that a scorer wrote.
    """
    assert fork.parent, "only a fork has a note"
    goal = fork.experiment.problem.goal
    mark = max(each for each in fork.arm.marks if each <= fork.began_at) - fork.parent.began_at
    by_the_mark = {f"{fork.arm.position_column}__lte": mark}
    made = Submission.objects.filter(team=fork.parent, **by_the_mark)
    judged = made.exclude(verdict__in=["", Verdict.ERROR, DISQUALIFIED]).order_by("number")
    gains: deque[Attempt] = deque(maxlen=MOST_OF_EACH)
    misses: deque[Attempt] = deque(maxlen=MOST_OF_EACH)
    best = None
    for score, verdict, note, step in judged.values_list("score", "verdict", "note", "step_number"):
        gained = score is not None and goal.better(score, best)
        best = score if gained else best
        if step and (gained or note.strip()):  # step 0 holds what the team started from
            line = " ".join(note.split())[:NOTE_LENGTH]
            (gains if gained else misses).append(Attempt(score, verdict, line))
    return list(gains), list(misses)
