"""`pat slurm` runs workers as the jobs of a Slurm cluster."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from pat_web.cli import numbers
from pat_web.terminal import aligned, printable, say

if TYPE_CHECKING:
    from pat_web.config import Config

MOST_WORKERS = 500

app = typer.Typer(help="Run workers as Slurm jobs.", no_args_is_help=True, rich_markup_mode=None)


@app.command("start")
def start(
    options: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- SBATCH OPTIONS]", help="Such as -- --time=4:00:00 -c 8."),
    ] = None,
    workers: Annotated[int, numbers.whole("How many jobs.", least=1, most=MOST_WORKERS)] = 1,
    slots: Annotated[
        int | None,
        numbers.whole("Agents in each job. Default: by its CPUs and memory.", least=1, most=10_000),
    ] = None,
    idle: Annotated[
        str, typer.Option(metavar="T", help="A worker leaves after this long with no work.")
    ] = "10m",
    hand_over: Annotated[
        str, typer.Option(metavar="T", help="A worker leaves this long before its time limit.")
    ] = "5m",
    scratch: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="For workspaces, on each node. Default: its $TMPDIR."),
    ] = None,
) -> None:
    """Submit workers for the running `pat up`, which replaces them while there is work."""
    from pat_web import config
    from pat_web.slurm import starting
    from pat_web.slurm.commands import Slurm
    from pat_web.slurm.files import Files, Request

    settings, slurm = config.load(), Slurm.here()
    starting.check_options(options or [])
    if scratch and not scratch.startswith(("/", "$")):
        raise config.SettingError("--scratch must be a whole path, or begin with a $VARIABLE.")
    slurm.require()
    request = Request(
        workers=workers,
        options=options or [],
        python=sys.executable,
        idle_seconds=_seconds(idle, "--idle"),
        hand_over_seconds=_seconds(hand_over, "--hand-over"),
        slots=slots,
        scratch=scratch,
        environment=dict(slurm.environment),
        settings=starting.worker_settings(settings, slurm),
    )
    _download_for_nodes(settings)
    pool = starting.start(Files(settings.data_dir), request)
    print(f"Workers' jobs: {', '.join(str(job.id) for job in pool.jobs)}")
    if pool.refusal:
        say(f"The others were not submitted, and will be tried again. {pool.refusal}")
    say("`pat slurm status` shows them, and `pat slurm stop` ends them.")


@app.command("status")
def status() -> None:
    """Show the workers' jobs, and why the last ones ended."""
    from pat_web import config
    from pat_web.local import folder
    from pat_web.slurm import starting
    from pat_web.slurm.commands import Slurm
    from pat_web.slurm.files import Files

    settings = config.load()
    files = Files(settings.data_dir)
    request, pool = files.request(), files.pool()
    jobs = (Slurm(request.environment) if request else Slurm.here()).jobs(files.job_name)
    if not request:
        print("No workers are asked for. `pat slurm start` submits some.")
    else:
        print(f"Workers asked for: {request.workers}. Logs: {files.logs}")
        if not ((record := folder.current(settings)) and starting.keeps_jobs(record)):
            print("`pat up` is not running on this machine. Without it, no job is replaced.")
        if resting := request.workers - pool.wanted:
            print(f"Left idle: {resting}. They come back when work waits.")
        if pool.given_up:
            print("Jobs kept failing, so no more are submitted. `pat slurm start` tries again.")
        if pool.refusal:
            print(f"A job was not submitted, and will be tried again. {pool.refusal}")
    rows = [("JOB", "STATE", "WORKER", "TIME LEFT", "NODE OR REASON")]
    for job in jobs:
        note = files.note(job.id)
        worker = "leaving" if not request else note.stage if note else "-"
        rows.append((str(job.id), job.state.lower(), worker, job.time_left, printable(job.where)))
    for lines in (aligned(rows) if jobs else [], pool.endings):
        if lines:
            print("", *lines, sep="\n")


@app.command("stop")
def stop() -> None:
    """End the workers' jobs, and submit no more. Each hands its agents back first."""
    from contextlib import suppress

    from pat_web import config
    from pat_web.slurm.commands import Slurm
    from pat_web.slurm.files import Files

    files, slurm = Files(config.load().data_dir), Slurm.here()
    with files.turn():
        with suppress(config.SetupError):  # A damaged request must not prevent a stop.
            if request := files.request():
                slurm = Slurm(request.environment)
        files.clear()
        slurm.cancel_pending(files.job_name)
        if running := [job.id for job in slurm.jobs(files.job_name) if job.state == "RUNNING"]:
            slurm.ask_to_stop(running)
            print(f"These jobs hand their agents back and end: {', '.join(map(str, running))}")
    print("No more jobs will be submitted.")


def _seconds(text: str, option: str) -> float:
    from inputs.quantities import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None


def _download_for_nodes(settings: "Config") -> None:
    """Fill the cache here, since nodes often have no route to the internet."""
    from sandbox import conda, environments

    settings.make_cache_dir()
    if settings.sandbox == "bubblewrap":
        conda.find_program("bwrap", "bubblewrap", settings.cache_dir, say)
    environments.prepare(settings.cache_dir, progress=say)
