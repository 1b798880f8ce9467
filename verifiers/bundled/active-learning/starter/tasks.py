"""The tasks and their rules. Run it to score strategy.py on practice tasks."""

import numpy as np

POINTS, DIMENSIONS, CLASSES, CLUSTERS = 1_200, 8, 6, 30
BATCHES, BATCH_SIZE, TASKS = 8, 6, 20


def draw(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Points, and their labels."""
    weights = random.permutation(1 / np.arange(1, CLUSTERS + 1))
    cluster = random.choice(CLUSTERS, POINTS, p=weights / weights.sum())
    centres = random.normal(0, 1.5, (CLUSTERS, DIMENSIONS))
    shapes = random.normal(0, 0.3, (CLUSTERS, DIMENSIONS, DIMENSIONS))
    points = (
        centres[cluster] + (shapes[cluster] @ random.normal(size=(POINTS, DIMENSIONS, 1)))[..., 0]
    )
    return points.round(4), cluster % CLASSES


class Oracle:
    def __init__(self, labels: np.ndarray) -> None:
        self.labels = labels
        self.batches = 0

    def ask(self, indices: list[int]) -> np.ndarray:
        """Raises ValueError for a question that breaks the rules."""
        self.batches += 1
        if self.batches > BATCHES or len(indices) > BATCH_SIZE:
            raise ValueError(f"the budget is {BATCHES} batches of {BATCH_SIZE} labels")
        return self.labels[whole_numbers(indices, POINTS)]

    def grade(self, answer: list[int]) -> float:
        if len(answer) != POINTS:
            raise ValueError(f"the answer must have {POINTS} labels")
        correct = whole_numbers(answer, CLASSES) == self.labels
        return 100 * np.mean([correct[self.labels == each].mean() for each in set(self.labels)])


def whole_numbers(values: list[int], bound: int) -> np.ndarray:
    if not all(isinstance(value, int | np.integer) and 0 <= value < bound for value in values):
        raise ValueError(f"expected whole numbers from 0 to {bound - 1}")
    return np.array(values, dtype=int)


if __name__ == "__main__":
    from strategy import classify

    random, scores = np.random.default_rng(0), []
    for _ in range(TASKS):
        points, labels = draw(random)
        oracle = Oracle(labels)
        scores.append(oracle.grade(classify(points, oracle.ask)))
    print(f"{np.mean(scores):.2f} ± {np.std(scores) / TASKS**0.5:.2f}")
