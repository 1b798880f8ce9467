"""These functions read durations and sizes as people type them, and write them."""

import re
from fractions import Fraction
from typing import Annotated

from pydantic import BeforeValidator, ByteSize, TypeAdapter

from inputs.commas import advice

LONGEST_DURATION = 366 * 86400
LARGEST_SIZE = 10**15

_SECONDS_IN = {
    name: seconds
    for seconds, names in [
        (Fraction(1, 1000), "ms millisecond milliseconds"),
        (Fraction(1), "s sec secs second seconds"),
        (Fraction(60), "m min mins minute minutes"),
        (Fraction(3600), "h hr hrs hour hours"),
        (Fraction(86400), "d day days"),
    ]
    for name in names.split()
}
_NUMBER = r"[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20}"
_TERM = re.compile(rf"({_NUMBER})\s*([a-z]+)(?:,?\s+(?:and\s+)?)?")
# ByteSize ignores what follows the part that it knows, so alone it would read "1,5GB" as one byte.
_SIZE = re.compile(rf"({_NUMBER})\s*(?:([kmgt]i?)?b?|bytes?)")
_BYTE_SIZE = TypeAdapter(ByteSize)


def parse_duration(value: object) -> float:
    """Return the seconds in "90s", "1h30m", "1.5 hours" or a number, or raise ValueError."""
    seconds = _seconds_in(value.strip().lower()) if isinstance(value, str) else value
    if isinstance(seconds, bool) or not isinstance(seconds, int | float | Fraction):
        raise ValueError(
            f'must be a duration such as "90s", "1h30m" or "12h", or seconds{advice(value)}'
        )
    if not 0 < seconds <= LONGEST_DURATION:
        raise ValueError(f"must be longer than 0s and at most {LONGEST_DURATION // 86400} days")
    return float(seconds)


def _seconds_in(text: str) -> Fraction | None:
    if re.fullmatch(rf"-?(?:{_NUMBER})", text):
        return Fraction(text)
    terms = _TERM.findall(text)
    if not terms or _TERM.sub("", text) or any(unit not in _SECONDS_IN for _, unit in terms):
        return None
    return sum((Fraction(number) * _SECONDS_IN[unit] for number, unit in terms), Fraction())


def format_duration(seconds: float) -> str:
    """Write a duration such as "1h 30m", to the second, or to the hundredth below ten seconds."""
    if seconds < 10:
        return f"{round(max(seconds, 0), 2):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return " ".join(f"{n}{unit}" for n, unit in [(hours, "h"), (minutes, "m"), (rest, "s")] if n)


def parse_size(value: object) -> int:
    """Return the bytes in "2GB", "512 MiB" or a number, or raise ValueError."""
    size = value
    if isinstance(value, str) and (match := _SIZE.fullmatch(value.strip().lower())):
        size = _BYTE_SIZE.validate_python(f"{match[1].rstrip('.')}{match[2] or ''}b")
    if isinstance(size, bool) or not isinstance(size, int | float):
        raise ValueError(f'must be a size such as "2GB" or "512 MiB", or bytes{advice(value)}')
    if not 1 <= size <= LARGEST_SIZE:
        raise ValueError(f"must be between 1 byte and {LARGEST_SIZE // 10**12} TB")
    return int(size)


def format_size(size: int) -> str:
    """Write a size such as "2 GB" or "512 MiB", in the largest unit that loses nothing."""
    units = {"GB": 10**9, "GiB": 2**30, "MB": 10**6, "MiB": 2**20, "bytes": 1}
    name = next(name for name, unit in units.items() if size % unit == 0)
    return f"{size // units[name]} {name}"


Duration = Annotated[float, BeforeValidator(parse_duration, json_schema_input_type=str | float)]
Size = Annotated[int, BeforeValidator(parse_size, json_schema_input_type=str | int)]


def roughly(seconds: float) -> str:
    """Write a duration to the second, or to the minute if it is over ten minutes."""
    unit = 60 if seconds > 600 else 1
    return format_duration(max(round(seconds / unit), 1) * unit) if seconds > 0 else "0s"
