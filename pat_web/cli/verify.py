"""`pat verify` scores a solution or checks an export, with no server and no database."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inputs.faults import InputError
from pat_web.cli import numbers
from pat_web.terminal import printable_lines, say

if TYPE_CHECKING:
    from sandbox.files import Files
    from verifiers.judge import Judge
    from verifiers.problem import Problem
    from verifiers.verdict import Judgement, Phase


def verify(
    problem: Annotated[
        str,
        typer.Argument(
            metavar="PROBLEM|EXPORT.zip",
            help="A known problem's slug, a folder or a zip. Or a zip that `pat export` wrote.",
        ),
    ],
    second: Annotated[
        str | None,
        typer.Argument(
            metavar="[SOLUTION|PROBLEM]",
            help="The solution, as a folder, a zip, a patch or its one file. Default: the starter. "
            "After an export: its problem, or the private export.",
        ),
    ] = None,
    confirm: Annotated[bool, typer.Option("--confirm", help="Score it as a winner is.")] = False,
    seed: Annotated[
        int | None,
        numbers.whole("The scorer's seed. Default: 0.", least=0, most=2**31 - 1),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a solution, or an export's winners again.

    It exits with 0 if the solution is valid or every winner's scores agree, and with 1 if not.
    """
    from teams.reporting.export_reader import is_export
    from verifiers.downloaded import is_named_as_a_solution
    from verifiers.verdict import Phase, Verdict

    for given in filter(None, (problem, second)):
        signs = (Path(given, name) for name in ("manifest.json", "experiment.jsonl"))
        if all(map(os.path.isfile, signs)):
            message = f"{given} is an unpacked export. Give its zip, or zip this folder again."
            raise InputError(message)

    if is_export(Path(problem)):
        from pat_web.cli.verify_export import verify_export

        if confirm or seed is not None:
            message = "has no meaning for an export, which gives each phase and seed. Leave it out."
            raise InputError(message, field="--confirm" if confirm else "--seed")
        raise typer.Exit(0 if verify_export(Path(problem), second, as_json=as_json) else 1)

    if is_named_as_a_solution(Path(problem)) and Path(problem).suffix in (".zip", ".patch"):
        raise InputError(f"{problem} is a solution. Name its problem: pat verify PROBLEM {problem}")

    solution = None if second is None else Path(second)
    judgement = _judge(problem, solution, Phase.CONFIRM if confirm else Phase.SEARCH, seed or 0)
    print(json.dumps(asdict(judgement)) if as_json else printable_lines(_in_words(judgement)))
    raise typer.Exit(0 if judgement.verdict is Verdict.VALID else 1)


def _judge(name: str, solution: Path | None, phase: "Phase", seed: int) -> "Judgement":
    from pat_web.cli import judging
    from sandbox.files import FilesError
    from sandbox.protocol import SandboxError
    from verifiers.blame import with_remedy
    from verifiers.verdict import Judgement, Verdict

    with judging.found(name) as problem:
        if solution and not any(test(solution) for test in (os.path.isdir, os.path.isfile)):
            workdir = problem.config.environment.workdir
            wanted = f"files for {workdir}" if workdir else ", ".join(problem.config.solution)
            message = f"{solution} is not a folder or a zip. Give one that holds {wanted}."
            raise InputError(message, field="SOLUTION")
        try:
            judge = judging.judge()
            problem = judge.prepared(problem, say)
            files = _files(solution, problem, judge) if solution else problem.starter_solution()
        except FilesError as error:
            return Judgement(Verdict.INVALID, feedback=str(error))
        except SandboxError as error:
            return Judgement(Verdict.ERROR, feedback=str(error))
    judgement = judge.judge(
        problem, files, phase=phase, seed=seed, progress=lambda line: say(printable_lines(line))
    )
    if solution is None and judgement.verdict is Verdict.INVALID:
        if judgement.withheld:
            return replace(judgement, withheld=with_remedy(judgement.withheld))
        return replace(judgement, feedback=with_remedy(judgement.feedback))
    return judgement


def _files(solution: Path, problem: "Problem", judge: "Judge") -> "Files":
    from verifiers.downloaded import as_folder

    if solution.is_dir():
        return judge.solution_in(problem, solution.resolve())
    with as_folder(solution, problem) as folder:
        return judge.solution_in(problem, folder)


def _in_words(judgement: "Judgement") -> str:
    lines = [f"Verdict: {judgement.verdict}"]
    if judgement.score is not None:
        lines.append(f"Score: {judgement.score:.12g}")
    if judgement.judge_cost:
        lines.append(f"The judge model cost ${judgement.judge_cost:,.4f}.")
    lines.append(judgement.in_full)
    lines += [f"  {name}: {json.dumps(value)}" for name, value in judgement.metrics.items()]
    return "\n".join(filter(None, lines))
