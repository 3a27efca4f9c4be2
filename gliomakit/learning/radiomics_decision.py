"""What a stored radiomics classifier says, and why. This needs only numpy."""

import numpy as np

from gliomakit.learning.decisions import Arrays, log_odds

_MOST_DONORS = 32


def radiomics_log_odds(decision: Arrays, features: np.ndarray) -> np.ndarray:
    return log_odds(decision, _components(decision, features))


def permutation_losses(decision: Arrays, features: np.ndarray, positive: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """Permutation importance (Breiman 2001), `(samples, columns)`; NaN for the columns that the classifier leaves out.

    It is the mean fall in the log odds of a sample's true class when one feature takes the values that it has in the
    `donors`: a fold holds too few patients to shuffle among themselves. Log loss would let the few misclassified
    patients decide the ranking.
    """

    def loss(components: np.ndarray) -> np.ndarray:
        odds = log_odds(decision, components.reshape(-1, components.shape[-1])).reshape(-1, len(positive))
        return np.where(positive, -odds, odds).mean(axis=0)

    components = _components(decision, features)
    rises = np.full(features.shape, np.nan)
    ranks = (np.arange(count := min(len(donors), _MOST_DONORS)) + 0.5) * len(donors) / count
    for column, direction in zip(decision["columns"], decision["projection"], strict=True):
        changes = np.sort(donors[:, column])[ranks.astype(int), None] - features[:, column]
        rises[:, column] = loss(components + changes[..., None] * direction)
    return rises - loss(components)[:, None]


def _components(decision: Arrays, features: np.ndarray) -> np.ndarray:
    return (features[:, decision["columns"]] - decision["mean"]) @ decision["projection"]
