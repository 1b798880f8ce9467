"""The last line that a scorer prints is its verdict, as JSON."""

import json

from inputs.faults import shown
from verifiers.verdict import LARGEST_SCORE, Judgement, Verdict

FORMAT = 'Its last line must be JSON, as {"score": 2.5} or {"valid": false, "feedback": "why"}.'


def read_verdict(output: str) -> Judgement:
    """Read the judgement on the last line. Anything unclear is an error, and never a score."""
    line = output.strip().rpartition("\n")[2]
    try:
        reply = json.loads(line)
    except (ValueError, RecursionError):
        reply = None
    if not isinstance(reply, dict):
        return _error(f"ended with {shown(line)}" if line else "printed nothing")

    given = {key: value for key, value in reply.items() if value is not None}
    valid, score = given.get("valid", True), given.get("score")
    feedback, metrics = given.get("feedback", ""), given.get("metrics", {})
    if not isinstance(valid, bool):
        return _error(f'gave {shown(valid)} for "valid", not true or false')
    if not isinstance(feedback, str):
        return _error(f'gave {shown(feedback)} for "feedback", not text')
    if not isinstance(metrics, dict):
        return _error(f'gave {shown(metrics)} for "metrics", not an object')
    if not valid:
        return Judgement(Verdict.INVALID, None, feedback or "The scorer gave no reason.", metrics)
    if score is None:
        return _error(f'gave no "score" in {shown(reply)}')
    if type(score) not in (int, float) or not abs(score) <= LARGEST_SCORE:
        return _error(f'gave {shown(score)} for "score", not a number within ±{LARGEST_SCORE:g}')
    return Judgement(Verdict.VALID, float(score), feedback, metrics)


def _error(what: str) -> Judgement:
    return Judgement(Verdict.ERROR, feedback=f"The scorer {what}. {FORMAT}")
