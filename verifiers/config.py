"""This module is the schema of problem.toml."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from inputs.quantities import Duration, Size
from inputs.schemas import Strict
from sandbox import resources
from sandbox.files import matches
from sandbox.network import addresses
from verifiers.verdict import require_within_limit

PATCH_FILE = "changes.patch"
CHANGES_FILE = ".pat-changes.json"
WORKSPACE = "/workspace"
READY_SCORER_FILE = "/ready/speed_up.py"
BASELINE_RUNS = 5
MAX_ERROR = 0.05
MAX_CASES = 1_000
_TAKEN = (
    *("/bin", "/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/tmp", "/usr/bin", "/usr/lib"),
    *("/home/agent", "/opt/env", "/opt/toolchain", "/tests", "/logs", "/best", "/state"),
)


class Direction(StrEnum):
    MAXIMIZE = "maximize"
    MINIMIZE = "minimize"

    @property
    def sign(self) -> int:
        """Return the factor, 1 or -1, that makes a higher score a better one."""
        return 1 if self is Direction.MAXIMIZE else -1

    @property
    def in_words(self) -> str:
        return "higher is better" if self is Direction.MAXIMIZE else "lower is better"

    def better(self, a: float, b: float | None) -> bool:
        """Return whether `a` is strictly better than `b`. Any score is better than None."""
        if b is None:
            return True
        return a > b if self is Direction.MAXIMIZE else a < b

    def reached(self, score: float, target: float) -> bool:
        """Return whether the score is at least as good as the target."""
        return not self.better(target, score)


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


def _inside(pattern: str) -> str:
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    if pattern.startswith("/") or not parts or ".." in parts:
        raise ValueError('must name files inside the workspace, as "solution.json" or "src/*.py"')
    return "/".join(parts)


def _not_an_option(requirement: str) -> str:
    if not requirement[0].isalnum():
        raise ValueError('must name a package, as "networkx" or "networkx==3.4"')
    return requirement


def _from_conda_forge(spec: str) -> str:
    spec = spec.removeprefix("conda-forge::")
    if not re.fullmatch(r"\w[\w.+\-]*[\w.+*,|<>=!~ ]*", spec, re.ASCII):
        raise ValueError('must name a conda-forge package, as "gcc" or "coq=8.12"')
    return spec


def _an_image(name: str) -> str:
    if not re.fullmatch(r"\w[\w.:\-]*(/\w[\w.:\-]*)*(@sha256:[0-9a-f]{64})?", name, re.ASCII):
        raise ValueError('must name a Docker image, as "python:3.12"')
    return name


def _absolute(path: str) -> str:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if not path.startswith("/") or ".." in parts or not path.isprintable():
        raise ValueError('must be the full path of a folder, as "/app"')
    return "/" + "/".join(parts)


def _a_workdir(path: str) -> str:
    """Refuse a folder that holds, or lies in, one that a sandbox needs for itself."""
    for taken in _TAKEN:
        if Path(taken).is_relative_to(path) or Path(path).is_relative_to(taken):
            raise ValueError(f'can\'t be {path}, as the sandbox needs {taken}. Use one like "/app"')
    return path


def _a_folder_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name) or name in ("starter", "sample", "tests"):
        raise ValueError('must name a folder of its own in the problem, as "environment"')
    return name


def _a_resource(name: str) -> str:
    if not re.fullmatch(resources.NAME, name.lower()):
        raise ValueError('must name a resource, as "gpu" or "core"')
    return name.lower()


def _room_to_start(memory: int) -> int:
    if memory < 16 * 10**6:
        raise ValueError('must be at least 16 MB. A bare number is bytes; write "512MB"')
    return memory


Line = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
    AfterValidator(_without_nul),
]
Script = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000),
    AfterValidator(_without_nul),
]
HostPath = Annotated[Script, StringConstraints(max_length=4_000)]
# With the length in it, this pattern would take 6 MB: `\w` is every letter of Unicode.
DataName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$", max_length=64)]
Reader = Literal["agent", "run", "score"]
Pattern = Annotated[Line, AfterValidator(_inside)]
Requirement = Annotated[Line, AfterValidator(_not_an_option)]
Memory = Annotated[Size, AfterValidator(_room_to_start)]
ImageName = Annotated[Line, AfterValidator(_an_image)]
FolderName = Annotated[Line, AfterValidator(_a_folder_name)]
AbsolutePath = Annotated[Line, AfterValidator(_absolute)]
VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,199}$")]
Value = Annotated[str, StringConstraints(max_length=10_000), AfterValidator(_without_nul)]
Cpus = Annotated[int, Field(ge=1, le=1024)]
ResourceNames = Annotated[
    tuple[Annotated[str, AfterValidator(_a_resource)], ...], Field(max_length=8)
]
Addresses = Annotated[
    tuple[Annotated[str, StringConstraints(max_length=300), AfterValidator(addresses.entry)], ...],
    Field(max_length=100),
    AfterValidator(lambda listed: tuple(sorted(set(listed)))),
]


class EnvironmentConfig(Strict):
    pip: tuple[Requirement, ...] = Field(default=(), max_length=200)
    conda: tuple[Annotated[Line, AfterValidator(_from_conda_forge)], ...] = Field(
        default=(), max_length=200
    )
    allow_install: tuple[Requirement, ...] | Literal["*"] = ()
    image: ImageName | None = None
    context: FolderName | None = None  # holds a Dockerfile and what it copies, hidden from agents
    build_timeout: Duration | None = None
    workdir: Annotated[AbsolutePath, AfterValidator(_a_workdir)] | None = None
    variables: dict[VariableName, Value] = Field(default={}, max_length=200)


class StarterConfig(Strict):
    git: HostPath
    ref: Line = "HEAD"


class DataConfig(Strict):
    path: HostPath
    visible_to: tuple[Reader, ...] = Field(default=None, validate_default=True)

    @field_validator("visible_to", mode="before")
    @classmethod
    def _stated(cls, readers: object) -> object:
        if readers is None:
            raise ValueError(
                'is required. List who may read this data, of "agent", "run" (the solution) and '
                '"score" (the scorer), as in visible_to = ["run", "score"]'
            )
        return readers


class AgentConfig(Strict):
    time_limit: Duration | None = None  # that of its benchmark; a longer run is warned of
    benchmark_is_online: bool = False  # it gives agents the internet, which pat does not
    resources: ResourceNames = ()
    network: Addresses = ()


class LimitsConfig(Strict):
    memory: Memory = 2 * 10**9
    cpus: Cpus = 1
    disk: Size = 10**9
    submission_size: Size = Field(default=10**7, le=200 * 10**6)
    gpu_models: tuple[Line, ...] = Field(default=(), max_length=20)  # those it was made for


class CommandConfig(Strict):
    command: Script
    timeout: Duration = 60.0


class ScoreConfig(CommandConfig):
    resources: ResourceNames = ()


class ScorerConfig(ScoreConfig):
    in_image: bool = False  # it runs as root, in a container that holds the solution
    image: ImageName | None = None
    context: FolderName | None = None
    reward_folder: AbsolutePath | None = None
    model: Line | None = None  # the label of a saved model, which the scorer may ask
    max_calls: int = Field(default=100, ge=1, le=10_000)  # This and the next hold for each run.
    max_cost: float = Field(default=1, gt=0, le=10_000)

    @model_validator(mode="after")
    def _is_in_an_image(self) -> Self:
        if self.image and self.context:
            raise ValueError("takes only one of image and context")
        if (self.image or self.context or self.reward_folder) and not self.in_image:
            raise ValueError("needs in_image = true for image, context or reward_folder")
        return self

    @model_validator(mode="after")
    def _limits_have_a_model(self) -> Self:
        if not self.model and (limits := {"max_calls", "max_cost"} & self.model_fields_set):
            raise ValueError(f"needs model for {min(limits)}")
        return self


class RunConfig(ScoreConfig):
    interactive: bool = False
    build: Script | None = None
    check: Script | None = None
    repeats: int | None = Field(default=None, ge=1, le=1_000)
    baseline: bool = False
    same_output: bool | None = None  # if not given, outputs are compared if the starter's is fit
    max_error: float | None = Field(default=None, ge=0.001, le=1)

    @property
    def runs(self) -> int:
        return self.repeats or (BASELINE_RUNS if self.baseline else 1)

    @model_validator(mode="after")
    def _timing_is_possible(self) -> Self:
        if self.interactive and (self.baseline or self.repeats):
            raise ValueError("can't be interactive and timed by the judge. Let the scorer time it")
        if self.same_output and not self.baseline:
            raise ValueError("needs baseline = true for same_output")
        if self.max_error and not self.baseline:
            raise ValueError("needs baseline = true for max_error")
        return self


class PrepareConfig(CommandConfig):
    timeout: Duration = 600.0


class ConfirmConfig(Strict):
    repeats: int = Field(default=1, ge=0, le=100)


class CaseConfig(Strict):
    time: Duration
    memory: Memory


class ContestConfig(Strict):
    """The importer of contest problems writes this. `[score] command` then rates one case."""

    interactive: bool = False
    cases: tuple[CaseConfig, ...] = Field(min_length=1, max_length=MAX_CASES)


class Scoring(StrEnum):
    LIVE = "live"
    DEADLINE = "deadline"


class ProblemConfig(Strict):
    title: Line
    direction: Direction = Direction.MAXIMIZE
    floor: float | Literal["starter"] = Field(default=None, validate_default=True)
    starter: StarterConfig | None = None
    protected: tuple[Pattern, ...] = Field(default=(), max_length=1_000)
    solution: tuple[Pattern, ...] = Field(min_length=1, max_length=100)
    not_solution: tuple[Pattern, ...] = Field(default=(), max_length=1_000)
    not_secret: tuple[Pattern, ...] = Field(default=(), max_length=1_000)
    scoring: Scoring = Scoring.LIVE
    deterministic: bool = False
    imported_from: Line | None = None
    benchmark: Line | None = None  # the collection that it belongs to, as "Frontier-CS"
    exposed_scorer: bool = False  # the scorer runs the candidate, which can then reach it
    environment: EnvironmentConfig = EnvironmentConfig()
    data: dict[DataName, DataConfig] = Field(default={}, max_length=20)
    agent: AgentConfig = AgentConfig()
    limits: LimitsConfig = LimitsConfig()
    prepare: PrepareConfig | None = None
    run: RunConfig | None = None
    score: ScorerConfig
    contest: ContestConfig | None = None
    confirm: ConfirmConfig = ConfirmConfig()
    search: CommandConfig | None = None
    picture: CommandConfig | None = None

    @property
    def resources(self) -> list[str]:
        """Return the names of the resources that an evaluation holds."""
        return sorted({*self.score.resources, *(self.run.resources if self.run else ())})

    @property
    def workspace(self) -> str:
        """Return the path at which agents find their files."""
        return self.environment.workdir or WORKSPACE

    def hands_in(self, path: str) -> bool:
        """Return whether a path of the workspace is part of a solution."""
        return matches(path, self.solution) and not matches(path, self.not_solution)

    @property
    def scored_by_time(self) -> bool:
        """Return whether the score is the ready scorer's speed-up, and nothing else."""
        return bool(self.run and self.run.baseline and READY_SCORER_FILE in self.score.command)

    @property
    def max_error(self) -> float | None:
        """Return the error to which timings are repeated, or None if they have a fixed number."""
        if self.run is None:
            return None
        return self.run.max_error or (
            MAX_ERROR if self.scored_by_time and self.run.runs > 1 else None
        )

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, given: object) -> object:
        """Fill in a repository's solution (its patch) and a timed problem's default scorer."""
        if not isinstance(given, dict):
            return given
        implied: dict[str, object] = {}
        if "starter" in given:
            if "solution" in given or "search" in given:
                raise ValueError("A repository is handed in as a patch: drop solution and [search]")
            implied["solution"] = [PATCH_FILE]
        elif "protected" in given:
            raise ValueError('protected needs a repository, as in starter = { git = "../mine" }')
        if isinstance(run := given.get("run"), dict) and run.get("baseline") is True:
            if "score" not in given and given.get("direction") == Direction.MINIMIZE:
                raise ValueError("The ready scorer gives a speed-up, so direction must be maximize")
            implied["score"] = {"command": f"python {READY_SCORER_FILE}"}
        if isinstance(wanted := given.get("environment"), dict) and wanted.get("workdir"):
            implied["solution"] = ["**"]
        if isinstance(score := given.get("score"), dict) and score.get("in_image") is True:
            return implied | given | {"exposed_scorer": True}
        return implied | given

    @model_validator(mode="after")
    def _fits_scoring_in_the_image(self) -> Self:
        wanted = self.environment
        if not self.score.in_image and (wanted.workdir or wanted.variables):
            raise ValueError("[environment] workdir and variables need [score] in_image = true")
        if self.not_solution and not (wanted.workdir and (self.score.image or self.score.context)):
            raise ValueError("not_solution needs [environment] workdir, and the scorer's own image")
        others = (self.starter, self.run, self.contest, self.search, self.picture)
        if self.score.in_image and any(others):
            raise ValueError(
                "[score] in_image can't go with starter, [run], [contest], [search] or [picture]"
            )
        return self

    @model_validator(mode="after")
    def _a_contest_asks_no_model(self) -> Self:
        if self.contest and self.score.model:
            raise ValueError("[score] model can't go with [contest]")
        return self

    @field_validator("floor", mode="before")
    @classmethod
    def _default_floor(cls, floor: object, info: ValidationInfo) -> object:
        if floor is None and info.data.get("direction") is Direction.MINIMIZE:
            raise ValueError(
                "is required when minimizing: give the score that a team with nothing valid "
                'counts as, or "starter"'
            )
        return 0.0 if floor is None else floor

    @field_validator("floor")
    @classmethod
    def _bounded_floor(cls, floor: float | str) -> float | str:
        return floor if isinstance(floor, str) else require_within_limit(floor)
