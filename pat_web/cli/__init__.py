"""This is the `pat` command. Subcommands import what they need late, so `--help` is quick."""

import atexit
import gc
import io
import os
import sys

import typer

from pat_web.cli import (
    analyze,
    backtest,
    backups,
    best,
    control,
    doctor,
    export,
    parts,
    people,
    problems,
    report,
    rulings,
    run,
    seats,
    slurm,
    token,
    up,
    verify,
    worker,
)

app = typer.Typer(
    help="Split a budget of LLM agents into sealed teams, and let a verifier pick the best result.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("up")(up.up)
app.command("serve")(parts.serve)
app.command("reconcile")(parts.reconcile)
app.command("alive")(parts.alive)
app.command("run")(run.run)
app.command("seats")(seats.seats)
app.command("pause")(control.pause)
app.command("resume")(control.resume)
app.command("extend")(control.extend)
app.command("stop")(control.stop)
app.command("disqualify")(rulings.disqualify)
app.command("rescore")(rulings.rescore)
app.command("report")(report.report)
app.command("analyze")(analyze.analyze)
app.command("backtest")(backtest.backtest)
app.command("best")(best.best)
app.command("export")(export.export)
app.command("verify")(verify.verify)
app.add_typer(problems.app, name="problems")
app.command("clean")(control.clean)
app.command("delete")(control.delete)
app.command("worker")(worker.worker)
app.add_typer(slurm.app, name="slurm")
app.add_typer(people.app, name="people")
app.command("backup")(backups.backup)
app.command("restore")(backups.restore)
app.command("token")(token.token)
app.command("doctor")(doctor.doctor)


def main() -> None:
    """Exit with 0 when done, 1 when the work failed, and 2 on bad input."""
    atexit.register(gc.freeze)  # so that the interpreter's exit does not walk every module
    # pat's arrays are small, yet numpy and scipy would each start a busy thread for every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # names can hold what a locale can't write
    try:
        app(prog_name="pat")
    except Exception as error:
        from inputs.faults import InputError
        from pat_web.config import SettingError, SetupError
        from sandbox.protocol import SandboxError

        if not isinstance(error, InputError | SetupError | SandboxError):
            raise
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError | SettingError) else 1)
