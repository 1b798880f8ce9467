"""These filters are available in every template."""

import json
import math
from collections.abc import Callable, Iterable
from datetime import datetime
from decimal import Decimal
from typing import Any

from django import template
from django.contrib.auth.models import AnonymousUser, User
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from inputs.quantities import format_duration, roughly
from teams.models import Agent, Arm, Experiment, Submission, Team
from teams.queries import privacy, starts
from teams.queries.leaderboard import Entry, Leaderboard
from teams.web import home, labels, makeup, markup, permissions, scores

ARM_COLOURS = 8  # as many as the stylesheet has

register = template.Library()
register.filter("markdown", markup.markdown)
register.filter("unmarked", markup.unmarked)
register.filter("code", markup.code)
register.filter("launches", permissions.may_launch)
register.filter("whole_seconds", lambda seconds: str(math.ceil(seconds)))
register.filter("duration", format_duration)
register.filter("in_page_words", labels.in_page_words, is_safe=True)
register.filter("label_of", labels.label_of)
register.filter("driver", makeup.in_words)
register.filter("mixed", makeup.is_mixed)
register.filter("start_of", starts.start_of)
register.filter("get", lambda table, key: table.get(key, ""))
register.simple_tag(home.address, takes_context=True, name="home_url")


def _for_reader(text: Callable[[Any, privacy.Clearance], str]) -> None:
    """Register a filter that is used as in `{{ submission|feedback:user }}`."""
    register.filter(text.__name__, lambda subject, user: text(subject, privacy.Clearance.of(user)))


_for_reader(privacy.run_detail)
_for_reader(privacy.log_detail)
_for_reader(privacy.agent_detail)
_for_reader(privacy.error_text)
_for_reader(privacy.scorer_text)
_for_reader(privacy.feedback)
_for_reader(privacy.withheld)


@register.filter
def controls(user: User | AnonymousUser, experiment: Experiment) -> bool:
    """Tell whether to offer the run's controls. A replay has none, as they act on the present."""
    return not experiment.rewound and permissions.may_control(user, experiment)


@register.filter
def score(value: float | None, digits: int = scores.DIGITS) -> SafeString:
    if value is None:
        return mark_safe('<span class="score none" title="No valid score">–</span>')
    shown = scores.written(value, digits)
    return format_html('<span class="score" title="{}">{}</span>', repr(value), shown)


@register.filter
def confirmed_on(submission: Submission | None, board: Leaderboard) -> Entry | None:
    """Return the submission's entry on the board, or None unless it has a confirmed score."""
    entry = board.entry_of(submission) if submission else None
    return entry if entry and entry.confirmed is not None else None


@register.filter("json")
def as_json(value: object) -> str:
    """The JSON is not marked safe, so it is escaped and can stand in an attribute."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


@register.filter
def dollars(amount: Decimal | float | None) -> str:
    amount = amount or 0
    if 0 < amount < 0.0001:
        return "<$0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


@register.filter
def rate(amount: float) -> str:
    return f"${amount:g}"


@register.filter
def spend(amount: Decimal | float | None, spender: makeup.Spender) -> str:
    """Write a cost. If it leaves out seats or calls with no price, it is a part of the bill."""
    if not any(kind.bill_unknown for kind in makeup.kinds_in(spender)):
        return dollars(amount)
    return f"≥ {dollars(amount)}" if amount else "Unknown"


@register.filter
def spend_in_words(amount: Decimal | float | None, spender: makeup.Spender) -> str:
    """Write a cost for a place that has no heading to say what it is."""
    written = spend(amount, spender)
    if written == "Unknown":
        return "Unknown cost"
    return f"{written}, without seats" if has_seats(spender) else written


@register.filter
def has_seats(spender: makeup.Spender) -> bool:
    return any(kind.external for kind in makeup.kinds_in(spender))


@register.filter
def has_cost(spender: makeup.Spender) -> bool:
    """Tell whether a language model drives any of its agents, whether or not pat can meter it."""
    return any(kind.model_config or kind.external for kind in makeup.kinds_in(spender))


@register.filter
def clock(seconds: float | None) -> str:
    """Write a time on a team's clock, such as 1:05 or 11:59:30."""
    minutes, rest = divmod(int(seconds or 0), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


@register.filter
def run_clock(seconds: float, team: Team) -> str:
    """Write a time on the team's clock as the run's time, which counts its lane's earlier teams."""
    return clock(team.seconds_before + seconds)


@register.filter
def position(where: float | None, arm: Arm) -> str:
    """Write a position in the arm's schedule, such as "step 20" or "3:00:00"."""
    return f"step {where or 0:,.0f}" if arm.in_steps else clock(where)


@register.filter
def schedule(arm: Arm) -> str:
    """Name the arm's schedule and its repeats, or return "" if it has neither."""
    label = [arm.schedule_spec.label] if arm.schedule_spec else []
    return "; ".join(label + [f"{arm.repeats:,} repeats"] * (arm.repeats > 1))


@register.filter
def wait(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 10 else roughly(seconds)


@register.filter
def exact(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S %Z}"


@register.filter
def ago(moment: datetime) -> SafeString:
    seconds = (timezone.now() - moment).total_seconds()
    units = ((86400, "d"), (3600, "h"), (60, "min"))
    spans = (f"{seconds // size:.0f} {unit} ago" for size, unit in units if seconds >= size)
    element = '<time datetime="{}" title="{}">{}</time>'
    return format_html(element, moment.isoformat(), exact(moment), next(spans, "just now"))


@register.filter
def colour(arm: Arm) -> str:
    """Return the name of the CSS class and the CSS variable that hold the arm's colour."""
    return f"arm-{arm.index % ARM_COLOURS}"


@register.filter
def kind_name(agent: Agent, arm: Arm) -> str:
    """Name the model and the harness of one of the arm's agents."""
    return makeup.names(arm)[agent.kind_id]


@register.filter
def policy(arm: Arm) -> str:
    """Say how the arm's sharing departs from the plain method."""
    words = {
        "visible_titles": "newest {} titles",
        "attachments": "no attachments",
        "stamps": "stamps hidden from agents",
        "forum_opens_after": "forum opens after {}",
        "post_delay": "posts delayed by {}",
        "count_unread": "results count unread posts",
        "hints": "a hint for each team",
        "prompt": "own prompt",
        "team_note": "own team note",
    }
    return ", ".join(
        words[name].format(format_duration(value) if isinstance(value, float) else value)
        for name, value in arm.sharing.departures().items()
    )


@register.filter
def drivers(arms: Iterable[Arm]) -> str:
    return "; ".join(dict.fromkeys(map(makeup.in_words, arms)))
