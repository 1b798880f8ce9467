"""These records make up a report and the planner's advice. No number is NaN or infinite.

Scores are in the problem's own units and direction. A gain or a lift is positive when it is for the
better, in either direction. `budget` on a point counts agents; `spend` counts the chosen axis. The
best of several teams is the best by search score. Its value, like every figure whose name does not
say otherwise, is in the problem's `score`.
"""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict

from teams.analysis.pools import Axis, Score
from teams.analysis.warning import PublishedWarning
from verifiers.config import Direction


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Certainty(StrEnum):
    CLEAR = "clear"  # the leader's lead is unlikely to be chance
    UNCLEAR = "unclear"  # there is a leader, but chance could explain it
    TOO_FEW = "too_few"  # too few teams to tell
    NO_COMPARISON = "no_comparison"  # one arm, no scores, or nothing but ties


class Answer(Record):
    sentence: str  # the headline: who is ahead and how surely, the direction, and any failures
    how_sure: str  # a sentence or two, to follow it
    certainty: Certainty
    leader: str | None = None  # an arm's name
    rival: str | None = None  # the arm that it was measured against; None if that is extrapolated
    p_value: float | None = None
    more_teams: int | None = None  # about how many more it would take to tell


class Dot(Record):
    """A dot stands for one team."""

    name: str
    url: str
    score: float  # its search score, or the floor if it failed
    failed: bool
    confirmed: float | None
    value: float  # what it counts as, in the problem's score
    gap: bool
    lost_members: int


class Point(Record):
    """A point describes the best of `n` of an arm's teams."""

    n: int
    budget: int
    spend: float | None  # None if the arm's spend on the axis is unknown
    expected_best: float
    normal_model: float | None  # None for an arm of one team
    median_best: float
    median_low: float | None  # the 90% interval, low <= high in either direction; None is open
    median_high: float | None
    marginal_gain: float | None  # over n - 1 teams, per added agent; None at n = 1


class Projection(Record):
    """A projection is the normal model's estimate for more teams than the pool has."""

    n: int
    budget: int
    spend: float | None
    normal_model: float


class Uptake(Record):
    """This counts how often the agents of one driver took up a kind's posts."""

    driver: str
    built_on: int
    copied: int
    pairs: int  # of an author and such a teammate, over all teams


class Kind(Record):
    """This sums up what one kind of member did, over a mixed arm's teams that count."""

    driver: str
    lead: bool
    outside: bool  # they are seats, whose steps are tool calls and whose spend is unknown
    count: int  # in one team
    agents: int
    mean_spend: dict[Axis, float]  # of one agent, on each axis that is known
    steps: int
    hand_ins: int
    gains: int  # solutions that beat their team's best so far
    bests: int  # teams whose best solution it found
    posts: int
    taken_up_by: list[Uptake]  # empty with no forum


class Arm(Record):
    name: str
    team_size: int
    teams: int
    mean: float | None  # None for an arm with no teams, whose curve is empty
    sd: float | None
    search_mean: float | None
    confirmed_mean: float | None  # None unless every team with a score has a confirmed one
    gaps: int  # teams whose confirmed score is clearly worse
    lift: float | None  # the mean, over the expected best of `team_size` solos
    p_value: float | None  # one-sided, of "teams help"
    chance: float | None  # that a team beats the best of `team_size` solos
    against: str | None  # those solos' arm; for a mixed arm, as in "1 × large + 3 × small"
    no_lift: str | None  # why an arm of teams has no lift
    colour: int
    driver: str
    members: dict[str, int]  # how many of each driver a team has; empty unless it is mixed
    seats: int  # outside agents in a team, whose tokens and cost are unknown
    kinds: list[Kind]  # empty unless it is mixed, and from runs and not from a table
    failures: int
    failed_confirmations: int  # teams whose best was valid in search, and in no confirmation
    lost: int
    lost_a_member: int  # teams that count, though some of their members were lost
    unconfirmed: int  # teams that are left out for want of a confirmed score
    mean_spend: dict[Axis, float]  # of one team, on each axis that is known
    normal_fits: bool | None  # None with too few teams to check
    normal_misfit: str | None  # why not
    break_even: float | None  # the gain in mean that matches solos at the budget, in solos' σ
    gain_seen: float | None  # this arm's mean over the solos' mean, in solos' σ
    payoff: str | None  # whether its teams pay at the budget, and why `break_even` is None if so
    at_floor: int  # teams that count as the floor in the problem's score
    dots: list[Dot]
    curve: list[Point]
    projection: list[Projection]


class Split(Record):
    """A split is the fixed budget, spent on one arm."""

    arm: str
    driver: str
    team_size: int
    colour: int
    teams: int  # that the budget buys; at least 1
    agents: int
    spend: float
    expected_best: float  # if extrapolated: the normal model's, or else the best team's
    extrapolated: bool  # more teams than the pool has
    normal_model: float | None
    search_best: float | None  # these two are the winner's, as expected; None if extrapolated
    confirmed_best: float | None
    median_best: float | None  # these three are None if extrapolated
    median_low: float | None
    median_high: float | None


class Duel(Record):
    """A duel sets a mixed arm against teams of the same size with only one of its drivers."""

    arm: str
    colour: int
    rival: str
    axis: Axis  # agents for one team against one, and dollars for equal cost
    budget: float | None  # None if the cost of either is unknown
    mixed: Split | None  # None if the arm can't be judged at the budget
    plain: Split | None
    answer: Answer


class RepeatResult(Record):
    """This is what one whole repeat of a schedule reached, and what all its teams spent."""

    name: str
    winner: str | None  # its best team by search score; None if none had a valid solution
    url: str
    winner_retired: bool
    score: float  # the winner's search score, or the floor if the repeat failed
    failed: bool
    value: float  # what it counts as, in the problem's score
    teams: int  # with those that replaced others
    retired: int
    lost_members: int
    spend: dict[str, float]  # in steps if the arm has a step limit, and on each known axis


class Match(Record):
    """A match sets a scheduled arm against another arm, at the spend of its mean repeat."""

    rival: str
    colour: int  # the rival's
    unit: str  # a key of a repeat's spend
    spend: float | None
    rival_spend: float | None  # of its mean team, or of its mean repeat if it has a schedule
    teams: float | None  # of a rival with no schedule, that the spend buys
    rival_value: float | None  # None if the two can't be compared; the answer says why
    difference: float | None  # positive if the scheduled arm did better
    low: float | None  # its 90% interval; None with too few repeats to tell
    high: float | None
    answer: Answer


class ScheduledArm(Record):
    name: str
    schedule: str
    team_size: int
    colour: int
    driver: str
    repeats: list[RepeatResult]
    left_out: dict[str, int]  # repeats, by the reason
    mean: float | None  # None with no whole repeat
    median: float | None
    median_low: float | None  # its 90% interval; None if the repeats are too few
    median_high: float | None
    mean_spend: dict[str, float]  # of one repeat
    against: list[Match]
    answer: Answer  # against its strongest rival


class Problem(Record):
    name: str
    direction: Direction
    floor: float | None
    score: Score
    budget: float | None  # the fixed budget, on the report's axis; None with nothing to compare
    answer: Answer
    warnings: list[PublishedWarning]
    arms: list[Arm]  # those with no schedule
    by_size: list[Split]  # in order of team size
    mixing: list[Duel]
    schedules: list[ScheduledArm]


class NormalisedPoint(Record):
    """On this point's scale, the floor is 0 and the expected best of 10 solos is 1."""

    n: int
    budget: int
    spend: float | None  # the mean over the problems
    mean: float
    median: float
    wins: int  # problems where this beats solos at the same spend
    compared: int  # problems whose solos reach that spend


class NormalisedArm(Record):
    name: str
    team_size: int
    colour: int
    wins: int  # problems on which it alone leads, at each one's fixed budget
    curve: list[NormalisedPoint]


class Across(Record):
    problems: list[str]  # those that could be normalised
    score: Score | None  # None if it differs between them
    solos: int  # the best of this many solos is 1: 10, unless a problem has fewer
    arms: list[NormalisedArm]
    notes: list[str]


class Report(Record):
    answer: Answer
    provisional: bool
    axis: Axis
    axes: list[Axis]  # those that the report could be built on
    budget: float | None  # the problems' fixed budget; None if it differs between them
    notes: list[str]
    problems: list[Problem]
    across: Across | None  # None for one problem, or if every arm has a schedule


class Option(Split):
    chance_best: float  # of being the best choice, given how little a pilot shows


class Advice(Record):
    problem: str
    direction: Direction
    score: Score
    axis: Axis
    budget: float
    options: list[Option]  # in order of team size; only arms with data that the budget can buy
    recommended: Option | None
    sentence: str
    warnings: list[PublishedWarning]
