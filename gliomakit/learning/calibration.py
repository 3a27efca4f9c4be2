"""From a classifier's scores to probabilities."""

import numpy as np
from scipy.optimize import minimize

from gliomakit.learning.decisions import logistic


def platt_scaling(scores: np.ndarray, positive: np.ndarray) -> tuple[float, float]:
    """The slope and offset that turn held-out scores into log odds (Platt 1999).

    The slope stays above 0, so that a run of bad luck on the held-out samples cannot turn the ranking around.
    """
    positives, negatives = positive.sum(), (~positive).sum()
    targets = np.where(positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    scale = scores.std() or 1.0
    design = np.column_stack([scores / scale, np.ones(len(scores))])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = design @ weights
        return float((np.logaddexp(0, odds) - targets * odds).sum()), design.T @ (logistic(odds) - targets)

    slope, offset = minimize(loss, (1.0, 0.0), jac=True, bounds=((0.05, None), (None, None))).x
    return float(slope / scale), float(offset)
