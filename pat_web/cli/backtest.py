"""`pat backtest` replays plans on stored runs, or on a table with no server and no database."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inputs.faults import InputError
from pat_web.cli import numbers
from pat_web.cli.analyze import content_of
from pat_web.cli.flags import as_flags

if TYPE_CHECKING:
    from teams.analysis.backtest.result import Backtest

TABLES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".xlsx")


@as_flags("floor", "budget", "arm")
def backtest(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="ID... | FILE",
            help="Experiments' numbers or a study's name; or a table with a row for each hand-in, "
            "and the columns team, at and score. - is standard input.",
        ),
    ],
    budget: Annotated[
        str | None, typer.Option(metavar="N", help="Agents that each work for the whole limit.")
    ] = None,
    minimize: Annotated[
        bool, typer.Option("--minimize", help="A table's lower scores are better.")
    ] = False,
    floor: Annotated[
        float | None,
        numbers.decimal("What a table's team with no score counts as."),
    ] = None,
    arms: Annotated[
        list[str] | None,
        typer.Option("--arm", metavar="NAME", help="Replay only this arm. It can be repeated."),
    ] = None,
    pool_unlike: Annotated[
        bool, typer.Option("--pool-unlike", help="Pool across problem versions and prompts.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print every plan as JSON.")] = False,
) -> None:
    """Replay fixed splits and halving plans on a pilot's teams, and advise one for a budget."""
    from pat_web.cli.backtest_text import describe
    from teams.reporting.options import Options

    agents = Options.from_query({"budget": budget}).budget
    if not any(map(_is_table, sources)):
        found = _of_runs(sources, agents, minimize, floor, arms or [], pool_unlike)
    elif len(sources) > 1:
        raise InputError("must be one table, with no other table or run beside it", field="FILE")
    elif arms or pool_unlike:
        raise InputError("is only for stored runs", field="--arm" if arms else "--pool-unlike")
    else:
        found = _of_table(Path(sources[0]), agents, minimize, floor)
    print(found.model_dump_json() if as_json else describe(found))


def _is_table(word: str) -> bool:
    """A number is always a run. A folder may share a study's name, and is no table."""
    if word == "-" or word.lower().endswith(TABLES):
        return True
    with suppress(OSError):  # a study's name may be too long for a file's
        return not word.isdecimal() and Path(word).exists() and not Path(word).is_dir()
    return False


def _of_table(file: Path, budget: float | None, minimize: bool, floor: float | None) -> "Backtest":
    from teams.analysis.backtest import advice, table

    name = "hand-ins" if file == Path("-") else file.name
    content = content_of(file, table.MAX_BYTES + 1)
    return advice.backtest(table.read(content, name, minimize=minimize, floor=floor), budget)


def _of_runs(
    words: list[str],
    budget: float | None,
    minimize: bool,
    floor: float | None,
    arms: list[str],
    pool_unlike: bool,
) -> "Backtest":
    from pat_web.local import database

    with database():
        from teams.queries import selection
        from teams.reporting import pilots

        pilot = pilots.of_runs(selection.named(words), arms, pool_unlike=pool_unlike)
        problem = pilot.section
        if minimize and problem.direction.sign > 0:
            raise InputError(
                f"is only for a table: {problem.name} is maximised", field="--minimize"
            )
        if floor not in (None, problem.floor):
            own = f"is only for a table: the floor of {problem.name} is {problem.floor:g}"
            raise InputError(own, field="--floor")
        return pilot.backtest(budget)
