import numpy as np

FEATURES = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
NEIGHBOURS = 1


def predict(train_rows: np.ndarray, train_labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The commonest label among each row's nearest training rows."""
    distances = sum((rows[:, [each]] - train_rows[:, each]) ** 2 for each in FEATURES)
    nearest = np.argsort(distances, axis=1)[:, :NEIGHBOURS]
    return train_labels[nearest].mean(axis=1) > 0.5
