"""These functions tell how much of each arm's input came from a cache. They read no database."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from teams.analysis.warning import RunWarning, WarningKind
from teams.models import Arm
from teams.queries.treatment import AgentGroup

POOR = 0.5
# With fewer steps for each agent, or shorter ones, even a perfect cache has little to give.
LEAST_STEPS = 4
LEAST_TOKENS = 4_096


@dataclass(frozen=True)
class CacheUse:
    arm: Arm
    read: int  # all the tokens of input
    cached: int
    steps: int
    agents: int  # that have begun to work

    @property
    def hit_rate(self) -> float | None:
        return self.cached / self.read if self.read else None

    @property
    def poor(self) -> bool:
        telling = self.steps >= LEAST_STEPS * self.agents and self.read >= LEAST_TOKENS * self.steps
        return telling and self.cached < POOR * self.read


def cache_uses(arms: Iterable[Arm], groups: Sequence[AgentGroup]) -> list[CacheUse]:
    """Return one for each arm that has a model."""
    return [_use(arm, [g for g in groups if g.arm_id == arm.pk]) for arm in arms if arm.model]


def _use(arm: Arm, groups: Sequence[AgentGroup]) -> CacheUse:
    return CacheUse(
        arm,
        read=int(sum(group.read for group in groups)),
        cached=int(sum(group.cached for group in groups)),
        steps=sum(group.step_total for group in groups),
        agents=sum(group.count for group in groups if group.step_total),
    )


def warnings(uses: Iterable[CacheUse]) -> list[RunWarning]:
    return [
        RunWarning(
            WarningKind.POOR_CACHE,
            f"The cache hit rate of “{use.arm.name}” is only {use.hit_rate:.0%}, where over 90% is "
            f"usual, so its calls are slower and dearer. {use.arm.model.profile.cache_remedy}",
        )
        for use in uses
        if use.poor and use.arm.model
    ]
