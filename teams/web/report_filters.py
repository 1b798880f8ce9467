"""These filters write statistics. A figure that can't be had is shown as a dash."""

from django import template

from teams.analysis import figures, phrases
from teams.analysis.schema import Point, Split
from teams.web import scores
from teams.web.filters import ARM_COLOURS

DASH = "–"

register = template.Library()


@register.filter
def estimate(value: float | None, digits: int) -> str:
    return DASH if value is None else scores.written(value, digits)


@register.filter
def amount(value: float | None, otherwise: str = DASH) -> str:
    if not isinstance(value, int | float):
        return otherwise
    return f"{value:,.0f}" if value >= 1_000 else f"{value:.4g}"


@register.filter
def signed(value: float) -> str:
    return ("+" if value > 0 else "") + scores.written(value, 3)


register.filter("sign_of", phrases.sign_of)


@register.filter
def sigmas(value: float | None) -> str:
    return DASH if value is None else f"{value:+z,.2f} σ"


@register.filter
def percent(share: float | None) -> str:
    return DASH if share is None else f"{share:.0%}"


@register.filter
def p_value(value: float | None) -> str:
    if value is None:
        return DASH
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


@register.filter
def interval(best: Point | Split, digits: int) -> str:
    return figures.interval(best.median_low, best.median_high, digits)


@register.filter
def tint(colour: int) -> str:
    """Return the CSS class of a pool's colour."""
    return f"arm-{colour % ARM_COLOURS}"
