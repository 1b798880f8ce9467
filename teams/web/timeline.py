"""A timeline lays out a team's work with a lane for each agent, in an SVG's own units."""

from dataclasses import dataclass

from forum.models import Post
from teams.models import Team
from teams.models.submissions import UNSCORED
from teams.queries import corrections
from teams.queries.moments import Moment

LEFT, WIDTH, TOP = 110, 1_060, 34
MOST_OF_A_KIND = 600
TICKS = 6


@dataclass(frozen=True)
class Mark:
    kind: str  # a CSS class: "post", "hand-in", "gain" or "failed"
    x: int
    y: int
    url: str
    label: str


@dataclass(frozen=True)
class Timeline:
    start: int
    end: int
    height: int
    lanes: list[tuple[int, str, int]]  # the agent's id and name, and its y
    ticks: list[tuple[int, float]]  # x, and the time there
    marks: list[Mark]
    arrows: list[tuple[int, int, int, int]]
    cut: bool

    @property
    def halves(self) -> list[tuple[int, int]]:
        middle = (self.start + self.end) // 2
        return [(self.start, middle), (middle, self.end)] if middle > self.start else []


def of_team(team: Team, start: int, end: int, moment: Moment | None = None) -> Timeline:
    """Lay out the team's work between two times, with the latest events of each kind that fit."""
    until = min(end, moment.clock(team)) if moment else end
    members = list(team.agents.values_list("pk", "name"))
    gap = 48 if len(members) <= 12 else 24
    lane = {pk: TOP + gap // 2 + gap * place for place, (pk, _) in enumerate(members)}
    span = {"at__range": (start, until)}

    def x(at: float) -> int:
        return round(LEFT + WIDTH * (min(max(at, start), end) - start) / (end - start))

    hand_ins = _hand_ins(team, start, until, sealed=bool(moment and moment.seals(team)))
    posts = team.forum.posts.filter(**span).order_by("-number").defer("body")[:MOST_OF_A_KIND]
    reads = team.forum.reads.filter(**span).order_by("-number")[:MOST_OF_A_KIND]
    tasks = team.assignments.filter(**span).order_by("-number")[:MOST_OF_A_KIND]
    marks = [
        Mark(kind, x(at), lane[agent] + 5, f"/submissions/{pk}", label)
        for kind, at, agent, pk, label in hand_ins[-MOST_OF_A_KIND:]
    ]
    marks += [
        Mark(
            "post",
            x(post.at),
            lane.get(post.author_id, TOP) - 5,
            f"/teams/{team.pk}?from={post.number}",
            _label(post),
        )
        for post in corrections.marked(posts)
    ]
    read = reads.values_list("post__at", "post__author_id", "at", "reader_id")
    arrows = [(x(a), lane.get(by, TOP) - 5, x(b), lane[to]) for a, by, b, to in read if by != to]
    lead = lane[members[0][0]]
    for at, member, reported_at in tasks.values_list("at", "agent", "reported_at"):
        arrows.append((x(at), lead, x(at), lane[member]))
        if reported_at is not None and reported_at <= until:
            arrows.append((x(reported_at), lane[member], x(reported_at), lead))
    times = [start + (end - start) * step / TICKS for step in range(TICKS + 1)]
    return Timeline(
        start=start,
        end=end,
        height=TOP + gap * len(members) + 8,
        lanes=[(pk, name, lane[pk]) for pk, name in members],
        ticks=[(x(at), at) for at in times],
        marks=marks,
        arrows=arrows,
        cut=max(len(hand_ins), len(posts), len(read)) >= MOST_OF_A_KIND,
    )


def _label(post: Post) -> str:
    label = f"#{post.number} by {post.author_name}: {post.title}"
    if correction := corrections.of_marked(post):
        return f"{label} ({'disqualified' if correction.disqualified else 'scored again since'})"
    return label


def _hand_ins(
    team: Team, start: int, end: float, *, sealed: bool
) -> list[tuple[str, float, int, int, str]]:
    """A gain beats all that the team had before."""
    goal, best, found = team.experiment.problem.goal, None, []
    rows = team.submissions.filter(at__lte=end).order_by("number")
    for pk, agent, at, value, judged in rows.values_list("pk", "agent", "at", "score", "verdict"):
        score, verdict = (None, UNSCORED) if sealed else (value, judged)
        kind = "failed" if score is None and verdict not in ("", UNSCORED) else "hand-in"
        if score is not None and goal.better(score, best):
            kind, best = "gain", score
        if at >= start:
            found.append(
                (kind, at, agent, pk, verdict or "scoring" if score is None else f"{score:.7g}")
            )
    return found
