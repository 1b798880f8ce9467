"""A post is built on when a reader then beats its own best, by the rules of diffusion."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate

from django.db.models import F, Q

from forum.models import Post
from teams.analysis.lineage import Descent, Gain, Origin
from teams.models import Experiment, Submission, Team
from teams.queries import corrections
from teams.queries.standings import best_first
from teams.queries.starters import starter_of
from teams.reporting import diffusion
from teams.reporting.digest.bests import scored_by

MOST_TRACED = 30_000  # reads, posts and submissions, which are all loaded


@dataclass(frozen=True)
class BuiltOn:
    team: Team
    post: Post
    improved: int  # readers who then beat their own best with files of their own
    copied: int  # and those who only did so with the very files that it had attached


@dataclass(frozen=True)
class Posts:
    written: int  # in the span
    shown: list[BuiltOn]
    traced: int | None  # how many leading teams were traced, if that is not all


def built_on(run: Experiment, since: datetime, most: int) -> Posts:
    """Rank posts of any age by the gains that followed them and were scored since that time."""
    teams, left_out = _leading(run)
    gains = _new_gains(run, teams, since)
    counts = {key: _readers(own) for key, own in gains.items()}
    top = sorted(counts, key=lambda key: (counts[key], gains[key][-1].submission), reverse=True)
    wanted = Q(pk=None)
    for team, number in top[:most]:
        wanted |= Q(forum=team.forum_id, number=number)
    rows = corrections.marked(Post.objects.filter(wanted).defer("body"))
    posts = {(post.forum_id, post.number): post for post in rows}
    return Posts(
        written=Post.objects.filter(forum__team__experiment=run, created_at__gt=since).count(),
        shown=[BuiltOn(team, posts[team.forum_id, n], *counts[team, n]) for team, n in top[:most]],
        traced=len(teams) if left_out else None,
    )


def _leading(run: Experiment) -> tuple[list[Team], bool]:
    """Return the best teams, as many as are quick to trace, and tell whether there are more."""
    talking = run.teams.filter(forum__read_count__gt=0, best_score__isnull=False)
    rows = F("forum__read_count") + F("forum__post_count") + F("submission_count")
    sizes = list(talking.order_by(best_first(run.problem.goal), "pk").values_list("pk", rows))
    fitting = sum(total <= MOST_TRACED for total in accumulate(size for _, size in sizes))
    chosen = [pk for pk, _ in sizes[: max(fitting, 1)]]
    return list(talking.filter(pk__in=chosen).select_related("arm")), len(chosen) < len(sizes)


def _new_gains(
    run: Experiment, teams: list[Team], since: datetime
) -> dict[tuple[Team, int], list[Gain]]:
    """Map a team and the number of one of its posts to the new gains that followed that post."""
    handed_in = Submission.objects.filter(team__in=teams)
    old = set(scored_by(handed_in, since).values_list("pk", flat=True))
    histories = diffusion.histories(teams, run.problem, starter_of(run))
    found = defaultdict(list)
    for team, (_, _, history) in zip(teams, histories, strict=True):
        for gain in Descent(history).gains(diffusion.DEFAULT_WINDOW):
            if gain.submission not in old:
                found[team, gain.post].append(gain)
    return found


def _readers(gains: list[Gain]) -> tuple[int, int]:
    improved = {gain.agent for gain in gains if gain.origin is not Origin.COPIED}
    return len(improved), len({gain.agent for gain in gains} - improved)
