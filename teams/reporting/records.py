"""A record holds all that a report needs of one experiment, from the database or an export.

The rows are instances of the models, which need not be saved. Nothing that takes a record asks the
database for more.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from teams.analysis.leaps import Leap
from teams.analysis.lineage import History
from teams.models import (
    Agent,
    Arm,
    Decision,
    Experiment,
    LogEntry,
    LogKind,
    MemberKind,
    Ruling,
    Team,
)
from teams.models.submissions import standing
from teams.planning.terms import Terms
from teams.queries.leaderboard import Leaderboard


@dataclass
class Sums:
    """These are the sums of one agent's rows in the large tables.

    Dollars are decimals, so that the database and an export, which add in other orders, agree.
    """

    hand_ins: int = 0  # by the cut; a stored run has it only for mixed teams
    unanswered_cost: Decimal = Decimal()  # of calls with no reply, at their reservation
    failed_cost: Decimal = Decimal()  # of calls that failed and reported their usage
    # The rest are summed only for a cut or a changed price. Costs are at the report's rates.
    step_cost: Decimal = Decimal()
    step_cost_by_cut: Decimal = Decimal()
    tokens_by_cut: int = 0
    steps_by_cut: int = 0


@dataclass
class TeamRecord:
    """This holds a team, with the sums of its rows in the large tables."""

    team: Team  # its `elapsed` is its clock now
    members: list[Agent] = field(default_factory=list)  # each with its kind
    sums: dict[int, Sums] = field(default_factory=lambda: defaultdict(Sums))  # by agent
    verdicts: Counter[str] = field(default_factory=Counter)  # as `losses.verdicts` counts them
    person_posted: bool = False  # to its forum
    estimated: bool = False  # a reply reported no usage
    scoring_seconds: float = 0  # for what it handed in by the cut
    best_by_cut: float | None = None
    history: History | None = None  # only a mixed team's is read

    @property
    def mixed(self) -> bool:
        return len({agent.kind_id for agent in self.members}) > 1


@dataclass(frozen=True, eq=False)
class Record:
    """A record is read for one cut, as its sums depend on the cut."""

    experiment: Experiment  # with its problem
    arms: Sequence[Arm]  # each with the experiment, and with `kinds.all()` at hand
    teams: Sequence[TeamRecord]  # in order of number, each with its arm
    leaderboard: Leaderboard
    rulings: Sequence[Ruling]  # oldest first
    decisions: Sequence[Decision]  # of its schedules, oldest first
    evidence_scores: Mapping[int, float]  # of the submissions that those name, if still valid
    leaps: Sequence[Leap]
    log: Sequence[LogEntry]
    prompts: Mapping[str, str]  # by digest
    exposed_scorer: bool
    benchmark: str  # this and the next are the problem's, or empty
    imported_from: str
    network: tuple[str, ...]  # the addresses that were open to its agents
    terms: Terms

    @property
    def identity(self) -> str:
        """Identify the run by its number and its moment, as other installations use the number."""
        return f"{self.experiment.pk} {self.experiment.created_at.timestamp()}"

    @property
    def disqualifications(self) -> list[Ruling]:
        """Return the disqualifications that have not been undone."""
        return standing(self.rulings)

    @property
    def kinds(self) -> list[MemberKind]:
        return [kind for arm in self.arms for kind in arm.kinds.all()]

    def entries(self, *kinds: LogKind) -> list[LogEntry]:
        return [entry for entry in self.log if entry.kind in kinds]

    def added_teams(self, arm: Arm) -> int:
        """Count the arm's teams that were added by extending the run."""
        return arm.teams_per_repeat - int(self.experiment.spec["arms"][arm.index].get("teams", 1))
