"""A comma in a number is a decimal mark to some people, and parts the thousands to others."""

import re

from inputs.faults import shown

# These are the ways to write a number, by their decimal mark.
_NOTATIONS = {
    mark: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{other}\s'’]\d{{3}})+|\d+|(?=[{mark}]\d))"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
LONGEST = 100  # characters


def plain_spellings(text: str) -> dict[str, str]:
    """Spell a number as `float` takes it, under each decimal mark that fits. `1,234` has two."""
    return {
        mark: re.sub(rf"[^\deE+\-{mark}]", "", text).replace(mark, ".")
        for mark, notation in _NOTATIONS.items()
        if notation.fullmatch(text)
    }


def plain_number(text: str, *, whole: bool = False) -> str:
    """Rewrite a number whose commas have one reading. If they have two or none, raise ValueError.

    A phone's keypad may offer no decimal mark but the comma, so it can't simply be refused.
    Text with a unit, such as "1h, 30m", is left to its own reader.
    """
    text = text.strip()
    if whole and re.fullmatch(r"[1-9]\d{0,2}\.000", text):  # which would pass for 1 to 999
        raise ValueError(f"is unclear: write {text.replace('.', '')} or {text[:-4]}, with no point")
    if "," not in text or re.search("(?i)[a-df-z]", text):
        return text
    spellings = plain_spellings(text) if len(text) <= LONGEST and text[-1] != "," else {}
    if not spellings:
        raise ValueError(f"must be one number, with no comma and no unit, not {shown(text)}")
    if len(spellings) > 1:
        meant = [
            each for each in map(_shortest, spellings.values()) if not whole or "." not in each
        ]
        raise ValueError(
            f"is unclear: the comma in {shown(text)} could mark thousands or decimals. "
            f"Write {' or '.join(meant)}"
        )
    (spelling,) = spellings.values()
    if whole and "." in _shortest(spelling):
        raise ValueError(f"must be a whole number, with no decimal comma, not {shown(text)}")
    return spelling


def advice(value: object) -> str:
    """Return a sentence to append to the refusal of a text such as "1,5h", or else ""."""
    found = isinstance(value, str) and re.search(r"\d[\d.]*,[\d.,]*\d", value[:LONGEST])
    if not found:
        return ""
    meant = " or ".join(map(_shortest, plain_spellings(found[0]).values()))
    return f". Write {found[0]} with no comma{f', as {meant}' if meant else ''}"


def _shortest(spelling: str) -> str:
    return spelling.rstrip("0").rstrip(".") if re.search(r"\.\d*$", spelling) else spelling
