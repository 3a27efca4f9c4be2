"""Whether a patient's features are unlike those of the training cohort. This needs only numpy."""

import numpy as np

from gliomakit.learning.decisions import Arrays

_FARTHEST_SD = 10  # so that one wild feature among hundreds does not decide
_LEAST_LIMIT_SD = 3


def cohort_profile(features: np.ndarray, groups: np.ndarray) -> Arrays:
    """Each feature's mean and SD, and a limit for each group of features; `groups` is bool, `(groups, features)`.

    A patient's distance in a group is the root mean square of its z-scores. The limit is 3 or, if higher, Tukey's far
    fence (Q3 + 3·IQR) of the distances that the training patients have from the others.
    """
    count, mean = len(features), features.mean(axis=0)
    from_others = (features - mean) * count / (count - 1)
    scatter = np.square(features - mean).sum(axis=0)
    others_sd = np.sqrt(np.maximum(scatter - from_others * (features - mean), 0) / max(count - 2, 1))
    low, high = np.percentile(_distances(from_others, others_sd, mean, groups), (25, 75), axis=0)
    return {
        "center": mean,
        "spread": np.sqrt(scatter / (count - 1)),
        "groups": groups,
        "limits": np.maximum(high + 3 * (high - low), _LEAST_LIMIT_SD),
    }


def unlikeness(profile: Arrays, features: np.ndarray) -> np.ndarray:
    """Distances as multiples of their limit, `(samples, groups)`: above 1 is unlike the cohort."""
    center = profile["center"]
    return _distances(features - center, profile["spread"], center, profile["groups"]) / profile["limits"]


def _distances(offsets: np.ndarray, spread: np.ndarray, center: np.ndarray, groups: np.ndarray) -> np.ndarray:
    z = np.minimum(np.abs(offsets) / (spread + 1e-6 * np.abs(center) + 1e-12), _FARTHEST_SD)
    return np.sqrt(np.square(z) @ groups.T / groups.sum(axis=1))
