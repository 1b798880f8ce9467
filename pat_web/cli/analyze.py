"""`pat analyze` reports on a table of scores, with no server and no database."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inputs.faults import InputError
from pat_web.cli import numbers, saving
from pat_web.cli.flags import as_flags
from pat_web.cli.report import ScoreChoice

if TYPE_CHECKING:
    from teams.analysis.schema import Report


@as_flags("floor", "axis", "budget", "score")
def analyze(
    file: Annotated[
        Path, typer.Argument(help="CSV, TSV, JSON Lines or xlsx; - for standard input.")
    ],
    minimize: Annotated[bool, typer.Option("--minimize", help="Lower scores are better.")] = False,
    floor: Annotated[
        float | None,
        numbers.decimal("What an empty score counts as."),
    ] = None,
    axis: Annotated[str, typer.Option(help="agents, agent_hours, tokens or dollars.")] = "agents",
    budget: Annotated[str | None, typer.Option(help="The budget to compare at.")] = None,
    score: ScoreChoice = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="PATH", help="Also save it as one HTML file."),
    ] = None,
    force: saving.Force = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Report on a table with a row for each team, and the columns team_size and score."""
    from pat_web.cli.report_text import describe
    from teams.analysis import tables
    from teams.analysis.report import build
    from teams.reporting.options import Options

    options = Options.from_query({"axis": axis, "budget": budget, "score": score})
    if output:
        saving.check_file(output, force=force)
    name = "scores" if file == Path("-") else file.name
    content = content_of(file, tables.MAX_BYTES + 1)
    found = tables.read(content, name, minimize=minimize, floor=floor, score=options.score)
    report = build(found, axis=options.axis, budget=options.budget, score=options.score)
    if output:
        page = _page(name, report)
        with saving.new_file(output, force=force) as saved:
            saved.write(page.encode())
        if saving.is_standard_output(output):
            return
    print(report.model_dump_json() if as_json else describe(report))


def content_of(file: Path, most: int) -> bytes:
    """Read at most so many bytes of a file, or of standard input for `-`, or raise InputError."""
    try:
        with sys.stdin.buffer if file == Path("-") else file.open("rb") as source:
            return source.read(most)
    except OSError as error:
        raise InputError(f"{file} can't be read: {error.strerror}") from None


def _page(title: str, report: "Report") -> str:
    from pat_web.local.servers import set_up_django

    set_up_django()
    from teams.web.report_file import render

    return render(title, report, "")
