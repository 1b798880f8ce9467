"""`pat problems` lists, writes, checks and adds problems."""

import json
import os
import shlex
import sys
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from inputs.faults import InputError, shown, some_of
from pat_web.cli import numbers
from pat_web.terminal import printable_lines, say

app = typer.Typer(help="Work with problems.", no_args_is_help=True, rich_markup_mode=None)

MOST_JOBS_BY_DEFAULT = 8

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]


@app.command("list")
def list_problems(
    words: Annotated[
        list[str] | None, typer.Argument(help="Words that its slug, title or source must hold.")
    ] = None,
    source: Annotated[str, typer.Option(help='Only those of this source, as "Bundled".')] = "",
    as_json: AsJson = False,
) -> None:
    """List the known problems, or search them."""
    from pat_web import config
    from pat_web.cli import judging
    from verifiers.listing import count_by_source, search

    settings, known = config.load(), judging.catalog().listing()
    if source and not search(known, source=source):
        sources = some_of([*count_by_source(known)], 20)
        message = f"no problem is from {shown(source)}. The sources are {sources}"
        raise InputError(message, field="--source")
    found = search(known, " ".join(words or []), source)
    listed = [(entry, judging.unavailable(entry, settings)) for entry in found]
    if as_json:
        entries = [
            {
                "slug": problem.slug,
                "title": problem.title,
                "source": problem.source,
                "direction": problem.config.direction,
                "scoring": problem.config.scoring,
                "search": problem.config.search is not None,
                "available": not reason,
                "reason": reason or None,
                "folder": str(problem.folder),
            }
            for problem, reason in listed
        ]
        print(json.dumps(entries))
        return
    if not listed:
        say(f"None of the {len(known):,} problems matches.")
        return
    width = max(len(problem.slug) for problem, _ in listed)
    print(f"{'PROBLEM':{width}}  DIRECTION  TITLE")
    for problem, reason in listed:
        title = problem.config.title + (f" (unavailable: {reason})" if reason else "")
        print(printable_lines(f"{problem.slug:{width}}  {problem.config.direction:9}  {title}"))


@app.command("new")
def new(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    like: Annotated[
        str | None, typer.Option(metavar="SLUG", help="A bundled problem to copy.")
    ] = None,
    from_repo: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A git repository to make faster.")
    ] = None,
    ref: Annotated[str, typer.Option(help="Its branch, tag or commit.")] = "HEAD",
    build: Annotated[str | None, typer.Option(help="The command that builds it.")] = None,
    check: Annotated[str | None, typer.Option(help="The command that tests it.")] = None,
    command: Annotated[str | None, typer.Option(help="The command to time.")] = None,
    protect: Annotated[list[str] | None, typer.Option(help="Paths that may not change.")] = None,
) -> None:
    """Write a small working problem to change into your own, or one for a repository."""
    from pat_web.cli import judging
    from sandbox.files import FilesError, place
    from verifiers.catalog import TEMPLATE, bundled
    from verifiers.problem import load
    from verifiers.scaffolding.drafts import Draft, from_repository
    from verifiers.scaffolding.guesses import Commands
    from verifiers.scaffolding.project import Project

    commands = Commands(build, check, command)
    if from_repo and like:
        raise InputError("can't be given beside --from-repo", field="--like")
    if not from_repo and (commands != Commands() or protect):
        raise InputError("is required for those options", field="--from-repo")
    try:
        if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} is in use. Name a new or empty folder", field="DIR")
        if from_repo:
            project = Project.at(from_repo, ref)
            draft = from_repository(project, commands, protect or [], judging.judge, _say)
        else:
            draft = Draft((load(TEMPLATE) if like is None else bundled(like)).snapshot())
        place(folder, draft.files)
    except (OSError, FilesError) as error:
        raise InputError(f"{folder} can't be written: {error}", field="DIR") from None
    lines = [f"Wrote {folder}.", *draft.notes]
    if draft.left:
        lines += ["", f"Left to fill in, in {folder / 'problem.toml'}:"]
        lines += [*(f"- {each}" for each in draft.left), ""]
    elif from_repo:
        lines.append("Every command works, and nothing is left to fill in.")
    where = folder.resolve()
    lines.append(f"Edit it, and try it with: pat problems check {shlex.quote(str(where))}")
    if not from_repo:
        lines += _ways_to_run(where, searches=load(where).config.search is not None)
    print(printable_lines("\n".join(lines)))


def _ways_to_run(folder: Path, *, searches: bool) -> list[str]:
    add = f"pat problems add {shlex.quote(str(folder))}"
    if not searches:
        return [f"Its agents need a model. To offer it in the launch form: {add}"]
    lines = ["The search harness, which uses no language model, can run it as it is."]
    if (trial := folder / "try.toml").exists():
        lines.append(f"  From here: pat run {shlex.quote(str(trial))}")
    return [*lines, f"  From the launch form, with no model chosen, after: {add}"]


@app.command("check")
def check(
    name: Annotated[str, typer.Argument(metavar="PROBLEM", help="A slug, a folder or a zip.")],
    as_json: AsJson = False,
) -> None:
    """Score the starter and the examples, and report time and noise. It exits with 1 on a fault."""
    from pat_web.cli import judging
    from verifiers import checking

    with judging.found(name) as given:
        judge = judging.judge()
        problem = judge.prepared(given, _say)
    findings = []
    for finding in checking.check(judge, problem, _say):
        findings.append(finding)
        took = "" if finding.seconds is None else f" ({finding.seconds:.1f} s)"
        line = f"{'ok  ' if finding.ok else 'FAIL'}  {finding.subject}{took}: {finding.detail}"
        print(printable_lines(line), file=sys.stderr if as_json else sys.stdout, flush=True)
    ok = all(finding.ok for finding in findings)
    if as_json:
        print(json.dumps({"problem": problem.slug, "ok": ok, "checks": [*map(asdict, findings)]}))
    raise typer.Exit(0 if ok else 1)


@app.command("add")
def add(
    path: Annotated[str, typer.Argument(help="A problem's folder, or a zip of one.")],
    name: Annotated[str | None, typer.Option(help="Its slug. Default: the folder's name.")] = None,
    trial: Annotated[
        bool, typer.Option(help="Score the starter now. Otherwise, its launch does that.")
    ] = True,
    every: Annotated[
        bool, typer.Option("--all", help="Add every problem under the folder.")
    ] = False,
    prefix: Annotated[str, typer.Option(help="With --all: put this before each slug.")] = "",
    jobs: Annotated[
        int | None,
        numbers.whole("With --all: how many at once. Default: the cores, to 8.", least=1, most=64),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="With --all: replace others that have these names.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="With --all: print each folder's result as JSON.")
    ] = False,
) -> None:
    """Keep a copy of a problem, for the launch form and for its slug. Its starter is scored.

    With --all, it exits with 1 if some were refused, and has still added the rest.
    """
    from pat_web.cli import adding_all, judging
    from pat_web.local import database
    from verifiers.catalog import REPLACED
    from verifiers.problem import slug_of

    folder = Path(os.path.expanduser(path))  # noqa: PTH111 - that one can raise
    if every:
        if name:
            raise InputError("can't be given beside --all. Use --prefix", field="--name")
        jobs = jobs or min(len(os.sched_getaffinity(0)), MOST_JOBS_BY_DEFAULT)
        raise typer.Exit(
            adding_all.add_all(folder, jobs, prefix, trial=trial, force=force, as_json=as_json)
        )
    if prefix or jobs or as_json:
        raise InputError("is required for those options", field="--all")
    adding_all.require_single(folder)
    with (
        judging.found(path if "/" in path else f"./{path}") as given,  # never a slug
        database() if judging.asks_workers() else nullcontext(),
    ):
        problem = replace(given, slug=slug_of(name)) if name else given
        replaced = judging.catalog().add(
            problem, judging.checker(), say, folder=folder.resolve(), trial=trial
        )
    print(f"{'Replaced' if replaced else 'Added'} {problem.slug}.")
    if replaced:
        say(f"The earlier copy is in {judging.catalog().added / REPLACED}.")


def _say(message: str) -> None:
    """Show progress, which may quote a problem's commands or what they print."""
    say(printable_lines(message))
