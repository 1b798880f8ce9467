"""These options read a number as a form does, and so say what is wrong with a comma in it."""

import math
from typing import Any

import typer

from inputs.commas import plain_number
from inputs.faults import shown


def decimal(help: str) -> Any:
    return typer.Option(parser=lambda given: _read(given, float), metavar="X", help=help)


def whole(help: str, least: float = -math.inf, most: float = math.inf) -> Any:
    def parse(given: str) -> float:
        if (number := _read(given, int)) < least:
            raise typer.BadParameter(f"must be at least {least}, not {number}")
        if number > most:
            raise typer.BadParameter(f"must be at most {most}, not {number}")
        return number

    return typer.Option(parser=parse, metavar="N", help=help)


def _read(given: object, kind: type[int] | type[float]) -> float:
    try:
        text = plain_number(str(given), whole=kind is int)  # a default is no text
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    try:
        return kind(text)
    except ValueError:
        wanted = "a whole number" if kind is int else "a number"
        raise typer.BadParameter(f"must be {wanted}, not {shown(given)}") from None
