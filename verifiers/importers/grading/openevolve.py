"""Calls an OpenEvolve evaluator, through its cascade if it has one."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from .loading import load_module
from .results import Result, plain, rejected, scored

__all__ = ["EvaluationResult"]

SCORE = "combined_score"
FAILURE_KEYS = ("error", "error_message", "error_type")
FLOAT32_ROUNDING = 2**-24  # a float32 of 0.9 is this much short of a threshold of 0.9, at most


@dataclass
class EvaluationResult:
    metrics: dict[str, Any]
    artifacts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, metrics: dict[str, Any]) -> "EvaluationResult":
        return cls(metrics)

    def to_dict(self) -> dict[str, Any]:
        return self.metrics

    def has_artifacts(self) -> bool:
        return bool(self.artifacts)


def grade(task: Path, solution: Path, settings: Mapping[str, Any]) -> Result:
    evaluator = load_module("evaluation_module", task / "evaluator.py")
    program = str(solution / settings["program"])
    stop = ""
    if settings["cascade"] and hasattr(evaluator, "evaluate_stage1"):
        result, stop = _cascade(evaluator, program, settings["thresholds"])
    else:
        result = _as_result(evaluator.evaluate(program))
    metrics = result.metrics
    notes = {k: v for k, v in metrics.items() if isinstance(v, str)} | result.artifacts
    feedback = "\n".join(f"{name}: {note}" for name, note in notes.items() if str(note))
    score = _fitness(metrics, settings["features"])
    failed = any(notes.get(key) for key in FAILURE_KEYS) or metrics.get("validity") == 0
    # An exception may have no text, as a MemoryError has none.
    failed |= not notes.keys().isdisjoint(FAILURE_KEYS) and not any(_numbers(metrics).values())
    if (failed or metrics.get("timeout") is True) and (score is None or score <= 0):
        return rejected(feedback or "The grader found the solution invalid, or could not run it.")
    if score is None:
        raise ValueError(f"the evaluator returned no number: {metrics!r:.500}")
    return scored(score, f"{feedback}\n{stop}", metrics)


def _as_result(returned: object) -> EvaluationResult:
    if isinstance(returned, dict):
        returned = EvaluationResult(returned)
    if not isinstance(returned, EvaluationResult):
        raise TypeError(f"the evaluator returned {returned!r:.200}, not a dict of metrics")
    metrics = {name: plain(value) for name, value in returned.metrics.items()}
    return EvaluationResult(metrics, returned.artifacts)


def _cascade(
    evaluator: ModuleType, program: str, thresholds: list[float]
) -> tuple[EvaluationResult, str]:
    """Return the merged result of the stages that ran, and why the next one did not, if any."""
    result = _as_result(evaluator.evaluate_stage1(program))
    for stage, threshold in zip((2, 3), thresholds, strict=False):
        if not (evaluate := getattr(evaluator, f"evaluate_stage{stage}", None)):
            break
        if not _passes(result.metrics, threshold):
            return result, f"Stage {stage} was not run: it takes a score of {threshold:g} so far."
        later = _as_result(evaluate(program))
        notes = {k: v for k, v in later.metrics.items() if isinstance(v, str)}
        result = EvaluationResult(
            _numbers(result.metrics) | _numbers(later.metrics) | notes,
            result.artifacts | later.artifacts,
        )
    return result, ""


def _numbers(metrics: Mapping[str, Any]) -> dict[str, float]:
    return {k: float(v) for k, v in metrics.items() if isinstance(v, int | float) and k != "error"}


def _passes(metrics: Mapping[str, Any], threshold: float) -> bool:
    if not (values := _numbers(metrics)):
        return False
    score = values.get(SCORE, sum(values.values()) / len(values))
    return score >= threshold or math.isclose(score, threshold, rel_tol=FLOAT32_ROUNDING)


def _fitness(metrics: Mapping[str, Any], features: list[str]) -> float | None:
    """Without a combined score, the mean of the numbers that are not flags, NaN or features."""
    if metrics.get(SCORE) is not None:
        return float(metrics[SCORE])
    values = {
        name: value
        for name, value in metrics.items()
        if isinstance(value, int | float) and not isinstance(value, bool) and value == value
    }
    counted = [value for name, value in values.items() if name not in features]
    return statistics.fmean(counted or values.values()) if values else None
