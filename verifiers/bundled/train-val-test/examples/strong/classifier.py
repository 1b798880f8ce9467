import numpy as np

RIDGE = 0.3


def kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.exp(a @ b.T / 2 - ((a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1)) / 4)


def fit(rows: np.ndarray, signs: np.ndarray) -> tuple[np.ndarray, float]:
    """Kernel ridge regression: its weights, and its error when each row is left out in turn."""
    inverse = np.linalg.inv(kernel(rows, rows) + RIDGE * np.eye(len(rows)))
    weights = inverse @ signs
    return weights, np.mean((weights / np.diag(inverse)) ** 2)


def predict(train_rows: np.ndarray, train_labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Drops each feature that the training rows are better predicted without."""
    signs, kept = 2 * train_labels - 1, list(range(rows.shape[1]))
    weights, error = fit(train_rows, signs)
    for feature in 2 * kept:
        fewer = [each for each in kept if each != feature]
        if fewer != kept and (tried := fit(train_rows[:, fewer], signs))[1] < error:
            kept, (weights, error) = fewer, tried
    return kernel(rows[:, kept], train_rows[:, kept]) @ weights > 0
