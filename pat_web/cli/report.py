"""`pat report`: the report of stored runs, as three files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pat_web.cli import report_seal, saving

if TYPE_CHECKING:
    from teams.reporting.options import Options

SCORES, METHODS = "scores.csv", "methods.md"
NAMES = (report_seal.PAGE, SCORES, METHODS)


def report(
    ids: Annotated[
        list[str], typer.Argument(metavar="ID...", help="Experiments' numbers, or a study's name.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="The folder. By default report-ID."),
    ] = None,
    axis: Annotated[str, typer.Option(help="agents, agent_hours, tokens or dollars.")] = "agents",
    budget: Annotated[str | None, typer.Option(help="The budget to compare at.")] = None,
    cut: Annotated[str | None, typer.Option(help="Cut every team at a time, such as 6h.")] = None,
    price: Annotated[
        list[str] | None,
        typer.Option(metavar="RATE.MODEL=DOLLARS", help="Change a price, as in output.qwen3=2.5."),
    ] = None,
    evaluation_price: Annotated[
        str | None, typer.Option(help="Dollars for an hour of scoring.")
    ] = None,
    pool_unlike: Annotated[
        bool, typer.Option("--pool-unlike", help="Pool across problem versions and prompts.")
    ] = False,
    force: saving.Force = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Write report.html, scores.csv and methods.md for experiments or a study."""
    from pat_web.local import database
    from teams.reporting.options import Options

    given = {
        "axis": axis,
        "budget": budget,
        "cut": cut,
        "evaluation_price": evaluation_price,
        "pool_unlike": pool_unlike,
    }
    options = Options.from_query(given | _rates(price or []))
    with database():
        publish(ids, options, output, force=force, as_json=as_json)


def publish(
    ids: list[str], options: "Options", folder: Path | None, *, force: bool, as_json: bool
) -> None:
    """Needs the database. Nothing is written until all three files are made."""
    from django.utils.text import slugify

    from pat_web.cli.report_text import describe
    from pat_web.local.supervisor import say
    from sandbox.files import File
    from teams.reporting import gather, selection
    from teams.reporting.methods import methods
    from teams.reporting.scores_csv import scores_csv
    from teams.web.report_file import render

    experiments = selection.named(ids)
    folder = (folder or Path(slugify(f"report {' '.join(ids)}")[:80])).expanduser()
    # Another installation has runs of the same numbers, but not of the same moments.
    runs = [f"{each.pk} {each.created_at.timestamp()}" for each in experiments]

    def replaceable() -> set[str]:
        return set(NAMES) if force else report_seal.unedited(folder, NAMES, runs)

    saving.check_folder(folder, NAMES, replaceable=replaceable())
    made, account = gather.report(experiments, options), methods(experiments, options)
    contents = {
        report_seal.PAGE: render(gather.title(experiments), made, account).encode(),
        SCORES: scores_csv(experiments, options).encode(),
        METHODS: account.encode(),
    }
    files = {name: File(content) for name, content in report_seal.sealed(contents, runs).items()}
    saving.save_folder(folder, files, replaceable=replaceable())  # One may have been edited since.
    print(made.model_dump_json() if as_json else describe(made))
    say(f"Wrote {', '.join(files)} in {folder}")


def _rates(given: list[str]) -> dict[str, str]:
    from teams.reporting.options import PRICE_PREFIX
    from verifiers.faults import Fault, InputError, shown

    rates = {}
    for text in given:
        key, _, dollars = text.rpartition("=")
        if "." not in key or not dollars.strip():
            form = f"must be RATE.MODEL=DOLLARS, such as output.qwen3=2.5, not {shown(text)}"
            raise InputError([Fault("--price", form)])
        rates[PRICE_PREFIX + key.strip()] = dollars.strip().removeprefix("$")
    return rates
