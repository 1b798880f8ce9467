"""Draws graphs from a degree-corrected block model, in which each class has three groups."""

from pathlib import Path

import numpy as np

NODES, CLASSES, GROUPS_EACH, FEATURES = 4_000, 5, 3, 8
DEGREES = (6, 9, 12)
KNOWN, SEARCHED = 0.05, 0.2

random = np.random.default_rng(20_260_412)


def graph(degree: float) -> tuple[dict[str, np.ndarray], np.ndarray]:
    groups = CLASSES * GROUPS_EACH
    group = random.integers(groups, size=NODES)
    truth = group // GROUPS_EACH
    between = random.normal(0, 0.6, (CLASSES, CLASSES)) - 0.4 * np.eye(CLASSES)
    liking = np.kron(between, np.ones((GROUPS_EACH,) * 2)) + random.normal(0, 0.7, (groups, groups))
    affinity = np.exp(liking + liking.T)
    for _ in range(50):  # so that a node's degree says nothing of its group
        affinity /= np.sqrt(np.outer(affinity.sum(0), affinity.sum(0)))

    activity = random.lognormal(0, 0.6, NODES)
    pairs = random.choice(NODES, (100 * NODES * degree, 2), p=activity / activity.sum())
    kept = random.random(len(pairs)) < affinity[*group[pairs].T]
    edges = np.unique(np.sort(pairs[kept][: NODES * degree // 2]), axis=0)
    centres = random.normal(0, 0.2, (CLASSES, FEATURES))[truth]
    centres += random.normal(0, 0.2, (groups, FEATURES))[group]
    given = {
        "edges": edges[edges[:, 0] != edges[:, 1]],
        "features": centres + random.normal(size=centres.shape),
        "labels": np.where(random.random(NODES) < KNOWN, truth, -1),
    }
    return given, truth


for folder in ("input", "sample", "private", "starter/practice"):
    Path(folder).mkdir()
for name, degree in zip("abc", DEGREES, strict=True):
    given, truth = graph(degree)
    np.savez(f"starter/practice/{name}", **given, truth=truth)
    np.savez(f"sample/{name}", **given)
    given, truth = graph(degree)
    np.savez(f"input/{name}", **given)
    unknown, searched = given["labels"] < 0, random.random(NODES) < SEARCHED
    np.savez(f"private/{name}", truth=truth, search=unknown & searched, confirm=unknown & ~searched)
