"""The two verdicts that a grader can give, as a scorer prints them."""

import math
import numbers
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

Result = dict[str, Any]


def plain(value: Any) -> Any:
    """Return Python's own number or flag for one of NumPy, PyTorch or JAX, or else the value.

    Few of those are an `int`, a `float` or a `bool`, so a test of the type would pass them over.
    """
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        value = value.item()
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, int):
        return float(value)
    return value


def scored(score: float, feedback: str, metrics: Mapping[str, Any]) -> Result:
    if not math.isfinite(score):
        return rejected(f"The grader's score is {score}.\n{feedback}")
    kept = {str(k): float(v) for k, v in metrics.items() if isinstance(plain(v), int | float)}
    return {"score": float(score), "feedback": _cut(feedback), "metrics": kept}


def rejected(feedback: str) -> Result:
    return {"valid": False, "feedback": _cut(feedback)}


def _cut(text: str) -> str:
    return (text if len(text) <= 20_000 else text[:10_000] + text[-10_000:]).strip()
