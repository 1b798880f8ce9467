"""This module shows an experiment's progress and result in a terminal."""

import logging
import shlex
import signal
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import typer

from inputs.faults import InputError
from pat_web.cli.progress import Show, display
from pat_web.terminal import printable, say

if TYPE_CHECKING:
    from teams.queries.results import ArmResult, MemberResult, Result

POLL_SECONDS = 0.5
MOST_POLICY_LINES = 5


def follow(ids: list[int], *, private: bool) -> None:
    """Show progress until all have ended. A signal pauses them if nothing else would run them."""
    from teams.actions.lifecycle import pausing
    from teams.models import Experiment

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        with display() as show:
            _wait_for_end(ids, show)
        if private:
            wait_for_late_scores(ids)
    except KeyboardInterrupt:
        runs = Experiment.objects.filter(pk__in=ids).order_by("-pk")
        name = shlex.quote(runs[0].study) if len(ids) > 1 else ids[0]
        subject, paused = "study" if len(ids) > 1 else "experiment", False
        for run in runs if private else ():
            with suppress(InputError):  # it has ended
                pausing.pause(run)
                paused = True
        if paused:
            say(f"Paused. To go on, start `pat up` and run: pat resume {name}")
        elif not private:
            say(f"The {subject} goes on. To end it: pat stop {name}")
        raise


def _wait_for_end(ids: list[int], show: Show) -> None:
    from django.db import InterfaceError, OperationalError, connection

    from teams.models import Experiment

    logging.getLogger("psycopg.pool").setLevel(logging.ERROR)
    while True:
        try:
            live = Experiment.objects.filter(pk__in=ids, status__in=Experiment.LIVE).order_by("pk")
            if not live:
                return
            show([each.pk for each in live])
        except (OperationalError, InterfaceError):
            connection.close()
            show([])
        time.sleep(POLL_SECONDS)


def wait_for_late_scores(ids: list[int]) -> None:
    """Wait for the evaluations of experiments that have ended, which no status waits for."""
    from django.conf import settings

    from teams.models import Evaluation

    pending = Evaluation.objects.filter(
        submission__team__experiment__in=ids,
        submission__team__experiment__ended_at__isnull=False,
        progress__in=Evaluation.PENDING,
        problem__resources__contained_by=list(settings.PAT_RESOURCES.units),
    )
    if pending.exists():
        say("Waiting for the last scores.")
    while pending.exists():
        time.sleep(POLL_SECONDS)


def conclude(ids: list[int], *, as_study: bool, as_json: bool) -> None:
    """Print the result, and exit with 1 if an experiment failed or was stopped."""
    from teams.queries.privacy import Clearance
    from teams.queries.results import study_result

    study = study_result(ids, Clearance.ADMINISTRATOR)
    outcomes = study.experiments
    if as_json:
        print((study if as_study else outcomes[0]).model_dump_json())
        for detail in dict.fromkeys(each.detail for each in outcomes if each.status == "failed"):
            say(printable(detail))
    else:
        print("\n\n".join(map(describe, outcomes)))
        print(f"For the report: pat report {shlex.quote(study.study) if as_study else ids[0]}")
    raise typer.Exit(1 if any(each.status in ("failed", "stopped") for each in outcomes) else 0)


def describe(result: "Result") -> str:
    reason = f" ({result.stop_reason})" if result.stop_reason not in (None, result.status) else ""
    best = f"{result.best.score:.10g} (submission {result.best.submission})" if result.best else ""
    late = result.provisional and result.ended_at
    confirmed = result.best.confirmed_score if result.best else None
    lines = [
        f"Experiment {result.id}, {result.name}: {result.status}{reason}",
        printable(result.detail),
        "Provisional: some scores are still to come." if late else "",
        f"Best score: {best}; {result.direction.in_words}" if best else "Best score: none yet",
        f"Confirmed: {confirmed:.10g}" if confirmed is not None else "",
        f"Cost: {_cost(result)}",
        _judges_part(result),
        *(_arm_line(arm) for arm in result.arms),
        *(f"Warning: {warning}" for warning in result.warnings),
        *_policy_lines(result),
    ]
    return "\n".join(filter(None, lines))


def _cost(result: "Result") -> str:
    cost = "unknown" if result.cost is None else f"${result.cost:,.2f}"
    if not result.unpriced_models:
        return cost
    more = "" if result.cost is None else " or more"
    return printable(f"{cost}{more}, as there is no price for {', '.join(result.unpriced_models)}")


def _judges_part(result: "Result") -> str:
    if not (result.judge_model and result.judge_cost):
        return ""
    return printable(f"Of that, the judge ({result.judge_model}): ${result.judge_cost:,.2f}")


def _policy_lines(result: "Result") -> list[str]:
    """Say what the provider told the first few agents that its safety policy ended."""
    return [
        printable(f"  {agent.name} of {team.name}: {agent.detail}")
        for arm in result.arms
        for team in arm.teams
        for agent in team.agents
        if agent.stop_reason == "policy"
    ][:MOST_POLICY_LINES]


def _driver(member: "MemberResult") -> str:
    if member.model:
        return (
            member.model if member.harness == "builtin" else f"{member.model} in {member.harness}"
        )
    return f"{member.harness}, no language model" if member.harness == "search" else member.harness


def _arm_line(arm: "ArmResult") -> str:
    best = f"{arm.best.score:.10g}" if arm.best else "none"
    if arm.best and arm.best.confirmed_score is not None:
        best += f" (confirmed {arm.best.confirmed_score:.10g})"
    lost = sum(team.status == "lost" for team in arm.teams)
    mixed = len(arm.members) > 1
    driver = " + ".join(f"{each.count} " * mixed + _driver(each) for each in arm.members)
    retired = sum(team.stop_reason == "retired" for team in arm.teams)
    forks = sum(team.parent is not None for team in arm.teams)
    fates = {"retired": retired, "forked from other teams": forks, "teams lost": lost}
    return (
        f"  {arm.name} ({len(arm.teams)} × {arm.team_size}, {driver}): best {best}, "
        f"{sum(team.submissions for team in arm.teams)} submissions, "
        f"{sum(team.posts for team in arm.teams)} posts"
        + "".join(f", {count} {fate}" for fate, count in fates.items() if count)
    )
