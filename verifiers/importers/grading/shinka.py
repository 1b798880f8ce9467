"""Runs a ShinkaEvolve evaluate.py, and reads the two files that it writes."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .loading import load_module
from .results import Result, plain, rejected, scored

__all__ = ["run_shinka_eval", "save_json_results"]

Metrics = dict[str, Any]


def grade(task: Path, solution: Path, settings: Mapping[str, Any]) -> Result:
    results = task.parent / "results"
    results.mkdir()
    arguments = ["--program_path", solution / settings["program"], "--results_dir", results]
    ran = subprocess.run([sys.executable, "evaluate.py", *arguments], check=False)
    if not (results / "correct.json").exists():
        sys.exit(f"evaluate.py gave no result, with status {ran.returncode}.")
    outcome = json.loads((results / "correct.json").read_text())
    if not outcome["correct"]:
        return rejected(str(outcome.get("error") or "The grader found the solution incorrect."))
    metrics = json.loads((results / "metrics.json").read_text())
    # Only these reach the model there. The "private" metrics must not reach an agent here.
    feedback, public = metrics.get("text_feedback") or "", metrics.get("public") or {}
    return scored(metrics["combined_score"], str(feedback), public)


def save_json_results(
    results_dir: str, metrics: Metrics, correct: bool, error: str | None = None, **_: object
) -> None:
    folder = Path(results_dir)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "metrics.json").write_text(json.dumps(metrics, default=_for_json))
    outcome = {"correct": bool(correct), "error": error}
    (folder / "correct.json").write_text(json.dumps(outcome))


def _for_json(value: Any) -> Any:
    if getattr(value, "ndim", 0):
        return value.tolist()
    if (number := plain(value)) is value:
        raise TypeError(f"a metric of the type {type(value).__name__} can't be written as JSON")
    return number


def run_shinka_eval(
    program_path: str,
    results_dir: str,
    experiment_fn_name: str,
    num_runs: int,
    get_experiment_kwargs: Callable[[int], dict[str, Any]] | None = None,
    aggregate_metrics_fn: Callable[[list[Any]], Metrics] | None = None,
    validate_fn: Callable[[Any], tuple[bool, str | None]] | None = None,
    *_: object,
    **options: object,
) -> tuple[Metrics, bool, str | None]:
    """Runs are made one after another, and nothing is plotted."""
    if options.get("early_stop_method") not in (None, "none"):
        raise NotImplementedError("early_stop_method is not supported. Remove it from evaluate.py")
    experiment = getattr(load_module("program", Path(program_path)), experiment_fn_name)
    outputs, seconds, faults = [], [], []
    for index in range(num_runs):
        arguments = get_experiment_kwargs(index) if get_experiment_kwargs else {"seed": index + 1}
        started = time.perf_counter()
        outputs.append(experiment(**arguments))
        seconds.append(time.perf_counter() - started)
        valid, reason = validate_fn(outputs[-1]) if validate_fn else (True, None)
        if not valid:
            faults.append(reason or "no reason was given")
    metrics = aggregate_metrics_fn(outputs) if aggregate_metrics_fn else {}
    metrics.pop("extra_data", None)
    metrics |= {
        "execution_time_mean": statistics.fmean(seconds or [0]),
        "execution_time_std": statistics.pstdev(seconds or [0]),
        "num_valid_runs": num_runs - len(faults),
        "num_invalid_runs": len(faults),
        "all_validation_errors": faults,
    }
    error = f"Validation failed: {faults[0]}" if faults else None
    save_json_results(results_dir, metrics, not faults, error)
    return metrics, not faults, error
