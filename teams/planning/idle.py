"""These checks find settings that are allowed, but would do nothing in this launch.

The schema refuses those that would pass for a comparison, such as a forum's settings on solos. A
default that reaches any arm, or any problem of a study, is not idle.
"""

from collections.abc import Iterator, Sequence

from inputs.quantities import format_duration
from teams.analysis.phrases import counted
from teams.analysis.schedules import halving_stages
from teams.analysis.warning import RunWarning, WarningKind
from teams.planning.plans import ArmPlan, Outline
from teams.planning.stints import most_teams
from teams.spec.members import Harness
from teams.spec.schema import ACP_KEYS, ArmSpec, ExperimentSpec
from verifiers.config import Scoring

Found = Iterator[tuple[str, str]]  # a field, and what is said of it

_BLIND = "the problem gives no score before the deadline"


def warnings(outlines: Sequence[Outline]) -> list[RunWarning]:
    first, *others = (dict(_of_run(outline)) for outline in outlines)
    return [
        RunWarning(WarningKind.NO_EFFECT, f"{field} {said}.", field)
        for field, said in first.items()
        if all(field in other for other in others)
    ]


def _of_run(outline: Outline) -> Found:
    spec, blind = outline.spec, outline.problem.config.scoring is Scoring.DEADLINE
    if spec.model and not spec.needs_default_model:
        yield "model", "has no effect, as every agent has a model of its own or needs none"
    for key in ("time_limit", "max_steps"):
        if getattr(spec, key) and all(getattr(arm, key) for arm in spec.arms):
            yield key, "has no effect, as every arm has its own"
    billed = outline.judge or any(kind.model for kind in outline.kinds)
    if spec.max_cost and not billed and not spec.has_seats:  # seats have a warning of their own
        yield "max_cost", "has no effect, as nothing in this run calls a model"
    if spec.toolchain and not any(kind.spec.harness.uses_model for kind in outline.kinds):
        yield "toolchain", 'has no effect, as harness "search" gets no toolchain'
    if (spec.max_running_agents or 0) > spec.agents:
        yield "max_running_agents", f"has no effect, as the run has {counted(spec.agents, 'agent')}"
    if spec.target_score is not None and blind:
        yield "target_score", f"has no effect until a team has ended, as {_BLIND}"
    for index, arm in enumerate(outline.arms):
        found = [*_of_members(arm.spec, spec), *_of_limits(arm), *_of_sharing(arm, spec)]
        if blind and not arm.spec.stamps:
            found.append(("stamps", f"has no effect, as {_BLIND}"))
        yield from ((f"arms[{index}].{key}", said) for key, said in found)


def _of_members(arm: ArmSpec, spec: ExperimentSpec) -> Found:
    """Find the arm's defaults that all of its members replace."""
    if not arm.members:
        return
    rows = list(zip(arm.members, arm.kinds, strict=True))
    takers = {
        "model": [row for row, kind in rows if kind.harness.needs_model],
        **{key: [row for row, kind in rows if kind.harness is Harness.ACP] for key in ACP_KEYS},
    }
    # With no model at all, the form sends "search" where nothing was chosen.
    unchosen = [Harness.BUILTIN] + [Harness.SEARCH] * (not takers["model"] and not spec.model)
    if arm.harness not in unchosen:
        takers["harness"] = arm.members
    for key, own in takers.items():
        if getattr(arm, key) and all(getattr(row, key) for row in own):
            yield key, "has no effect, as every member that needs one has its own"


def _of_limits(arm: ArmPlan) -> Found:
    if (arm.spec.patience or 0) >= arm.time_limit:
        limit = format_duration(arm.time_limit)
        yield "patience", f"has no effect, as the time limit of {limit} comes first"
    schedule = arm.spec.schedule
    if schedule and schedule.at and schedule.keep and not schedule.replaces:
        teams = [count for *_, count in halving_stages(arm.spec.teams, schedule.at, schedule.keep)]
        for mark, before, after in zip(schedule.at, teams, teams[1:], strict=False):
            if before == after:
                kept = f"with {counted(before, 'team')} left, none is retired"
                yield "schedule.at", f"has no effect from {100 * mark:.3g}% on: {kept}"
                break


def _of_sharing(arm: ArmPlan, spec: ExperimentSpec) -> Found:
    own, limit = arm.spec, format_duration(arm.time_limit)
    if len(own.hints) > (teams := most_teams(own, spec)):
        yield (
            "hints",
            f"has no effect after hint {teams:,}, as the arm has {counted(teams, 'team')}",
        )
    if own.visible_titles is not None and not any(kind.harness.uses_model for kind in own.kinds):
        yield "visible_titles", 'has no effect, as harness "search" heeds only unread posts'
    if (own.forum_opens_after or 0) + (own.post_delay or 0) >= arm.time_limit:
        key = "post_delay" if (own.forum_opens_after or 0) < arm.time_limit else "forum_opens_after"
        yield key, f"leaves the forum with no effect, as no post can be read within {limit}"
