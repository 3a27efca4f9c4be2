"""Trained classifiers as plain arrays. Prediction needs only numpy, so stored models outlive library versions."""

import numpy as np

Arrays = dict[str, np.ndarray]


def log_odds(decision: Arrays, features: np.ndarray) -> np.ndarray:
    """intercept + Σ dual·exp(−gamma·|x − support|²), or intercept + x·linear + x²·quadratic (which may be absent)."""
    total = np.full(len(features), float(decision["intercept"]))
    if "support" in decision:
        return total + np.exp(-decision["gamma"] * squared_distances(features, decision["support"])) @ decision["dual"]
    total += features @ decision["linear"]
    if "quadratic" in decision:
        total += np.square(features) @ decision["quadratic"]
    return total


def probability(decision: Arrays, features: np.ndarray) -> np.ndarray:
    """The probability of the positive class."""
    return logistic(log_odds(decision, features))


def logistic(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(values / 2)


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.maximum(np.square(first).sum(axis=1)[:, None] - 2 * first @ second.T + np.square(second).sum(axis=1), 0)
