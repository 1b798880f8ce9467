"""Calls a CORAL grader, and gives it the base class that it expects."""

import json
import pkgutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .loading import load_module
from .results import Result, rejected, scored

__all__ = ["GraderConfig", "Score", "ScoreBundle", "TaskGrader"]

GraderConfig = SimpleNamespace


@dataclass
class Score:
    value: float | None
    name: str
    explanation: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass
class ScoreBundle:
    scores: dict[str, Score]
    aggregated: float | None = None
    is_public: bool = True
    feedback: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)


class TaskGrader:
    codebase_path: str
    private_dir: str
    tune = False
    budget_class = "real"

    def __init__(self, config: GraderConfig) -> None:
        self.config = config
        self.tasks: list[object] = []

    @property
    def args(self) -> dict[str, Any]:
        return dict(self.config.args)

    @property
    def timeout(self) -> int | None:
        return self.config.timeout or None

    @property
    def eval_logs_dir(self) -> Path:
        folder = Path(self.private_dir).parent / "eval_logs"
        folder.mkdir(exist_ok=True)
        return folder

    def eval_logs_worktree_path(self, abs_path: Path) -> Path:
        return Path(abs_path)

    def get_python_command(self) -> list[str]:
        return [sys.executable]

    def run_program(self, filename: str, *cmd_args: str) -> subprocess.CompletedProcess[str]:
        program = Path(self.codebase_path, filename).resolve(strict=True)
        return _python([str(program), *cmd_args], self.timeout, self.codebase_path)

    def run_script(self, script: str, *, timeout: int = 300) -> subprocess.CompletedProcess[str]:
        return _python(["-c", script], timeout)

    def run_script_json(self, script: str, *, timeout: int = 300) -> Any:
        ran = self.run_script(script, timeout=timeout)
        objects = [line for line in ran.stdout.splitlines() if line.lstrip().startswith("{")]
        for text in [] if ran.returncode else [ran.stdout, *reversed(objects)]:
            with suppress(ValueError):
                return json.loads(text)
        silent = f"The script gave no result, with status {ran.returncode}."
        raise RuntimeError(ran.stderr[-2000:] or silent)

    def read_eval_path(self, relative_path: str) -> Path:
        return Path(self.private_dir, "eval", relative_path)

    def read_eval(self, relative_path: str) -> str:
        return self.read_eval_path(relative_path).read_text()

    def score(
        self,
        value: float | None,
        explanation: str = "",
        feedback: str | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> ScoreBundle:
        scores = {"eval": Score(value, "eval", explanation)}
        return ScoreBundle(scores, value, feedback=feedback, metadata=metadata or {})

    bundle = score

    def fail(self, explanation: str = "", feedback: str | None = None) -> ScoreBundle:
        return self.score(None, explanation, feedback)


def grade(task: Path, solution: Path, settings: Mapping[str, Any]) -> Result:
    config = GraderConfig(**settings["grader"])
    if config.entrypoint:
        grader = pkgutil.resolve_name(config.entrypoint)(config=config)
    else:
        grader = load_module("task_grader", task / "eval/grader.py").Grader(config=config)
    grader.codebase_path, grader.private_dir = str(solution), str(task)
    bundle = grader.evaluate()
    if not isinstance(bundle, ScoreBundle):
        return scored(float(bundle), "", {})
    shown = bundle.scores if bundle.is_public else {}
    notes = [bundle.feedback, *(score.explanation for score in shown.values())]
    feedback = "\n".join(filter(None, notes))
    if bundle.aggregated is None:
        return rejected(feedback)
    parts = {name: score.value for name, score in shown.items() if name != "eval"}
    return scored(bundle.aggregated, feedback, parts)


def _python(
    arguments: list[str], timeout: int | None, folder: str | None = None
) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, cwd=folder)
