"""Draws the rows, and puts each split where only those who may read it can."""

from pathlib import Path

import numpy as np

TRAIN, VALIDATION, TEST, FEATURES = 600, 200, 2_000, 12

random = np.random.RandomState(20_260_518)  # it draws the same in every version of NumPy


def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Four of the features decide the label, with some noise."""
    rows = random.normal(size=(count, FEATURES))
    a, b, c, d = rows[:, [1, 4, 6, 9]].T
    return rows, a * b + np.sin(2 * c) + 0.7 * d + random.normal(0, 0.3, count) > 0


def save(path: str, values: np.ndarray, style: str = "%.4f") -> None:
    Path(path).parent.mkdir(exist_ok=True)
    np.savetxt(path, values, style, ",")


rows, labels = draw(TRAIN)
save("starter/train.csv", np.column_stack([rows, labels]))
save("sample/rows.csv", rows[:20])

rows, labels = draw(VALIDATION)
save("input/rows.csv", rows)
save("private/search.txt", labels, "%d")

rows, labels = draw(TEST)
save("confirm_input/rows.csv", rows)
save("private/confirm.txt", labels, "%d")
