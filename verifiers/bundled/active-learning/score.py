"""Sets the tasks and answers questions. It hears on descriptor 3, and speaks on 4."""

import json
import os

import numpy as np
from tasks import TASKS, Oracle, draw

# PAT_SEED alone has few enough values for a strategy to try them.
SALT = 0x5F3D_9A41_C07E_6B28_11D4_E8A3
LONGEST_LINE = 100_000

heard, spoken = os.fdopen(3, "rb"), os.fdopen(4, "wb")


def say(numbers: np.ndarray) -> None:
    spoken.write(json.dumps(numbers.tolist()).encode() + b"\n")
    spoken.flush()


def understood(line: bytes) -> object:
    """A parser's complaint would quote the strategy, which has seen the hidden points."""
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        raise ValueError("it sent a line that is not JSON") from None


def play(points: np.ndarray, oracle: Oracle) -> float:
    say(points)
    while line := heard.readline(LONGEST_LINE):
        match understood(line):
            case {"ask": list(indices)}:
                say(oracle.ask(indices))
            case {"answer": list(labels)}:
                return oracle.grade(labels)
            case _:
                raise ValueError("it sent neither a question nor an answer")
    raise ValueError("it ended before its last answer")


def assess() -> dict[str, object]:
    random = np.random.default_rng([SALT, int(os.environ["PAT_SEED"])])
    scores = []
    for number in range(1, TASKS + 1):
        points, labels = draw(random)
        try:
            scores.append(play(points, Oracle(labels)))
        except (ValueError, BrokenPipeError) as fault:
            return {"valid": False, "feedback": f"In task {number}: {fault}"}
    return {"score": np.mean(scores), "metrics": {"worst": min(scores), "best": max(scores)}}


print(json.dumps(assess()))
