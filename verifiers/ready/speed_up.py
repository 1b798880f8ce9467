"""The ready scorer gives the candidate's speed-up over the starter. It runs in a sandbox.

The judge uses the same statistics to decide how often to time the two.
"""

import json
import math
import statistics
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

TRIMMED = 0.2  # of the values at each end, so that a burst of other work moves no score


def gains(candidate: Sequence[float], baseline: Sequence[float]) -> list[float]:
    """Return the log of each turn's speed-up, in which a drift in the machine's speed cancels."""
    return [math.log(b / c) for b, c in zip(baseline, candidate, strict=True)]


def centre(values: Sequence[float]) -> float:
    """Return the trimmed mean. It never rises when one of the values falls."""
    return statistics.fmean(_kept(values))


def margin(values: Sequence[float], confidence: float = 0.95) -> float:
    """Return half the width of the trimmed mean's interval, by Yuen's standard error."""
    from scipy.special import stdtrit  # it is slow to import, and most problems time nothing

    kept = _kept(values)
    if len(kept) < 2:
        return math.inf
    clipped = [min(max(value, kept[0]), kept[-1]) for value in values]
    mean = statistics.fmean(clipped)
    variance = sum((value - mean) ** 2 for value in clipped) / (len(kept) * (len(kept) - 1))
    return float(stdtrit(len(kept) - 1, (1 + confidence) / 2)) * math.sqrt(variance)


def starters_error(baseline: Sequence[float]) -> float:
    """Return how far from 1 untouched code may score, by timing the starter against itself.

    The candidate's times have no part in this.
    """
    return math.expm1(margin([math.log(a / b) for a, b in pairwise(baseline)]))


def assess(candidate: list[float], baseline: list[float]) -> dict[str, object]:
    found = gains(candidate, baseline)
    score = math.exp(centre(found))
    ours, theirs = statistics.median(candidate), statistics.median(baseline)
    feedback = f"{score:.3f}× the starter's speed: {ours:.4g} s against {theirs:.4g} s."
    metrics: dict[str, object] = {"seconds": ours, "starter_seconds": theirs, "turns": len(found)}
    if len(found) == 1:
        feedback += " One run can't tell that from noise."
    else:
        half, error = margin(found), starters_error(baseline)
        low, high = score * math.exp(-half), score * math.exp(half)
        metrics |= {"low": low, "high": high, "inside_noise": low <= 1 <= high, "error": error}
        feedback += f" The 95% interval is {low:.3f} to {high:.3f}"
        feedback += ", so the difference is inside the noise." if low <= 1 <= high else "."
        feedback += f" In these {len(found)} turns, untouched code would score 1 ± {error:.3f}."
    return {"score": score, "feedback": feedback, "metrics": metrics}


def _kept(values: Sequence[float]) -> list[float]:
    cut = int(TRIMMED * len(values))
    return sorted(values)[cut : len(values) - cut]


if __name__ == "__main__":
    timing = json.loads(Path("/timing.json").read_text())
    print(json.dumps(assess(timing["candidate"], timing["baseline"])))
