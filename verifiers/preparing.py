"""A problem made ready to use: its text tidied, and its data built once by `[prepare]`."""

import codecs
import hashlib
from contextlib import suppress
from pathlib import Path

from sandbox.cache import build_once
from sandbox.files import File, FilesError, pack, place
from sandbox.protocol import Command, Progress, Sandbox
from verifiers import repository
from verifiers.blame import failure, with_remedy
from verifiers.data import DataError, Dataset, dataset
from verifiers.inputs import Fault, InputError
from verifiers.problem import Problem, load_stored, with_its_sample

MARK = ".prepared"
_SCRIPTS = (".sh", ".bash", "Makefile")


def prepared(problem: Problem, sandbox: Sandbox, cache_dir: Path, progress: Progress) -> Problem:
    """A copy in the cache, which later edits don't reach. Raises InputError or SandboxError."""
    given = problem.snapshot()
    files = {path: _tidied(path, file) for path, file in given.items()}
    starter, commit, origin = problem.config.starter, problem.sources.commit, None
    if starter and not commit:
        origin, commit = repository.resolve(starter, problem.folder)
    taken = {"commit": commit, "data": _data(problem, cache_dir)}
    files |= problem.sources.model_copy(update=taken).files()

    def build(home: Path) -> None:
        folder = home / "problem"
        try:
            place(folder, files)
        except FilesError as error:
            raise InputError(
                [Fault("problem", f"{problem.slug} can't be copied. {error}")]
            ) from None
        if origin:
            repository.export(origin, commit, folder)
            load_stored(folder).snapshot()  # it must be within the limits
        if problem.config.prepare and MARK not in files:
            environment = problem.environment(cache_dir, progress)
            progress(f"Preparing the data of {problem.slug} (first time only)")
            _prepare(load_stored(folder, problem.slug), sandbox, environment)

    name = hashlib.sha256(pack(files)).hexdigest()[:24]
    return load_stored(build_once(cache_dir / "problems" / name, build) / "problem", problem.slug)


def _data(problem: Problem, cache_dir: Path) -> dict[str, Dataset]:
    try:
        return {
            name: dataset(name, problem.data_path(name), cache_dir) for name in problem.config.data
        }
    except DataError as error:
        raise InputError([Fault("data", f"{error} Correct its path in problem.toml.")]) from None


def _prepare(problem: Problem, sandbox: Sandbox, environment: Path) -> None:
    step = problem.config.prepare
    assert step
    command = Command(
        step.command,
        problem.folder,
        environment,
        step.timeout,
        limits=problem.limits,
        workdir="/problem",
        writable_at="/problem",
    )
    outcome = sandbox.run(command)
    if outcome.exit_code != 0:
        cause = f"{failure(outcome, command.limits, step.timeout)}.\n{outcome.output}"
        raise InputError([Fault("problem", with_remedy(f"[prepare] of {problem.slug} {cause}"))])
    problem.snapshot()  # it must have left no link, and stayed within the limits
    place(problem.folder, with_its_sample(problem).sources.files())
    place(problem.folder, {MARK: File(b"[prepare] has run. Delete this file to run it again.\n")})


def _tidied(path: str, file: File) -> File:
    """Without what Windows adds: a BOM on any text, and CRLF in a script, which bash can't take."""
    content = file.content
    if content.startswith(codecs.BOM_UTF8):
        with suppress(UnicodeDecodeError):
            content = content.decode("utf-8-sig").encode()
    has_interpreter = content.startswith(b"#!")
    if (has_interpreter or path.endswith(_SCRIPTS)) and b"\0" not in content:
        content = content.replace(b"\r\n", b"\n")
    return File(content, file.executable or has_interpreter)
