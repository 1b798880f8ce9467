"""Nudges one of the two closest points at random, and keeps each nudge that does no harm."""

import json
import math
import os
import random
from itertools import combinations
from pathlib import Path

TRIES = 20


def closest(points: list[list[float]]) -> tuple[float, int, int]:
    pairs = combinations(range(len(points)), 2)
    return min((math.dist(points[a], points[b]), a, b) for a, b in pairs)


random.seed(int(os.environ["PAT_SEED"]))
solution = Path("solution.json")
points = json.loads(solution.read_bytes())["points"]

moves = 0
for _ in range(TRIES):
    gap, *pair = closest(points)
    moved, chosen = list(points), random.choice(pair)
    moved[chosen] = [min(max(random.gauss(each, 0.15), 0), 1) for each in points[chosen]]
    if closest(moved)[0] >= gap:
        points, moves = moved, moves + 1

solution.write_text(json.dumps({"points": points}))
print(f"kept {moves} of {TRIES} small moves")
